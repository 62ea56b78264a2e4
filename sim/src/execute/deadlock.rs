//! `deadlock`: says what each stuck pipe waits for.

use tiletime_isa::instr::{CrossMode, Instr};
use tiletime_isa::{Code, Finding};

use super::machine::{Machine, Work};
use super::sync::SyncWork;

impl Machine<'_> {
    /// Reports this block's stuck pipes; `stuck_blocks` are in the same state.
    pub(super) fn report_deadlock(&mut self, stuck_blocks: usize) {
        let plan = self.plan;
        let head = |lane: usize| self.pipes[lane].waiting.front();
        let mut stuck: Vec<usize> =
            (0..self.pipes.len()).filter(|&lane| head(lane).is_some()).collect();
        let mut finding = Finding::error(Code::Deadlock, "");
        // A wait for another core leads, as it is what holds up the other pipes of its own.
        stuck.sort_by_key(|&lane| {
            !head(lane).is_some_and(|it| matches!(it.work, Work::Sync(SyncWork::WaitCross { .. })))
        });
        let chain = stuck.first().map(|&lane| self.chain_from(lane));
        let cycle = chain.as_ref().filter(|chain| chain.is_cycle).map(|chain| &chain.lanes);
        // The root of the trouble comes first.
        let root =
            cycle.map_or(chain.as_ref().and_then(|it| it.lanes.last()), |cycle| cycle.first());
        stuck.sort_by_key(|lane| Some(lane) != root);
        for (lane, head) in stuck.into_iter().filter_map(|lane| Some((lane, head(lane)?))) {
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
        let names = |lanes: &[usize]| {
            lanes.iter().map(|&lane| plan.lanes[lane].to_string()).collect::<Vec<_>>()
        };
        match (cycle.map(|cycle| names(cycle)).as_deref(), &chain) {
            (Some([only]), _) => {
                finding.message =
                    format!("{only} waits for a signal that is queued behind that wait");
                finding.help = Some("move the signal before the wait".into());
            }
            (Some(all @ [first, rest @ ..]), _) => {
                finding.message = format!("{} pipes wait for one another in a cycle", all.len());
                let rest = rest.join(", which waits for ");
                finding =
                    finding.note(format!("{first} waits for {rest}, which waits for the first"));
                finding.help = Some(
                    "each gives its signal only after its wait: let one of them signal first"
                        .into(),
                );
            }
            (_, Some(chain)) if chain.lanes.len() > 1 => {
                finding = finding.note(names(&chain.lanes).join(" is held up by "));
            }
            _ => {}
        }
        for lane in self.full_queues() {
            let (pipe, depth) = (plan.lanes[lane], plan.lanes[lane].rules.queue_depth);
            finding = finding.note(format!("the queue of {pipe} is full, which stalls its core"));
            finding.help = Some(format!(
                "behind a full queue the core issues nothing, not even the signal: issue that earlier, \
                 or queue fewer than {depth} instructions on {} behind the wait",
                pipe.pipe
            ));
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
