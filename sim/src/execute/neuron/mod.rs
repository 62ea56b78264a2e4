//! Runs a NeuronCore's instructions.
//!
//! The program hands each to its engine at no cost. A transfer is two pieces of work: its engine
//! triggers it, and that engine's DMA queue, a lane of its own, then carries it out.

mod semaphores;
mod swap;
mod transfer;

use bevy_ecs::prelude::Component;
pub(super) use swap::Mailboxes;
use tiletime_isa::instr::neuron::{Accumulate, ReduceCmd};
use tiletime_isa::instr::{Access, CrossMode, Footprint, Instr};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::Ticks;
use tiletime_models::neuron::{Demand, LaneDemand};

use self::semaphores::Semaphores;
use super::machine::{Machine, Work};
use super::sync::SyncWork;
use crate::checks::{self, neuron::Accumulations, uninit};
use crate::clock::Signal;
use crate::plan::MAX_LANES;
use crate::port::Halt;
use crate::timing::{Claim, Timed};
use crate::values::neuron::{self as values, Registers};

/// What a NeuronCore keeps from one instruction to the next, apart from its memories.
#[derive(Component, Default)]
pub(crate) struct NeuronState {
    semaphores: Semaphores,
    registers: Registers,
    psum: Accumulations,
    /// The tables that Scalar may be holding. The compiler sees ahead, so it loads the one that lasts.
    tables: u64,
    /// What the last instruction of each lane wrote.
    last_writes: [Vec<Access>; MAX_LANES],
}

/// An instruction in an engine's stream.
pub(super) enum EngineWork {
    Raise {
        id: u8,
        by: u64,
    },
    Wait {
        id: u8,
        value: u64,
    },
    Data(Box<(Instr, Demand)>),
    /// The second half of a `sendrecv`.
    Receive(Box<Instr>),
}

impl EngineWork {
    /// Whether it raises the semaphore that `wait` waits for.
    pub(super) fn answers(&self, wait: &EngineWork) -> bool {
        let raised = match self {
            EngineWork::Raise { id, .. } => Some(*id),
            EngineWork::Data(data) => semaphore_of(&data.0),
            _ => None,
        };
        matches!(wait, EngineWork::Wait { id, .. } if raised == Some(*id))
    }
}

/// A barrier between cores is a signal to all of them, and a wait for all.
const BARRIER: (CrossMode, u8) = (CrossMode::Launch, 0);

