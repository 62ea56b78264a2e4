//! The entries of one core, packed so that they take far less memory than their text.

use super::{Entry, Function, FunctionAccess, Issued, ScalarAccess, ScalarWork};
use crate::instr::{Geometry, Opcode};
use crate::{Named, Pattern, SiteId};

const COMPUTE: u64 = 0;
const ACCESS: u64 = 1;
const FUNCTION: u64 = 2;
const YIELD: u64 = 3;
const END: u64 = 4;
const INDICES: u64 = 5;
/// Instructions follow, by opcode.
const ISSUE: u64 = 6;

/// A list of [`Entry`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tape(Vec<u8>);

impl Tape {
    /// Appends an entry.
    pub fn push(&mut self, entry: &Entry) {
        match entry {
            Entry::Compute(work) => {
                self.put([COMPUTE, work.operations, work.turns, work.divisions])
            }
            Entry::Yield => self.put([YIELD]),
            Entry::End => self.put([END]),
            Entry::Indices(queue, indices) => {
                self.put([INDICES, named(*queue), indices.len() as u64]);
                self.put(indices.iter().map(|&index| index as u64));
            }
            &Entry::Access(ScalarAccess { kind, dtype, pointer, caching, site }) => {
                self.put([ACCESS, named(kind), named(dtype), pointer as u64, named(caching)]);
                self.put([site.0.into()]);
            }
            Entry::Issue(issued) => self.put_issued(issued),
            Entry::Function(function) => self.put_function(function),
        }
    }

    /// The entry at `position`, which then moves past it. A tape starts at position 0.
    pub fn read(&self, position: &mut usize) -> Option<Entry> {
        let mut reader = Reader(self.0.get(*position..).filter(|rest| !rest.is_empty())?);
        let entry = reader.entry();
        *position = self.0.len() - reader.0.len();
        Some(entry)
    }

    /// Moves `position` past any indices, and past an [`Entry::Yield`] if one follows them.
    pub fn skip_yield(&self, position: &mut usize) -> bool {
        while self.0.get(*position) == Some(&(INDICES as u8)) {
            self.read(position);
        }
        let yields = self.0.get(*position) == Some(&(YIELD as u8));
        *position += usize::from(yields);
        yields
    }

    /// The entries, in order.
    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        let mut position = 0;
        std::iter::from_fn(move || self.read(&mut position))
    }

    /// Writes seven bits to a byte, the lowest first.
    fn put(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for mut number in numbers {
            while number >= 0x80 {
                self.0.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.0.push(number as u8);
        }
    }

    fn put_issued(&mut self, Issued { opcode, operands, geometries, site }: &Issued) {
        self.put([ISSUE + *opcode as u64, site.0.into(), geometries.len() as u64]);
        let fields = opcode.schema().fields.iter().zip(operands.iter().chain([0].iter().cycle()));
        self.put(fields.map(|(field, operand)| (operand ^ field.default.unwrap_or(0)) as u64));
        for (position, geometry) in geometries {
            self.put([(*position).into(), named(geometry.dtype()), geometry.axes().len() as u64]);
            let axes = geometry.axes().iter();
            self.put(axes.flat_map(|axis| [axis.count, axis.stride as u32].map(u64::from)));
        }
    }

    fn put_function(&mut self, Function { work, accesses, site }: &Function) {
        let work = work.map_or(0, |work| u64::from(work) + 1);
        self.put([FUNCTION, work, site.0.into(), accesses.len() as u64]);
        for FunctionAccess { kind, pointer, pattern, alignment, site } in accesses {
            self.put([named(*kind), *pointer as u64, *alignment, site.0.into()]);
            self.put([pattern.run_bytes(), pattern.dims().len() as u64]);
            self.put(pattern.dims().iter().flat_map(|dim| [dim.count, dim.stride]));
        }
    }
}

impl FromIterator<Entry> for Tape {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Tape {
        let mut tape = Tape::default();
        entries.into_iter().for_each(|entry| tape.push(&entry));
        tape
    }
}

fn named(choice: impl Named) -> u64 {
    choice.index() as u64
}

/// Only [`Tape::push`] writes what this reads.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number(&mut self) -> u64 {
        let len = 1 + self.0.iter().take_while(|&&byte| byte >= 0x80).count();
        let (bytes, rest) = self.0.split_at(len);
        self.0 = rest;
        bytes.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
    }

    fn named<T: Named>(&mut self) -> T {
        T::ALL[self.number() as usize]
    }

    fn site(&mut self) -> SiteId {
        SiteId(self.number() as u32)
    }

    fn entry(&mut self) -> Entry {
        match self.number() {
            COMPUTE => Entry::Compute(ScalarWork {
                operations: self.number(),
                turns: self.number(),
                divisions: self.number(),
            }),
            YIELD => Entry::Yield,
            END => Entry::End,
            INDICES => Entry::Indices(
                self.named(),
                (0..self.number()).map(|_| self.number() as i64).collect(),
            ),
            ACCESS => Entry::Access(ScalarAccess {
                kind: self.named(),
                dtype: self.named(),
                pointer: self.number() as i64,
                caching: self.named(),
                site: self.site(),
            }),
            FUNCTION => Entry::Function(Function {
                work: self.number().checked_sub(1).map(|work| work as u32),
                site: self.site(),
                accesses: (0..self.number()).map(|_| self.function_access()).collect(),
            }),
            tag => Entry::Issue(self.issued(Opcode::ALL[(tag - ISSUE) as usize])),
        }
    }

    fn issued(&mut self, opcode: Opcode) -> Issued {
        let (site, shaped) = (self.site(), self.number());
        let fields = opcode.schema().fields.iter();
        let operands = fields.map(|field| self.number() as i64 ^ field.default.unwrap_or(0));
        let operands = operands.collect();
        let geometries = (0..shaped).map(|_| (self.number() as u8, self.geometry())).collect();
        Issued { opcode, operands, geometries, site }
    }

    fn geometry(&mut self) -> Geometry {
        let dtype = self.named();
        let axes = (0..self.number()).map(|_| (self.number(), (self.number() as i32).into()));
        Geometry::new(dtype, &axes.collect::<Vec<_>>()).expect("it was a geometry when written")
    }

    fn function_access(&mut self) -> FunctionAccess {
        let (kind, pointer) = (self.named(), self.number() as i64);
        let (alignment, site, run) = (self.number(), self.site(), Pattern::run(self.number()));
        let pattern = (0..self.number()).fold(run, |it, _| it.repeat(self.number(), self.number()));
        FunctionAccess { kind, pointer, pattern, alignment, site }
    }
}
