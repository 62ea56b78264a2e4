//! The ops that compute.

use tiletime_frontends::hivm::library::{Attribute, Operand};
use tiletime_isa::DType::{self, *};
use tiletime_isa::Rounding;
use tiletime_isa::num::{self, Overflow};

use super::bench::{Bench, Placed, check, indices, with};
use super::{AMPLE, SMALL};

/// An input of an elementwise op: a scalar, or a tile that may repeat along some axes.
struct Source(Operand, Result<Placed, f64>);

impl Source {
    fn new(
        b: &mut Bench,
        dtype: DType,
        sizes: &[usize],
        choices: &[f64],
        may_be_scalar: bool,
    ) -> Source {
        let form = b.below(5);
        if form == 0 && may_be_scalar {
            let value = num::decode(
                dtype,
                num::encode(dtype, b.pick(choices), Rounding::NearestEven, Overflow::Ieee),
            );
            return Source(b.scalar(dtype, value), Err(value));
        }
        let sizes: Vec<_> =
            sizes.iter().map(|&size| if form < 3 && b.below(2) == 0 { 1 } else { size }).collect();
        let tile = b.input(dtype, &sizes, choices);
        Source(tile.operand.clone(), Ok(tile))
    }

    fn at(&self, b: &Bench, at: &[usize]) -> f64 {
        self.1.as_ref().map_or_else(|value| *value, |tile| b.get(tile, at))
    }
}

fn run_elementwise(
    b: &mut Bench,
    name: &str,
    sources: &[Source],
    dst: &Placed,
    value: impl Fn(&[f64]) -> f64,
) {
    b.expect(dst, |b, at| {
        value(&sources.iter().map(|source| source.at(b, at)).collect::<Vec<_>>())
    });
    let (operands, temp) =
        (sources.iter().map(|source| source.0.clone()).collect::<Vec<_>>(), b.temp(AMPLE));
    b.run(name, &[&operands, std::slice::from_ref(&dst.operand), &temp]);
}

