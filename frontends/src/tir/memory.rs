//! Pointers, loads and stores, and the local arrays that live in registers.

use tiletime_isa::limits::ARRAY_LEN;
use tiletime_isa::{Action, BinaryOp, Caching, Class, DType, Expr, Place, Region, UnaryOp, VarId};

use super::Result;
use super::handoff::{self, Access, Alloc, ExprKind, Type, VarIndex};
use super::kernel::{Binding, Lowerer, space_of};
use crate::LowerError;

/// A mutable scalar, or an array of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Local {
    var: VarId,
    dtype: DType,
    is_array: bool,
}

impl Local {
    fn place(self, index: Expr) -> Place {
        if self.is_array { self.var.element(index) } else { self.var.into() }
    }

    fn get(self, index: Expr) -> Expr {
        Expr::read(self.dtype, self.place(index))
    }
}

/// The unsigned type of a width.
fn unsigned(bits: u32) -> DType {
    match bits {
        ..=8 => DType::U8,
        9..=16 => DType::U16,
        17..=32 => DType::U32,
        _ => DType::U64,
    }
}

/// The same bits as lanes of another type, the low ones first. The lanes must be cheap to repeat.
pub(super) fn reinterpret(lanes: &[Expr], to: DType) -> Vec<Expr> {
    let (from_bits, to_bits) = (lanes[0].dtype.bits(), to.bits());
    let raw = |lane: &Expr| lane.clone().bitcast(unsigned(from_bits));
    if from_bits == to_bits {
        return lanes.iter().map(|lane| lane.clone().bitcast(to)).collect();
    }
    if from_bits > to_bits {
        let part = |lane, at: u32| raw(lane).binary(BinaryOp::Shr, at * to_bits);
        let parts =
            lanes.iter().flat_map(|lane| (0..from_bits / to_bits).map(move |at| (lane, at)));
        return parts
            .map(|(lane, at)| part(lane, at).cast(unsigned(to_bits)).bitcast(to))
            .collect();
    }
    let join = |parts: &[Expr]| {
        let wide = parts.iter().rev().map(|part| raw(part).cast(unsigned(to_bits)));
        wide.reduce(|high, low| high.binary(BinaryOp::Shl, from_bits).binary(BinaryOp::Or, low))
    };
    let groups = lanes.chunks((to_bits / from_bits) as usize);
    groups.filter_map(join).map(|word| word.bitcast(to)).collect()
}

/// `value * factor + addend` as an `i64`, with nothing left to compute that is known now.
pub(super) fn affine(value: Expr, factor: i64, addend: i64) -> Expr {
    let value = value.cast(DType::I64);
    if let Some(known) = value.as_int() {
        return known.wrapping_mul(factor).wrapping_add(addend).into();
    }
    let scaled = if factor == 1 { value } else { value * factor };
    if addend == 0 { scaled } else { scaled + addend }
}

impl<'k> Lowerer<'k> {
    /// The scalar that C stores a type as, and how many of them. It packs 4-bit types into bytes,
    /// and gives a whole byte even to a single one.
    pub fn storage(&self, ty: Type) -> Result<(DType, u32)> {
        let (dtype, lanes) = (self.dtype(ty)?, u32::from(ty.lanes));
        Ok(if dtype.bits() < 8 { (DType::U8, lanes.div_ceil(2)) } else { (dtype, lanes) })
    }

    /// The extent of an allocation, in its own elements.
    pub fn element_count(&self, alloc: &Alloc) -> Result<u32> {
        let name = &self.var(alloc.var)?.name;
        let count = alloc.shape.iter().try_fold(1i64, |count, extent| match extent.kind {
            ExprKind::Int(extent) => Ok(count.saturating_mul(extent)),
            _ => Err(self.unsupported(format!("the local array `{name}` of a dynamic size"))),
        })?;
        if !(1..=ARRAY_LEN.into()).contains(&count) {
            return Err(self.unsupported(format!("the local array `{name}` of {count} elements")));
        }
        Ok(count as u32)
    }

