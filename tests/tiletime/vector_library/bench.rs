//! Places tiles in UB at random, runs one op on them, and compares all of UB afterwards.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tiletime_frontends::hivm::library::{Attribute, Operand, Tile, TileOp, expand};
use tiletime_isa::instr::{BarrierAll, BurstCopy, SetFlag, WaitFlag};
use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{
    Buffer, Builder, CoreKind, DType, Expr, Outcome, Pipe, Region, Rounding, Space,
};
use tiletime_models::Chip;
use tiletime_sim::{Inputs, Options, Storage, TensorView, simulate};

static CHIPS: LazyLock<[Chip; 2]> =
    LazyLock::new(|| ["ascend910b1", "ascend950pr"].map(|name| Chip::load(name).unwrap()));

/// Runs `case` on benches of many seeds, three in four of them a 910B.
pub fn check(case: impl Fn(&mut Bench)) {
    let cases = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    (0..cases).for_each(|seed| case(&mut Bench::new(seed, &CHIPS[usize::from(seed % 4 == 3)])));
}

/// Every index of a shape, last axis fastest.
pub fn indices(sizes: &[usize]) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![vec![]], |all, &size| {
        all.iter().flat_map(|at| (0..size).map(move |index| [at, &[index][..]].concat())).collect()
    })
}

/// `at` with another index on one axis.
pub fn with(at: &[usize], axis: usize, index: usize) -> Vec<usize> {
    [&at[..axis], &[index], &at[axis + 1..]].concat()
}

fn bits(dtype: DType) -> usize {
    if dtype == DType::Bool { 1 } else { dtype.bits() as usize }
}

/// A tile on a bench.
#[derive(Clone)]
pub struct Placed {
    pub dtype: DType,
    pub sizes: Vec<usize>,
    strides: Vec<usize>,
    address: usize,
    pub operand: Operand,
}

impl Placed {
    /// The first bit of an element. Axes of size 1 repeat.
    fn bit(&self, at: &[usize]) -> usize {
        let steps = at.iter().zip(&self.strides).zip(&self.sizes);
        let element: usize =
            steps.map(|((at, stride), &size)| if size == 1 { 0 } else { at * stride }).sum();
        8 * self.address + element * bits(self.dtype)
    }

    fn read(&self, ub: &[u8], at: &[usize]) -> f64 {
        let bit = self.bit(at);
        match self.dtype {
            DType::Bool => (ub[bit / 8] >> (bit % 8) & 1).into(),
            dtype => num::decode(dtype, num::load(dtype, &ub[bit / 8..], bit % 8 / 4)),
        }
    }

    fn write(&self, ub: &mut [u8], at: &[usize], value: f64) {
        let (bit, code) = (self.bit(at), encode(self.dtype, value));
        match self.dtype {
            DType::Bool => {
                ub[bit / 8] = ub[bit / 8] & !(1 << (bit % 8)) | (code as u8) << (bit % 8)
            }
            dtype => num::store(dtype, &mut ub[bit / 8..], bit % 8 / 4, code),
        }
    }
}

fn encode(dtype: DType, value: f64) -> u64 {
    num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee)
}

pub struct Bench {
    seed: u32,
    rng: TestRng,
    chip: &'static Chip,
    builder: Builder,
    scalars: Vec<u64>,
    before: Vec<u8>,
    /// The results, with what they must hold.
    expected: Vec<(Placed, Vec<usize>, f64)>,
    /// The bytes that the op may change freely.
    free: Vec<std::ops::Range<usize>>,
    attributes: BTreeMap<String, Attribute>,
    /// Whether every tile is laid out as the compiler would, with a temp buffer.
    is_tidy: bool,
    is_dynamic: bool,
    /// The relative error that a result may have.
    pub tolerance: f64,
    /// Whether the op may change the rest of a result's last 16 bytes in each row.
    pub spills: bool,
}

impl Bench {
    fn new(seed: u32, chip: &'static Chip) -> Bench {
        let key: Vec<u8> = seed.to_le_bytes().repeat(8);
        Bench {
            seed,
            rng: TestRng::from_seed(RngAlgorithm::ChaCha, &key),
            chip,
            builder: Builder::new("bench"),
            scalars: Vec::new(),
            before: Vec::new(),
            expected: Vec::new(),
            free: Vec::new(),
            attributes: BTreeMap::new(),
            is_tidy: seed % 3 != 2,
            is_dynamic: seed % 5 >= 3,
            tolerance: 0.0,
            spills: false,
        }
    }

