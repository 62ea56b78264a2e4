//! Vector functions: sub-programs that run as one instruction on pipe V.
//!
//! An executor gets the function's flat code, a [`Frame`] that already holds its constants and
//! captured scalars, and the [`Port`] through which it reaches memory and the checks. It returns the
//! function's cost on the pipe.

mod recorded;
pub(crate) mod simd;
mod simt;

pub(crate) use recorded::retime;
use tiletime_isa::VectorKind;
use tiletime_models::Cost;

use crate::code::{Frame, Function};
use crate::port::{Halt, Port};

/// What the executors keep from one function to the next, to save allocation and repeated work.
#[derive(Default)]
pub(crate) struct Scratch {
    simd: simd::Scratch,
    simt: simt::Scratch,
    recorded: recorded::Times,
}

/// Runs `function` to its end.
pub(crate) fn run(
    function: &Function,
    frame: &mut Frame,
    port: &mut Port<'_, '_>,
    scratch: &mut Scratch,
) -> Result<Cost, Halt> {
    match function.kind {
        VectorKind::Simd => simd::run(function, frame, port, &mut scratch.simd),
        VectorKind::Simt(shape) => simt::run(&function.code, shape, frame, port, &mut scratch.simt),
    }
}
