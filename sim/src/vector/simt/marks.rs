//! Follows undefined data through the registers of threads.

use tiletime_isa::{DType, SiteId, WarpOp};

use super::{Run, warp};
use crate::checks::uninit::Sink;
use crate::checks::uninit::rules::{self, Flow};
use crate::code::{Op, Reg};

/// For each register, the marks of each thread's value; empty while no thread has any.
#[derive(Default)]
pub(super) struct Marks {
    registers: Vec<Vec<u64>>,
    threads: usize,
    pub any: bool,
}

impl Marks {
    /// Gives each of `threads` the marks in `initial`.
    pub fn reset(&mut self, initial: &[u64], threads: usize) {
        self.registers.iter_mut().for_each(Vec::clear);
        (self.threads, self.any) = (threads, false);
        for (register, &marks) in (0..).zip(initial).filter(|&(_, &marks)| marks != 0) {
            (0..threads as u16).for_each(|thread| self.set(register, thread, marks));
        }
    }

    #[inline]
    pub fn has(&self, register: Reg) -> bool {
        self.registers.get(register as usize).is_some_and(|marks| !marks.is_empty())
    }

    #[inline]
    pub fn get(&self, register: Reg, thread: u16) -> u64 {
        let marks = self.registers.get(register as usize);
        marks.and_then(|marks| marks.get(usize::from(thread))).copied().unwrap_or(0)
    }

    #[inline]
    pub fn set(&mut self, register: Reg, thread: u16, marks: u64) {
        if !self.has(register) {
            if marks == 0 {
                return;
            }
            self.registers.resize_with(self.registers.len().max(register as usize + 1), Vec::new);
            self.registers[register as usize].resize(self.threads, 0);
            self.any = true;
        }
        self.registers[register as usize][usize::from(thread)] = marks;
    }

    /// Makes a register defined in some threads.
    #[inline]
    pub fn clear(&mut self, register: Reg, active: &[u16]) {
        if self.has(register) && active.len() == self.threads {
            self.registers[register as usize].clear();
        } else if self.has(register) {
            active.iter().for_each(|&thread| self.set(register, thread, 0));
        }
    }
}

impl Run<'_, '_, '_> {
    /// Follows the op at `pc`, just before the active threads carry it out.
    #[inline(never)]
    pub(super) fn follow(&mut self, pc: usize, active: &[u16]) {
        let (ops, site) = (&self.code.ops, self.code.sites[pc]);
        // Threads that take no marked register all do what the first of them does.
        if !matches!(ops[pc], Op::GetElement { .. } | Op::SetElement { .. } | Op::Select { .. }) {
            let is_marked = std::cell::Cell::new(false);
            let probe = |register| {
                is_marked.set(is_marked.get() || self.marks.has(register));
                0
            };
            match rules::flow(ops, pc, |_| 0, probe) {
                _ if is_marked.get() => {}
                Flow::Into(dst, _) => return self.marks.clear(dst, active),
                _ => return,
            }
        }
        let (mut steered, mut count) = (None, 0);
        for &thread in active {
            let value = |register| self.lanes.get(register, thread);
            match rules::flow(ops, pc, value, |register| self.marks.get(register, thread)) {
                Flow::Nothing => {}
                Flow::Into(dst, marks) => self.marks.set(dst, thread, marks),
                Flow::Steers(sink, register) => {
                    (steered, count) = (Some((sink, self.marks.get(register, thread))), count + 1);
                }
            }
        }
        if let Some((sink, marks)) = steered {
            let is_partial = sink == Sink::Branch && count < active.len();
            self.port.steer(if is_partial { Sink::SomeThreads } else { sink }, marks, site);
        }
    }

    /// Reports a register that is undefined in an active thread.
    #[inline]
    pub(super) fn steer(&mut self, sink: Sink, register: Reg, active: &[u16], site: SiteId) {
        if self.marks.has(register) {
            let marks = active.iter().map(|&thread| self.marks.get(register, thread));
            self.port.steer(sink, marks.max().unwrap_or(0), site);
        }
    }

    /// Follows an exchange within warps, just before it is carried out.
    pub(super) fn follow_exchange(
        &mut self,
        active: &[u16],
        (op, dtype): (WarpOp, DType),
        [dst, value]: [Reg; 2],
        lane: Option<Reg>,
    ) {
        if !self.marks.has(value) {
            return self.marks.clear(dst, active);
        }
        for warp in warp::warps(active) {
            let marks = warp::gather(warp, |thread| self.marks.get(value, thread));
            let shared = match op {
                WarpOp::Sum | WarpOp::Max | WarpOp::Min => {
                    marks.iter().flatten().max().map(|&any| rules::spread(dtype, any))
                }
                // The votes of threads that work on padding are usually masked off afterwards.
                WarpOp::Ballot => {
                    marks.iter().flatten().min().map(|&all| rules::spread(DType::U32, all))
                }
                _ => None,
            };
            for &thread in warp {
                let operand = lane.map_or(0, |lane| self.lanes.get(lane, thread));
                self.marks.set(
                    dst,
                    thread,
                    shared.unwrap_or_else(|| warp::shuffled(&marks, op, thread, operand)),
                );
            }
        }
    }
}
