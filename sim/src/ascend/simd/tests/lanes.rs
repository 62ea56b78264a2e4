//! Reductions, rearrangements and masks.

use half::f16;

use super::{Given, register, values};

fn tree<T: Copy + std::ops::Add<Output = T>>(values: &[T]) -> T {
    match values {
        [value] => *value,
        _ => tree(&values[..values.len() / 2]) + tree(&values[values.len() / 2..]),
    }
}

/// Values whose sum depends on the order.
fn uneven(at: usize) -> f32 {
    (at * 37 % 101) as f32 * if at.is_multiple_of(3) { -1.37 } else { 0.0071 }
}

#[test]
fn sums_are_trees_of_adjacent_pairs() {
    let given = Given {
        a: register(uneven),
        b: register(|at| f16::from_f32(uneven(at)).to_bits()),
        ..Given::noise()
    };
    let singles: Vec<f32> = (0..64).map(uneven).collect();
    assert_ne!(tree(&singles), singles.iter().sum::<f32>());
    for (op, groups) in [("vcadd", 1), ("vcgadd", 8), ("vcpadd", 32)] {
        let sums =
            |lanes: &[f32]| register(|at| lanes.chunks(64 / groups).nth(at).map_or(0.0, tree));
        let got = given.apply(&format!("r = {op}.f32 a; s = {op}.f32 a, mask=k"));
        let enabled: Vec<f32> =
            (0..64).map(|at| if given.k[4 * at] { uneven(at) } else { 0.0 }).collect();
        assert_eq!((got.r, got.s), (sums(&singles), sums(&enabled)), "{op}");
    }
    let halves: Vec<f16> = (0..128).map(|at| f16::from_f32(uneven(at))).collect();
    let kept = values::<u16>(&given.c);
    let merged = register(|at| if at == 0 { tree(&halves).to_bits() } else { kept[at] });
    assert_eq!(given.apply("q = pset.all.f16; r = vcadd.f16 b, mask=q, merge=true").r, merged);
    let wide: i32 = values::<i16>(&given.c).into_iter().map(i32::from).sum();
    assert_eq!(given.apply("r = vcadd.i16 c").r, register(|at| if at == 0 { wide } else { 0 }));
}

#[test]
fn extremes_come_with_the_index_of_their_first_copy() {
    let lowest =
        |value: f32, index: u32| register(|at| *[value.to_bits(), index].get(at).unwrap_or(&0));
    let mut lanes = [-1.0; 64];
    (lanes[9], lanes[12], lanes[40], lanes[5], lanes[50]) = (-0.0, 0.0, 0.0, -7.0, -7.0);
    // A mask that is not full takes another way through the executor.
    for mask in ["pset.all.f32", "pfirst.f32 63", "pset.none.f32"] {
        let extremes = |lanes: [f32; 64]| {
            let given = Given { a: register(|at| lanes[at]), ..Given::noise() };
            let got = given
                .apply(&format!("q = {mask}; r = vcmax.f32 a, mask=q; s = vcmin.f32 a, mask=q"));
            [got.r, got.s]
        };
        if mask.contains("none") {
            assert_eq!(extremes(lanes), [lowest(f32::NEG_INFINITY, 0), lowest(f32::INFINITY, 0)]);
            continue;
        }
        assert_eq!(extremes(lanes), [lowest(0.0, 12), lowest(-7.0, 5)]);
        let mut spoilt = lanes;
        (spoilt[20], spoilt[30]) = (-f32::NAN, f32::NAN);
        assert_eq!(extremes(spoilt), [0, 1].map(|_| lowest(f32::from_bits(0x7FC0_0000), 20)));
    }
    let given = Given::noise();
    let lanes = values::<i16>(&given.a);
    let enabled = |block: usize| {
        (16 * block..16 * block + 16).filter(|at| given.k[2 * at]).map(|at| lanes[at])
    };
    let got = given.apply("r = vcgmax.i16 a, mask=k; s = vcgmin.i16 a, mask=k");
    assert_eq!(got.r, register(|at| if at < 8 { enabled(at).max().unwrap() } else { 0 }));
    assert_eq!(got.s, register(|at| if at < 8 { enabled(at).min().unwrap() } else { 0 }));
}

#[test]
fn histograms_add_to_their_counts() {
    let given = Given::noise();
    for (op, first) in [("low", 0), ("high", 128), ("cumulative.low", 0), ("cumulative.high", 128)]
    {
        let counts =
            |bin: usize, value: usize| value == bin || op.starts_with("cum") && value < bin;
        let count =
            |bin| (0..256).filter(|&at| given.k[at] && counts(bin, given.a[at].into())).count();
        let expected =
            register(|at| values::<u16>(&given.c)[at].wrapping_add(count(first + at) as u16));
        assert_eq!(given.apply(&format!("r = vhist.{op}.u8 c, a, mask=k")).r, expected, "{op}");
    }
}

/// The lanes of `width` items that `source` picks from `items`; zeros where it picks none.
fn picked<T: Copy + Default>(
    items: &[T],
    width: usize,
    source: impl Fn(usize) -> Option<usize>,
) -> Vec<T> {
    (0..256)
        .map(|at| source(at / width).map_or(T::default(), |lane| items[lane * width + at % width]))
        .collect()
}