    pub fn allocate(&mut self, alloc: &'k Alloc) -> Result<()> {
        let handoff::Var { name, scope, .. } = self.var(alloc.var)?;
        if let Some(space) = space_of(scope) {
            self.define(alloc.var, Binding::Value(vec![Region::Memory(space).into()]));
            return Ok(());
        }
        if !matches!(scope.as_str(), "local" | "local.var" | "local.fragment") {
            return Err(self.unsupported(format!("allocating `{name}` in the scope `{scope}`")));
        }
        let (dtype, width) = self.storage(alloc.element)?;
        let len = self.element_count(alloc)? * width;
        let var = self.out.variable(name, Class::Scalar(dtype), (len > 1).then_some(len));
        let local = Local { var, dtype, is_array: len > 1 };
        if scope == "local.var" {
            let init = match &alloc.init {
                Some(init) => self.lanes(init)?,
                None => vec![Expr::constant(dtype, 0)],
            };
            for (at, value) in (0..width).zip(init.iter().cycle()) {
                self.out.assign(local.place(at.into()), value);
            }
        } else {
            self.out.leave_undefined(var);
        }
        self.define(alloc.var, Binding::Local(local));
        Ok(())
    }

    pub fn pointer_to_local(&self, var: VarIndex) -> LowerError {
        match self.var(var) {
            Ok(var) => self.unsupported(format!("a pointer to the local variable `{}`", var.name)),
            Err(error) => error,
        }
    }

    /// The pointer to an element, or to the first of a run of them.
    pub fn pointer(&mut self, access: &'k Access) -> Result<Expr> {
        let index = match &access.index.kind {
            ExprKind::Ramp(run) => self.scalar(&run[0])?,
            _ => self.scalar(&access.index)?,
        };
        self.address(access, index, 0)
    }

    /// The pointer `skip` bytes into element `index`.
    fn address(&self, access: &Access, index: Expr, skip: i64) -> Result<Expr> {
        let (dtype, width) = self.storage(access.element)?;
        let size = dtype.bytes_for(width.into()) as i64;
        let Some(owner) = access.buffer else {
            let Binding::Value(base) = self.binding(access.base)? else {
                return Err(self.pointer_to_local(access.base));
            };
            let offset = affine(index, size, skip);
            return Ok(if offset.as_int() == Some(0) {
                base[0].clone()
            } else {
                &base[0] + offset
            });
        };
        let buffer =
            self.out.program().buffers.get(owner).filter(|_| owner < self.kernel.buffers.len());
        let buffer =
            buffer.ok_or_else(|| self.malformed(format!("buffer {owner} is not listed")))?;
        // The index counts from the start of the memory, and the pointer from that of the buffer.
        Ok(Region::Buffer(owner as u16).at(match buffer.address.as_int() {
            Some(start) => affine(index, size, skip.wrapping_sub(start)),
            None => affine(index, size, skip) - &buffer.address,
        }))
    }

    /// The type of the scalars that an access covers, and where each is.
    fn cells(&mut self, access: &'k Access) -> Result<(DType, Vec<Cell>)> {
        let (dtype, width) = self.storage(access.element)?;
        let local = match self.binding(access.base)? {
            Binding::Local(local) => Some(*local),
            Binding::Value(_) => None,
        };
        let mut cells = Vec::new();
        for index in self.lanes(&access.index)? {
            for part in 0..i64::from(width) {
                let index = index.clone();
                cells.push(match local {
                    Some(local) if width == 1 => Cell::Local(local, index),
                    Some(local) => Cell::Local(local, affine(index, width.into(), part)),
                    None => {
                        let skip = part * dtype.bytes_for(1) as i64;
                        Cell::Memory(self.address(access, index, skip)?)
                    }
                });
            }
        }
        Ok((dtype, cells))
    }

