//! Follows undefined data through the registers of threads.

use tiletime_isa::{DType, SiteId, WarpOp};

use super::{Run, warp};
use crate::code::Sink;
use crate::code::taint::{Flow, flow};
use crate::code::threads::Threads;
use crate::code::{Op, Reg};
use crate::lanes::taint::spread;

/// For each register, the taints of each thread's value; empty while no thread has any.
#[derive(Default)]
pub(super) struct Taints {
    registers: Vec<Vec<u64>>,
    threads: usize,
    pub any: bool,
}

impl Taints {
    /// Gives each of `threads` the taints in `initial`.
    pub fn reset(&mut self, initial: &[u64], threads: usize) {
        self.registers.iter_mut().for_each(Vec::clear);
        (self.threads, self.any) = (threads, false);
        for (register, &taints) in (0..).zip(initial).filter(|&(_, &taints)| taints != 0) {
            (0..threads as u16).for_each(|thread| self.set(register, thread, taints));
        }
    }

    #[inline]
    pub fn has(&self, register: Reg) -> bool {
        self.registers.get(register as usize).is_some_and(|taints| !taints.is_empty())
    }

    #[inline]
    pub fn get(&self, register: Reg, thread: u16) -> u64 {
        let taints = self.registers.get(register as usize);
        taints.and_then(|taints| taints.get(usize::from(thread))).copied().unwrap_or(0)
    }

    #[inline]
    pub fn set(&mut self, register: Reg, thread: u16, taints: u64) {
        if !self.has(register) {
            if taints == 0 {
                return;
            }
            self.registers.resize_with(self.registers.len().max(register as usize + 1), Vec::new);
            self.registers[register as usize].resize(self.threads, 0);
            self.any = true;
        }
        self.registers[register as usize][usize::from(thread)] = taints;
    }

    /// Makes a register defined in some threads.
    #[inline]
    pub fn clear(&mut self, register: Reg, active: &Threads) {
        if self.has(register) && active.len() == self.threads {
            self.registers[register as usize].clear();
        } else if self.has(register) {
            active.iter().for_each(|thread| self.set(register, thread, 0));
        }
    }
}

impl Run<'_, '_, '_> {
    /// Follows the op at `pc`, just before the active threads carry it out.
    #[inline(never)]
    pub(super) fn follow(&mut self, pc: usize, active: &Threads) {
        let (ops, site) = (&self.code.ops, self.code.sites[pc]);
        // Threads that take no tainted register all do what the first of them does.
        if !matches!(ops[pc], Op::GetElement { .. } | Op::SetElement { .. } | Op::Select { .. }) {
            let is_tainted = std::cell::Cell::new(false);
            let probe = |register| {
                is_tainted.set(is_tainted.get() || self.taints.has(register));
                0
            };
            match flow(ops, pc, |_| 0, probe) {
                _ if is_tainted.get() => {}
                Flow::Into(dst, _) => return self.taints.clear(dst, active),
                _ => return,
            }
        }
        let (mut controlled, mut count) = (None, 0);
        for thread in active.iter() {
            let value = |register| self.lanes.get(register, thread);
            match flow(ops, pc, value, |register| self.taints.get(register, thread)) {
                Flow::Nothing => {}
                Flow::Into(dst, taints) => self.taints.set(dst, thread, taints),
                Flow::Controls(sink, register) => {
                    (controlled, count) =
                        (Some((sink, self.taints.get(register, thread))), count + 1);
                }
            }
        }
        if let Some((sink, taints)) = controlled {
            let is_partial = sink == Sink::Branch && count < active.len();
            self.port.control(if is_partial { Sink::SomeThreads } else { sink }, taints, site);
        }
    }

    /// Reports a register that is undefined in an active thread.
    #[inline]
    pub(super) fn control(&mut self, sink: Sink, register: Reg, active: &Threads, site: SiteId) {
        if self.taints.has(register) {
            let taints = active.iter().map(|thread| self.taints.get(register, thread));
            self.port.control(sink, taints.max().unwrap_or(0), site);
        }
    }

    /// Follows an exchange within warps, just before it is carried out.
    pub(super) fn follow_exchange(
        &mut self,
        active: &Threads,
        (op, dtype): (WarpOp, DType),
        [dst, value]: [Reg; 2],
        lane: Option<Reg>,
    ) {
        if !self.taints.has(value) {
            return self.taints.clear(dst, active);
        }
        for warp in active.warps() {
            let taints = warp::gather(&warp, |thread| self.taints.get(value, thread));
            let shared = match op {
                WarpOp::Sum | WarpOp::Max | WarpOp::Min => {
                    taints.iter().flatten().max().map(|&any| spread(dtype, any))
                }
                // The votes of threads that work on padding are usually masked off afterwards.
                WarpOp::Ballot => taints.iter().flatten().min().map(|&all| spread(DType::U32, all)),
                _ => None,
            };
            for thread in warp {
                let operand = lane.map_or(0, |lane| self.lanes.get(lane, thread));
                self.taints.set(
                    dst,
                    thread,
                    shared.unwrap_or_else(|| warp::shuffled(&taints, op, thread, operand)),
                );
            }
        }
    }
}
