//! The ops that the 950's library runs as SIMT functions, in which each thread moves single elements
//! between global memory and UB (`lib/Template/lib/RegBase/Vector/SIMT*.cpp`).

mod indexed;

use tiletime_isa::{
    Action, Atomic, AtomicOp, BinaryOp, Builtin, Caching, Class, CompareOp, DType, Expr, Place,
    UnaryOp, VectorFunction, VectorKind,
};

use crate::hivm::Result;
use crate::hivm::library::Tile;
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::element_pointer;
use crate::mlir::{Op, ValueId};

/// The threads of a function over a tile of each rank, up to the highest.
const THREADS: [u32; 6] = [1024, 1024, 1024, 512, 256, 256];
const ATOMICS: [(&str, AtomicOp); 8] = [
    ("add", AtomicOp::Add),
    ("max", AtomicOp::Max),
    ("min", AtomicOp::Min),
    ("and", AtomicOp::And),
    ("or", AtomicOp::Or),
    ("xor", AtomicOp::Xor),
    ("xchg", AtomicOp::Exchange),
    ("cas", AtomicOp::Exchange),
];

const TRIGONOMETRY: &str =
    "the 950's library computes a sine or cosine as exactly and as fast as a SIMT thread's own";

fn read(dtype: DType, pointer: Expr) -> Expr {
    Expr::load(dtype, pointer, Caching::Bypass)
}

fn element(tile: &Tile, at: &[Expr]) -> Expr {
    read(tile.dtype, element_pointer(tile, at))
}

fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    let both = |a: Expr, b| a.binary(BinaryOp::And, b);
    conditions.into_iter().reduce(both).unwrap_or(Expr::constant(DType::Bool, 1))
}

fn offset(at: &[Expr], strides: &[Expr]) -> Expr {
    at.iter().zip(strides).fold(0.into(), |sum, (at, stride)| sum + at * stride)
}

/// An argument's elements, which the library counts from the start of its memref.
struct Global {
    base: Expr,
    dtype: DType,
}

impl Global {
    fn at(&self, offset: Expr) -> Expr {
        &self.base + offset.cast(DType::I64) * self.dtype.bytes_for(1) as i64
    }
}

