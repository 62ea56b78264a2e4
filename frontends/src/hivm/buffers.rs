//! On-chip buffers, and tables of constants.

use std::collections::BTreeMap;

use tiletime_isa::{Buffer, CoreKind, DType, Expr, Node, Region, Space, Tensor, TensorRole};

use super::Result;
use super::fold::{div_ceil, fold, known, product};
use super::library::Tile;
use super::lowerer::Lowerer;
use super::value::{element_bits, element_offset};
use crate::mlir::{Attribute, Op, ValueId};

/// The most elements of a table of constants.
const MAX_TABLE: i64 = 1 << 20;

/// The buffers and tables that the text may declare again.
#[derive(Default)]
pub(super) struct Buffers {
    /// The cube core's buffers by memory, address and size. The vector cores' code declares those
    /// that they share once more.
    of_cube: BTreeMap<(Space, i64, i64), Region>,
    /// The tables of constants in global memory, by symbol.
    tables: BTreeMap<String, Region>,
}

/// The bytes from a tile's first element to the end of its last.
pub(super) fn span(tile: &Tile) -> Expr {
    let last: Vec<Expr> = tile.sizes.iter().map(|size| size - 1).collect();
    div_ceil((element_offset(tile, &last) + 1) * element_bits(tile), 8)
}

impl Lowerer<'_> {
    pub fn pointer_cast(&mut self) -> Result<()> {
        let ([addresses, sizes], memref) = (self.segments()?, self.memref_type(self.result()?)?);
        let &[address] = addresses else {
            return Err(self.unsupported("a buffer whose copies are not yet selected"));
        };
        let (address, sizes) =
            (self.index(address)?, self.filled(memref.shape.iter().copied(), sizes)?);
        let bare = self.allocation(memref, 0.into(), sizes.clone(), Vec::new())?.tile;
        let extent = address.as_int().zip(known(&(&bare.pointer + span(&bare))));
        let (base, regions) = match extent {
            _ if bare.space == Space::Gm => (address, Vec::new()),
            Some((address, bytes @ 1..)) => {
                let region = self.buffer(bare, address, bytes);
                (region.into(), vec![region])
            }
            _ => (fold(Region::Memory(bare.space).at(address)), Vec::new()),
        };
        self.give_view(self.allocation(memref, base, sizes, regions)?)
    }

    fn buffer(&mut self, tile: Tile, address: i64, bytes: i64) -> Region {
        let (key, on_cube) = ((tile.space, address, bytes), self.core.kind == CoreKind::Cube);
        if let Some(&shared) = self.buffers.of_cube.get(&key).filter(|_| !on_cube) {
            return shared;
        }
        let name = self.op.location.name().unwrap_or_default();
        let buffer = Buffer::new(name, tile.space, address.into(), tile.dtype, tile.sizes);
        let region =
            self.out.add_buffer(Buffer { bytes: bytes.into(), site: self.site(), ..buffer });
        self.uses.allocations.insert(region, (self.op, self.site()));
        if on_cube {
            self.buffers.of_cube.insert(key, region);
        }
        region
    }

    /// The address of each buffer that a view may lie in.
    pub fn addresses(&self, view: ValueId) -> Vec<Expr> {
        let address = |region| match region {
            Region::Buffer(at) => Some(self.out.program().buffers[usize::from(at)].address.clone()),
            _ => None,
        };
        self.view(view).into_iter().flat_map(|view| view.regions).filter_map(address).collect()
    }

    /// `memref.get_global`: a table of constants, which the launch provides.
    pub fn table(&mut self) -> Result<()> {
        let (name, memref) = (self.required("name", Op::text)?, self.memref_type(self.result()?)?);
        let sizes = self.filled(memref.shape.iter().copied(), &[])?;
        let region = match self.buffers.tables.get(name) {
            Some(&region) => region,
            None => {
                let dtype = self.dtype(&memref.element)?;
                let bytes = self.table_bytes(name, dtype, known(&product(&sizes)).unwrap_or(0))?;
                let (shape, role) = (Some(sizes.clone()), TensorRole::Zeroed);
                self.out
                    .add_table(Tensor { name: format!("launch.{name}"), dtype, shape, role }, bytes)
            }
        };
        self.buffers.tables.insert(name.to_owned(), region);
        self.give_view(self.allocation(memref, region.into(), sizes, vec![region])?)
    }

    fn table_bytes(&self, name: &str, dtype: DType, count: i64) -> Result<Vec<u8>> {
        let global = self.module.root.children().find(|op| op.text("sym_name") == Some(name));
        let global = global.ok_or_else(|| self.malformed("names no global"))?;
        let elements = match global.attribute("initial_value") {
            Some(Attribute::Dense(elements))
                if (1..=MAX_TABLE).contains(&count) && dtype.bits() >= 8 =>
            {
                elements
            }
            _ => {
                return Err(
                    self.unsupported(format!("the global `{name}`, which is no small table,"))
                );
            }
        };
        let size = dtype.bytes_for(1) as usize;
        let mut bytes = Vec::new();
        for element in elements.iter() {
            if let Attribute::Text(digits) = element {
                let pairs = digits.trim_start_matches("0x").as_bytes().chunks(2);
                let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
                let found = pairs.map(byte).collect::<Option<Vec<u8>>>();
                bytes.extend(found.ok_or_else(|| self.malformed("has a garbled table"))?);
            } else if let Node::Const(bits) = self.literal(element, dtype)?.node {
                bytes.extend(&bits.to_le_bytes()[..size]);
            }
        }
        match bytes.len() {
            length if length == size => Ok(bytes.repeat(count as usize)),
            length if length == size * count as usize => Ok(bytes),
            _ => Err(self.malformed("has a table of the wrong length")),
        }
    }

    /// Hides the temp buffer of the current op.
    pub fn mark_scratch(&mut self) -> Result<()> {
        if let Some(scratch) = temp_buffer(self.op) {
            self.uses.scratch.extend(self.view(scratch)?.regions);
        }
        Ok(())
    }
}

/// The temp buffer of a whole-tile op, which follows its inputs and outputs.
pub(crate) fn temp_buffer(op: &Op) -> Option<ValueId> {
    let is_custom = op.name == "hivm.hir.custom";
    let name = op.name.strip_prefix("hivm.hir.v").or(is_custom.then_some(""))?;
    let position = match (name, op.ints("operandSegmentSizes").as_deref()) {
        ("arange" | "pad", _) => return None,
        (_, Some(&[inputs, outputs, 1, ..])) => inputs.saturating_add(outputs) as usize,
        ("brc" | "transpose" | "cumsum" | "cumprod", None) => 2,
        ("gather", None) => 3,
        _ => return None,
    };
    op.operands.get(position).copied()
}
