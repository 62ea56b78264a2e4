//! Runs SIMD functions. `docs/reference/ascend.md` states the rules.
//!
//! One walk over the code computes the lanes, gathers each statement's accesses for the checks, and
//! notes the path taken, from which alone the time follows. Calls that repeat an earlier one's course
//! skip most of that: see [`unrolled`].

mod arrange;
mod compute;
mod course;
mod footprints;
mod invariants;
pub(super) mod lineage;
mod memory;
mod order;
mod path;
mod taint;
mod taint_memory;
#[cfg(test)]
mod tests;
mod trap;
mod unrolled;

use tiletime_isa::SiteId;
use tiletime_isa::num::simd::dispatch;
use tiletime_isa::simd::{Load, SimdOp, Store};

use self::footprints::Footprints;
use self::order::Stores;
use self::path::{KnownPaths, Path, Timed};
use self::taint::Taints;
use self::unrolled::{Calls, Draft, Known};
use super::function::{self, Spent};
use crate::checks::{Halt, Port};
use crate::code::Sink;
use crate::code::{Code, Effect, Frame, Function, SimdCode, SimdOperand, Slot, Stop};
use crate::lanes::register::{Mask, Vector};
use crate::scalar::effects;
use crate::scalar::endless::{FUNCTION_TURNS, FunctionWatch, Moment};

/// What is kept from one function to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    /// By [`Function::index`].
    functions: Vec<Option<Studied>>,
    registers: Registers,
    footprints: Footprints,
    taints: Taints,
    stores: Stores,
    words: Vec<u32>,
    states: Vec<State>,
}

/// What has been worked out about one function.
struct Studied {
    /// For each effect.
    first_states: Vec<State>,
    paths: KnownPaths,
    calls: Calls,
}

/// Whether a statement runs when it is next reached.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Always,
    /// Its result never changes, so a compiler moves it out of its loops.
    Once,
    Done,
}

#[derive(Default)]
struct Registers {
    /// The function's, and then one that holds a scalar operand.
    vectors: Vec<Vector>,
    masks: Vec<Mask>,
    /// The masks that depend on lanes which a walk without values has not computed.
    unknown_masks: Vec<bool>,
}

/// A statement with its operands looked up.
#[derive(Clone, Copy)]
struct Operation<'c> {
    code: &'c SimdCode,
    results: [usize; 2],
    /// A register's number, or a scalar's bits.
    args: [u64; 3],
    mask: Option<usize>,
    origin: Origin,
}

/// Which effect of the code something comes from.
#[derive(Clone, Copy)]
struct Origin {
    effect: usize,
    site: SiteId,
}

/// A function in progress.
struct Executor<'m, 'a, 'w> {
    port: &'m mut Port<'a, 'w>,
    registers: &'m mut Registers,
    footprints: &'m mut Footprints,
    path: Path<'m>,
    /// Whether undefined data is followed.
    tracks: bool,
    /// Whether accesses are gathered for the checks.
    gathers: bool,
    taints: &'m mut Taints,
    stores: &'m mut Stores,
    /// The notes on this call, if it is being unrolled.
    draft: Option<Box<Draft>>,
}

/// Runs `function` to its end, and returns its cost.
pub(super) fn run(
    function: &Function,
    frame: &mut Frame,
    port: &mut Port<'_, '_>,
    scratch: &mut Scratch,
) -> Result<Spent, Halt> {
    let simd = function::simd_unit(port)?;
    let code = &function.code;
    let Scratch { functions, registers, footprints, taints, stores, words, states } = scratch;
    functions.resize_with(functions.len().max(function.index + 1), || None);
    let studied = functions[function.index].get_or_insert_with(|| {
        let state = |invariant| if invariant { State::Once } else { State::Always };
        let first_states = invariants::find(code).into_iter().map(state).collect();
        Studied { first_states, paths: KnownPaths::default(), calls: Calls::new(function) }
    });
    states.clone_from(&studied.first_states);
    registers.clear(code, port.values);
    footprints.restart(code.effects.len());
    taints.restart(code);
    stores.restart(function.auto_sync);

    let path = Path::new(simd, code, words, port.observers.recorder.is_some());
    let (tracks, gathers, pipe) = (port.tracks(), port.wants_accesses(), port.actor.pipe);
    let mut executor = Executor {
        port,
        registers,
        footprints,
        path,
        tracks,
        gathers,
        taints,
        stores,
        draft: None,
    };
    executor.begin(code);
    let is_watched = executor.port.traps_nan() || executor.port.is_traced();
    let known = (!is_watched).then(|| studied.calls.find(pipe, frame)).flatten();
    let ((time, work), operations) = match known {
        Some(Known::Unrolled(unrolled)) if unrolled.applies(executor.port) => {
            executor.repeat(code, unrolled)?;
            (unrolled.timed.clone(), unrolled.operations)
        }
        Some(Known::Once) => {
            (executor.walk_and_unroll(code, frame, states, studied)?, frame.work.operations)
        }
        _ => (
            executor.walk_and_time(code, frame, states, &mut studied.paths)?,
            frame.work.operations,
        ),
    };
    work.iter().for_each(|work| function::note_work(executor.port, work));
    let effort = 20 * (operations + code.effects.len() as u64);
    Ok(Spent { cost: time.cost, conflicts: time.conflicts, effort, global_bytes: 0 })
}

