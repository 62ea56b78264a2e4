//! SIMT functions. All the threads at one position of the code take each step together.
//!
//! Threads that branch apart form groups, and the group at the lowest position runs first. As the
//! code is structured, that makes them meet again where their branches join.

mod barrier;
mod claims;
mod lineage;
mod memory;
mod races;
mod taint;
mod traffic;
mod trap;
mod trips;
mod uses;
mod warp;

use std::collections::BTreeMap;

use crate::code::threads::{Lanes, Threads};
use memory::Span;
use races::History;
use taint::Taints;
use tiletime_isa::instr::Access;
use tiletime_isa::recording::{SimtCounts, SimtOp, SimtStep, Work};
use tiletime_isa::{BinaryOp, Builtin, Code as Fault, Fence, SiteId};
use tiletime_models::simt::Simt;
use traffic::Traffic;
use trips::Trips;
use uses::Use;

use super::function::{self, Spent};
use crate::checks::{Halt, Port};
use crate::code::Sink;
use crate::code::{Code, Effect, Frame, Op, builtin_register, next_count};
use crate::observe::lineage::scalars::ElementAccess;
use crate::scalar::effects;
use crate::scalar::endless::{FUNCTION_TURNS, FunctionWatch, Moment};

/// Buffers kept from one function to the next.
#[derive(Default)]
pub(super) struct Scratch {
    lanes: Lanes,
    spans: Vec<Span>,
    values: Vec<u64>,
    accesses: Vec<Access>,
    taints: Taints,
    history: History,
    traffic: Traffic,
}

/// Threads by their position in the code.
#[derive(Default)]
struct Groups(BTreeMap<usize, Threads>);

impl Groups {
    fn add(&mut self, pc: usize, threads: Threads) {
        if !threads.is_empty() {
            self.0.entry(pc).or_default().add(threads);
        }
    }
}

/// The loop turns so far, with each thread counted.
#[derive(Default)]
struct Turns {
    count: u64,
    sampled: u64,
    /// The last op of the outermost loop that has turned since then.
    outermost: usize,
    watch: FunctionWatch,
}

struct Run<'r, 'a, 'w> {
    code: &'r Code,
    simt: &'a Simt,
    port: &'r mut Port<'a, 'w>,
    lanes: &'r mut Lanes,
    /// The addresses of the step in progress, and a value for each of its threads.
    spans: &'r mut Vec<Span>,
    values: &'r mut Vec<u64>,
    /// The same addresses as patterns, if the checks are on.
    accesses: &'r mut Vec<Access>,
    taints: &'r mut Taints,
    history: &'r mut History,
    runnable: Groups,
    at_barrier: Groups,
    turns: Turns,
    counts: SimtCounts,
    traffic: &'r mut Traffic,
    trips: Trips,
    uses: Vec<Use>,
    /// What the result of the op in progress is for.
    purpose: Use,
    /// Whether an access has gone to L2 since the last barrier.
    is_unsettled: bool,
    /// The access in progress, if the tracer has yet to be told of it.
    traced_access: Option<ElementAccess>,
}

/// The chip's unit for threads, if it can run so many.
pub(super) fn unit<'a>(port: &mut Port<'a, '_>, threads: u64) -> Result<&'a Simt, Halt> {
    let chip = port.chip();
    let message = match chip.simt.as_ref().map(|simt| (simt, simt.max_threads.min(u16::MAX.into())))
    {
        Some((simt, limit)) if threads <= limit.into() => return Ok(simt),
        Some((_, limit)) => format!("a SIMT function has at most {limit} threads, not {threads}"),
        None => format!("{} cannot run SIMT functions", chip.name),
    };
    Err(port.fail(Fault::Illegal, message, port.site))
}

