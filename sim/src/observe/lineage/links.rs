//! The terms in which an operation says what it makes of what.

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, DType, Region, Space, num};

use crate::code::Reg;

/// A memory, or a set of registers. Registers are those of the pipe that runs the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum File {
    Tensor(u16),
    /// With the core that it belongs to, where each has its own.
    OnChip(Space, u8),
    Scalars,
    Vectors,
    Masks,
    /// For each thread, all the conditions on which it has branched.
    Branches,
    /// What a unit keeps between instructions, such as an accumulator.
    State,
    /// What the operation with this number has passed on: an instruction's operands, or a message.
    Passed(u32),
}

/// The place of one element, or of one bit of a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub file: File,
    pub bit: i64,
    pub width: u8,
    pub dtype: DType,
}

impl Cell {
    pub fn new(file: File, bit: i64, dtype: DType) -> Cell {
        Cell { file, bit, width: dtype.bits() as u8, dtype }
    }

    /// The element at an address.
    pub fn at(address: Address, dtype: DType) -> Cell {
        let file = match address.region {
            Region::Tensor(tensor) => File::Tensor(tensor),
            _ => File::OnChip(address.space, address.sub),
        };
        Cell::new(file, address.at.saturating_mul(8), dtype)
    }

    /// One of the things in a file whose contents have no layout. A byte stands for each.
    pub fn slot(file: File, index: usize, dtype: DType) -> Cell {
        Cell { file, bit: 8 * index as i64, width: 8, dtype }
    }

    pub fn scalar(register: Reg, thread: u16, dtype: DType) -> Cell {
        Cell::slot(File::Scalars, (register as usize) << u16::BITS | usize::from(thread), dtype)
    }

    /// The inverse of [`Cell::scalar`].
    pub fn register(self) -> Option<(Reg, u16)> {
        let index = self.bit / 8;
        (self.file == File::Scalars).then_some(((index >> u16::BITS) as Reg, index as u16))
    }

    pub fn branches(thread: u16) -> Cell {
        Cell::slot(File::Branches, thread.into(), DType::Bool)
    }

    /// The element so many further on.
    pub fn nth(self, index: usize) -> Cell {
        self.skip_bits(index * usize::from(self.width))
    }

    pub fn skip_bits(self, bits: usize) -> Cell {
        Cell { bit: self.bit.saturating_add(bits as i64), ..self }
    }

    /// An element of another type, in the same place.
    pub fn typed(self, dtype: DType) -> Cell {
        Cell::new(self.file, self.bit, dtype)
    }

    /// Its first bit alone.
    pub fn flag(self) -> Cell {
        Cell { width: 1, dtype: DType::Bool, ..self }
    }

    /// Its bits, from bytes that start with its first.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        match (self.width, self.bit & 7) {
            (1, bit) => u64::from(bytes[0] >> bit & 1),
            (_, bit) => num::load(self.dtype, bytes, bit as usize / 4),
        }
    }

    /// Each byte of an access.
    pub fn bytes(Access { address, pattern, .. }: &Access) -> impl Iterator<Item = Cell> + use<> {
        let (mut starts, first) = (Vec::new(), Cell::at(*address, DType::U8));
        pattern.for_each_run(|at| starts.push(at as usize));
        let len = pattern.run_bytes() as usize;
        starts.into_iter().flat_map(move |start| (start..start + len).map(move |at| first.nth(at)))
    }
}

/// Something that a result depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Value(Cell),
    /// An address, an index, a mask or a condition.
    Control(Cell),
    /// A number that the instruction carries.
    Number(f64),
}