impl Registers {
    fn clear(&mut self, code: &Code, values: bool) {
        fn fill<T: Clone>(registers: &mut Vec<T>, count: u32, value: T) {
            registers.clear();
            registers.resize(count as usize, value);
        }
        fill(&mut self.vectors, if values { code.vector_registers + 1 } else { 0 }, Vector::ZERO);
        fill(&mut self.masks, code.mask_registers, Mask::NONE);
        fill(&mut self.unknown_masks, code.mask_registers, false);
    }

    /// The lanes that an operation enables.
    #[inline(always)]
    fn enabled(&self, operation: &Operation<'_>) -> Mask {
        operation.mask.map_or(Mask::ALL, |mask| self.masks[mask])
    }
}

/// Whether an operation's last operand is a stride, on which its time depends.
#[inline(always)]
fn is_strided(op: SimdOp) -> bool {
    matches!(op, SimdOp::Load(Load::Strided) | SimdOp::Store(Store::Strided))
}

impl Executor<'_, '_, '_> {
    fn walk_and_time(
        &mut self,
        code: &Code,
        frame: &mut Frame,
        states: &mut [State],
        paths: &mut KnownPaths,
    ) -> Result<Timed, Halt> {
        let ended = dispatch(
            #[inline(always)]
            || self.walk(code, frame, states),
        );
        self.footprints.check_all(self.port);
        ended.map(|()| self.path.time(paths))
    }

    /// The same, and keeps the call as straight-line code if it meets no undefined data and no fault.
    fn walk_and_unroll(
        &mut self,
        code: &Code,
        frame: &mut Frame,
        states: &mut [State],
        studied: &mut Studied,
    ) -> Result<Timed, Halt> {
        let earlier_reports = self.port.log.findings.reports;
        (self.draft, self.footprints.checked) = (Some(Box::default()), Some(Vec::new()));
        let timed = self.walk_and_time(code, frame, states, &mut studied.paths);
        let (accesses, timed) = (self.footprints.checked.take().unwrap_or_default(), timed?);
        let is_clean = self.port.log.findings.reports == earlier_reports
            && !self.taints.any
            && frame.taints.is_empty();
        let finish = |it: Box<Draft>| it.finish(accesses, timed.clone(), frame.work.operations);
        studied.calls.keep(self.draft.take().filter(|_| is_clean).and_then(finish));
        Ok(timed)
    }

    #[inline(always)]
    fn walk(&mut self, code: &Code, frame: &mut Frame, states: &mut [State]) -> Result<(), Halt> {
        let (mut fuel, mut turns, mut watch) = (FUNCTION_TURNS, 0, FunctionWatch::default());
        let is_traced = self.port.is_traced();
        loop {
            let effect = match self.port.run_code(frame, code, &mut fuel) {
                Stop::Effect(effect) => effect,
                Stop::End => return Ok(()),
                Stop::Undefined(sink, taints) => {
                    self.port.control(sink, taints, code.sites[frame.pc]);
                    continue;
                }
                Stop::OutOfFuel => {
                    (fuel, turns) = (FUNCTION_TURNS, turns + FUNCTION_TURNS);
                    let (pc, turned) = (frame.pc, frame.turned.take().unwrap_or(0));
                    let get = |register, _| frame.get(register);
                    let moment = Moment {
                        pc,
                        position: pc,
                        get,
                        thread: 0,
                        threads: 1,
                        holds_others_up: false,
                        turns,
                        turned,
                    };
                    watch.sample(code, self.port, moment)?;
                    continue;
                }
                Stop::Trap(trap) => return Err(self.port.trap(trap, code.sites[frame.pc - 1])),
            };
            match states[effect] {
                State::Always => {}
                State::Once => states[effect] = State::Done,
                State::Done => continue,
            }
            let origin = Origin { effect, site: code.sites[frame.pc - 1] };
            self.path.begin(effect);
            match &code.effects[effect] {
                Effect::Simd(simd) => {
                    // Filled in place: copying it just after would stall on its fresh fields.
                    let mut operation =
                        Operation { code: simd, results: [0; 2], args: [0; 3], mask: None, origin };
                    self.look_up(&mut operation, frame)?;
                    if self.taints.any | !frame.taints.is_empty() {
                        self.follow(&operation, frame);
                    }
                    self.draft.take_if(|draft| !draft.begin(&operation));
                    if is_traced {
                        self.execute_traced(&operation, frame)?;
                    } else {
                        self.execute(&operation)?;
                    }
                }
                other => self.scalar_effect(other, frame, origin)?,
            }
        }
    }

    /// Finds the operands. What varies from one run to the next, and bears on time, joins the path.
    #[inline(always)]
    fn look_up(&mut self, operation: &mut Operation<'_>, frame: &Frame) -> Result<(), Halt> {
        let Operation { code, origin, .. } = *operation;
        for (found, &result) in operation.results.iter_mut().zip(&code.results) {
            *found = self.operand(result, frame, origin)? as usize;
        }
        for (found, &arg) in operation.args.iter_mut().zip(&code.args) {
            *found = self.operand(arg, frame, origin)?;
        }
        if let Some(mask) = code.mask {
            operation.mask = Some(self.register(mask, frame, origin)?);
        }
        if is_strided(code.op) {
            self.path.note(operation.args[code.args.len() - 1] as u32);
        }
        Ok(())
    }

    #[inline(always)]
    fn operand(
        &mut self,
        operand: SimdOperand,
        frame: &Frame,
        origin: Origin,
    ) -> Result<u64, Halt> {
        Ok(match operand {
            SimdOperand::Vector(slot) | SimdOperand::Mask(slot) => {
                self.register(slot, frame, origin)? as u64
            }
            SimdOperand::Scalar(_, register) => frame.get(register),
        })
    }

    #[inline(always)]
    fn register(&mut self, slot: Slot, frame: &Frame, origin: Origin) -> Result<usize, Halt> {
        if slot.index.is_none() {
            return Ok(slot.first as usize);
        }
        let number = frame.slot(slot).map_err(|trap| self.port.trap(trap, origin.site))?;
        self.path.note(number as u32);
        Ok(number)
    }

    #[inline(always)]
    fn execute(&mut self, operation: &Operation<'_>) -> Result<(), Halt> {
        match operation.code.op {
            SimdOp::Load(op) => self.load(op, operation)?,
            SimdOp::Store(op) => self.store(op, operation)?,
            SimdOp::Barrier(barrier) => self.stores.barrier(barrier),
            _ if self.port.traps_nan() => self.compute_trapping(operation),
            _ if self.port.values => self.registers.compute(operation),
            _ => self.registers.compute_masks_only(operation),
        }
        Ok(())
    }

    #[inline(never)]
    fn scalar_effect(
        &mut self,
        effect: &Effect,
        frame: &mut Frame,
        origin: Origin,
    ) -> Result<(), Halt> {
        if let Effect::Load { pointer, .. } | Effect::Store { pointer, .. } = *effect {
            let at = self.port.resolve(frame.get(pointer), origin.site)?;
            effects::begin_traced(self.port, frame, effect, at, origin.site);
        }
        match *effect {
            Effect::Load { dtype, dst, pointer, .. } => {
                self.port.control(Sink::Address, frame.taints(pointer), origin.site);
                let [bits, taints] = self.load_scalar(dtype, frame.get(pointer), origin)?;
                frame.set(dst, bits);
                frame.set_taints(dst, taints);
            }
            Effect::Store { dtype, pointer, value, .. } => {
                self.port.control(Sink::Address, frame.taints(pointer), origin.site);
                let value = [frame.get(value), frame.taints(value)];
                self.store_scalar(dtype, frame.get(pointer), value, origin)?;
            }
            Effect::Assert { condition, ref message } if frame.get(condition) == 0 => {
                return Err(self.port.assertion_failed(message, origin.site));
            }
            Effect::Assert { .. } => {}
            Effect::Print(ref parts) => {
                effects::print(self.port, parts, |register| frame.get(register))
            }
            _ => {
                return Err(self
                    .port
                    .unsupported("this statement inside a SIMD function", origin.site));
            }
        }
        effects::end_traced(self.port, frame);
        Ok(())
    }
}