#[test]
fn lanes_move_as_named() {
    let given = Given::noise();
    let both = [&given.a[..], &given.b].concat();
    for (name, width) in [("u8", 1), ("u16", 2), ("u32", 4)] {
        let n = 256 / width;
        let lanes = |source: &dyn Fn(usize) -> usize| picked(&both, width, |at| Some(source(at)));
        given.check_lanewise(&format!("vmov.{name} a"), width, &given.a);
        given.check_lanewise(&format!("vdup.{name} a"), width, &lanes(&|_| 0));
        given.check_lanewise(&format!("vdup.last.{name} a"), width, &lanes(&|_| n - 1));
        given.check_lanewise(
            &format!("vdup.{name} 7"),
            width,
            &register(|at| if at % width == 0 { 7_u8 } else { 0 }),
        );
        let got = given.apply(&format!("r = vsel.{name} a, b, k; s = vselr.{name} a, b"));
        assert_eq!(got.r, lanes(&|at| if given.k[at * width] { at } else { n + at }));
        assert_eq!(got.s, lanes(&|at| usize::from(given.b[at * width]) % n));

        let masks = [&given.j[..], &given.k].concat();
        let woven = |at: usize| at / 2 + at % 2 * n;
        for (op, source) in
            [("intlv", &woven as &dyn Fn(usize) -> usize), ("dintlv", &|at| at % n * 2 + at / n)]
        {
            let got = given.apply(&format!("r, s = v{op}.{name} a, b; p, q = p{op}.{name} j, k"));
            assert_eq!([got.r, got.s], [0, n].map(|half| lanes(&|at| source(half + at))), "{op}");
            assert_eq!(
                [got.p, got.q],
                [0, n].map(|half| picked(&masks, width, |at| Some(source(half + at))))
            );
        }

        let enabled: Vec<usize> = (0..n).filter(|at| given.k[at * width]).collect();
        let got = given.apply(&format!("r = vsqz.{name} a, mask=k; s = vusqz.{name} k"));
        assert_eq!(got.r, picked(&both, width, |at| enabled.get(at).copied()));
        let below = |at: usize| enabled.iter().filter(|&&lane| lane < at / width).count() as u8;
        assert_eq!(got.s, register(|at| if at % width == 0 { below(at) } else { 0 }));
    }
}

#[test]
fn packs_take_low_halves_and_unpacks_extend() {
    let given = Given::noise();
    let (words, halves) = (values::<u32>(&given.a), values::<i16>(&given.a));
    for (half, first) in [("low", 0), ("high", 1)] {
        let got = given.apply(&format!(
            "r = vpack.{half}.u32 a; s = vunpack.{half}.i16 a; p = ppack.{half}.u8 k; q = punpack.{half}.u8 k"
        ));
        assert_eq!(got.r, register(|at| if at / 64 == first { words[at % 64] as u16 } else { 0 }));
        assert_eq!(got.s, register(|at| i32::from(halves[64 * first + at])));
        assert_eq!(got.p, picked(&given.k, 1, |at| (at / 128 == first).then_some(at % 128 * 2)));
        assert_eq!(got.q, picked(&given.k, 1, |at| (at % 2 == 0).then_some(128 * first + at / 2)));
        let unsigned = given.apply(&format!("r = vunpack.{half}.u8 a")).r;
        assert_eq!(unsigned, register(|at| u16::from(given.a[128 * first + at])));
    }
}

#[test]
fn ramps_count_up_from_the_scalar_or_down_to_it() {
    let got = Given::noise().apply("r = vci.i8 100; s = vci.down.f32 0.5");
    assert_eq!(got.r, register(|at| (100 + at) as u8));
    assert_eq!(got.s, register(|at| 63.5 - at as f32));
}

#[test]
fn masks_come_from_patterns_counts_and_logic() {
    let given = Given::noise();
    for (name, width) in [("u8", 1), ("u16", 2), ("u32", 4), ("u64", 8)] {
        let check = |operation: &str, enabled: &dyn Fn(usize) -> bool| {
            let expected: Vec<bool> =
                (0..256).map(|bit| bit % width == 0 && enabled(bit / width)).collect();
            assert_eq!(
                given.apply(&format!("p = {}", operation.replace('T', name))).p,
                expected,
                "{operation}"
            );
        };
        for (pattern, count) in [("all", 256), ("none", 0), ("h", 128 / width), ("q", 64 / width)] {
            check(&format!("pset.{pattern}.T"), &|at| at < count);
        }
        for count in [1, 2, 3, 4, 8, 16, 32, 64, 128] {
            check(&format!("pset.vl{count}.T"), &|at| at < count);
        }
        for step in [3, 4] {
            check(&format!("pset.m{step}.T"), &|at| at % step == 0);
        }
        for count in [-5, 0, 19, i64::MAX] {
            check(&format!("pfirst.T {count}"), &|at| (at as i64) < count);
        }
    }
    type Logic = (&'static str, fn(bool, bool, bool) -> bool);
    let logic: [Logic; 6] = [
        ("pand.u8 j, k, mask=l", |j, k, l| j & k & l),
        ("por.u8 j, k, mask=l", |j, k, l| (j | k) & l),
        ("pxor.u8 j, k, mask=l", |j, k, l| (j ^ k) & l),
        ("pnot.u8 j, mask=l", |j, _, l| !j & l),
        ("pmov.u8 j", |j, _, _| j),
        ("psel.u8 j, k, l", |j, k, l| if l { j } else { k }),
    ];
    for (operation, bit) in logic {
        let expected: Vec<bool> =
            (0..256).map(|at| bit(given.j[at], given.k[at], given.l[at])).collect();
        assert_eq!(given.apply(&format!("p = {operation}")).p, expected, "{operation}");
    }
}
