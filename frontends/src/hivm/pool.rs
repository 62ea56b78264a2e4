//! The pool of UB slots through which a 950's cube core hands its products to the vector cores.
//!
//! The compiler falls back on it when a pipelined loop has no room for two copies of each product.
//! A *segment* is one product's queue. The cube core takes a tile and a cross-core flag for each
//! product, the vector cores get the same pair, and they return the flag when they are done. The
//! library's allocator is not public. Where each segment has slots and flags of its own, it can do
//! no better than to use them in turn, so both sides just count their calls.

use tiletime_isa::{BinaryOp, Class, DType, Expr, Pipe, VarId};

use super::Result;
use super::fold::equal;
use super::lowerer::Lowerer;
use super::value::Value;
use crate::mlir::Op;

const ASSUMED: &str = "the compiler's pool of UB slots hands out each product's slots in turn, \
    and its bookkeeping takes no time";
const INIT: &str = "hivm.hir.experimental.tcb_pool_init";
/// More slots than this would be smaller than any product.
const MAX_SLOTS: i64 = 1 << 13;

/// One place for a product.
struct Slot {
    /// Its bytes from the start of the pool.
    offset: i64,
    flag: i64,
}

/// The slots of each segment, if no two segments compete for bytes or flags.
fn segments(init: &Op) -> Option<Vec<Vec<Slot>>> {
    let (mask, bytes) = (init.int("flag_mask")?, init.int("slot_bytes")?);
    let mut flags = (0..16).filter(|flag| mask >> flag & 1 == 1);
    let [begins, ends, widths] = ["search_begin", "search_end", "slots_per_buffer"]
        .map(|name| init.ints(name).filter(|all| all.iter().all(|n| (0..MAX_SLOTS).contains(n))));
    let ranges: Vec<_> = begins?.into_iter().zip(ends?).collect();
    let meet = |a: &(i64, i64), b: &(i64, i64)| a.0 < b.1 && b.0 < a.1;
    if (0..ranges.len()).any(|at| ranges[..at].iter().any(|other| meet(other, &ranges[at]))) {
        return None;
    }
    let segment = |((begin, end), width): ((i64, i64), i64)| {
        let count = (end - begin).checked_div(width).filter(|&count| count > 0)?;
        let slot =
            |at| Some(Slot { offset: bytes.checked_mul(begin + at * width)?, flag: flags.next()? });
        (0..count).map(slot).collect()
    };
    ranges.into_iter().zip(widths?).map(segment).collect()
}

impl Lowerer<'_> {
    pub fn pool(&mut self, action: &str) -> Result<()> {
        let mut inits = self.module.root.walk().filter(|op| op.name == INIT);
        let only = inits.next().filter(|_| inits.next().is_none());
        let Some(segments) = only.and_then(segments) else {
            return Err(self.unsupported("a pool of UB slots that several products compete for"));
        };
        self.out.assume(ASSUMED);
        match action {
            "init" => Ok(()),
            "release" => {
                segments.iter().flatten().try_for_each(|slot| self.reclaim(slot.flag.into()))
            }
            "alloc" | "get" => self.next_slot(&segments, action == "alloc"),
            _ => Err(self.unknown()),
        }
    }

    /// A variable of this core: the calls so far for a segment, or with `None` the flags that are lent.
    fn pool_state(&mut self, segment: Option<i64>) -> (VarId, Expr) {
        let declare = || self.out.variable("pool", Class::Scalar(DType::I64), None);
        let var = *self.core.pool.entry(segment).or_insert_with(declare);
        (var, Expr::read(DType::I64, var))
    }

    /// Holds the fixpipe until the vector cores have returned `flag`, if it is lent.
    fn reclaim(&mut self, flag: Expr) -> Result<()> {
        let ((var, lent), bit) =
            (self.pool_state(None), Expr::from(1).binary(BinaryOp::Shl, &flag));
        self.when(lent.clone().binary(BinaryOp::And, &bit), |lowerer| {
            lowerer.wait_for_vector_cores(Pipe::Fix, flag.clone());
            lowerer.out.assign(var, &lent - &bit);
            Ok(())
        })
    }

    fn next_slot(&mut self, segments: &[Vec<Slot>], lends: bool) -> Result<()> {
        let ([_, pool], segment) = (self.operands()?, self.required("segment", Op::int)?);
        let (Some(slots), [start]) = (segments.get(segment as usize), &self.addresses(pool)[..])
        else {
            return Err(self.malformed("names no segment of a pool"));
        };
        let (start, (var, calls)) = (start.clone(), self.pool_state(Some(segment)));
        let turn = self.out.bind("turn", &calls % slots.len() as i64);
        self.out.assign(var, calls + 1);
        let pick = |field: fn(&Slot) -> i64| {
            let each = slots.iter().zip(0..);
            each.fold(Expr::from(0), |others, (slot, at)| {
                equal(&turn, at).select(field(slot), others)
            })
        };
        let (address, flag) =
            (self.keep(start + pick(|it| it.offset)), self.keep(pick(|it| it.flag)));
        if lends {
            self.reclaim(flag.clone())?;
            let (var, lent) = self.pool_state(None);
            self.out.assign(var, lent + Expr::from(1).binary(BinaryOp::Shl, &flag));
        }
        self.define(
            &self.op.results,
            vec![Value::Scalar(address), Value::Scalar(flag.cast(DType::I32))],
        )
    }
}
