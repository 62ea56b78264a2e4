//! Flat register code, into which each core's statements and each vector function are compiled.
//!
//! Blocks of code lie in source order, and only the ends of loops jump backwards. So threads that
//! have diverged meet again if those with the lowest position always run first.

mod compile;
mod frame;
mod lets;
mod loops;
mod scopes;
pub(crate) mod taint;
pub(crate) mod threads;
mod unset;
pub(crate) mod vectorise;

pub(crate) use compile::{compile, divides_integers, needs_guard};
pub(crate) use frame::{Frame, Stop, Trap};
pub(crate) use loops::ControlSlice;
pub(crate) use taint::Sink;
use tiletime_isa::instr::{Geometry, Opcode};
use tiletime_isa::simd::SimdOp;
use tiletime_isa::{
    AtomicOp, BinaryOp, Builtin, Caching, Class, CompareOp, DType, Fence, Named, SiteId, UnaryOp,
    VarId, VectorKind, WarpOp,
};

/// An index into the scalar registers.
pub(crate) type Reg = u32;

/// The register that holds a value of the launch, in any code.
pub(crate) fn builtin_register(builtin: Builtin) -> Reg {
    builtin.index() as Reg
}

/// A variable that may be read while it is undefined.
#[derive(Debug)]
pub(crate) struct Unset {
    pub var: VarId,
    pub class: Class,
    /// Its registers, among those of its class.
    pub registers: std::ops::Range<u32>,
    /// The first line that may read it so.
    pub site: SiteId,
}

/// The code of a core or of a vector function.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub ops: Vec<Op>,
    /// The source line of each op.
    pub sites: Vec<SiteId>,
    pub effects: Vec<Effect>,
    /// The scalar registers at the start: constants, garbage in those of `unset`, and zero in the rest.
    pub registers: Vec<u64>,
    /// The register of each scalar parameter that the code reads, with the parameter's index.
    pub parameters: Vec<(Reg, usize)>,
    /// The variables that start undefined, and that the code may read before it sets them.
    pub unset: Vec<Unset>,
    /// What its operations on registers assume, and where.
    pub assumptions: Vec<(&'static str, SiteId)>,
    pub vector_registers: u32,
    pub mask_registers: u32,
    /// Whether only its `spend` statements take time.
    pub states_its_work: bool,
    /// Those of a core's loops that can run many turns at once.
    pub vectorised: vectorise::Loops,
}

impl Code {
    /// Whether `op` takes a divider. A compiler multiplies by the inverse of a constant, and only those start as other
    /// than zero.
    #[inline(always)]
    fn divides(&self, op: Op) -> bool {
        use BinaryOp::{Div, FloorDiv, FloorMod, Rem};
        matches!(op, Op::Binary { op: Div | Rem | FloorDiv | FloorMod, b, .. }
            if self.registers.get(b as usize) == Some(&0))
    }

    /// Whether it queues a SIMT function.
    pub fn has_threads(&self) -> bool {
        self.has_effect(
            &|it| matches!(it, Effect::Vector(it) if matches!(it.kind, VectorKind::Simt(_))),
        )
    }

    /// Whether it, or a function that it queues, has such an effect.
    pub fn has_effect(&self, is_such: &dyn Fn(&Effect) -> bool) -> bool {
        let is_inside =
            |it: &Effect| matches!(it, Effect::Vector(it) if it.code.has_effect(is_such));
        self.effects.iter().any(|effect| is_such(effect) || is_inside(effect))
    }
}

