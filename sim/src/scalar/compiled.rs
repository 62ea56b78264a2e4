//! A scalar unit that runs compiled code.

use tiletime_isa::instr::AccessKind;
use tiletime_isa::recording::ScalarAccess;
use tiletime_isa::{Address, Caching, Code as Fault, Named, SiteId, VectorKind};

use super::{Action, Batches, Call, Feed, Operands, ScalarState, effects, is_number};
use crate::checks::{Halt, Port, Streaks, no_registers, operands};
use crate::code::vectorise::Loop;
use crate::code::{AtomicCode, Code, Effect, Frame, Op, Sink, Stop};
use crate::observe::lineage::scalars;

impl Feed for Code {
    fn next(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        out: &mut Operands,
        mut batches: Option<&mut Batches>,
    ) -> Result<Action, Halt> {
        port.taint_unset(self, &mut unit.frame);
        let mut stop = self.run_on(unit, port, batches.as_deref_mut());
        if let (Some(batches), Stop::Effect(effect)) = (batches, stop)
            && matches!(self.effects[effect], Effect::Load { .. } | Effect::Store { .. })
        {
            stop = self.run_plain_accesses(unit, port, batches, stop);
        }
        let frame = &mut unit.frame;
        let effect = match stop {
            Stop::Effect(effect) => &self.effects[effect],
            Stop::Trap(trap) => return Err(port.trap(trap, self.sites[frame.pc - 1])),
            Stop::Undefined(sink, taints) => {
                port.control(sink, taints, self.sites[frame.pc]);
                return Ok(Action::None);
            }
            Stop::OutOfFuel => return Ok(Action::None),
            Stop::End => return Ok(Action::End),
        };
        unit.action_pc = frame.pc - 1;
        let (site, is_tainted) = (self.sites[unit.action_pc], !frame.taints.is_empty());
        if port.is_traced() {
            trace_issue(port, effect, site);
        }
        let mut access = |kind, dtype, register, caching, atomic| {
            let access =
                ScalarAccess { kind, dtype, pointer: frame.get(register) as i64, caching, site };
            out.access = Some((access, frame.taints(register)));
            Action::Access(atomic)
        };
        Ok(match *effect {
            Effect::Issue { opcode, ref operands, ref geometries } => {
                out.values.clear();
                out.values.extend(operands.iter().map(|&register| frame.get(register) as i64));
                out.geometries.clear();
                out.geometries.extend_from_slice(geometries);
                out.taints.clear();
                if is_tainted {
                    out.taints.extend(operands.iter().map(|&register| frame.taints(register)));
                }
                Action::Issue(opcode, site)
            }
            Effect::Vector(ref function) => {
                let registers = function.captures.iter().map(|&(register, _)| register);
                out.call = Some(Call::Compiled {
                    function: function.clone(),
                    captured: registers.clone().map(|it| frame.get(it)).collect(),
                    taints: registers.filter(|_| is_tainted).map(|it| frame.taints(it)).collect(),
                });
                Action::Call { has_threads: matches!(function.kind, VectorKind::Simt(_)), site }
            }
            Effect::Load { dtype, pointer, caching, .. } => {
                access(AccessKind::Read, dtype, pointer, caching, None)
            }
            Effect::Store { dtype, pointer, caching, .. } => {
                access(AccessKind::Write, dtype, pointer, caching, None)
            }
            Effect::Atomic(AtomicCode { op, dtype, pointer, .. }) => {
                access(AccessKind::Atomic, dtype, pointer, Caching::Bypass, Some(op))
            }
            Effect::Assert { condition, ref message } => {
                port.control(Sink::Branch, frame.taints(condition), site);
                if frame.get(condition) == 0 {
                    return Err(port.assertion_failed(message, site));
                }
                Action::None
            }
            Effect::Report { ref report, pointer } => {
                effects::report(port, report, frame.get(pointer), site)?;
                Action::None
            }
            Effect::Refuse(ref what) => return Err(port.unsupported(what, site)),
            Effect::Spend(_) => Action::None,
            Effect::Print(ref parts) => {
                effects::print(port, parts, |register| frame.get(register));
                Action::None
            }
            Effect::Simd(_) | Effect::Warp { .. } | Effect::Fence(_) => {
                let message = "this operation is outside a vector function".into();
                return Err(port.fail(Fault::Illegal, message, site));
            }
        })
    }

    fn access(
        &self,
        ScalarState { frame, action_pc, .. }: &mut ScalarState,
        port: &mut Port<'_, '_>,
        &ScalarAccess { site, .. }: &ScalarAccess,
        at: Address,
    ) -> Result<(), Halt> {
        let Op::Effect(effect) = self.ops[*action_pc] else {
            unreachable!("an action is an effect")
        };
        let effect = &self.effects[effect as usize];
        effects::begin_traced(port, frame, effect, at, site);
        carry_out(port, frame, effect, at, site)?;
        effects::end_traced(port, frame);
        Ok(())
    }
}

impl Code {
    /// Runs to the next effect that it does not carry out as part of a vectorised loop.
    #[inline(always)]
    fn run_on(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        batches: Option<&mut Batches>,
    ) -> Stop {
        if let Some(body) = self.vectorised.around(unit.frame.pc)
            && let Some(batches) = batches
            && unit.may_vectorise(body)
            && let Some(stop) = self.run_vectorised(body, unit, port, batches)
        {
            return stop;
        }
        self.run_to_effect(unit, port)
    }

