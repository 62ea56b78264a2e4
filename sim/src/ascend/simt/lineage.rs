//! Hands the steps of threads to the [tracer](crate::observe::lineage).

use tiletime_isa::{DType, Named, SiteId, WarpOp};

use super::memory::each_thread;
use super::taint::Taints;
use super::{Run, warp};
use crate::code::threads::{Lanes, Threads};
use crate::code::{Effect, Op, Reg};
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::scalars::{self, ElementAccess};
use crate::observe::lineage::{Cell, Links, Math, Operation, Rule};

fn peek(lanes: &Lanes, taints: &Taints, cell: Cell) -> Option<(u64, bool)> {
    let (register, thread) = cell.register()?;
    Some((lanes.get(register, thread), taints.get(register, thread) == 0))
}

impl Run<'_, '_, '_> {
    fn begin_traced(&mut self, site: SiteId, rule: impl Rule) {
        self.port.begin_traced(site, &mut |cell| peek(self.lanes, self.taints, cell), rule);
    }

    #[cold]
    pub(super) fn end_traced(&mut self) {
        self.port.end_traced(&mut |cell| peek(self.lanes, self.taints, cell));
    }

    /// Announces the op at `pc`, unless it is an access, whose addresses are not known yet.
    #[cold]
    pub(super) fn trace_op(&mut self, pc: usize, active: &Threads) {
        let (code, site) = (self.code, self.code.sites[pc]);
        let Op::Effect(effect) = code.ops[pc] else {
            let value = |register, thread| self.lanes.get(register, thread);
            return self
                .begin_traced(site, scalars::op_rule(&code.ops, pc, active.runs().into(), &value));
        };
        match code.effects[effect as usize] {
            Effect::Warp { op, dtype, dst, value, lane } => {
                self.begin_traced(site, self.exchange_rule(active, (op, dtype), [dst, value], lane))
            }
            ref effect => self.traced_access = ElementAccess::of(effect),
        }
    }

    /// Announces the access that has just found its addresses.
    #[inline]
    pub(super) fn trace_access(&mut self, active: &Threads, site: SiteId) {
        if let Some(access) = self.traced_access.take() {
            let (active, spans) = (active.clone(), self.spans.clone());
            let rule =
                move |links: &mut dyn Links| access.link(links, each_thread(&active, &spans));
            self.begin_traced(site, rule);
        }
    }

    fn exchange_rule(
        &self,
        active: &Threads,
        (op, dtype): (WarpOp, DType),
        [dst, value]: [Reg; 2],
        lane: Option<Reg>,
    ) -> impl Rule + use<> {
        let mut senders = Vec::new();
        for warp in active.warps() {
            let threads = warp::gather(&warp, u64::from);
            let operand = |thread| lane.map_or(0, |lane| self.lanes.get(lane, thread));
            senders.extend(
                warp.iter().map(|&it| warp::shuffled(&threads, op, it, operand(it)) as u16),
            );
        }
        let (math, result) = match op {
            WarpOp::Sum => (Math::TreeSum, dtype),
            WarpOp::Max | WarpOp::Min => (Math::Other, dtype),
            WarpOp::Ballot => (Math::Other, DType::U32),
            _ => (Math::Copy, dtype),
        };
        let (operation, active) = (Operation::new(op.name(), math), active.clone());
        move |links: &mut dyn Links| {
            let sent = |thread| {
                [Value(Cell::scalar(value, thread, dtype)), Control(Cell::branches(thread))]
            };
            let received = |thread| Cell::scalar(dst, thread, result);
            if math != Math::Copy {
                for warp in active.warps() {
                    links.all(
                        operation,
                        warp.iter().copied().map(received),
                        warp.iter().copied().flat_map(sent),
                    );
                }
                return;
            }
            for (thread, &sender) in active.iter().zip(&senders) {
                let lane = lane.map(|lane| Control(Cell::scalar(lane, thread, DType::I64)));
                links.one(operation, received(thread), sent(sender).into_iter().chain(lane));
            }
        }
    }
}