    /// A 910B with constant shapes, laid out as the compiler would.
    pub fn plain() -> Bench {
        Bench::new(0, &CHIPS[0])
    }

    /// Lays out the next tiles as the compiler would.
    pub fn tidy(&mut self) {
        self.is_tidy = true;
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Sizes around the edges of blocks, repeats and the limits on repeats and strides.
    pub fn shape(&mut self) -> Vec<usize> {
        let long =
            self.pick(&[1, 2, 3, 4, 8, 9, 16, 31, 32, 64, 65, 100, 128, 200, 256, 300, 2100]);
        let mut sizes = vec![long];
        for _ in 0..self.below(4) {
            let size = self.pick(&[1, 2, 3, 5, 8, 17, 33, 260]);
            let padded =
                |sizes: &[usize]| sizes[..sizes.len() - 1].iter().product::<usize>() * long.max(8);
            if padded(&sizes) * size <= 4200 {
                sizes.insert(0, size);
            }
        }
        sizes
    }

    /// An `i64` that is a constant, or on some benches known only at run time.
    pub fn number(&mut self, value: usize) -> Expr {
        if !self.is_dynamic || value == 1 {
            return value.into();
        }
        self.scalars.push(value as u64);
        Expr::read(
            DType::I64,
            self.builder.scalar(&format!("n{}", self.scalars.len()), DType::I64, None),
        )
    }

    pub fn scalar(&mut self, dtype: DType, value: f64) -> Operand {
        Operand::Scalar(Expr::constant(dtype, encode(dtype, value)))
    }

    /// A tile in a buffer of its own that holds noise.
    pub fn tile(&mut self, dtype: DType, sizes: &[usize]) -> Placed {
        let flaw = if self.is_tidy { 0 } else { self.below(5) };
        let last = sizes.len() - 1;
        let mut strides = vec![if flaw == 1 && bits(dtype) < 32 { 2 } else { 1 }; sizes.len()];
        for axis in (0..last).rev() {
            strides[axis] = strides[axis + 1] * sizes[axis + 1];
            if axis + 1 == last && flaw != 2 && (sizes[last] > 1 || flaw == 3) {
                strides[axis] = strides[axis].next_multiple_of(256 / bits(dtype));
            }
        }
        let (start, skipped) =
            (self.before.len(), if flaw == 4 { bits(dtype).div_ceil(8) } else { 0 });
        let bytes = skipped + (strides[0] * sizes[0] * bits(dtype)).div_ceil(8);
        self.before.resize(start + bytes.next_multiple_of(32), 0);
        self.rng.fill_bytes(&mut self.before[start..]);
        let buffer = Buffer::new(
            &format!("b{start}"),
            Space::Ub,
            start.into(),
            DType::U8,
            vec![bytes.into()],
        );
        let pointer = self.builder.add_buffer(buffer).at(self.number(skipped));
        let mut numbers = |all: &[usize]| all.iter().map(|&value| self.number(value)).collect();
        let tile = Tile {
            pointer,
            space: Space::Ub,
            dtype,
            sizes: numbers(sizes),
            strides: numbers(&strides),
        };
        Placed {
            dtype,
            sizes: sizes.to_vec(),
            strides,
            address: start + skipped,
            operand: Operand::Tile(tile),
        }
    }

    /// A tile of values drawn from `choices`.
    pub fn input(&mut self, dtype: DType, sizes: &[usize], choices: &[f64]) -> Placed {
        let tile = self.tile(dtype, sizes);
        for at in indices(sizes) {
            let value = self.pick(choices);
            tile.write(&mut self.before, &at, value);
        }
        tile
    }

    /// A temp buffer; on untidy benches it may be small or missing.
    pub fn temp(&mut self, bytes: usize) -> Vec<Operand> {
        let bytes = if self.is_tidy { bytes } else { self.pick(&[0, 64, 1024, bytes]) };
        let was_tidy = std::mem::replace(&mut self.is_tidy, true);
        let tile = (bytes > 0).then(|| self.tile(DType::U8, &[bytes]));
        self.is_tidy = was_tidy;
        self.free.extend(
            tile.iter().map(|tile| tile.address..tile.address + bytes.next_multiple_of(32)),
        );
        tile.into_iter().map(|tile| tile.operand).collect()
    }

    pub fn get(&self, tile: &Placed, at: &[usize]) -> f64 {
        tile.read(&self.before, at)
    }

    pub fn set(&mut self, name: &str, attribute: Attribute) {
        self.attributes.insert(name.into(), attribute);
    }

    pub fn set_case(&mut self, name: &str, case: &str) {
        self.set(name, Attribute::Case(case.into()));
    }

    pub fn set_axes(&mut self, name: &str, axes: &[usize]) {
        self.set(name, Attribute::Ints(axes.iter().map(|&axis| axis as i64).collect()));
    }

    /// Says what every element of a result must be.
    pub fn expect(&mut self, dst: &Placed, value: impl Fn(&Bench, &[usize]) -> f64) {
        for at in indices(&dst.sizes) {
            let value = num::decode(dst.dtype, encode(dst.dtype, value(self, &at)));
            self.expected.push((dst.clone(), at, value));
        }
    }

    /// The op with these groups of operands.
    pub fn op(&mut self, name: &str, groups: &[&[Operand]]) -> TileOp {
        self.set_axes(
            "operandSegmentSizes",
            &groups.iter().map(|group| group.len()).collect::<Vec<_>>(),
        );
        TileOp { name: name.into(), operands: groups.concat(), attributes: self.attributes.clone() }
    }

    /// Runs an op between a load and a store of all of UB, ordered as the compiler orders vector work.
    pub fn run(&mut self, name: &str, groups: &[&[Operand]]) -> Outcome {
        let op = self.op(name, groups);
        let mut builder = std::mem::replace(&mut self.builder, Builder::new(""));
        let (bytes, ub) = (self.before.len(), Region::Memory(Space::Ub));
        let image = builder.tensor("image", DType::U8, [bytes]);
        let context = format!("seed {} on {}: {op:?}", self.seed, self.chip.name);
        builder.core(CoreKind::Vector, 1, |b| {
            let hand_over = |b: &mut Builder, from: Pipe, to: Pipe| {
                b.issue(SetFlag::issue().from(from).to(to).id(0));
                b.issue(WaitFlag::issue().from(from).to(to).id(0));
            };
            b.issue(BurstCopy::issue().dst(ub).src(image).bytes(bytes));
            hand_over(b, Pipe::Mte2, Pipe::V);
            expand(&op, self.chip, b).expect(&context);
            hand_over(b, Pipe::V, Pipe::Mte3);
            b.issue(BurstCopy::issue().dst(image).src(ub).bytes(bytes));
            b.issue(BarrierAll::issue());
        });
        let program = builder.finish();
        tiletime_isa::verify(&program).expect(&context);
        let mut inputs = Inputs {
            storages: vec![Storage::new(self.before.clone())],
            tensors: vec![Some(TensorView { storage: 0, offset: 0, bytes: bytes as u64 })],
            scalars: self.scalars.clone(),
            ..Inputs::default()
        };
        let outcome = simulate(&program, self.chip, &mut inputs, &Options::default()).unwrap();
        let errors =
            outcome.findings.iter().filter(|it| it.severity == tiletime_isa::Severity::Error);
        assert!(
            errors.count() == 0 && outcome.cycles.is_some(),
            "{:?}\n{context}",
            outcome.findings
        );
        self.compare(inputs.storages[0].bytes.as_bytes(), &context);
        outcome
    }

    fn compare(&self, after: &[u8], context: &str) {
        let mut restored = after.to_vec();
        for (tile, at, wanted) in &self.expected {
            let found = tile.read(after, at);
            let is_close =
                found == *wanted || (found - wanted).abs() <= self.tolerance * wanted.abs();
            assert!(
                is_close || (found.is_nan() && wanted.is_nan()),
                "{found} for {wanted} at {at:?}\n{context}"
            );
            let first = tile.bit(at);
            let past =
                (first + bits(tile.dtype)).next_multiple_of(if self.spills { 128 } else { 1 });
            for (byte, mask) in (first..past).map(|bit| (bit / 8, 1 << (bit % 8))) {
                restored[byte] = restored[byte] & !mask | self.before[byte] & mask;
            }
        }
        let is_changed = |at: &usize| restored[*at] != self.before[*at];
        let stray = (0..after.len())
            .filter(is_changed)
            .find(|at| !self.free.iter().any(|free| free.contains(at)));
        assert_eq!(stray, None, "a byte outside the results changed\n{context}");
    }
}
