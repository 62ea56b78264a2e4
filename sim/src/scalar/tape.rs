//! A scalar unit that follows a recording's tape instead of a program.

use tiletime_isa::Address;
use tiletime_isa::recording::{CoreId, Entry, Issued, Recording, ScalarAccess, Tape, Work};

use super::{Action, Batches, Call, Feed, Operands, ScalarState};
use crate::checks::{Halt, Port};

/// One core's part of a recording.
pub(super) struct Replay<'a> {
    recording: &'a Recording,
    tape: Option<&'a Tape>,
}

impl Replay<'_> {
    pub fn new(recording: &Recording, core: CoreId) -> Replay<'_> {
        Replay { recording, tape: recording.tapes.get(&core) }
    }
}

impl Feed for Replay<'_> {
    fn next(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        out: &mut Operands,
        _: Option<&mut Batches>,
    ) -> Result<Action, Halt> {
        let position = &mut unit.frame.pc;
        unit.action_pc = *position;
        let Some((tape, entry)) = self.tape.and_then(|tape| Some((tape, tape.read(position)?)))
        else {
            return Err(stop_where_recorded(port, self.recording));
        };
        // A turn ends only where the recorded one did.
        unit.fuel = if tape.skip_yield(position) || entry == Entry::Yield { 0 } else { u64::MAX };
        Ok(match entry {
            Entry::Compute(work) => {
                unit.frame.work += work;
                Action::None
            }
            Entry::Issue(Issued { opcode, operands, geometries, site }) => {
                out.values.splice(.., operands);
                out.geometries.splice(.., geometries);
                Action::Issue(opcode, site)
            }
            Entry::Access(access) => {
                out.access = Some((access, 0));
                Action::Access(None)
            }
            Entry::Function(function) => {
                let work =
                    function.work.and_then(|number| self.recording.works.get(number as usize));
                let (has_threads, site) = (!matches!(work, Some(Work::Simd(_))), function.site);
                out.call = Some(Call::Recorded(Box::new(function)));
                Action::Call { has_threads, site }
            }
            Entry::Yield | Entry::Indices(..) => Action::None,
            Entry::End => Action::End,
        })
    }

    fn access(
        &self,
        _: &mut ScalarState,
        port: &mut Port<'_, '_>,
        &ScalarAccess { kind, dtype, site, .. }: &ScalarAccess,
        at: Address,
    ) -> Result<(), Halt> {
        match kind.writes() {
            true => port.reach(kind, at, dtype.bytes_for(1) as usize, site),
            false => port.load_scalar(dtype, at, site).map(drop),
        }
    }

    /// A replay has no data, so these are the next that were recorded for the pipe.
    fn indices(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        in_memory: Vec<i64>,
    ) -> Result<Vec<i64>, Halt> {
        let (pipe, position) =
            (&port.plan.pipes[port.actor.pipe], &mut unit.indices_at[port.actor.pipe]);
        let recorded =
            std::iter::from_fn(|| self.tape?.read(position)).find_map(|entry| match entry {
                Entry::Indices(of, recorded) if of == pipe.id => Some(recorded),
                _ => None,
            });
        let recorded = recorded.filter(|recorded| recorded.len() == in_memory.len());
        recorded.ok_or_else(|| stop_where_recorded(port, self.recording))
    }
}

/// Ends the launch where the recorded one stopped, for the same reasons.
pub(crate) fn stop_where_recorded(port: &mut Port<'_, '_>, recording: &Recording) -> Halt {
    let ending = &recording.ending;
    if ending.faults.is_empty() && ending.unsupported.is_none() {
        return port.unsupported("going on past the end of a recording", port.site);
    }
    for fault in &ending.faults {
        let sites = |finding: &'_ tiletime_isa::Finding| {
            (finding.code, finding.labels.iter().map(|at| at.site.clone()).collect::<Vec<_>>())
        };
        if port.log.findings.list.iter().all(|known| sites(known) != sites(fault)) {
            port.log.findings.list.push(fault.clone());
        }
    }
    port.log.unsupported.clone_from(&ending.unsupported);
    Halt
}