    /// Ends the turn that is under way, unless it stops before, and takes as many more as it can at once.
    #[inline(never)]
    fn run_vectorised(
        &self,
        body: &Loop,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        batches: &mut Batches,
    ) -> Option<Stop> {
        // The last unit of fuel runs out at the head of the loop.
        let spared = std::mem::replace(&mut unit.fuel, 1) - 1;
        let stop = self.run_to_effect(unit, port);
        unit.fuel += spared;
        if stop != Stop::OutOfFuel {
            return Some(stop);
        }
        while unit.may_vectorise(body) {
            batches.turns.run(body, unit, port, &mut batches.streaks);
        }
        None
    }

    #[inline(always)]
    fn run_to_effect(&self, unit: &mut ScalarState, port: &mut Port<'_, '_>) -> Stop {
        let (frame, before) = (&mut unit.frame, unit.fuel);
        let earlier = frame.work;
        let stop = port.run_code(frame, self, &mut unit.fuel);
        if self.states_its_work {
            let spent = match stop {
                Stop::Effect(effect) if let Effect::Spend(spent) = self.effects[effect] => spent,
                _ => 0,
            };
            frame.work = earlier;
            frame.work.operations += u64::from(spent);
        }
        unit.loop_turns += before - unit.fuel;
        stop
    }

    /// Runs on from `stop` for as long as its effects are plain accesses, and returns the first that is none.
    #[inline(never)]
    fn run_plain_accesses(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        batches: &mut Batches,
        mut stop: Stop,
    ) -> Stop {
        let (mut loads, mut stores) = (0, 0);
        while let Stop::Effect(effect) = stop {
            let site = self.sites[unit.frame.pc - 1];
            match plain_access(
                port,
                &mut unit.frame,
                &mut batches.streaks,
                &self.effects[effect],
                site,
            ) {
                Some(AccessKind::Read) => loads += 1,
                Some(_) => stores += 1,
                None => break,
            }
            stop = self.run_on(unit, port, Some(batches));
        }
        unit.charge_on_chip(port.chip(), AccessKind::Read, loads);
        unit.charge_on_chip(port.chip(), AccessKind::Write, stores);
        stop
    }
}

/// Makes the access that `effect` is, if it moves defined data to or from a memory on the chip, and nothing about it
/// can be a fault that `streaks` would not find.
#[inline(always)]
fn plain_access(
    port: &mut Port<'_, '_>,
    frame: &mut Frame,
    streaks: &mut Streaks,
    effect: &Effect,
    site: SiteId,
) -> Option<AccessKind> {
    let (Effect::Load { dtype, pointer, .. } | Effect::Store { dtype, pointer, .. }) = *effect
    else {
        return None;
    };
    let at = port.address(frame.get(pointer))?;
    (port.plan.scalar_reaches[at.space.index()] && frame.taints(pointer) == 0).then_some(())?;
    let kind = match *effect {
        Effect::Load { dst, .. } => {
            frame.set(dst, port.load_plain(dtype, at)?);
            frame.set_taints(dst, 0);
            AccessKind::Read
        }
        Effect::Store { value, .. } if frame.taints(value) == 0 => {
            port.store_plain(dtype, at, frame.get(value), site)?;
            AccessKind::Write
        }
        _ => return None,
    };
    if port.checks() {
        port.site = site;
        streaks.add(port, kind, at, dtype.bytes_for(1));
    }
    Some(kind)
}

/// Makes an access that has been checked, and lies at `at`.
fn carry_out(
    port: &mut Port<'_, '_>,
    frame: &mut Frame,
    effect: &Effect,
    at: Address,
    site: SiteId,
) -> Result<(), Halt> {
    port.values = port.plan.needs_values(at.region);
    match *effect {
        Effect::Load { dst, dtype, .. } => {
            let [bits, taints] = port.load_scalar(dtype, at, site)?;
            frame.set(dst, bits);
            frame.set_taints(dst, taints);
        }
        Effect::Store { value, dtype, .. } => {
            port.store(dtype, at, frame.get(value), site)?;
            port.store_taints(dtype, at, frame.taints(value), site);
            port.after_writes();
        }
        Effect::Atomic(ref atomic) => {
            operands::check_update(port, atomic, (at.space, false), site);
            let old = effects::update(port, atomic, at, |from| frame.get(from), site)?;
            let taints = effects::update_taints(port, atomic, at, frame.taints(atomic.value), site);
            frame.set_taints(atomic.dst, taints);
            frame.set(atomic.dst, old);
        }
        _ => unreachable!("no other effect makes an access"),
    }
    Ok(())
}

/// Tells the tracer which registers an instruction or a vector function takes, if `effect` is one.
#[cold]
fn trace_issue(port: &mut Port<'_, '_>, effect: &Effect, site: SiteId) {
    let (operands, is_call) = match effect {
        Effect::Issue { opcode, operands, geometries } => {
            let fields = (0..).zip(opcode.schema().fields);
            let are_numbers = fields.map(|(at, field)| is_number(field, at, geometries));
            (operands.iter().copied().zip(are_numbers).collect(), false)
        }
        Effect::Vector(function) => {
            (function.captures.iter().map(|it| (it.0, true)).collect(), true)
        }
        _ => return,
    };
    port.observers.issue = port.next_traced();
    let rule = scalars::issue_rule(port.observers.issue, operands, is_call);
    port.begin_traced(site, &mut no_registers, rule);
}