pub(super) fn run(
    code: &Code,
    shape: [u32; 3],
    frame: &Frame,
    port: &mut Port<'_, '_>,
    scratch: &mut Scratch,
) -> Result<Spent, Halt> {
    let threads =
        shape.iter().fold(1, |threads: u64, &extent| threads.saturating_mul(extent.into()));
    let simt = unit(port, threads)?;
    let Scratch { lanes, spans, values, accesses, taints, history, traffic } = scratch;
    traffic.restart();
    taints.reset(&frame.taints, threads as usize);
    history.restart(threads as usize);
    lanes.reset(&frame.registers, threads as usize);
    let mut step = 1;
    for (builtin, extent) in
        [Builtin::ThreadX, Builtin::ThreadY, Builtin::ThreadZ].into_iter().zip(shape.map(u64::from))
    {
        if extent > 1 {
            for round in
                lanes.lanes_mut(builtin_register(builtin)).chunks_mut((step * extent) as usize)
            {
                match step {
                    1 => round.iter_mut().zip(0..).for_each(|(lane, index)| *lane = index),
                    _ => round
                        .chunks_mut(step as usize)
                        .zip(0..)
                        .for_each(|(lanes, index)| lanes.fill(index)),
                }
            }
        }
        step *= extent;
    }
    let counts = SimtCounts { threads: threads as u32, ..SimtCounts::default() };
    let (runnable, at_barrier) = Default::default();
    let mut run = Run {
        code,
        simt,
        port,
        lanes,
        spans,
        values,
        accesses,
        taints,
        history,
        runnable,
        at_barrier,
        turns: Turns::default(),
        counts,
        traffic,
        trips: Trips::default(),
        uses: uses::of(code),
        purpose: Use::Data,
        is_unsettled: false,
        traced_access: None,
    };
    run.runnable.add(0, Threads::all(threads as usize));
    let mut have_parted = false;
    while !run.runnable.0.is_empty() {
        while let Some((pc, threads)) = run.runnable.0.pop_first() {
            run.group(pc, threads)?;
        }
        // Every thread has now ended or reached a barrier. Once they part, they stay out of step.
        have_parted = have_parted || run.check_barrier();
        run.history.meet_all();
        std::mem::swap(&mut run.runnable, &mut run.at_barrier);
    }
    let steps: u64 =
        run.counts.steps.iter().map(|(step, &times)| u64::from(step.warps) * times).sum();
    run.count_queues();
    let spent = Spent {
        cost: simt.cost(&run.counts, run.port.plan.options.warm),
        effort: 50 * steps,
        global_bytes: Simt::global_bytes(&run.counts),
        ..Spent::default()
    };
    let work = Work::Simt(run.counts);
    function::note_work(port, &work);
    Ok(spent)
}

