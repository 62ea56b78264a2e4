//! The scalar unit's part in synchronisation, and the atomics of scalar units and threads.

use tiletime_isa::instr::{Barrier, CrossMode, SetCross};
use tiletime_isa::{AtomicOp, DType, Pipe, Space};

use super::{Checked, OperandLimits, advised, require};

/// An indivisible update of one element.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// The operator.
    pub op: AtomicOp,
    /// Whether it happens only where memory holds an expected value.
    pub is_conditional: bool,
    /// The element's type.
    pub dtype: DType,
    /// The element's memory.
    pub space: Space,
    /// Whether a SIMT thread makes it, rather than the scalar unit.
    pub in_thread: bool,
}

/// `PipeBarrier`.
pub(super) fn barrier(op: &Barrier) -> Checked {
    let help = "leave it out, as the scalar unit is always in order; `dsb` waits for its stores";
    require(op.pipe != Pipe::S, format_args!("the pipe is S, which takes no barrier"), help)
}

/// `CrossCoreSetFlag`. AscendNPU-IR breaks this rule in kernels that run.
pub(super) fn set_cross(op: &SetCross) -> Checked {
    advised(require(
        op.pipe != Pipe::S || op.mode == CrossMode::Direct,
        format_args!("the pipe is S, which signals only in mode 4"),
        "hand over to another pipe with a flag, and signal from that pipe",
    ))
}

/// `asc_atomic_add` and its kin, in the C API for the scalar unit and in the SIMT API.
pub(super) fn update(update: Update, limits: &OperandLimits) -> Checked {
    use DType::*;
    let Update { op, is_conditional, dtype, space, in_thread } = update;
    if !in_thread {
        let problem = format_args!("the scalar unit has no atomics");
        require(limits.scalar_atomics, problem, "use an atomic `copy` from UB")?;
        let problem = format_args!("the scalar unit updates global memory only, not {space}");
        require(space == Space::Gm, problem, "use a load and a store")?;
    }
    let is_arithmetic = matches!(op, AtomicOp::Add | AtomicOp::Max | AtomicOp::Min);
    let (is_allowed, help) = match dtype {
        I32 | U32 | F32 => (true, ""),
        I64 | U64 => (space == Space::Gm, "64-bit atomics work in global memory only"),
        F16 | Bf16 => (
            in_thread && is_arithmetic && !is_conditional,
            "16-bit floats take only the add, maximum and minimum of SIMT threads",
        ),
        _ => (false, "use f32, or an integer of 32 or 64 bits"),
    };
    require(is_allowed, format_args!("the element is {dtype} in {space}"), help)
}