impl Lowerer<'_> {
    pub fn simt(&mut self, name: &str) -> Result<()> {
        match name {
            "indirect_load" => {
                let [src, offsets, dst, mask, other] = self.segments()?;
                self.indirect([src, offsets, dst], mask, other, true)
            }
            "indirect_store" => {
                let ([dst, offsets, src], mask) = self.leading()?;
                self.indirect([&[dst], &[offsets], &[src]], mask, &[], false)
            }
            "stride_load" => {
                let ([src, dst, first, other], rest) = self.leading()?;
                self.strided([src, dst, first], rest, Some(other))
            }
            "stride_store" => {
                let (operands, rest) = self.leading()?;
                self.strided(operands, rest, None)
            }
            "gatherT" | "scatterT" => self.along_an_axis(name == "gatherT"),
            "index_put" => self.put_rows(),
            "__builtin_index_select" => self.select_rows(),
            "__builtin_indirect_atomic" => self.indirect_atomic(),
            "__builtin_histogram" => self.histogram(),
            _ => match name.split_once("_fp32_simt_") {
                Some(("sin", _)) => self.trigonometry(&[UnaryOp::Sin]),
                Some(("cos", _)) => self.trigonometry(&[UnaryOp::Cos]),
                Some(("sincos", _)) => self.trigonometry(&[UnaryOp::Sin, UnaryOp::Cos]),
                _ => Err(self.unsupported(format!("the custom operation `{name}`"))),
            },
        }
    }

    /// Gives one result for each of `functions`. A second input is the library's table for reducing
    /// large arguments.
    fn trigonometry(&mut self, functions: &[UnaryOp]) -> Result<()> {
        let [&[angles, ..], results, _] = self.segments()? else {
            return Err(self.malformed("has too few operands"));
        };
        if results.len() != functions.len() {
            return Err(self.malformed(format_args!("needs {} results", functions.len())));
        }
        let angles = self.addressable(angles, None)?;
        let results = results.iter().map(|&id| self.addressable(id, Some(angles.sizes.len())));
        let results = results.collect::<Result<Vec<_>>>()?;
        self.out.assume(TRIGONOMETRY);
        self.in_threads(&angles.sizes, |lowerer, at| {
            let angle = lowerer.keep(element(&angles, at));
            for (result, &function) in results.iter().zip(functions) {
                lowerer.write(element_pointer(result, at), angle.clone().unary(function));
            }
            Ok(())
        })
    }

    fn global(&self, id: ValueId) -> Result<Global> {
        self.view(id).map(|view| Global { base: view.base, dtype: view.tile.dtype })
    }

    /// A tile whose elements are whole bytes, and which has `rank` dimensions if that is given.
    fn addressable(&self, id: ValueId, rank: Option<usize>) -> Result<Tile> {
        let tile = self.tile(id)?;
        if tile.dtype == DType::Bool || tile.dtype.bits() < 8 {
            return Err(self.unsupported(format!("{} on {}", self.subject(), tile.dtype)));
        }
        if rank.is_some_and(|rank| rank != tile.sizes.len()) {
            return Err(self.malformed("has operands of different ranks"));
        }
        Ok(tile)
    }

    fn like(&self, ids: &[ValueId], tile: &Tile) -> Result<Option<Tile>> {
        ids.first().map(|&id| self.addressable(id, Some(tile.sizes.len()))).transpose()
    }

    fn write(&mut self, pointer: Expr, value: Expr) {
        self.out.push(Action::Store { pointer, value, caching: Caching::Bypass });
    }

    /// Moves one element between a tile and global memory.
    fn move_element(
        &mut self,
        global: &Global,
        at: Expr,
        tile: &Tile,
        index: &[Expr],
        loads: bool,
    ) {
        let (far, near) = (global.at(at), element_pointer(tile, index));
        let (dst, src) = if loads { (near, far) } else { (far, near) };
        self.write(dst, read(tile.dtype, src));
    }

    /// Emits a function whose threads share out the indices of `sizes`.
    fn in_threads(
        &mut self,
        sizes: &[Expr],
        fill: impl FnOnce(&mut Self, &[Expr]) -> Result<()>,
    ) -> Result<()> {
        let Some(&threads) = THREADS.get(sizes.len()).filter(|_| self.chip.simt.is_some()) else {
            return Err(self.unknown());
        };
        let end = self.keep(sizes.iter().fold(Expr::from(1), |product, size| product * size));
        let var = self.out.variable("element", Class::Scalar(DType::I64), None);
        let turn = self.nested(|lowerer| {
            let (mut rest, mut at) = (Expr::read(DType::I64, var), Vec::new());
            for size in sizes.iter().skip(1).rev() {
                let outer = lowerer.keep(&rest / size);
                at.insert(0, lowerer.keep(rest - &outer * size));
                rest = outer;
            }
            at.insert(0, rest);
            fill(lowerer, &at)
        })?;
        let (start, step) = (Expr::from(Builtin::ThreadX).cast(DType::I64), i64::from(threads));
        let body = self.nested(|lowerer| {
            lowerer.out.push(Action::For { var, start, end, step: step.into(), body: turn });
            Ok(())
        })?;
        let kind = VectorKind::Simt([threads, 1, 1]);
        self.out.push(Action::Vector(VectorFunction { kind, auto_sync: false, body }));
        Ok(())
    }

    fn indirect(
        &mut self,
        operands: [&[ValueId]; 3],
        mask: &[ValueId],
        other: &[ValueId],
        loads: bool,
    ) -> Result<()> {
        let [global, offsets, tile] = self.exactly(&operands.concat())?;
        let (global, offsets) = (self.global(global)?, self.addressable(offsets, None)?);
        let tile = self.addressable(tile, Some(offsets.sizes.len()))?;
        let (mask, other) = (self.like(mask, &tile)?, self.like(other, &tile)?);
        self.in_threads(&offsets.sizes, |lowerer, at| {
            let is_live = all(mask.iter().map(|mask| element(mask, at)));
            lowerer.branch(is_live, |lowerer, is_live| {
                if is_live {
                    lowerer.move_element(&global, element(&offsets, at), &tile, at, loads);
                } else if let Some(other) = &other {
                    lowerer.write(element_pointer(&tile, at), element(other, at));
                }
                Ok(())
            })
        })
    }

    /// `rest` has the strides and then the counts. A load with `other` first pads its tile.
    fn strided(
        &mut self,
        [global, tile, first]: [ValueId; 3],
        rest: &[ValueId],
        other: Option<ValueId>,
    ) -> Result<()> {
        let (global, first, rest) = (self.global(global)?, self.index(first)?, self.indices(rest)?);
        let (strides, counts) = rest.split_at(rest.len() / 2);
        let tile = self.addressable(tile, Some(counts.len()))?;
        let clamp = |(count, size): (&Expr, &Expr)| {
            self.keep(count.clone().binary(BinaryOp::Min, size).binary(BinaryOp::Max, 0))
        };
        let counts: Vec<_> = counts.iter().zip(&tile.sizes).map(clamp).collect();
        if let Some(other) = other.map(|other| self.scalar(other)).transpose()? {
            let is_whole = |(count, size): (&Expr, _)| count.clone().compare(CompareOp::Eq, size);
            self.branch(all(counts.iter().zip(&tile.sizes).map(is_whole)), |lowerer, is_whole| {
                if is_whole {
                    return Ok(());
                }
                lowerer.in_threads(&tile.sizes, |lowerer, at| {
                    lowerer.write(element_pointer(&tile, at), other.clone());
                    Ok(())
                })
            })?;
        }
        self.in_threads(&counts, |lowerer, at| {
            lowerer.move_element(&global, &first + offset(at, strides), &tile, at, other.is_some());
            Ok(())
        })
    }

    fn indirect_atomic(&mut self) -> Result<()> {
        let [inputs, outputs, _] = self.segments()?;
        let name = self.required("extra_attr", Op::text)?;
        let name =
            name.split(',').find_map(|it| it.trim().strip_prefix("operate=")).unwrap_or(name);
        let (Some(&(_, op)), &[global, offsets, ref rest @ ..], &[olds]) =
            (ATOMICS.iter().find(|it| it.0 == name.trim_start_matches('u')), inputs, outputs)
        else {
            return Err(self.unsupported(format!("the indirect atomic `{name}`")));
        };
        let (global, offsets) = (self.global(global)?, self.addressable(offsets, None)?);
        let (compared, rest) = rest.split_at(usize::from(name == "cas").min(rest.len()));
        let (values, mask) = rest.split_at(rest.len().min(1));
        let [compared, values, mask, olds] =
            [compared, values, mask, &[olds]].map(|ids| self.like(ids, &offsets));
        let (compared, Some(values), mask, Some(olds)) = (compared?, values?, mask?, olds?) else {
            return Err(self.malformed("has too few operands"));
        };
        let dtype = if name.starts_with('u') { values.dtype.unsigned() } else { values.dtype };
        self.in_threads(&offsets.sizes, |lowerer, at| {
            let old = Place::from(lowerer.out.variable("old", Class::Scalar(dtype), None));
            lowerer.out.assign(old.clone(), Expr::from(-1).cast(dtype));
            lowerer.when(all(mask.iter().map(|mask| element(mask, at))), |lowerer| {
                lowerer.out.push(Action::Atomic(Atomic {
                    op,
                    pointer: global.at(element(&offsets, at)),
                    value: element(&values, at).bitcast(dtype),
                    expected: compared.as_ref().map(|tile| element(tile, at)),
                    result: Some(old.clone()),
                }));
                Ok(())
            })?;
            lowerer.write(element_pointer(&olds, at), Expr::read(dtype, old));
            Ok(())
        })
    }

    fn histogram(&mut self) -> Result<()> {
        let [&[values, count, ref mask @ ..], &[bins], _] = self.segments()? else {
            return Err(self.malformed("has too few operands"));
        };
        let (values, bins) = (self.addressable(values, Some(1))?, self.addressable(bins, Some(1))?);
        let (count, mask) =
            (self.index(count)?, mask.first().map(|&id| self.tile(id)).transpose()?);
        self.in_threads(&values.sizes, |lowerer, at| {
            let bin = element(&values, at).bitcast(values.dtype.unsigned()).cast(DType::U64);
            let bin = lowerer.keep(bin);
            let is_set = |mask: &Tile| {
                let bit = offset(at, &mask.strides);
                let byte = read(DType::U8, &mask.pointer + &bit / 8).cast(DType::I64);
                byte.binary(BinaryOp::Shr, bit % 8).binary(BinaryOp::And, 1).cast(DType::Bool)
            };
            let has_bin = bin.clone().compare(CompareOp::Lt, count.cast(DType::U64));
            lowerer.when(all(mask.iter().map(is_set).chain([has_bin])), |lowerer| {
                let pointer = element_pointer(&bins, &[bin.clone().cast(DType::I64)]);
                let (op, value) = (AtomicOp::Add, Expr::from(1).cast(bins.dtype));
                let atomic = Atomic { op, pointer, value, expected: None, result: None };
                lowerer.out.push(Action::Atomic(atomic));
                Ok(())
            })
        })
    }
}
