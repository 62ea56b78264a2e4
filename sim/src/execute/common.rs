//! The instructions that every core has: barriers, cache maintenance, and locks in global memory.

use tiletime_isa::instr::{CleanCache, ScalarInstr, SetWord, WaitWord};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::{Cost, Ticks};

use super::block::Work;
use super::{Block, Family, Scope, words};
use crate::checks::{self, Halt, operands};
use crate::timing::Timed;
use crate::world::Location;

pub(super) enum CommonWork {
    Barrier,
    BarrierAll,
    /// So many lines of the data cache go to global memory.
    WriteBack(usize),
    WaitWord(Box<WaitWord>, Location),
    SetWord(Box<SetWord>, Location),
}

impl CommonWork {
    pub fn scope(&self) -> Option<Scope> {
        matches!(self, CommonWork::WaitWord(..) | CommonWork::SetWord(..)).then_some(Scope::Shared)
    }
}

impl<F: Family> Block<'_, F> {
    #[inline]
    pub(super) fn issue_common(
        &mut self,
        core: usize,
        instr: ScalarInstr<'_>,
        site: SiteId,
    ) -> Result<(), Halt> {
        let (pipe, work) = match instr {
            ScalarInstr::Barrier(op) => {
                if op.pipe == Pipe::S {
                    operands::check_sync(&mut self.state.scalar_port(core, site), op.clone());
                }
                (op.pipe, CommonWork::Barrier)
            }
            ScalarInstr::BarrierAll(_) => (Pipe::S, CommonWork::BarrierAll),
            ScalarInstr::DataBarrier(_) => (Pipe::S, CommonWork::Barrier),
            ScalarInstr::CleanCache(op) => {
                (Pipe::S, CommonWork::WriteBack(self.clean(core, op, site)?))
            }
            ScalarInstr::WaitWord(op) => {
                let location =
                    words::locate(&mut self.state.scalar_port(core, site), op.word, op.dtype)?;
                (Pipe::S, CommonWork::WaitWord(Box::new(op.clone()), location))
            }
            ScalarInstr::SetWord(op) => {
                let location =
                    words::locate(&mut self.state.scalar_port(core, site), op.word, op.dtype)?;
                (Pipe::S, CommonWork::SetWord(Box::new(op.clone()), location))
            }
        };
        let pipe = self.state.pipe(core, pipe, site)?;
        self.submit_any(pipe, Work::Common(work))
    }

    /// Cleans a core's data cache, and returns how many lines it writes back.
    fn clean(&mut self, core: usize, op: &CleanCache, site: SiteId) -> Result<usize, Halt> {
        let cache = &mut self.cores[core].cache;
        let lines = match op.line {
            _ if op.all => cache.clean_all(),
            Some(line) => cache.clean_line(line.region.pointer().wrapping_add(line.at) as u64),
            None => {
                return Err(self.state.illegal(
                    core,
                    "`dcci` needs `all` or a `line`".into(),
                    site,
                ));
            }
        };
        checks::clean(&mut self.state.scalar_port(core, site), op.line.filter(|_| !op.all));
        Ok(lines)
    }

    #[inline]
    pub(super) fn common_is_ready(&self, pipe: usize, work: &CommonWork) -> bool {
        let plan = self.state.plan;
        match work {
            CommonWork::BarrierAll => {
                let mut pipes = plan.cores[plan.pipes[pipe].core].pipes.clone();
                pipes.all(|other| other == pipe || self.is_idle(other))
            }
            CommonWork::WaitWord(wait, _) => words::is_ready(&self.state, wait),
            CommonWork::Barrier | CommonWork::WriteBack(_) | CommonWork::SetWord(..) => true,
        }
    }

    #[inline]
    pub(super) fn run_common(&mut self, pipe: usize, work: CommonWork) {
        let (plan, pipes) = (self.state.plan, &mut self.state.pipes);
        match work {
            CommonWork::Barrier => pipes.drain(pipe),
            CommonWork::BarrierAll => {
                for other in plan.cores[plan.pipes[pipe].core].pipes.clone() {
                    let signal = pipes.release(other, false);
                    pipes.acquire(pipe, signal, Ticks::from_cycles(plan.chip.sync.flag_latency));
                }
            }
            CommonWork::WriteBack(lines) => {
                let scalar = &plan.chip.scalar;
                let interval = Ticks::from_cycles(scalar.access * lines.max(1) as f64);
                let latency = Ticks::from_cycles(if lines > 0 { scalar.miss } else { 0.0 });
                pipes.step(pipe, Timed::Work(Cost { interval, latency }));
                self.words.write_back(&mut self.state, pipe);
            }
            CommonWork::WaitWord(wait, at) => self.words.wait(&mut self.state, pipe, &wait, at),
            CommonWork::SetWord(set, at) => self.words.set(&mut self.state, pipe, &set, at),
        }
    }
}