    pub fn load(&mut self, access: &'k Access) -> Result<Vec<Expr>> {
        let (dtype, cells) = self.cells(access)?;
        let read = |cell| match cell {
            Cell::Memory(pointer) => Expr::load(dtype, pointer, Caching::Cached),
            Cell::Local(local, index) => read_view(local, dtype, index),
        };
        Ok(cells.into_iter().map(read).collect())
    }

    pub fn store(&mut self, access: &'k Access, value: &'k handoff::Expr) -> Result<()> {
        let mut lanes = self.lanes(value)?;
        // A vector is read whole before any of it is written.
        let crosses_lanes = |expr: &handoff::Expr| match &expr.kind {
            ExprKind::Load(read) => {
                read.base == access.base && read.buffer == access.buffer && **read != *access
            }
            kind => matches!(kind, ExprKind::Shuffle(..)),
        };
        if lanes.len() > 1 && value.any(&crosses_lanes) {
            lanes = lanes.into_iter().map(|lane| self.share("lane", lane)).collect();
        }
        let (dtype, cells) = self.cells(access)?;
        if cells.len() != lanes.len() {
            return Err(self.malformed("a store's index and value differ in their number of lanes"));
        }
        for (cell, lane) in cells.into_iter().zip(lanes) {
            let value = lane.cast(dtype);
            match cell {
                Cell::Memory(pointer) => {
                    self.out.push(Action::Store { pointer, value, caching: Caching::Cached });
                }
                Cell::Local(local, index) => self.write_view(local, index, value),
            }
        }
        Ok(())
    }

    /// Writes element `index` of a local array that is viewed as the type of `value`.
    fn write_view(&mut self, local: Local, index: Expr, value: Expr) {
        let (held, viewed) = (local.dtype.bits(), value.dtype.bits());
        if viewed == held {
            let value = if value.dtype == DType::Bool { value } else { value.bitcast(local.dtype) };
            return self.out.assign(local.place(index), value);
        }
        if viewed > held {
            let parts = reinterpret(&[self.share("whole", value)], local.dtype);
            for (at, part) in (0..).zip(parts) {
                self.out
                    .assign(local.place(affine(index.clone(), (viewed / held).into(), at)), part);
            }
            return;
        }
        let word = unsigned(held);
        let (slot, shift) = locate_part(index, held, viewed);
        let mask = Expr::constant(word, (1 << viewed) - 1).binary(BinaryOp::Shl, &shift);
        let kept =
            local.get(slot.clone()).bitcast(word).binary(BinaryOp::And, mask.unary(UnaryOp::Not));
        let part = value.bitcast(unsigned(viewed)).cast(word).binary(BinaryOp::Shl, shift);
        self.out.assign(local.place(slot), kept.binary(BinaryOp::Or, part).bitcast(local.dtype));
    }
}

/// Where one scalar lives.
enum Cell {
    Memory(Expr),
    Local(Local, Expr),
}

/// The word of `held` bits that holds part `index` of `viewed` bits, and that part's first bit.
fn locate_part(index: Expr, held: u32, viewed: u32) -> (Expr, Expr) {
    let parts = held / viewed;
    (&index / parts, (index % parts * viewed).cast(unsigned(held)))
}

/// Element `index` of a local array that is viewed as `dtype`.
fn read_view(local: Local, dtype: DType, index: Expr) -> Expr {
    let (held, viewed) = (local.dtype.bits(), dtype.bits());
    if viewed == held {
        let value = local.get(index);
        return if dtype == DType::Bool { value.cast(dtype) } else { value.bitcast(dtype) };
    }
    if viewed > held {
        let count = i64::from(viewed / held);
        let parts = (0..count).map(|at| local.get(affine(index.clone(), count, at)));
        return reinterpret(&parts.collect::<Vec<_>>(), dtype).swap_remove(0);
    }
    let (slot, shift) = locate_part(index, held, viewed);
    let word = local.get(slot).bitcast(unsigned(held));
    word.binary(BinaryOp::Shr, shift).cast(unsigned(viewed)).bitcast(dtype)
}