impl Machine<'_> {
    pub(super) fn issue_neuron(
        &mut self,
        core: usize,
        engine: Pipe,
        instr: Instr,
        site: SiteId,
    ) -> Result<(), Halt> {
        let chip = &self.plan.chip;
        let refuse = |machine: &mut Self, reason: &dyn std::fmt::Display| {
            machine.illegal(core, format!("{} {reason}", chip.name), site)
        };
        let neuron = chip.neuron().map_err(|reason| refuse(self, &reason))?;
        let lane = self.lane(core, engine, site)?;
        if engine.is_dma_queue() {
            return Err(refuse(self, &format!("takes no instructions on the queue `{engine}`")));
        }
        if let Some(id) = semaphore_of(&instr).filter(|&id| u32::from(id) >= neuron.semaphores) {
            return Err(refuse(
                self,
                &format!("has {} semaphores, and none is {id}", neuron.semaphores),
            ));
        }
        match instr {
            Instr::SemInc(op) => self.submit_part(
                lane,
                Work::Engine(EngineWork::Raise { id: op.id, by: op.by.into() }),
                site,
            ),
            Instr::SemWait(op) => self.submit_part(
                lane,
                Work::Engine(EngineWork::Wait { id: op.id, value: op.value }),
                site,
            ),
            Instr::CoreBarrier(_) if !neuron.paired => {
                Err(refuse(self, &"has no barrier between cores"))
            }
            Instr::CoreBarrier(_) => {
                let (mode, id) = BARRIER;
                self.submit(lane, Work::Sync(SyncWork::SetCross { mode, id }), site)?;
                self.submit_part(lane, Work::Sync(SyncWork::WaitCross { mode, id }), site)
            }
            _ => {
                let demand = chip.demand(&instr).map_err(|reason| refuse(self, &reason))?;
                let receive = matches!(instr, Instr::SendRecv(_)).then(|| Box::new(instr.clone()));
                self.submit(lane, Work::Engine(EngineWork::Data(Box::new((instr, demand)))), site)?;
                receive.map_or(Ok(()), |op| {
                    self.submit_part(lane, Work::Engine(EngineWork::Receive(op)), site)
                })
            }
        }
    }

    /// Submits what on the chip is only a field or a half of an instruction, and so is not counted.
    fn submit_part(&mut self, lane: usize, work: Work, site: SiteId) -> Result<(), Halt> {
        let result = self.submit(lane, work, site);
        self.log.instructions -= 1;
        result
    }

    pub(super) fn engine_is_ready(&self, work: &EngineWork) -> bool {
        match work {
            EngineWork::Wait { id, value } => self.neuron.semaphores.value(*id) >= *value,
            EngineWork::Receive(instr) => self.has_mail(instr),
            EngineWork::Raise { .. } | EngineWork::Data(_) => true,
        }
    }

    /// What an engine's head waits for, and the likely mistake.
    pub(super) fn engine_awaits(&self, work: &EngineWork) -> (String, Option<String>) {
        if let EngineWork::Wait { id, value } = work {
            let reached = self.neuron.semaphores.value(*id);
            let hint = "a transfer adds 16 to its semaphore, and `sem_inc` adds 1";
            return (
                format!("semaphore {id} to rise from {reached} to {value}"),
                Some(hint.into()),
            );
        }
        let hint = "both cores must run a `sendrecv` with the same `pipe_id`";
        ("a tile from another core".into(), Some(hint.into()))
    }

    pub(super) fn run_engine(
        &mut self,
        lane: usize,
        work: EngineWork,
        site: SiteId,
    ) -> Result<(), Halt> {
        match work {
            EngineWork::Raise { id, by } => self.raise(lane, id, by),
            EngineWork::Wait { id, value } => {
                for signal in self.neuron.semaphores.needed_for(id, value) {
                    self.acquire(lane, signal, self.semaphore_delay());
                }
            }
            EngineWork::Receive(instr) => self.receive(lane, &instr, site)?,
            EngineWork::Data(data) => match (&data.0, data.1) {
                (Instr::DmaCopy(op), Demand::Transfer(demand)) => {
                    self.transfer(lane, &data.0, op, demand, site)?
                }
                (Instr::SendRecv(op), Demand::Transfer(demand)) => {
                    self.send(lane, &data.0, op, demand, site)?
                }
                (instr, demand) => self.compute(lane, instr, demand, site)?,
            },
        }
        Ok(())
    }

    fn raise(&mut self, lane: usize, id: u8, by: u64) {
        let signal = self.release(lane, Signal::default(), false);
        self.neuron.semaphores.raise(id, lane, by, signal);
    }

    fn semaphore_delay(&self) -> Ticks {
        let chip = &self.plan.chip;
        chip.nanoseconds(chip.neuron.as_ref().map_or(0.0, |neuron| neuron.semaphore_ns))
    }

    /// Checks a footprint and backs it with memory. `None` if it leaves its memory; or else whether
    /// the instruction's values are needed.
    fn admit(
        &mut self,
        lane: usize,
        instr: &Instr,
        footprint: &[Access],
        site: SiteId,
    ) -> Result<Option<bool>, Halt> {
        let plan = self.plan;
        let values = footprint
            .iter()
            .any(|access| access.kind.writes() && plan.needs_values(access.address.region))
            || plan.options.values
            || (keeps_state(instr) && plan.flow.engine_state_steers());
        let (mut port, _) = self.port(lane, site, values);
        let Some(locations) = checks::instruction(&mut port, instr, footprint) else {
            return Ok(None);
        };
        for (access, &location) in footprint.iter().zip(&locations).filter(|_| values) {
            port.require_known(access.kind, access.address, site)?;
            port.memories.commit(location, access.pattern.span());
        }
        Ok(Some(values))
    }

    fn compute(
        &mut self,
        lane: usize,
        instr: &Instr,
        demand: Demand,
        site: SiteId,
    ) -> Result<(), Halt> {
        let mut footprint = Footprint::default();
        instr.footprint(&mut footprint);
        let array = self.plan.chip.neuron.as_ref().map(|neuron| &neuron.array);
        if let (Some(values), Some(array)) = (self.admit(lane, instr, &footprint, site)?, array) {
            let mut psum = std::mem::take(&mut self.neuron.psum);
            let adds = psum.note(
                &mut self.port(lane, site, values).0,
                array,
                instr,
                &footprint,
                accumulation(instr),
            );
            self.neuron.psum = psum;
            let (mut port, _) = self.port(lane, site, values);
            let read = port.worst_input(instr, &footprint);
            uninit::neuron::follow(&mut port, instr, &footprint, &adds);
            let (memories, registers) = (&mut self.memories, &mut self.neuron.registers);
            match demand {
                Demand::Lanes(work) if values => {
                    let stray = values::execute(instr, work.engine, memories, registers);
                    stray.into_iter().for_each(|stray| {
                        checks::neuron::stray_index(&mut self.port(lane, site, true).0, stray)
                    });
                }
                _ if values => {
                    values::multiply(instr, &adds, array.exact_transpose, memories, registers)
                }
                _ => {}
            }
            self.port(lane, site, values).0.trap_results(instr, &footprint, read);
        }
        match demand {
            Demand::Lanes(work) => self.time_lanes(lane, work, &footprint),
            Demand::Array(work) => {
                let amounts = self.plan.chip.amounts(instr, &footprint, Default::default());
                self.noted_step(
                    lane,
                    Timed::Claim(Box::new(Claim::Array(work))),
                    amounts,
                    &footprint,
                );
            }
            Demand::Transfer(_) => {}
        }
        Ok(())
    }

    fn time_lanes(&mut self, lane: usize, work: LaneDemand, footprint: &[Access]) {
        if work.tables != 0 {
            self.neuron.tables &= work.tables;
            if self.neuron.tables == 0 {
                self.neuron.tables = work.tables;
                self.step(lane, Timed::Prepare(work.table_load));
            }
        }
        let last_writes = &mut self.neuron.last_writes[lane];
        let mut reads = footprint.iter().filter(|access| access.kind.reads());
        let depends = reads.any(|read| last_writes.iter().any(|written| meet(read, written)));
        last_writes.clear();
        last_writes.extend(footprint.iter().filter(|access| access.kind.writes()).cloned());
        if depends {
            // An engine overlaps its instructions, so the compiler makes it wait for itself.
            let signal = self.release(lane, Signal::default(), false);
            self.step(lane, Timed::Acquire { signal, delay: self.semaphore_delay() });
        }
        let LaneDemand { ports, cost, .. } = work;
        let claim = || Timed::Claim(Box::new(Claim::Ports { ports, cost }));
        let action = if ports == 0 { Timed::Work(cost) } else { claim() };
        self.noted_step(lane, action, Default::default(), footprint);
    }
}

/// Whether two accesses on chip share a byte.
fn meet(a: &Access, b: &Access) -> bool {
    let start = |access: &Access| u32::try_from(access.address.at).ok().map(u64::from);
    let starts = start(a).zip(start(b)).filter(|_| a.address.space == b.address.space);
    starts.is_some_and(|(at, other)| a.pattern.common_byte(at, &b.pattern, other).is_some())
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

/// Whether it leaves something in the core that later instructions use.
fn keeps_state(instr: &Instr) -> bool {
    matches!(
        instr,
        Instr::SendRecv(_) | Instr::SetRandomState(_) | Instr::Random(_) | Instr::Dropout(_)
    ) || instr.reduction().is_some_and(|reduction| reduction.command != ReduceCmd::Idle)
}
