//! AWS Trainium: a NeuronCore's five engines and its DMA queues, ordered by semaphores.
//!
//! The program hands each instruction to its engine at no cost. A transfer is two pieces of work: its
//! engine triggers it, and that engine's DMA queue, a pipe of its own, then carries it out.

mod checks;
mod compute;
mod hardware;
mod lineage;
mod semaphores;
mod sendrecv;
mod taint;
mod timing;
mod transfer;
mod values;

use std::sync::Arc;

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::{Footprint, Group, Instr, SemaphoreInstr, TransferInstr};
use tiletime_isa::{SiteId, Space};
use tiletime_models::neuron::Demand;

use crate::checks::Halt;
use crate::execute::{self, Awaited, Family, Issuer, LaunchCounters, Memo, Senders};

pub(crate) struct Neuron;

type Block<'w> = execute::Block<'w, Neuron>;

/// An instruction in an engine's stream, or a half of one.
pub(crate) enum Work {
    Raise {
        id: u8,
        by: u64,
    },
    Wait {
        id: u8,
        value: u64,
    },
    /// A barrier between cores is a signal to all of them, and then a wait for all.
    Arrive,
    Leave,
    Data(Arc<Prepared>),
    /// The second half of a `sendrecv`.
    Receive(Box<Instr>),
}

/// A data instruction that the chip can run, with what follows from its operands alone.
pub(crate) struct Prepared {
    instr: Instr,
    pipe: usize,
    demand: Demand,
    footprint: Footprint,
    /// The documented rules that it breaks.
    warnings: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    prepared: Memo<Prepared>,
    panels: values::Panels,
}

/// What joins the cores of a chip.
#[derive(Component, Default)]
pub(crate) struct Link {
    barrier: LaunchCounters,
    mail: sendrecv::Mailboxes,
}

impl Family for Neuron {
    type Work = Work;
    type Scratch = Scratch;

    const HAS_PARALLEL_PHASE: bool = false;

    fn reissue(block: &mut Block<'_>, issuer: &Issuer<'_>) -> Option<Result<(), Halt>> {
        let work = block.scratch.family.prepared.get(issuer)?;
        Some(block.submit(work.pipe, Work::Data(work)))
    }

    fn issue(block: &mut Block<'_>, issuer: &Issuer<'_>, instr: Instr) -> Result<(), Halt> {
        let &Issuer { core, site, .. } = issuer;
        let (chip, state) = (&block.state.plan.chip, &mut block.state);
        let Some(engine) = instr.engine() else {
            let reason = format!("has no unit for `{}`", instr.opcode().schema().mnemonic);
            return Err(state.refuse(core, reason, site));
        };
        let (pipe, count) = (state.pipe(core, engine, site)?, block.parts.semaphores.0.count);
        if engine.is_dma_queue() {
            return Err(state.refuse(
                core,
                format!("takes no instructions on the queue `{engine}`"),
                site,
            ));
        }
        if let Some(id) = semaphore_of(&instr).filter(|&id| u32::from(id) >= count) {
            return Err(state.refuse(
                core,
                format!("has {count} semaphores, and none is {id}"),
                site,
            ));
        }
        // On the chip, a semaphore is a field of another instruction.
        let (whole, part) = match instr.group() {
            Group::Semaphore(SemaphoreInstr::SemInc(op)) => {
                (None, Some(Work::Raise { id: op.id, by: op.by.into() }))
            }
            Group::Semaphore(SemaphoreInstr::SemWait(op)) => {
                (None, Some(Work::Wait { id: op.id, value: op.value }))
            }
            Group::Semaphore(SemaphoreInstr::CoreBarrier(_)) => {
                if !chip.neuron.as_ref().is_some_and(|neuron| neuron.paired) {
                    return Err(state.refuse(core, "has no barrier between cores", site));
                }
                (Some(Work::Arrive), Some(Work::Leave))
            }
            _ => {
                let demand =
                    chip.demand(&instr).map_err(|reason| state.refuse(core, reason, site))?;
                let receive = matches!(instr, Instr::SendRecv(_))
                    .then(|| Work::Receive(Box::new(instr.clone())));
                let (mut footprint, warnings) = (Footprint::default(), chip.warnings(&instr));
                instr.footprint(&mut footprint);
                // Addresses in HBM seldom come again.
                let is_local = footprint.iter().all(|access| access.address.space != Space::Gm);
                let work = Prepared { instr, pipe, demand, footprint, warnings };
                let work = match is_local && receive.is_none() {
                    true => block.scratch.family.prepared.keep(issuer, work),
                    false => Arc::new(work),
                };
                (Some(Work::Data(work)), receive)
            }
        };
        whole.map_or(Ok(()), |work| block.submit(pipe, work))?;
        part.map_or(Ok(()), |work| {
            let result = block.submit(pipe, work);
            block.state.log.instructions -= 1;
            result
        })
    }