/// A step that needs only the scalar registers, or else names an [`Effect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Move {
        dst: Reg,
        a: Reg,
    },
    /// A move of the side that a select has chosen by jumping on `condition`.
    Chosen {
        dst: Reg,
        condition: Reg,
        a: Reg,
    },
    Unary {
        op: UnaryOp,
        dtype: DType,
        dst: Reg,
        a: Reg,
    },
    Binary {
        op: BinaryOp,
        dtype: DType,
        dst: Reg,
        a: Reg,
        b: Reg,
    },
    Compare {
        op: CompareOp,
        dtype: DType,
        dst: Reg,
        a: Reg,
        b: Reg,
    },
    Fma {
        dtype: DType,
        dst: Reg,
        a: Reg,
        b: Reg,
        c: Reg,
    },
    Select {
        dst: Reg,
        condition: Reg,
        then: Reg,
        otherwise: Reg,
    },
    Cast {
        from: DType,
        to: DType,
        dst: Reg,
        a: Reg,
    },
    Bitcast {
        to: DType,
        dst: Reg,
        a: Reg,
    },
    /// Reads one of the `len` registers from `first` on.
    GetElement {
        dst: Reg,
        first: Reg,
        len: u32,
        index: Reg,
    },
    /// Writes one of the `len` registers from `first` on.
    SetElement {
        first: Reg,
        len: u32,
        index: Reg,
        a: Reg,
    },
    /// Jumps count from the op that follows.
    Jump {
        by: i32,
    },
    JumpUnless {
        condition: Reg,
        by: i32,
    },
    /// Jumps back with `counter` stepped, if that leaves it below `end`: see [`next_count`].
    LoopNext {
        counter: Reg,
        step: Reg,
        end: Reg,
        by: i32,
    },
    /// An index into [`Code::effects`].
    Effect(u32),
}

/// The next value of a loop's counter, or `None` when the loop is over.
#[inline]
pub(crate) fn next_count(counter: u64, step: u64, end: u64) -> Option<u64> {
    let next = (counter as i64).checked_add(step as i64)?;
    (next < end as i64).then_some(next as u64)
}

/// A step that reaches outside the scalar registers. See the statement of the same name.
#[derive(Debug)]
pub(crate) enum Effect {
    Load { dtype: DType, dst: Reg, pointer: Reg, caching: Caching },
    Store { dtype: DType, pointer: Reg, value: Reg, caching: Caching },
    Issue { opcode: Opcode, operands: Box<[Reg]>, geometries: Box<[(u8, Geometry)]> },
    Vector(std::sync::Arc<Function>),
    Simd(SimdCode),
    Atomic(AtomicCode),
    Warp { op: WarpOp, dtype: DType, dst: Reg, value: Reg, lane: Option<Reg> },
    Fence(Fence),
    Assert { condition: Reg, message: String },
    Report { report: Box<tiletime_isa::Report>, pointer: Reg },
    Refuse(String),
    Spend(u32),
    Print(Box<[Printed]>),
}

/// An indivisible update, which leaves the old value in `dst`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AtomicCode {
    pub op: AtomicOp,
    pub dtype: DType,
    pub dst: Reg,
    pub pointer: Reg,
    pub value: Reg,
    pub expected: Option<Reg>,
}

/// A piece of a printed line.
#[derive(Debug)]
pub(crate) enum Printed {
    Text(String),
    Value(DType, Reg),
    Hex(DType, Reg),
}

/// A vector function.
#[derive(Debug)]
pub(crate) struct Function {
    /// Its position among the program's vector functions, in source order.
    pub index: usize,
    pub kind: VectorKind,
    pub auto_sync: bool,
    pub code: Code,
    /// The registers that it takes from the scalar unit when queued, as (theirs, its own).
    pub captures: Vec<(Reg, Reg)>,
}

/// A register operation of a SIMD function.
#[derive(Debug)]
pub(crate) struct SimdCode {
    pub op: SimdOp,
    pub dtype: DType,
    pub results: Box<[SimdOperand]>,
    pub args: Box<[SimdOperand]>,
    pub mask: Option<Slot>,
    pub merge: bool,
}

/// A result or argument of a [`SimdCode`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum SimdOperand {
    Vector(Slot),
    Mask(Slot),
    Scalar(DType, Reg),
}

/// A vector or mask register; [`Frame::slot`] gives its number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub first: u32,
    /// For an element of an array: the scalar register with the index, and the array's length.
    pub index: Option<(Reg, u32)>,
}

impl Slot {
    /// The numbers of the registers that it may be.
    pub fn registers(self) -> std::ops::Range<usize> {
        let first = self.first as usize;
        first..first + self.index.map_or(1, |(_, len)| len as usize)
    }
}