/// What an operation does with the values and numbers among its sources, which come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Math {
    Copy,
    /// A copy of the first, which the others have chosen.
    Select,
    /// A mask has switched the lane off.
    MaskedOff,
    Convert,
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`.
    Fma,
    /// A sum by a tree of adjacent pairs, each rounded to the result's type.
    TreeSum,
    /// A sum from first to last, in fp32.
    SerialSum,
    /// One factor of a matrix product.
    Product,
    /// A further source of results that a [`Math::Product`] has named.
    ProductOperand,
    /// A function that is never exactly zero unless an argument is, such as `exp`.
    NonZero,
    Other,
}

impl Math {
    /// Whether its results are bits of its sources, or constants.
    pub fn moves(self) -> bool {
        matches!(self, Math::Copy | Math::Select | Math::MaskedOff)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub name: &'static str,
    pub math: Math,
}

impl Operation {
    pub fn new(name: &'static str, math: Math) -> Operation {
        Operation { name, math }
    }

    pub fn doing(self, math: Math) -> Operation {
        Operation { math, ..self }
    }
}

/// Lists what an operation writes from what. All its sources are read before any result is written.
pub(crate) trait Rule: Fn(&mut dyn Links) + Send + Sync + 'static {}

impl<T: Fn(&mut dyn Links) + Send + Sync + 'static> Rule for T {}

/// Gives the bits that a cell holds and whether they are defined, if it has a value.
pub(crate) type Peek<'a> = dyn FnMut(Cell) -> Option<(u64, bool)> + 'a;

/// What a [`Rule`] talks to.
pub(crate) trait Links {
    /// Whether it cares what `math` writes to so many bytes. If not, a rule may leave those out.
    fn heeds(&self, math: Math, first: Cell, bytes: u64) -> bool;

    /// Each of the results depends on all the sources. A result may have several such links.
    fn link(
        &mut self,
        operation: Operation,
        results: &mut dyn Iterator<Item = Cell>,
        sources: &mut dyn Iterator<Item = Source>,
    );

    /// Says which lanes are enabled in the links that follow.
    fn enable(&mut self, _lanes: &mut dyn Iterator<Item = bool>) {}

    /// Whatever is still unexplained in a file of registers was there from the start.
    fn forget(&mut self, _: File) {}

    /// The links so far have their sources in another block.
    fn comes_from(&mut self, _block: u32) {}
}

impl dyn Links + '_ {
    pub fn one(
        &mut self,
        operation: Operation,
        result: Cell,
        sources: impl IntoIterator<Item = Source>,
    ) {
        self.all(operation, [result], sources);
    }

    pub fn all(
        &mut self,
        operation: Operation,
        results: impl IntoIterator<Item = Cell>,
        sources: impl IntoIterator<Item = Source>,
    ) {
        self.link(operation, &mut results.into_iter(), &mut sources.into_iter());
    }

    /// Whether it cares about anything that a footprint writes.
    pub fn heeds_any(&self, math: Math, footprint: &[Access]) -> bool {
        footprint.iter().filter(|access| access.kind.writes()).any(|access| {
            self.heeds(math, Cell::at(access.address, DType::U8), access.pattern.span())
        })
    }

    /// Every byte that a footprint writes depends on every byte that it reads.
    pub fn mix(&mut self, name: &'static str, footprint: &[Access]) {
        let results = footprint.iter().filter(|it| it.kind.writes()).flat_map(Cell::bytes);
        let sources = footprint.iter().filter(|it| it.kind.reads()).flat_map(Cell::bytes);
        self.all(Operation::new(name, Math::Other), results, sources.map(Source::Value));
    }

    /// A matrix product of `rows` by `cols` results.
    pub fn product<Factor: IntoIterator<Item = Cell>>(
        &mut self,
        name: &'static str,
        [rows, cols]: [usize; 2],
        result: impl Fn(usize, usize) -> Cell,
        [left, right]: [&dyn Fn(usize) -> Factor; 2],
    ) {
        fn lazily<Factor: IntoIterator<Item = Cell>>(
            factor: &dyn Fn(usize) -> Factor,
            at: usize,
        ) -> impl Iterator<Item = Source> {
            std::iter::once(at).flat_map(factor).map(Source::Value)
        }
        let operation = Operation::new(name, Math::Product);
        for row in 0..rows {
            self.all(operation, (0..cols).map(|col| result(row, col)), lazily(left, row));
        }
        for col in 0..cols {
            let results = (0..rows).map(|row| result(row, col));
            self.all(operation.doing(Math::ProductOperand), results, lazily(right, col));
        }
    }
}