    fn is_ready(block: &Block<'_>, pipe: usize, work: &Work) -> bool {
        match work {
            Work::Wait { id, value } => block.parts.semaphores.1.value(*id) >= *value,
            Work::Leave => block.shared.barrier.is_raised(&block.state.pipes, pipe, 0),
            Work::Receive(instr) => sendrecv::has_mail(block, instr),
            Work::Raise { .. } | Work::Arrive | Work::Data(_) => true,
        }
    }

    fn run(block: &mut Block<'_>, pipe: usize, work: Work, site: SiteId) -> Result<(), Halt> {
        let (pipes, semaphores) = (&mut block.state.pipes, &mut *block.parts.semaphores.1);
        match work {
            Work::Raise { id, by } => semaphores.raise(pipes, pipe, id, by),
            Work::Wait { id, value } => semaphores.wait(pipes, pipe, id, value),
            Work::Arrive => block.shared.barrier.signal(pipes, pipe, 0),
            Work::Leave => block.shared.barrier.wait(pipes, pipe, 0),
            Work::Receive(instr) => sendrecv::receive(block, pipe, &instr, site)?,
            Work::Data(data) => match (data.instr.group(), data.demand) {
                (Group::Transfer(TransferInstr::DmaCopy(op)), Demand::Transfer(demand)) => {
                    transfer::run(block, pipe, &data, op, demand, site)?
                }
                (Group::Transfer(TransferInstr::SendRecv(op)), Demand::Transfer(demand)) => {
                    sendrecv::send(block, pipe, &data.instr, op, demand, site)?
                }
                _ => compute::run(block, &data, site)?,
            },
        }
        Ok(())
    }

    fn awaited(block: &Block<'_>, _: usize, work: &Work) -> Awaited {
        let chip = &block.state.plan.chip;
        match work {
            Work::Wait { id, value } => {
                let reached = block.parts.semaphores.1.value(*id);
                let hint = "a transfer adds 16 to its semaphore, and `sem_inc` adds 1";
                Awaited::own(
                    format!("semaphore {id} to rise from {reached} to {value}"),
                    Some(hint.into()),
                )
            }
            Work::Leave => Awaited {
                what: "the other cores to reach a barrier".into(),
                hint: Some(format!(
                    "every core must reach it, and {} holds {}",
                    chip.name, chip.groups
                )),
                from: Senders::SameKind,
            },
            _ => {
                let hint = "both cores must run a `sendrecv` with the same `pipe_id`";
                Awaited::own("a tile from another core", Some(hint.into()))
            }
        }
    }

    fn answers(_: &Block<'_>, (_, wait): (usize, &Work), (_, signal): (usize, &Work)) -> bool {
        match (wait, signal) {
            (Work::Wait { id, .. }, Work::Raise { id: raised, .. }) => id == raised,
            (Work::Wait { id, .. }, Work::Data(data)) => semaphore_of(&data.instr) == Some(*id),
            (wait, signal) => matches!((wait, signal), (Work::Leave, Work::Arrive)),
        }
    }
}

fn semaphore_of(instr: &Instr) -> Option<u8> {
    match instr {
        Instr::SemInc(op) => Some(op.id),
        Instr::SemWait(op) => Some(op.id),
        Instr::DmaCopy(op) => Some(op.semaphore),
        Instr::SendRecv(op) => Some(op.semaphore),
        _ => None,
    }
}
