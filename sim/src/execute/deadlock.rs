//! `deadlock`: says what each stuck pipe waits for.

use tiletime_isa::{Code, Finding};

use super::block::Work;
use super::common::CommonWork;
use super::{Awaited, Block, Family, Senders, words};

impl<F: Family> Block<'_, F> {
    /// Reports this block's stuck pipes; `stuck_blocks` are in the same state.
    pub(super) fn report_deadlock(&mut self, stuck_blocks: usize) {
        let plan = self.state.plan;
        let head = |pipe: usize| self.queues[pipe].0.front();
        let mut stuck: Vec<usize> =
            (0..self.queues.len()).filter(|&pipe| head(pipe).is_some()).collect();
        let mut finding = Finding::error(Code::Deadlock, "");
        // A wait for another core leads, as it is what holds up the other pipes of its own.
        stuck.sort_by_key(|&pipe| self.awaited(pipe).is_some_and(|it| it.from == Senders::OwnCore));
        let chain = stuck.first().map(|&pipe| self.chain_from(pipe));
        let cycle = chain.as_ref().filter(|chain| chain.is_cycle).map(|chain| &chain.pipes);
        // The root of the trouble comes first.
        let root =
            cycle.map_or(chain.as_ref().and_then(|it| it.pipes.last()), |cycle| cycle.first());
        stuck.sort_by_key(|pipe| Some(pipe) != root);
        for pipe in stuck {
            let (Some(head), Some(Awaited { what, hint, .. })) = (head(pipe), self.awaited(pipe))
            else {
                continue;
            };
            let text = format!("{} waits for {what}", plan.pipes[pipe]);
            if finding.message.is_empty() {
                finding.message = format!("{text}, which never comes");
            }
            finding = match plan.program.site(head.label.site) {
                Some(site) => finding.at(Some(site), text),
                None => finding.note(text),
            };
            finding.help = finding.help.or(hint);
        }
        let names = |pipes: &[usize]| {
            pipes.iter().map(|&pipe| plan.pipes[pipe].to_string()).collect::<Vec<_>>()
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
            (_, Some(chain)) if chain.pipes.len() > 1 => {
                finding = finding.note(names(&chain.pipes).join(" is held up by "));
            }
            _ => {}
        }
        for pipe in self.full_queues() {
            let (pipe, depth) = (&plan.pipes[pipe], plan.pipes[pipe].queue_depth);
            finding = finding.note(format!("the queue of {pipe} is full, which stalls its core"));
            finding.help = Some(format!(
                "behind a full queue the core issues nothing, not even the signal: issue that earlier, \
                 or queue fewer than {depth} instructions on {} behind the wait",
                pipe.id
            ));
        }
        finding.count = stuck_blocks as u64;
        self.state
            .log
            .findings
            .list
            .push(finding.note(format!("in block {}", self.state.pipes.block)));
    }

    /// What the head of a pipe waits for, if it has one.
    pub(super) fn awaited(&self, pipe: usize) -> Option<Awaited> {
        Some(match &self.queues[pipe].0.front()?.work {
            Work::Family(work) => F::awaited(self, pipe, work),
            Work::Common(CommonWork::WaitWord(wait, _)) => words::awaited(&self.state, wait),
            Work::Common(_) => Awaited::own("the other pipes of its core", None),
        })
    }
}
