//! What an MLIR value stands for, and the types of values.

use tiletime_isa::{DType, Expr, Place, Region, Space, VarId};

use super::Result;
use super::library::Tile;
use super::lowerer::Lowerer;
use crate::mlir::{MemRef, Type, ValueId};

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// A constant or a read of a variable, which holds still while the value is in scope.
    Scalar(Expr),
    View(View),
    /// A vector or mask register.
    Register(Place),
    /// A memref on the scalar unit's stack: an array variable, and its shape.
    Stack(VarId, Vec<i64>),
}

/// A memref's descriptor.
#[derive(Clone, Debug)]
pub(super) struct View {
    pub tile: Tile,
    /// The pointer from which the memref's offset counts.
    pub base: Expr,
    /// The tensors or buffers that it may lie in, as far as names need to know.
    pub regions: Vec<Region>,
}

/// The number type that MLIR calls `name`.
pub(crate) fn number_type(name: &str) -> Option<DType> {
    use DType::*;
    Some(match name {
        "i1" => Bool,
        "i4" | "si4" => I4,
        "i8" | "si8" => I8,
        "i16" | "si16" => I16,
        "i32" | "si32" => I32,
        "i64" | "si64" | "index" => I64,
        "ui8" => U8,
        "ui16" => U16,
        "ui32" => U32,
        "ui64" => U64,
        "f16" => F16,
        "bf16" => Bf16,
        "f32" => F32,
        "f64" => F64,
        "f8E4M3FN" => E4m3,
        "f8E5M2" => E5m2,
        "f8E8M0FNU" => E8m0,
        "f4E2M1FN" => E2m1,
        _ => return None,
    })
}

/// The memory that HIVM calls `name`.
pub(crate) fn memory(name: &str) -> Option<Space> {
    Some(match name {
        "gm" => Space::Gm,
        "ub" => Space::Ub,
        "cbuf" => Space::L1,
        "ca" => Space::L0a,
        "cb" => Space::L0b,
        "cc" => Space::L0c,
        "ssbuf" => Space::Ss,
        _ => return None,
    })
}

impl<'m> Lowerer<'m> {
    pub fn ty(&self, value: ValueId) -> &'m Type {
        &self.module.types[value.0]
    }

    /// The type of a scalar, or of the elements of a vector or memref.
    pub fn dtype(&self, ty: &Type) -> Result<DType> {
        let name = match ty {
            Type::Scalar(name) => &**name,
            Type::Vector(_, element) => return self.dtype(element),
            Type::MemRef(memref) => return self.dtype(&memref.element),
            Type::Other(name) => return Err(self.unsupported(format!("a value of type `{name}`"))),
            Type::Function(_) => return Err(self.unsupported("a function as a value")),
        };
        number_type(name).ok_or_else(|| self.unsupported(format!("the type `{name}`")))
    }

    pub fn dtype_of(&self, value: ValueId) -> Result<DType> {
        self.dtype(self.ty(value))
    }

    pub fn memref_type(&self, value: ValueId) -> Result<&'m MemRef> {
        match self.ty(value) {
            Type::MemRef(memref) if memref.shape.len() <= tiletime_isa::limits::RANK => Ok(memref),
            Type::MemRef(_) => Err(self.unsupported("a memref of this many dimensions")),
            Type::Other(name) => Err(self.unsupported(format!("a value of type `{name}`"))),
            _ => Err(self.malformed("needs a memref")),
        }
    }

    pub fn space(&self, memref: &MemRef) -> Result<Space> {
        let Some(space) = &memref.space else { return Ok(Space::Gm) };
        let name = space.case().unwrap_or("?");
        memory(name).ok_or_else(|| self.unsupported(format!("the address space `{name}`")))
    }

    pub fn value(&self, id: ValueId) -> Result<&Value> {
        let value = self.values[id.0].as_ref();
        value.ok_or_else(|| self.malformed("uses a value from outside its function"))
    }

    pub fn scalar(&self, id: ValueId) -> Result<Expr> {
        match self.value(id)? {
            Value::Scalar(value) => Ok(value.clone()),
            Value::Register(_) => {
                Err(self.unsupported(format!("{} on a register", self.subject())))
            }
            _ => Err(self.malformed("needs a scalar")),
        }
    }

    /// An integer, as an `i64`.
    pub fn index(&self, id: ValueId) -> Result<Expr> {
        Ok(self.scalar(id)?.cast(DType::I64))
    }

    pub fn indices(&self, ids: &[ValueId]) -> Result<Vec<Expr>> {
        ids.iter().map(|&id| self.index(id)).collect()
    }

    pub fn view(&self, id: ValueId) -> Result<View> {
        match self.value(id)? {
            Value::View(view) => Ok(view.clone()),
            Value::Stack(..) => Err(self.unsupported(format!("{} on the stack", self.subject()))),
            _ => Err(self.malformed("needs a memref")),
        }
    }

    pub fn tile(&self, id: ValueId) -> Result<Tile> {
        Ok(self.view(id)?.tile)
    }
}

/// The unsigned integer type as wide as `dtype`.
pub(super) fn unsigned(dtype: DType) -> DType {
    match dtype.bits() {
        _ if dtype == DType::Bool => dtype,
        16 => DType::U16,
        32 => DType::U32,
        64 => DType::U64,
        _ => DType::U8,
    }
}

/// The bytes that `count` elements take in a memory. On chip, truth values are single bits.
pub(super) fn bytes_of(tile: &Tile, count: impl Into<Expr>) -> Expr {
    match element_bits(tile) {
        bits @ 8.. => count.into() * (bits / 8),
        bits => count.into() / (8 / bits),
    }
}

pub(super) fn element_bits(tile: &Tile) -> u32 {
    if tile.dtype == DType::Bool && tile.space != Space::Gm { 1 } else { tile.dtype.bits() }
}

/// How many elements lie between a tile's first and the one at `indices`.
pub(super) fn element_offset(tile: &Tile, indices: &[Expr]) -> Expr {
    indices.iter().zip(&tile.strides).fold(0.into(), |sum, (at, step)| sum + at * step)
}

pub(super) fn element_pointer(tile: &Tile, indices: &[Expr]) -> Expr {
    &tile.pointer + bytes_of(tile, element_offset(tile, indices))
}
