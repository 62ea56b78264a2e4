//! Folds the loops of a launch that has neither values nor checks.
//!
//! A core executes one [period](Period) as usual. If that leaves its slot's state as it found it, the next
//! would leave the same steps. So only the scalar code runs through those, and timing gets a [`Loop`].

use std::collections::BTreeMap;

use super::{Block, Family};
use crate::scalar::Period;
use crate::timing::{Loop, Transfer};
use crate::world::Signal;

/// The instructions between two tries at first, and how often that doubles while they fail.
const SHORTEST_REST: u32 = 8;
const MOST_DOUBLINGS: u32 = 11;
/// So many instructions are skipped for one unit of fuel.
const SKIPPED_PER_FUEL: u64 = 8;

/// One part of a slot's state, such as a flag.
pub(crate) enum StatePart<'a> {
    Number(u64),
    Signal(&'a mut Signal),
}

/// What a slot's next steps depend on.
#[derive(Default)]
struct Snapshot {
    /// Its numbers, and for each signal the first place that holds it.
    numbers: Vec<u64>,
    signals: Vec<Signal>,
}

/// A period that is being executed.
pub(super) struct Trial {
    period: Period,
    instructions_left: usize,
    /// As they were at its start: the slot's state, the steps of each pipe, and the core's turns of loops.
    slot: Snapshot,
    lengths: Vec<usize>,
    loop_turns: u64,
}

impl<F: Family> Block<'_, F> {
    /// Takes note that a core has issued an instruction. `trial` is kept for as long as the core runs.
    #[inline]
    pub(super) fn fold_loops(&mut self, core: usize, trial: &mut Option<Box<Trial>>) {
        let search = &mut self.cores[core].search;
        if let Some(running) = trial {
            running.instructions_left -= 1;
            if let Some(ended) = trial.take_if(|it| it.instructions_left == 0) {
                self.fold(core, *ended);
            }
        } else if search.rest > 0 {
            search.rest -= 1;
        } else {
            search.rest = SHORTEST_REST << search.failures;
            search.failures = MOST_DOUBLINGS.min(search.failures + 1);
            *trial = self.begin_trial(core).map(Box::new);
        }
    }

    /// Whether all that a core has issued is done, and the launch has had no fault.
    fn is_at_rest(&self, core: usize) -> bool {
        let mut pipes = self.state.plan.cores[core].pipes.clone();
        pipes.all(|pipe| self.is_idle(pipe)) && self.state.log.findings.list.is_empty()
    }

    fn snapshot(&mut self) -> Snapshot {
        let (mut state, mut places) = (Snapshot::default(), BTreeMap::new());
        F::walk_state(&mut self.parts, &mut |part| match part {
            StatePart::Number(number) => state.numbers.push(number),
            StatePart::Signal(signal) => {
                state
                    .numbers
                    .push(*places.entry(signal.id()).or_insert(state.signals.len() as u64));
                state.signals.push(signal.clone());
            }
        });
        state
    }

    #[cold]
    fn begin_trial(&mut self, core: usize) -> Option<Trial> {
        self.is_at_rest(core).then_some(())?;
        let (plan, unit) = (self.state.plan, &mut *self.cores[core]);
        let (code, above) =
            (&plan.codes[plan.cores[core].code], std::mem::take(&mut unit.search.too_short));
        let period = Period::find(plan, code, &unit.frame, above)?;
        Some(Trial {
            instructions_left: period.instructions,
            period,
            loop_turns: unit.loop_turns,
            lengths: self.state.pipes.stream.steps.iter().map(|steps| steps.len()).collect(),
            slot: self.snapshot(),
        })
    }

    /// Skips the periods that follow the one which has just been executed.
    #[cold]
    fn fold(&mut self, core: usize, trial: Trial) {
        let (plan, period, slot) = (self.state.plan, &trial.period, self.snapshot());
        let slope = |storage| period.slopes.get(&storage).copied().unwrap_or(0);
        let steps = (plan.cores[core].pipes.clone(), &trial.lengths[..]);
        let folded = (self.is_at_rest(core) && slot.numbers == trial.slot.numbers).then(|| {
            Loop::of(self.state.pipes.stream, steps, [&trial.slot.signals, &slot.signals], slope)
        });
        let (unit, instructions) = (&mut *self.cores[core], period.instructions as u64);
        let Some(Some(folded)) = folded else {
            unit.search.too_short = period.instructions;
            return;
        };
        let in_bounds = folded.transfers().map(|transfer| periods_in_bounds(period, transfer));
        let most = in_bounds.fold(unit.fuel * SKIPPED_PER_FUEL / instructions, u64::min);
        let periods = period.skip(&plan.codes[plan.cores[core].code], &mut unit.frame, 1, most);
        if periods == 0 {
            return;
        }
        unit.fuel -= periods * instructions / SKIPPED_PER_FUEL;
        unit.loop_turns += periods * (unit.loop_turns - trial.loop_turns);
        // Most likely the loop is about to end.
        (unit.search.rest, unit.search.failures) = (2 * instructions as u32, 0);
        F::walk_state(&mut self.parts, &mut |part| {
            if let StatePart::Signal(signal) = part {
                folded.carry_over(signal);
            }
        });
        let log = &mut *self.state.log;
        log.instructions += periods * instructions;
        self.state.pipes.stream.repeat(folded, log.instructions, periods);
    }
}

/// For how many more periods a transfer stays inside each tensor that it may be meant for.
fn periods_in_bounds(period: &Period, transfer: &Transfer) -> u64 {
    let (start, end) = (transfer.offset, transfer.offset + transfer.pattern.span());
    let tensors = period.tensors.iter().filter(|tensor| tensor.storage == transfer.storage);
    let periods = tensors.filter_map(|tensor| {
        let before = start.checked_sub(tensor.offset)?;
        let after = (tensor.offset + tensor.bytes).checked_sub(end)?;
        let slope = period.slopes[&tensor.storage];
        (if slope < 0 { before } else { after }).checked_div(slope.unsigned_abs())
    });
    periods.min().unwrap_or(u64::MAX)
}
