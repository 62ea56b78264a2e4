//! Pointers, and the scalar unit's loads and stores through them.
//!
//! Each on-chip memory is an address space of the IR. A pointer into one holds either a bare address,
//! as a cast from an integer gives it, or a program's pointer, which also names its buffer. A pointer
//! of address space 0 leads to global memory or to private memory.

use tiletime_isa::{Action, BinaryOp, Caching, CompareOp, DType, Expr, Named, Node, Region, Space};

use super::arithmetic::{from_bits, signed, simplify, to_bits};
use super::lowerer::{Frame, Leaf, Lowered, Lowerer};
use crate::llvm::{Operand, Sign, Type, Typed};

/// Copies up to this size are unrolled.
pub(super) const UNROLLED_BYTES: i64 = 4096;

/// Where a load or store goes.
#[derive(Clone)]
pub(super) enum Pointer {
    /// So many bytes into an object of private memory.
    Private(usize, Expr),
    /// A program's pointer.
    Memory(Expr),
    /// Global memory or the stack, as only a run tells.
    Either(Expr),
}

/// The type of the pieces in which memory is reached, unless one access does. The optimiser joins
/// neighbouring fields, which leaves values that are wider than their alignment.
fn piece(bytes: u64, aligned: u64) -> Option<(DType, usize)> {
    match aligned {
        _ if bytes.is_power_of_two() && bytes <= aligned => None,
        4.. if bytes.is_multiple_of(4) => Some((DType::U32, 4)),
        2.. if bytes.is_multiple_of(2) => Some((DType::U16, 2)),
        _ => Some((DType::U8, 1)),
    }
}

/// The memory that an address space stands for. The headers number them as [`Space`] does.
pub(super) fn space(address_space: u32) -> Option<Space> {
    Space::ALL.get(address_space as usize).copied()
}

/// The region and offset of a pointer that is a constant.
pub(super) fn fixed(pointer: &Expr) -> Option<(Region, i64)> {
    match &pointer.node {
        Node::Base(region) => Some((*region, 0)),
        Node::Binary(BinaryOp::Add, sides) => Some((fixed(&sides[0])?.0, sides[1].as_int()?)),
        _ => None,
    }
}

/// Whether a number is too small to be a program's pointer.
fn is_bare(pointer: &Expr) -> Expr {
    pointer.clone().compare(CompareOp::Lt, Region::Memory(Space::Gm).pointer() / 2)
}

