//! `deadlock`: says what each stuck pipe waits for.

use tiletime_isa::instr::{CrossMode, Instr};
use tiletime_isa::{Code, Finding};

use super::machine::{Machine, Work};
use super::sync::SyncWork;

impl Machine<'_> {
    /// Reports this block's stuck pipes; `stuck_blocks` are in the same state.
    pub(super) fn report_deadlock(&mut self, stuck_blocks: usize) {
        let plan = self.plan;
        let heads = self
            .pipes
            .iter()
            .enumerate()
            .filter_map(|(lane, pipe)| Some((lane, pipe.waiting.front()?)));
        // A wait for another core leads, as it is what holds up the other pipes of its own.
        let mut heads: Vec<_> = heads.collect();
        heads.sort_by_key(|(_, head)| !matches!(head.work, Work::Sync(SyncWork::WaitCross { .. })));
        let mut finding = Finding::error(Code::Deadlock, "");
        for (lane, head) in heads {
            let (awaited, hint) = self.awaited(lane, &head.work);
            let text = format!("{} waits for {awaited}", plan.lanes[lane]);
            if finding.message.is_empty() {
                finding.message = format!("{text}, which never comes");
            }
            finding = match plan.program.site(head.site) {
                Some(site) => finding.at(Some(site), text),
                None => finding.note(text),
            };
            finding.help = finding.help.or(hint);
        }
        for core in 0..self.units.len() {
            if let Some(lane) =
                self.full_queue(core).filter(|&lane| lane != plan.cores[core].scalar_lane())
            {
                finding = finding.note(format!(
                    "the queue of {} is full, which stalls its core",
                    plan.lanes[lane]
                ));
            }
        }
        finding.count = stuck_blocks as u64;
        self.log.findings.push(finding.note(format!("in block {}", self.block)));
    }

    /// What a lane's head waits for, and the likely mistake.
    fn awaited(&self, lane: usize, work: &Work) -> (String, Option<String>) {
        let (plan, core) = (self.plan, self.plan.lanes[lane].core);
        match *work {
            Work::Sync(SyncWork::WaitFlag { from, id }) => {
                let pair = format!("{}-to-{}", plan.lanes[from].pipe, plan.lanes[lane].pipe);
                let hint = match self.sync.raised(from, lane).next() {
                    Some(other) => Some(format!(
                        "{pair} flag {other} is set and not waited for: do the ids differ by mistake?"
                    )),
                    None => self.pipes[from]
                        .waiting
                        .is_empty()
                        .then(|| format!("set {pair} flag {id} once for each wait")),
                };
                (format!("{pair} flag {id}"), hint)
            }
            Work::Sync(SyncWork::GetBuffer { id, .. }) => {
                (format!("the release of buffer lock {id}"), None)
            }
            Work::Engine(ref work) => self.engine_awaits(work),
            Work::Sync(SyncWork::WaitCross { .. }) if plan.chip.neuron.is_some() => (
                "the other cores to reach a barrier".to_owned(),
                Some(format!(
                    "every core must reach it, and {} holds {}",
                    plan.chip.name, plan.chip.groups
                )),
            ),
            Work::Sync(SyncWork::WaitCross { mode, id }) => {
                let (kind, arrived, expected) = self.arrivals(core, mode, id);
                let hint = (mode == CrossMode::Launch && plan.blocks as usize > plan.slots).then(|| {
                    format!("only {} of the {} blocks fit the chip at once: launch no more than that", plan.slots, plan.blocks)
                });
                (
                    format!(
                        "cross-core flag {id} ({arrived} of {expected} {kind} cores have set it)"
                    ),
                    hint,
                )
            }
            Work::Sync(SyncWork::WaitWord(ref wait, _)) => {
                let (word, held) = (plan.regions.describe(wait.word), self.word(wait) as i64);
                let hint =
                    "every block must pass the lock on, even one that skips the work it guards";
                let awaited = format!(
                    "a value `{}` {} at {word} (it holds {held})",
                    wait.relation, wait.value.0 as i64
                );
                (awaited, Some(hint.to_owned()))
            }
            Work::Data(ref data) => {
                let state = if matches!(data.instr, Instr::Mmad(_)) {
                    "cleared by a fixpipe"
                } else {
                    "set by an mmad"
                };
                let hint = "the mmad and the fixpipe must both use unit flags, over the same rows and columns";
                (format!("the unit flags of L0C to be {state}"), Some(hint.to_owned()))
            }
            _ => ("the other pipes of its core".to_owned(), None),
        }
    }
}
