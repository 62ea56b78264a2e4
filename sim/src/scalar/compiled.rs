//! A scalar unit that runs compiled code.

use tiletime_isa::instr::AccessKind;
use tiletime_isa::recording::ScalarAccess;
use tiletime_isa::{Address, Caching, Code as Fault, Named, Resolver, SiteId, Space, VectorKind};
use tiletime_models::machine::Served;

use super::{Action, Call, Feed, Operands, ScalarState, effects, is_number};
use crate::checks::{Halt, Port, Streaks, no_registers, operands};
use crate::code::{AtomicCode, Code, Effect, Frame, Op, Sink, Stop};
use crate::observe::lineage::scalars;

impl Feed for Code {
    fn next(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        out: &mut Operands,
        mut streaks: Option<&mut Streaks>,
    ) -> Result<Action, Halt> {
        let mut stop = self.run_to_effect(unit, port);
        while let Some(streaks) = streaks.as_deref_mut()
            && let Stop::Effect(effect) = stop
            && self.access_on_chip(unit, port, streaks, &self.effects[effect])?
        {
            stop = self.run_to_effect(unit, port);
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
    #[inline(always)]
    fn run_to_effect(&self, unit: &mut ScalarState, port: &mut Port<'_, '_>) -> Stop {
        let (frame, before) = (&mut unit.frame, unit.fuel);
        let earlier = frame.work;
        port.taint_unset(self, frame);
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

    /// Checks and makes the access that `effect` is, if it is a plain one to a memory on the chip.
    #[inline(always)]
    fn access_on_chip(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        streaks: &mut Streaks,
        effect: &Effect,
    ) -> Result<bool, Halt> {
        let (kind, dtype, register, served) = match *effect {
            Effect::Load { dtype, pointer, .. } => {
                (AccessKind::Read, dtype, pointer, Served::OnChip)
            }
            Effect::Store { dtype, pointer, .. } => {
                (AccessKind::Write, dtype, pointer, Served::Store)
            }
            _ => return Ok(false),
        };
        let (plan, frame, bytes) = (port.plan, &mut unit.frame, dtype.bytes_for(1));
        let at = plan
            .regions
            .on_core(plan.pipes[port.actor.pipe].sub)
            .resolve(frame.get(register) as i64);
        let Some(at) =
            at.filter(|at| at.space != Space::Gm && plan.scalar_reaches[at.space.index()])
        else {
            return Ok(false);
        };
        if frame.taints(register) != 0 || port.memories.locate(at, bytes).is_none() {
            return Ok(false);
        }
        port.site = self.sites[frame.pc - 1];
        if port.checks() {
            streaks.add(port, kind, at, bytes);
        }
        carry_out(port, frame, effect, at, port.site)?;
        unit.charge(plan.chip.access_cycles(served));
        Ok(true)
    }
}

/// Makes an access that has been checked, and lies at `at`.
#[inline(always)]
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
