//! The buffers of a kernel: those that its calls place, and its arrays in on-chip memories.
//!
//! A call such as `InitBuffer` gives the pointer to a declared buffer where its numbers are those
//! that the probe saw. In a block where they differ it gives a bare address, which is still right.

use tiletime_isa::{
    Action, BinaryOp, Buffer, Builder, CompareOp, CoreKind, DType, Expr, Named, PrintPart, Program,
    Region, Site, SiteId, Space,
};
use tiletime_models::Owner;

use super::lowerer::Lowerer;
use super::names::buffer_name;
use crate::llvm::Type;

/// What the probe is told, as the first part of a printed line.
pub(super) const PLACED: &str = "\0placed";
pub(super) const TYPED: &str = "\0typed";

/// A buffer that the probe saw being placed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Placement {
    pub site: Option<Site>,
    pub space: Space,
    pub address: u64,
    /// The size of each copy.
    pub bytes: u64,
    pub copies: u64,
    /// Whether its address is the author's own, who may view the same bytes in other ways too.
    pub may_alias: bool,
    pub dtype: Option<DType>,
}

impl Placement {
    pub fn end(&self) -> u64 {
        self.address + self.bytes * self.copies
    }
}

/// An array that is declared in an on-chip memory.
pub(super) struct Static {
    symbol: String,
    /// It has no size if it is `extern`, and then takes the rest of its memory.
    buffer: Buffer,
    site: Option<Site>,
}

pub(super) struct Buffers<'a> {
    /// `None` in the program for the probe. Placement `n` is buffer `n`.
    placements: Option<&'a [Placement]>,
    pub statics: Vec<Static>,
    /// The pointer to each of the arrays that an earlier pass has found.
    arrays: Vec<Expr>,
}

fn declare(out: &mut Builder, mut buffer: Buffer, site: &Option<Site>) -> Region {
    buffer.site = site.clone().map_or(SiteId::NONE, |site| out.site_id(site));
    out.add_buffer(buffer)
}

impl<'a> Buffers<'a> {
    pub fn new(
        placements: Option<&'a [Placement]>,
        statics: Vec<Static>,
        out: &mut Builder,
    ) -> Self {
        let placed = placements.unwrap_or_default();
        for (at, placement) in placed.iter().enumerate() {
            let Placement { site, space, address, bytes, copies, dtype, .. } = placement;
            let earlier = placed[..at].iter().filter(|it| it.site == *site).count();
            let dtype = dtype.unwrap_or(DType::U8);
            let shape = vec![(bytes * 8 / u64::from(dtype.bits())).into()];
            let buffer = Buffer::new(
                &buffer_name(site.as_ref(), earlier),
                *space,
                (*address).into(),
                dtype,
                shape,
            );
            declare(
                out,
                Buffer {
                    bytes: (bytes * copies).into(),
                    copies: *copies as u32,
                    apart: true,
                    ..buffer
                },
                site,
            );
        }
        let size =
            |it: &Static| (it.buffer.bytes.as_int().unwrap_or(0) as u64).next_multiple_of(32);
        let array = |(at, it): (usize, &Static)| {
            let before = if size(it) == 0 { &statics[..] } else { &statics[..at] };
            let address: u64 =
                before.iter().filter(|other| other.buffer.space == it.buffer.space).map(size).sum();
            match size(it) {
                0 => Region::Memory(it.buffer.space).at(address),
                _ => {
                    declare(out, Buffer { address: address.into(), ..it.buffer.clone() }, &it.site)
                        .into()
                }
            }
        };
        let arrays = statics.iter().enumerate().map(array).collect();
        Buffers { placements, statics, arrays }
    }

    /// The address of each buffer that does not start at 0.
    pub fn starts(&self, program: &Program) -> Vec<(Region, i64)> {
        let buffers = (0..).map(Region::Buffer).zip(&program.buffers);
        buffers
            .filter_map(|(region, it)| Some((region, it.address.as_int().filter(|&at| at != 0)?)))
            .collect()
    }

    /// The pointer to an array in an on-chip memory.
    pub fn array(
        &mut self,
        symbol: &str,
        name: &str,
        space: Space,
        bytes: Option<u64>,
        ty: &Type,
        site: Option<Site>,
    ) -> Expr {
        let known = self.statics.iter().position(|it| it.symbol == symbol);
        if known.is_none() {
            let (mut shape, mut element) = (Vec::new(), ty);
            while let Type::Array(count, inner) = element {
                shape.push(Expr::from(*count));
                element = inner;
            }
            let bytes = Expr::from(bytes.unwrap_or(0).min(u32::MAX.into()));
            let scalar = super::arithmetic::held_as(element).filter(|_| !shape.is_empty());
            let (dtype, shape) =
                scalar.map_or((DType::U8, vec![bytes.clone()]), |dtype| (dtype, shape));
            let buffer = Buffer { bytes, ..Buffer::new(name, space, 0.into(), dtype, shape) };
            self.statics.push(Static { symbol: symbol.to_owned(), buffer, site });
        }
        known.and_then(|at| self.arrays.get(at).cloned()).unwrap_or(Region::Memory(space).into())
    }
}

impl Lowerer<'_, '_> {
    fn tell_probe(&mut self, what: &str, values: &[&Expr]) {
        let values = values.iter().map(|&value| PrintPart::Value(value.clone()));
        self.out.push(Action::Print(
            [PrintPart::Text(what.into())].into_iter().chain(values).collect(),
        ));
    }

    /// The pointer to `copies` times `bytes` at an address of a memory.
    pub(super) fn place(
        &mut self,
        numbers @ [space, address, bytes, copies, _]: [&Expr; 5],
    ) -> Expr {
        let mut pointer = self.memory_pointer(space) + address;
        let owner = if self.core == CoreKind::Cube { Owner::Cube } else { Owner::Vector };
        let memory = space
            .as_int()
            .and_then(|it| self.setting.chip.memories.get(Space::ALL.get(it as usize)?));
        if memory.is_none_or(|memory| memory.owner != owner) {
            return pointer;
        }
        let Some(placements) = self.buffers.placements else {
            self.tell_probe(PLACED, &numbers);
            return pointer;
        };
        let site = self.source();
        for (index, seen) in (0..).zip(placements).filter(|(_, it)| it.site == site) {
            let pairs = [
                (space, seen.space.index() as u64),
                (address, seen.address),
                (bytes, seen.bytes),
                (copies, seen.copies),
            ];
            let equal = pairs.map(|(given, seen)| given.clone().compare(CompareOp::Eq, seen));
            let is_it =
                equal.into_iter().fold(true.into(), |all: Expr, it| all.binary(BinaryOp::And, it));
            pointer = self.atom("buffer", is_it.select(Region::Buffer(index), pointer));
        }
        pointer
    }

    /// Notes the type of a tensor. A buffer's elements are those of its first tensor.
    pub(super) fn note_type(&mut self, pointer: &Expr, dtype: &Expr) {
        if self.buffers.placements.is_none() {
            self.tell_probe(TYPED, &[pointer, dtype]);
        }
    }
}