impl<'a> Lowerer<'a, '_> {
    /// The program's pointer for a pointer into `space`.
    pub fn tagged(&mut self, pointer: Expr, space: Space) -> Expr {
        if space == Space::Gm || fixed(&pointer).is_some() {
            return pointer;
        }
        let tagged = is_bare(&pointer).select(Region::Memory(space).at(&pointer), &pointer);
        self.atom("pointer", tagged)
    }

    /// The address on chip that a pointer stands for.
    pub fn address(&mut self, pointer: Expr) -> Expr {
        let starts = self.buffers.starts(self.out.program());
        if let Some((region, offset)) = fixed(&pointer) {
            return (offset + starts.iter().find(|it| it.0 == region).map_or(0, |it| it.1)).into();
        }
        let unused = Region::Buffer(1).pointer().trailing_zeros();
        let offset = signed(pointer.clone(), &Type::Int(unused), Sign::Signed);
        let mut address = self.atom("address", offset);
        let base = self.atom("base", pointer - &address);
        for (region, start) in starts {
            let inside = base.clone().compare(CompareOp::Eq, region.pointer());
            address = self.atom("address", inside.select(start, 0) + address);
        }
        address
    }

    /// A number that has become a pointer, written so that it visibly may lead into any tensor. The
    /// engine would otherwise miss this where the same variable also holds a parameter.
    pub fn of_any_tensor(&mut self, pointer: Expr) -> Expr {
        match pointer.as_int().is_some()
            || fixed(&pointer).is_some()
            || !self.setting.launch.has_tables
        {
            true => pointer,
            false => {
                let tensors =
                    (0..self.setting.launch.tensors.len()).map(|it| Region::Tensor(it as u16));
                tensors.fold(pointer, |sum, it| self.out.bind("pointer", sum + it - it))
            }
        }
    }

    /// A pointer as one of another address space.
    pub(super) fn recast(
        &mut self,
        frame: &mut Frame<'a>,
        from: &Typed,
        to: &Type,
    ) -> Lowered<Leaf> {
        if from.ty == *to {
            return self.leaf(frame, from);
        }
        let pointer = self.scalar(frame, from)?;
        Ok(Leaf::Scalar(match (&from.ty, to) {
            (Type::Pointer(own), Type::Pointer(0)) => self.tagged(pointer, self.memory(*own)?),
            _ => pointer,
        }))
    }

    pub fn memory(&self, address_space: u32) -> Lowered<Space> {
        space(address_space)
            .ok_or_else(|| self.unsupported(format!("address space {address_space}")))
    }

    pub(super) fn global(&mut self, frame: &mut Frame<'a>, symbol: &str) -> Lowered<Leaf> {
        let (module, global) = match frame.module.globals.get(symbol) {
            Some(global) => (frame.module, global),
            None => return self.function_address(frame.module, symbol),
        };
        let name = super::names::unmangled(symbol);
        if global.space != 0 {
            let bytes = global.initial.as_ref().map(|_| global.ty.bytes());
            let space = self.memory(global.space)?;
            return Ok(Leaf::Scalar(self.buffers.array(
                symbol,
                name,
                space,
                bytes,
                &global.ty,
                self.source(),
            )));
        }
        let is_local = symbol.starts_with('.') || symbol.starts_with("_ZL");
        let file = self.modules().iter().position(|it| is_local && std::ptr::eq(it, module));
        let key = format!("{file:?}@{symbol}");
        if let Some(object) = self.private.find(&key) {
            return Ok(object);
        }
        let initial = global.initial.as_ref();
        let initial =
            initial.ok_or_else(|| self.unsupported(format!("the host's variable `{name}`")))?;
        let mut words = Vec::new();
        if global.ty.bytes() < 8 * u64::from(tiletime_isa::limits::ARRAY_LEN) {
            self.deeper(|lowerer| lowerer.initial(frame, &global.ty, initial, 0, &mut words))?;
        }
        self.object(key, name, global.ty.bytes(), words)
    }

    /// Adds a constant that lies at `offset` to the words of its object.
    fn initial(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &Type,
        value: &Operand,
        offset: u64,
        words: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let mut put = |offset: u64, bits: Expr, bytes: u64| {
            let (at, shift) = (offset as usize / 8, offset % 8 * 8);
            words.resize(words.len().max((offset + bytes).div_ceil(8) as usize), 0.into());
            let placed = [
                bits.clone().binary(BinaryOp::Shl, shift),
                bits.cast(DType::U64).binary(BinaryOp::Shr, 64 - shift),
            ];
            for (word, part) in words[at..].iter_mut().zip(placed) {
                *word = simplify(word.clone().binary(BinaryOp::Or, part.cast(DType::I64)));
            }
        };
        match value {
            Operand::Zero => {}
            Operand::Bytes(bytes) => (offset..offset + ty.bytes())
                .zip(bytes)
                .for_each(|(at, &byte)| put(at, byte.into(), 1)),
            Operand::Aggregate(members) => {
                for ((at, ty), member) in (0..).map_while(|index| ty.member(index)).zip(members) {
                    self.initial(frame, ty, &member.operand, offset + at, words)?;
                }
            }
            scalar => {
                let value =
                    self.scalar(frame, &Typed { ty: ty.clone(), operand: scalar.clone() })?;
                put(offset, to_bits(value), ty.bytes());
            }
        }
        Ok(())
    }

    pub(super) fn offset(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: &Typed,
        bytes: i64,
        indices: &[(Typed, u64)],
    ) -> Lowered<Leaf> {
        let mut sum = Expr::from(bytes);
        for (index, stride) in indices {
            sum = signed(self.scalar(frame, index)?, &index.ty, Sign::Signed).cast(DType::I64)
                * *stride
                + sum;
        }
        Ok(match self.leaf(frame, pointer)? {
            Leaf::Private(object, offset) => {
                Leaf::Private(object, self.atom("offset", offset + sum))
            }
            Leaf::Scalar(pointer) => Leaf::Scalar(self.atom("pointer", pointer + sum)),
        })
    }

    pub(super) fn pointer(&mut self, frame: &mut Frame<'a>, typed: &Typed) -> Lowered<Pointer> {
        Ok(match (self.leaf(frame, typed)?, &typed.ty) {
            (Leaf::Private(object, offset), _) => Pointer::Private(object, offset),
            (Leaf::Scalar(at), Type::Pointer(0)) if fixed(&at).is_none() => Pointer::Either(at),
            (Leaf::Scalar(at), Type::Pointer(space)) => {
                Pointer::Memory(self.tagged(at, self.memory(*space)?))
            }
            _ => return Err(self.malformed("an address is no pointer")),
        })
    }

    /// Emits an access to the stack and one to memory, each under the condition that it applies.
    fn either(
        &mut self,
        at: &Expr,
        on_stack: impl FnOnce(&mut Self),
        in_memory: impl FnOnce(&mut Self),
    ) {
        let Some(is_private) = self.private.holds(at) else { return in_memory(self) };
        let outer = self.out.open();
        on_stack(self);
        let then = self.out.close(outer);
        let outer = self.out.open();
        in_memory(self);
        let otherwise = self.out.close(outer);
        self.out.push(Action::If(is_private, then, otherwise));
    }

    pub(super) fn load(
        &mut self,
        name: &str,
        ty: &Type,
        pointer: &Pointer,
        offset: u64,
        aligned: u64,
    ) -> Lowered<Expr> {
        let (dtype, bytes) = (self.dtype(ty)?, ty.stored_bytes());
        let exact =
            |bits: Expr| from_bits(bits.binary(BinaryOp::And, u64::MAX >> (64 - bytes * 8)), dtype);
        let from_memory = |at: &Expr| match piece(bytes, aligned) {
            None => Expr::load(dtype, simplify(at + offset), Caching::Cached),
            Some((piece, step)) => {
                let part = |it| Expr::load(piece, at + (offset + it), Caching::Cached);
                exact((0..bytes).step_by(step).fold(0.into(), |all: Expr, it| {
                    all + to_bits(part(it)).binary(BinaryOp::Shl, it * 8)
                }))
            }
        };
        let held =
            |bits| if bytes.is_power_of_two() { from_bits(bits, dtype) } else { exact(bits) };
        let value = match pointer {
            Pointer::Private(object, at) => {
                let value = simplify(held(self.read_private(Some(*object), &(at + offset), bytes)));
                // A read of a variable is no atom here, as a later store changes the variable.
                return Ok(if matches!(value.node, Node::Read(_)) {
                    self.out.bind(name, value)
                } else {
                    self.atom(name, value)
                });
            }
            Pointer::Either(at) if self.private.holds(at).is_some() => {
                let var = self.out.variable(name, tiletime_isa::Class::Scalar(dtype), None);
                self.either(
                    at,
                    |lowerer| {
                        let bits = lowerer.read_private(None, &(at + offset), bytes);
                        lowerer.out.assign(var, held(bits));
                    },
                    |lowerer| lowerer.out.assign(var, from_memory(at)),
                );
                Expr::read(dtype, var)
            }
            Pointer::Memory(at) | Pointer::Either(at) if piece(bytes, aligned).is_none() => {
                self.read_memory(name, dtype, simplify(at + offset), Caching::Cached)
            }
            Pointer::Memory(at) | Pointer::Either(at) => self.out.bind(name, from_memory(at)),
        };
        Ok(if *ty == Type::Pointer(0) { self.of_any_tensor(value) } else { value })
    }

    pub(super) fn store(
        &mut self,
        ty: &Type,
        pointer: &Pointer,
        offset: u64,
        aligned: u64,
        value: Expr,
    ) {
        let bytes = ty.stored_bytes();
        let to_memory = |lowerer: &mut Self, at: &Expr| {
            let part = |it: u64| to_bits(value.clone()).binary(BinaryOp::Shr, it * 8);
            let parts = match piece(bytes, aligned) {
                None => vec![(0, value.clone())],
                Some((piece, step)) => {
                    (0..bytes).step_by(step).map(|it| (it, part(it).cast(piece))).collect()
                }
            };
            for (step, value) in parts {
                lowerer.out.push(Action::Store {
                    pointer: simplify(at + (offset + step)),
                    value,
                    caching: Caching::Cached,
                });
            }
        };
        let to_private = |lowerer: &mut Self, object, at: &Expr| {
            lowerer.write_private(object, &(at + offset), bytes, to_bits(value.clone()));
        };
        match pointer {
            Pointer::Private(object, at) => to_private(self, Some(*object), at),
            Pointer::Memory(at) => to_memory(self, at),
            Pointer::Either(at) => {
                self.either(at, |it| to_private(it, None, at), |it| to_memory(it, at))
            }
        }
    }

    /// `memcpy` and `memmove` from a pointer, or `memset` with a byte.
    pub(super) fn fill(
        &mut self,
        to: &Pointer,
        from: Result<Pointer, Expr>,
        bytes: Expr,
        aligned: u64,
    ) -> Lowered<()> {
        let read = |lowerer: &mut Self, from: &Result<Pointer, Expr>, ty: &Type, at| match from {
            Ok(pointer) => lowerer.load("copied", ty, pointer, at, aligned),
            Err(byte) => Ok(simplify(from_bits(
                to_bits(byte.clone()) * (u64::MAX / 255),
                lowerer.dtype(ty)?,
            ))),
        };
        if let Some(bytes @ 0..=UNROLLED_BYTES) = bytes.as_int() {
            let is_private = |pointer: &Pointer| matches!(pointer, Pointer::Private(..));
            let widest =
                if is_private(to) && from.as_ref().ok().is_none_or(is_private) { 8 } else { 4 };
            let (mut pieces, mut at) = (Vec::new(), 0);
            while at < bytes as u64 {
                let ty = Type::Int(8 << (bytes as u64 - at).min(widest).ilog2());
                pieces.push((read(self, &from, &ty, at)?, at, ty.clone()));
                at += ty.bytes();
            }
            self.work += pieces.len() as u64;
            pieces.into_iter().for_each(|(value, at, ty)| self.store(&ty, to, at, aligned, value));
            return Ok(());
        }
        let var = self.out.variable("byte", tiletime_isa::Class::Scalar(DType::I64), None);
        let moved = |pointer: &Pointer| match pointer.clone() {
            Pointer::Private(object, at) => {
                Pointer::Private(object, at + Expr::read(DType::I64, var))
            }
            Pointer::Memory(at) => Pointer::Memory(at + Expr::read(DType::I64, var)),
            Pointer::Either(at) => Pointer::Either(at + Expr::read(DType::I64, var)),
        };
        let (body, ()) = self.nested(|lowerer| {
            let from = from.as_ref().map(moved).map_err(Expr::clone);
            let value = read(lowerer, &from, &Type::Int(8), 0)?;
            lowerer.store(&Type::Int(8), &moved(to), 0, 1, value);
            Ok(())
        })?;
        self.out.push(Action::For {
            var,
            start: 0.into(),
            end: bytes.cast(DType::I64),
            step: 1.into(),
            body,
        });
        Ok(())
    }
}