impl Run<'_, '_, '_> {
    /// Runs some threads until they end, part, reach a barrier or catch up with others.
    fn group(&mut self, mut pc: usize, mut active: Threads) -> Result<(), Halt> {
        while let Some(&op) = self.code.ops.get(pc) {
            let site = self.code.sites[pc];
            if self.taints.any {
                self.follow(pc, &active);
            }
            if self.port.is_traced() {
                self.trace_op(pc, &active);
            }
            self.trips.follow(self.code, op);
            self.purpose = self.uses[pc];
            pc += 1;
            let (by, jumping) = match op {
                Op::Jump { by } => (by, std::mem::take(&mut active)),
                Op::JumpUnless { condition, by } => {
                    (by, self.part(&mut active, [condition], |[holds]| holds == 0))
                }
                Op::LoopNext { counter, step, end, by } => {
                    let sources = [counter, step, end];
                    let going_on = self.part(&mut active, sources, |[i, step, end]| {
                        next_count(i, step, end).is_some()
                    });
                    if !going_on.is_empty() {
                        self.lanes.map(counter, [counter, step], &going_on, |[i, step]| {
                            i.wrapping_add(step)
                        });
                    }
                    (by, going_on)
                }
                Op::Effect(effect)
                    if matches!(
                        self.code.effects[effect as usize],
                        Effect::Fence(Fence::Threads)
                    ) =>
                {
                    let settles = std::mem::take(&mut self.is_unsettled);
                    self.charge(
                        &active,
                        if settles { SimtOp::GmBarrier } else { SimtOp::Barrier },
                        0,
                    );
                    self.at_barrier.add(pc, active);
                    return Ok(());
                }
                Op::Effect(effect) => (
                    0,
                    self.effect(&self.code.effects[effect as usize], &active, site)
                        .map(|()| Threads::default())?,
                ),
                _ => (0, self.compute(op, &active, site).map(|()| Threads::default())?),
            };
            if self.port.is_traced() {
                self.end_traced();
            }
            if by < 0 && !jumping.is_empty() {
                self.turn(pc - 1, &jumping, &active)?;
            }
            let target = pc.wrapping_add_signed(by as isize);
            if active.is_empty() {
                (pc, active) = (target, jumping);
            } else {
                self.runnable.add(target, jumping);
            }
            if self.runnable.0.first_key_value().is_some_and(|(&others, _)| others <= pc) {
                self.runnable.add(pc, active);
                break;
            }
        }
        Ok(())
    }

    /// Counts a turn of the loop whose last op is at `pc`, and now and then asks if it can end.
    #[inline]
    fn turn(&mut self, pc: usize, jumping: &Threads, leaving: &Threads) -> Result<(), Halt> {
        let Turns { count, sampled, outermost, watch } = &mut self.turns;
        (*count, *outermost) = (*count + jumping.len() as u64, pc.max(*outermost));
        // A sample reads the registers of every thread.
        if *count - *sampled < 16 * FUNCTION_TURNS {
            return Ok(());
        }
        *sampled = *count;
        let moment = Moment {
            pc,
            position: (pc, jumping, leaving, &self.runnable.0, &self.at_barrier.0),
            get: |register, thread| self.lanes.get(register, thread),
            thread: jumping.first(),
            threads: self.counts.threads as u16,
            holds_others_up: !self.runnable.0.is_empty(),
            turns: *count,
            turned: std::mem::take(outermost),
        };
        watch.sample(self.code, self.port, moment)
    }

    /// Takes the threads for which `jumps` holds out of `active`.
    fn part<const N: usize>(
        &mut self,
        active: &mut Threads,
        sources: [u32; N],
        jumps: impl Fn([u64; N]) -> bool,
    ) -> Threads {
        if self.lanes.are_uniform(&sources) {
            let all_jump = jumps(sources.map(|source| self.lanes.get(source, 0)));
            return if all_jump { std::mem::take(active) } else { Threads::default() };
        }
        let lanes = self.lanes.all(sources);
        let jumping = active.split_off(|thread| jumps(lanes.map(|lanes| lanes[thread])));
        let larger = if jumping.len() > active.len() { &jumping } else { &*active };
        if self.purpose != Use::Address {
            self.charge(larger, SimtOp::Arithmetic, 0);
        }
        jumping
    }

    fn compute(&mut self, op: Op, active: &Threads, site: SiteId) -> Result<(), Halt> {
        let read = if self.port.traps_nan() { self.worst_inputs(op, active) } else { None };
        let varies = self.lanes.compute(op, active).map_err(|trap| self.port.trap(trap, site))?;
        read.into_iter().for_each(|read| self.trap_results(read, active, site));

        // A compiler unrolls or folds what all threads share, and allocates copies away, those between
        // integers of different widths too.
        let kind = match op {
            Op::Move { .. } | Op::Chosen { .. } | Op::Bitcast { .. } => return Ok(()),
            Op::Cast { from, to, .. } if from.is_integer() && to.is_integer() => return Ok(()),
            _ if !varies => return Ok(()),
            _ if self.purpose == Use::Address && uses::folds_into_access(op) => return Ok(()),
            Op::Unary { op, .. } => Simt::unary(op),
            Op::Binary { op, dtype, b, .. } => {
                let is_constant = self.lanes.uniform(b) == Some(self.code.registers[b as usize]);
                let by_constant = !dtype.is_float() && is_constant;
                Simt::binary(if by_constant { BinaryOp::Mul } else { op }, dtype)
            }
            Op::Compare { .. } => SimtOp::Compare,
            Op::Select { .. } | Op::Cast { .. } => SimtOp::Convert,
            _ => SimtOp::Arithmetic,
        };
        self.charge(active, kind, 0);
        Ok(())
    }

    fn effect(&mut self, effect: &Effect, active: &Threads, site: SiteId) -> Result<(), Halt> {
        match *effect {
            Effect::Load { dtype, dst, pointer, .. } => {
                self.load(active, dtype, dst, pointer, site)?
            }
            Effect::Store { dtype, pointer, value, .. } => {
                self.store(active, dtype, pointer, value, site)?
            }
            Effect::Atomic(ref atomic) => self.update(active, atomic, site)?,
            Effect::Warp { op, dtype, dst, value, lane } => {
                self.follow_exchange(active, (op, dtype), [dst, value], lane);
                self.history.meet_warps(active);
                warp::exchange(self.lanes, active, op, dtype, dst, value, lane);
                self.charge(active, SimtOp::Shuffle, 0);
            }
            // A warp's threads already move together, and memory changes at once.
            Effect::Fence(Fence::Warp) => self.history.meet_warps(active),
            Effect::Fence(_) => {}
            Effect::Assert { condition, ref message } => {
                self.control(Sink::Branch, condition, active, site);
                if let Some(thread) =
                    active.iter().find(|&thread| self.lanes.get(condition, thread) == 0)
                {
                    return Err(self
                        .port
                        .assertion_failed(&format!("{message} (thread {thread})"), site));
                }
            }
            Effect::Print(ref parts) => {
                active.iter().for_each(|thread| {
                    effects::print(self.port, parts, |from| self.lanes.get(from, thread))
                });
            }
            Effect::Issue { .. }
            | Effect::Vector(_)
            | Effect::Simd(_)
            | Effect::Report { .. }
            | Effect::Refuse(_)
            | Effect::Spend(_) => {
                return Err(self.port.fail(
                    Fault::Illegal,
                    "threads cannot run this operation".into(),
                    site,
                ));
            }
        }
        Ok(())
    }

    /// Counts one operation, in which each thread moves `bytes`.
    fn charge(&mut self, active: &Threads, op: SimtOp, bytes: u8) {
        let warps = active.warp_count();
        *self.counts.steps.entry(SimtStep { op, bytes, warps }).or_default() += 1;
    }
}
