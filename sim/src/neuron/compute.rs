//! Runs the instructions of the Tensor, Vector, Scalar and GpSimd engines.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::neuron::Accumulate;
use tiletime_isa::instr::{Access, Instr};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::neuron::{Demand, LaneDemand};

use super::timing::Claim;
use super::values::{self, Adds, Registers};
use super::{Block, Prepared, checks, lineage, semaphores, taint};
use crate::checks::Halt;
use crate::execute::Pipes;
use crate::timing::Timed;

/// What Vector, Scalar or GpSimd keeps from one instruction to the next.
#[derive(Component, Default)]
pub(crate) struct EngineState {
    registers: Registers,
    accumulator: checks::Accumulator,
    taints: taint::Accumulator,
    /// The tables that it may be holding. The compiler sees ahead, so it loads the one that lasts.
    tables: u64,
    /// What its last instruction wrote.
    last_writes: Vec<Access>,
}

pub(super) fn run(block: &mut Block<'_>, work: &Prepared, site: SiteId) -> Result<(), Halt> {
    let &Prepared { ref instr, pipe, demand, ref footprint, .. } = work;
    let (plan, parts) = (block.state.plan, &mut block.parts);
    let spec = &plan.pipes[pipe];
    let engine =
        parts.engines.iter_mut().find(|(own, _)| (own.core, own.id) == (spec.core, spec.id));
    let (mut engine, port) =
        (engine.map(|(_, engine)| engine), &mut block.state.port(pipe, site, false));
    if checks::admit(port, instr, footprint)?
        && let Some(array) = plan.chip.neuron.as_ref().map(|neuron| &neuron.array)
    {
        let psum = parts.psum.as_mut();
        let adds = psum.map_or(Adds::None, |psum| {
            psum.note(port, array, instr, footprint, accumulation(instr))
        });
        let read = port.worst_input(instr, footprint, checks::element_type);
        checks::documented_rules(port, instr, &work.warnings);
        if port.values {
            checks::data::check_inputs(port, instr);
        }
        engine.iter_mut().for_each(|engine| engine.accumulator.note(port, instr));
        taint::follow(port, instr, footprint, &adds, engine.as_mut().map(|it| &mut it.taints));
        if port.is_traced() {
            lineage::begin(port, instr, footprint, &adds);
        }
        match &mut engine {
            _ if !port.values => {}
            Some(engine) => values::execute(instr, port.memories, &mut engine.registers),
            None => values::multiply(
                instr,
                &adds,
                array.exact_transpose,
                port.memories,
                &mut block.scratch.family.panels,
            ),
        }
        if port.is_traced() {
            lineage::end(port, instr);
        }
        checks::data::check_results(port, instr);
        port.trap_results(instr, footprint, checks::element_type, read);
    }
    let pipes = &mut block.state.pipes;
    match (demand, engine) {
        (Demand::Lanes(work), Some(engine)) => engine.time(pipes, pipe, work, footprint),
        (Demand::Array(work), _) => {
            let amounts = plan.chip.amounts(instr, footprint, Default::default());
            pipes.work(pipe, Timed::Claim(Box::new(Claim::Array(work))), amounts, footprint);
        }
        _ => unreachable!("the chip prices each instruction for the engine that runs it"),
    }
    Ok(())
}

impl EngineState {
    fn time(&mut self, pipes: &mut Pipes<'_>, pipe: usize, work: LaneDemand, footprint: &[Access]) {
        if work.tables != 0 {
            self.tables &= work.tables;
            if self.tables == 0 {
                self.tables = work.tables;
                pipes.step(pipe, Timed::Prepare(work.table_load));
            }
        }
        let mut reads = footprint.iter().filter(|access| access.kind.reads());
        let depends = reads.any(|read| self.last_writes.iter().any(|written| meet(read, written)));
        self.last_writes.clear();
        self.last_writes.extend(footprint.iter().filter(|access| access.kind.writes()).cloned());
        if depends {
            // An engine overlaps its instructions, so the compiler makes it wait for itself.
            let signal = pipes.release(pipe, false);
            pipes.step(pipe, Timed::Acquire { signal, delay: semaphores::delay(&pipes.plan.chip) });
        }
        let LaneDemand { ports, cost, .. } = work;
        let claim = || Timed::Claim(Box::new(Claim::Ports { ports, cost }));
        let action = if ports == 0 { Timed::Work(cost) } else { claim() };
        pipes.work(pipe, action, Default::default(), footprint);
    }
}

/// Whether two accesses on chip share a byte.
fn meet(a: &Access, b: &Access) -> bool {
    let start = |access: &Access| u32::try_from(access.address.at).ok().map(u64::from);
    let starts = start(a).zip(start(b)).filter(|_| a.address.space == b.address.space);
    starts.is_some_and(|(at, other)| a.pattern.common_byte(at, &b.pattern, other).is_some())
}

/// How an instruction of the Tensor engine treats PSUM, and whether its buffer begins a new life.
fn accumulation(instr: &Instr) -> Option<(Accumulate, bool)> {
    match instr {
        Instr::NcMatmul(op) if op.transpose => Some((Accumulate::Overwrite, op.fresh)),
        Instr::NcMatmul(op) => Some((op.accumulate, op.fresh)),
        Instr::NcMatmulMx(op) => Some((op.accumulate, op.fresh)),
        Instr::NcTranspose(op) if op.engine == Pipe::Tensor => Some((Accumulate::Overwrite, false)),
        _ => None,
    }
}
