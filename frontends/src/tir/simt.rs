//! What threads do together: fences, warp exchanges and atomics.

use tiletime_isa::{
    Action, Atomic, AtomicOp, BinaryOp, Builder, Class, DType, Expr, Fence, Place, Warp, WarpOp,
};

use super::Result;
use super::handoff::{self, Call, Type};
use super::kernel::{Lowerer, Unit};

/// The threads in a warp.
pub(super) const WARP: i64 = 32;

/// Emits an exchange within the warp, and returns its result.
pub(super) fn exchange(out: &mut Builder, op: WarpOp, value: Expr, lane: Option<Expr>) -> Expr {
    let dtype = if op == WarpOp::Ballot { DType::U32 } else { value.dtype };
    let result = out.variable("exchanged", Class::Scalar(dtype), None);
    out.push(Action::Warp(Warp { op, value, lane, result: result.into() }));
    Expr::read(dtype, result)
}

impl<'k> Lowerer<'k> {
    /// Refuses `what` unless threads run the code being lowered.
    pub fn require_threads(&self, what: &str) -> Result<()> {
        match self.unit {
            Unit::Simt => Ok(()),
            _ => Err(self.unsupported(format!("`{what}` outside `T.SimtVF`"))),
        }
    }

    pub fn fence(&mut self, fence: Fence) -> Result<()> {
        // Outside a SIMT function there is one thread, which has nobody to wait for.
        if self.unit == Unit::Simt {
            self.out.push(Action::Fence(fence));
        }
        Ok(())
    }

    /// The threads that a mask names are a subset of those that meet here, so it needs no code.
    pub fn sync_warp(&mut self, call: &Call) -> Result<()> {
        self.require_threads(&call.op)?;
        self.fence(Fence::Warp)
    }

    pub fn warp_reduce(&mut self, op: WarpOp, call: &'k Call) -> Result<Expr> {
        self.require_threads(&call.op)?;
        let value = self.scalar(&self.args::<1>(call)?[0])?;
        Ok(exchange(&mut self.out, op, value, None))
    }

    /// `activemask()`, `ballot(vote)` or `ballot_sync(mask, vote)`.
    pub fn ballot(&mut self, ty: Type, call: &'k Call) -> Result<Expr> {
        self.require_threads(&call.op)?;
        let vote = call.args.last().map_or(Ok(true.into()), |vote| self.scalar(vote))?;
        let mut votes = exchange(&mut self.out, WarpOp::Ballot, vote.cast(DType::Bool), None);
        if let [mask, _] = &call.args[..] {
            votes = votes.binary(BinaryOp::And, self.scalar(mask)?.cast(DType::U32));
        }
        Ok(votes.cast(self.dtype(ty)?))
    }

    /// The value of one of the C API's full-width shuffles, or `None` for any other function.
    pub fn warp_shuffle(
        &mut self,
        function: &str,
        args: &'k [handoff::Expr],
    ) -> Result<Option<Expr>> {
        let (op, [value, lane]) = (
            match function {
                "asc_shfl" => WarpOp::Shuffle,
                "asc_shfl_xor" => WarpOp::ShuffleXor,
                "asc_shfl_up" => WarpOp::ShuffleUp,
                "asc_shfl_down" => WarpOp::ShuffleDown,
                _ => return Ok(None),
            },
            args,
        ) else {
            return Ok(None);
        };
        self.require_threads(function)?;
        let (value, [lane]) = (self.scalar(value)?, self.wide([lane])?);
        Ok(Some(exchange(&mut self.out, op, value, Some(lane))))
    }

    /// The code generator ignores a memory order, which may follow the pointer and the value.
    pub fn atomic(&mut self, call: &'k Call, result: Option<Place>) -> Result<()> {
        let ([pointer, value], _) = self.leading_args(call)?;
        let op = match call.op.split('_').nth(1) {
            Some("max") => AtomicOp::Max,
            Some("min") => AtomicOp::Min,
            _ => AtomicOp::Add,
        };
        let value = self.scalar(value)?.cast(self.pointee(pointer)?);
        let pointer = self.scalar(pointer)?;
        self.out.push(Action::Atomic(Atomic { op, pointer, value, expected: None, result }));
        Ok(())
    }

    /// An atomic that yields the old value.
    pub fn fetching_atomic(&mut self, call: &'k Call) -> Result<Expr> {
        let ([pointer], _) = self.leading_args(call)?;
        let dtype = self.pointee(pointer)?;
        let old = self.out.variable("old", Class::Scalar(dtype), None);
        self.atomic(call, Some(old.into()))?;
        Ok(Expr::read(dtype, old))
    }
}