/// The larger of two, or NaN if either is.
fn larger(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

fn smaller(a: f64, b: f64) -> f64 {
    -larger(-a, -b)
}

fn on_bits(op: fn(i64, i64) -> i64) -> impl Fn(f64, f64) -> f64 {
    move |a, b| op(a as i64, b as i64) as f64
}

type Row<F> = (&'static str, &'static [DType], F);
type Unary = fn(f64) -> f64;
type Relation = fn(&f64, &f64) -> bool;
const NUMBERS: &[DType] = &[F32, F32, F16, I16, I32, I64];
const FLOATS: &[DType] = &[F32, F16];
const INTEGERS: &[DType] = &[I16, I32, I64];
const BITS: &[DType] = &[Bool, I8, U8, I16, I32, I64];

#[test]
fn functions_of_one_input() {
    let table: &[Row<Unary>] = &[
        ("vexp", FLOATS, f64::exp),
        ("vln", FLOATS, f64::ln),
        ("vsqrt", FLOATS, f64::sqrt),
        ("vrsqrt", FLOATS, |a| 1.0 / a.sqrt()),
        ("vrec", FLOATS, |a| 1.0 / a),
        ("vtanh", FLOATS, f64::tanh),
        ("vabs", NUMBERS, f64::abs),
        ("vrelu", &[F32, F16, I32], |a| a.max(0.0)),
        ("vnot", &[I8, I16, I32, I64], |a| -1.0 - a),
        ("vnot", &[Bool], |a| 1.0 - a),
    ];
    check(|b| {
        let ((name, types, value), sizes) = (b.pick(table), b.shape());
        let dtype = b.pick(types);
        (b.tolerance, b.spills) = (if dtype == F16 { 2e-3 } else { 3e-7 }, name == "vnot");
        if matches!(name, "vrec" | "vrsqrt") {
            // The 910B's estimates are good to 8 bits.
            b.tolerance = 1.0 / 256.0;
        }
        let (src, dst) = (Source::new(b, dtype, &sizes, SMALL, false), b.tile(dtype, &sizes));
        run_elementwise(b, name, &[src], &dst, |a| value(a[0]));
    });
}

#[test]
fn functions_of_two_inputs() {
    let table: &[Row<&dyn Fn(f64, f64) -> f64>] = &[
        ("vadd", NUMBERS, &|a, b| a + b),
        ("vsub", NUMBERS, &|a, b| a - b),
        ("vmul", NUMBERS, &|a, b| a * b),
        ("vdiv", FLOATS, &|a, b| a / b),
        ("vdiv", &[I64], &on_bits(|a, b| a / b)),
        ("vmod", INTEGERS, &on_bits(|a, b| a.checked_rem(b).unwrap_or(0))),
        ("vmax", NUMBERS, &larger),
        ("vmin", NUMBERS, &smaller),
        ("vand", BITS, &on_bits(|a, b| a & b)),
        ("vor", BITS, &on_bits(|a, b| a | b)),
        ("vxor", BITS, &on_bits(|a, b| a ^ b)),
        ("vshl", INTEGERS, &on_bits(|a, b| a << b)),
        ("vshr", INTEGERS, &on_bits(|a, b| a >> b)),
        ("vpow", &[I32], &f64::powf),
    ];
    check(|b| {
        let ((name, types, value), sizes) = (b.pick(table), b.shape());
        let dtype = b.pick(types);
        b.spills = types == BITS;
        let odd = [SMALL, if dtype.is_float() { &[f64::NAN, 0.5] } else { &[] }].concat();
        let seconds = match name {
            "vshl" | "vshr" | "vpow" => &SMALL[3..],
            "vdiv" if dtype == I64 => &[-2.0, 1.0, 3.0],
            _ => &odd[..],
        };
        let sources = [
            Source::new(b, dtype, &sizes, &odd, name != "vpow"),
            Source::new(b, dtype, &sizes, seconds, true),
        ];
        let dst = match &sources[0].1 {
            Ok(first) if first.sizes == sizes && b.below(2) == 0 => first.clone(),
            _ => b.tile(dtype, &sizes),
        };
        run_elementwise(b, name, &sources, &dst, |a| value(a[0], a[1]));
    });
}

#[test]
fn an_input_can_be_transposed_on_the_way() {
    check(|b| {
        let (rows, cols) = (1 + b.below(5), b.pick(&[3, 8, 70]));
        let (src, dst) = (b.input(F32, &[3, rows, cols], SMALL), b.tile(F32, &[rows, 3, cols]));
        b.set_axes("transpose", &[1, 0, 2]);
        b.expect(&dst, |b, at| b.get(&src, &[at[1], at[0], at[2]]).abs());
        b.run("vabs", &[&[src.operand], &[dst.operand]]);
    });
}

#[test]
fn comparisons() {
    let table: &[(&str, Relation)] = &[
        ("eq", f64::eq),
        ("ne", f64::ne),
        ("lt", f64::lt),
        ("le", f64::le),
        ("gt", f64::gt),
        ("ge", f64::ge),
    ];
    check(|b| {
        let ((mode, holds), dtype, sizes) = (b.pick(table), b.pick(NUMBERS), b.shape());
        // On the 910B's vector unit a NaN is not unequal to anything, which a file test pins.
        let values = [SMALL, if mode == "ne" { &[] } else { &[f64::NAN] }].concat();
        let sources = [false, true]
            .map(|may_be_scalar| Source::new(b, dtype, &sizes, &values, may_be_scalar));
        let to = b.pick(&[Bool, Bool, Bool, I8]);
        let dst = b.tile(to, &sizes);
        b.set_case("compare_mode", mode);
        b.spills = true;
        run_elementwise(b, "vcmp", &sources, &dst, |a| holds(&a[0], &a[1]).into());
    });
}

#[test]
fn selections() {
    check(|b| {
        let (dtype, sizes, test) =
            (b.pick(&[F32, F16, Bf16, I32, I64]), b.shape(), b.pick(&[Bool, Bool, Bool, I8]));
        let sources = [(test, &[0.0, 1.0][..]), (dtype, SMALL), (dtype, SMALL)];
        let sources =
            sources.map(|(dtype, values)| Source::new(b, dtype, &sizes, values, dtype != test));
        let dst = b.tile(dtype, &sizes);
        run_elementwise(b, "vsel", &sources, &dst, |a| if a[0] == 1.0 { a[1] } else { a[2] });
    });
}

#[test]
fn casts() {
    let table: &[(DType, &[DType])] = &[
        (F32, &[F32, F16, Bf16, I16, I32, I64]),
        (F16, &[F32, I4, I8, U8, I16, I32, Bool]),
        (Bf16, &[F32, I32]),
        (Bool, &[F16, F32, I32]),
        (I4, &[F16]),
        (I8, &[F16, Bool]),
        (U8, &[F16, F32, I32]),
        (I16, &[F16, F32, I8]),
        (I32, &[F32, I8, I16, I64]),
        (I64, &[F32, I32]),
    ];
    let modes = ["rint", "round", "floor", "ceil", "trunc", "odd", "truncwithoverflow"];
    let values = [
        0.0, 0.5, -0.5, 1.5, 2.5, -2.7, 0.1, 200.0, -300.0, 2049.0, -2051.0, 7e4, 16777217.0, -5e9,
    ];
    check(|b| {
        let ((from, targets), sizes) = (b.pick(table), b.shape());
        let (to, mut mode) = (b.pick(targets), b.below(modes.len()));
        if (mode == 5 && (from, to) != (F32, F16))
            || (mode == 6 && (from.is_float() || to.is_float()))
        {
            mode = 0;
        }
        let rounding =
            *<Rounding as tiletime_isa::Named>::ALL.get(mode).unwrap_or(&Rounding::TowardZero);
        let overflow = if to.is_float() || mode == 6 { Overflow::Ieee } else { Overflow::Saturate };
        let (src, dst) = (Source::new(b, from, &sizes, &values, false), b.tile(to, &sizes));
        b.set_case("round_mode", modes[mode]);
        b.spills = to.bits() < 8 || to == Bool;
        run_elementwise(b, "vcast", &[src], &dst, |a| {
            let to = if to == from { I64 } else { to };
            num::decode(to, num::encode(to, a[0], rounding, overflow))
        });
    });
}

/// The values of `src` that fold into the element of the result at `at`.
fn folded(b: &Bench, src: &Placed, axes: &[usize], at: &[usize]) -> Vec<f64> {
    let sizes: Vec<_> = axes.iter().map(|&axis| src.sizes[axis]).collect();
    let place = |inner: &Vec<usize>| {
        axes.iter().zip(inner).fold(at.to_vec(), |at, (&axis, &i)| with(&at, axis, i))
    };
    indices(&sizes).iter().map(|inner| b.get(src, &place(inner))).collect()
}

#[test]
fn reductions() {
    let table: &[Row<&dyn Fn(f64, f64) -> f64>] = &[
        ("sum", NUMBERS, &|a, b| a + b),
        ("sum", FLOATS, &|a, b| a + b),
        ("max", NUMBERS, &larger),
        ("min", &[F32, F16, I8, I32], &smaller),
        ("prod", NUMBERS, &|a, b| a * b),
        ("xori", BITS, &on_bits(|a, b| a ^ b)),
        ("ori", BITS, &on_bits(|a, b| a | b)),
        ("andi", BITS, &on_bits(|a, b| a & b)),
        ("any", &[Bool], &larger),
        ("all", &[Bool], &smaller),
    ];
    check(|b| {
        let ((kind, types, fold), sizes) = (b.pick(table), b.shape());
        let (dtype, last) = (b.pick(types), sizes.len() - 1);
        let mut axes = vec![last, b.below(sizes.len()), b.below(sizes.len())];
        axes = b.pick(&[
            axes[..1].to_vec(),
            axes[1..2].to_vec(),
            axes[1..2].to_vec(),
            axes[1..].to_vec(),
        ]);
        axes.dedup();
        let values: Vec<f64> = match kind {
            "prod" => vec![1.0, -1.0],
            "max" | "min" => (-120..120).map(f64::from).collect(),
            _ => SMALL.to_vec(),
        };
        let src = b.input(dtype, &sizes, &values);
        let dst = b.tile(dtype, &axes.iter().fold(sizes, |sizes, &axis| with(&sizes, axis, 1)));
        b.expect(&dst, |b, at| folded(b, &src, &axes, at).into_iter().reduce(fold).unwrap());
        b.set_case("arith", kind);
        b.set_axes("reduce_dims", &axes);
        b.spills = dtype.bits() == 8;
        let temp = b.temp(AMPLE);
        b.run("vreduce", &[&[src.operand], &[dst.operand], &temp]);
    });
}

#[test]
fn extremes_with_indices() {
    check(|b| {
        let (dtype, sizes) = (b.pick(&[F32, F16, I32]), b.shape());
        let (name, tie, other) =
            (b.pick(&["max", "min"]), b.pick(&["left", "left", "right"]), b.below(sizes.len()));
        let axis = b.pick(&[sizes.len() - 1, other]);
        let values: Vec<f64> = (-200..200).map(f64::from).chain([f64::NAN]).collect();
        let (src, labels) = (b.input(dtype, &sizes, &values), b.input(I32, &sizes, &values));
        let [value, index] = [dtype, I32].map(|dtype| b.tile(dtype, &with(&sizes, axis, 1)));
        let has_labels = b.below(4) == 0;
        let best = |b: &Bench, at: &[usize]| {
            let row = folded(b, &src, &[axis], at);
            let best =
                row.iter().copied().reduce(if name == "max" { larger } else { smaller }).unwrap();
            let mut places = (0..row.len()).filter(|&i| row[i] == best || row[i].is_nan());
            with(at, axis, if tie == "left" { places.next() } else { places.next_back() }.unwrap())
        };
        b.expect(&value, |b, at| b.get(&src, &best(b, at)));
        b.expect(&index, |b, at| {
            if has_labels { b.get(&labels, &best(b, at)) } else { best(b, at)[axis] as f64 }
        });
        b.set_case("arith", &format!("{name}_with_index_{tie}"));
        b.set_axes("reduce_dims", &[axis]);
        let (temp, labels) = (b.temp(32), [labels.operand]);
        b.run(
            "vreduce",
            &[&[src.operand], &[value.operand, index.operand], &temp, &labels[..has_labels.into()]],
        );
    });
}

#[test]
fn running_sums_and_products() {
    check(|b| {
        let (dtype, sizes, is_sum, reverse) =
            (b.pick(NUMBERS), b.shape(), b.below(2) == 0, b.below(2));
        let axis = b.below(sizes.len());
        let (src, dst) = (b.input(dtype, &sizes, &[1.0, -1.0]), b.tile(dtype, &sizes));
        b.expect(&dst, |b, at| {
            let part = if reverse == 1 { at[axis]..sizes[axis] } else { 0..at[axis] + 1 };
            let mut place = at.to_vec();
            let values = part.map(|index| {
                place[axis] = index;
                b.get(&src, &place)
            });
            if is_sum { values.sum() } else { values.product() }
        });
        b.set_axes("cum_dims", &[axis]);
        b.set("reverse", Attribute::Int(reverse as i64));
        b.run(if is_sum { "vcumsum" } else { "vcumprod" }, &[&[src.operand, dst.operand]]);
    });
}

#[test]
fn ranges() {
    check(|b| {
        let (dtype, sizes, start) = (b.pick(&[I16, I32, I64, F32]), b.shape(), b.below(9));
        let (steps, dst): (Vec<_>, _) =
            (sizes.iter().map(|_| b.below(4)).collect(), b.tile(dtype, &sizes));
        b.expect(&dst, |_, at| {
            at.iter().zip(&steps).fold(start, |sum, (i, step)| sum + i * step) as f64
        });
        let numbers: Vec<_> =
            [start].iter().chain(&steps).map(|&n| Operand::Scalar(b.number(n))).collect();
        b.run("varange", &[&[dst.operand], &numbers[..1], &numbers[1..]]);
    });
}

#[test]
fn wide_products() {
    check(|b| {
        let (sizes, (name, dtype)) =
            (b.shape(), b.pick(&[("vmulextended", I16), ("vmulext", I32), ("vmulextui", I32)]));
        let [x, y] =
            [(); 2].map(|()| b.input(dtype, &sizes, &[-32768.0, -7.0, 0.0, 300.0, 32767.0, 2e9]));
        let [low, high] = [(); 2].map(|()| b.tile(dtype, &sizes));
        let read = |b: &Bench, tile, at: &[usize]| match name {
            "vmulextui" => i128::from(b.get(tile, at) as i32 as u32),
            _ => b.get(tile, at) as i128,
        };
        b.expect(&low, |b, at| ((read(b, &x, at) * read(b, &y, at)) as i32).into());
        b.expect(&high, |b, at| {
            (((read(b, &x, at) * read(b, &y, at)) >> dtype.bits()) as i32).into()
        });
        let results =
            if dtype == I16 { [high.operand, low.operand] } else { [low.operand, high.operand] };
        let temp = b.temp(if dtype == I16 { 3 * 4 * 8400 } else { 0 });
        b.run(name, &[&[x.operand, y.operand], &results, &temp]);
    });
}

#[test]
fn sorts() {
    check(|b| {
        b.tidy();
        let (dtype, descending, has_indices) = (b.pick(FLOATS), b.below(2), b.below(2));
        let sizes = [b.pick(&[1, 3]), b.pick(&[2, 31, 32, 33, 128, 129, 700])];
        let values: Vec<f64> =
            (-40..40).map(f64::from).chain([f64::INFINITY, -f64::INFINITY]).collect();
        let (src, sorted, places) =
            (b.input(dtype, &sizes, &values), b.tile(dtype, &sizes), b.tile(I32, &sizes));
        let order = |row: usize| {
            let mut order: Vec<usize> = (0..sizes[1]).collect();
            let key =
                |col: &usize| b.get(&src, &[row, *col]) * if descending == 1 { -1.0 } else { 1.0 };
            order.sort_by(|i, j| key(i).total_cmp(&key(j)));
            order
        };
        let orders: Vec<_> = (0..sizes[0]).map(order).collect();
        b.expect(&sorted, |b, at| b.get(&src, &[at[0], orders[at[0]][at[1]]]));
        if has_indices == 1 {
            b.expect(&places, |_, at| orders[at[0]][at[1]] as f64);
        }
        b.set("descending", Attribute::Int(descending as i64));
        let temp = b.temp(24 * sizes[1].next_multiple_of(32));
        b.run("vsort", &[&[src.operand], &[sorted.operand, places.operand][..=has_indices], &temp]);
    });
}
