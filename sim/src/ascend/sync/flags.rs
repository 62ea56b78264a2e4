//! The flags between the pipes of one core, and `flag`: one that is set twice or left set.

use std::collections::VecDeque;

use bevy_ecs::prelude::Component;
use tiletime_isa::{Code, Finding, SiteId};
use tiletime_models::Ticks;

use crate::checks::Cause;
use crate::execute::{Awaited, BlockState, Pipes, StatePart};
use crate::observe::what_if::SpareBuffers;
use crate::plan::Plan;
use crate::world::Signal;

/// The pipe that sets, the pipe that waits, and the id.
type Key = (usize, usize, u8);

/// The flags that a core has used.
#[derive(Component, Default)]
pub(crate) struct FlagState {
    keys: Vec<Key>,
    flags: Vec<Flag>,
    spares: SpareBuffers,
}

struct Flag {
    /// The sets that have taken effect and are not yet waited for, oldest first.
    sets: VecDeque<Signal>,
    /// Sets less waits, in program order. Whether a wait that follows its set could still be late is
    /// not judged: kernels that loop over a set and its wait with no edge back run on real chips.
    balance: i64,
    last_set: SiteId,
    was_doubled: bool,
}

fn name(plan: &Plan, (from, to, id): Key) -> String {
    format!("{}-to-{} flag {id}", plan.pipes[from].id, plan.pipes[to].id)
}

/// Reports a flag or counter that a block leaves set.
pub(super) fn report_left(
    state: &mut BlockState<'_>,
    site: SiteId,
    finding: impl FnOnce() -> Finding,
) {
    state.log.findings.report(Cause::between(Code::Flag, site, SiteId::NONE), || {
        finding()
            .at(state.plan.program.site(site), "last set here")
            .note("it stays set into the next kernel, whose first wait for it then ends too early")
            .help("wait for it before the kernel ends")
    });
}

impl FlagState {
    /// Lowers every flag, and keeps the allocations.
    pub fn clear(&mut self) {
        for flag in &mut self.flags {
            flag.sets.clear();
            (flag.balance, flag.was_doubled) = (0, false);
        }
        self.spares = SpareBuffers::default();
    }

    pub fn walk(&mut self, visit: &mut dyn FnMut(StatePart<'_>)) {
        for flag in &mut self.flags {
            visit(StatePart::Number(flag.sets.len() as u64));
            flag.sets.iter_mut().for_each(|set| visit(StatePart::Signal(set)));
        }
        self.spares.signals().for_each(|spare| visit(StatePart::Signal(spare)));
    }

    #[inline]
    fn index(&mut self, key: Key) -> usize {
        self.keys.iter().position(|&known| known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.flags.push(Flag {
                sets: VecDeque::new(),
                balance: 0,
                last_set: SiteId::NONE,
                was_doubled: false,
            });
            self.flags.len() - 1
        })
    }

    /// Notes a set as the scalar unit dispatches it, and returns its flag.
    #[inline]
    pub(super) fn issue_set(
        &mut self,
        state: &mut BlockState<'_>,
        key: Key,
        site: SiteId,
    ) -> usize {
        let (index, plan) = (self.index(key), state.plan);
        let flag = &mut self.flags[index];
        let earlier = std::mem::replace(&mut flag.last_set, site);
        flag.balance += 1;
        if flag.balance > 1 && plan.options.checks {
            flag.was_doubled = true;
            state.log.findings.report(Cause::between(Code::Flag, site, earlier), || {
                Finding::error(
                    Code::Flag,
                    format!("{} is set twice with no wait between", name(plan, key)),
                )
                .at(plan.program.site(site), "set again here")
                .at(plan.program.site(earlier).filter(|_| earlier != site), "first set here")
                .note("a flag is one bit, so the two sets can merge into one")
                .help("wait for the flag before setting it again, or use another id")
            });
        }
        index
    }

    /// The same for a wait.
    #[inline]
    pub(super) fn issue_wait(&mut self, key: Key) -> usize {
        let index = self.index(key);
        self.flags[index].balance -= 1;
        index
    }

    #[inline]
    pub(super) fn is_set(&self, flag: usize) -> bool {
        !self.flags[flag].sets.is_empty()
    }

    #[inline]
    pub(super) fn set(&mut self, pipes: &mut Pipes<'_>, flag: usize) {
        self.flags[flag].sets.push_back(pipes.release(self.keys[flag].0, false));
    }

    #[inline]
    pub(super) fn wait(&mut self, pipes: &mut Pipes<'_>, flag: usize, delay: Ticks) {
        if let Some(set) = self.flags[flag].sets.pop_front()
            && let Some(signal) = self.spares.signal(pipes.plan, self.keys[flag], set)
        {
            pipes.acquire(self.keys[flag].1, signal, delay);
        }
    }

    pub(super) fn awaited(
        &self,
        plan: &Plan,
        flag: usize,
        is_idle: impl Fn(usize) -> bool,
    ) -> Awaited {
        let key @ (from, to, _) = self.keys[flag];
        let is_twin = |&other: &usize| {
            self.is_set(other) && (self.keys[other].0, self.keys[other].1) == (from, to)
        };
        let hint = match (0..self.keys.len()).find(is_twin) {
            Some(other) => Some(format!(
                "{} is set and not waited for: do the ids differ by mistake?",
                name(plan, self.keys[other])
            )),
            None => is_idle(from).then(|| format!("set {} once for each wait", name(plan, key))),
        };
        Awaited::own(name(plan, key), hint)
    }

    pub(super) fn report_left_set(&self, state: &mut BlockState<'_>) {
        let flags =
            self.keys.iter().zip(&self.flags).filter(|(_, it)| it.balance > 0 && !it.was_doubled);
        let (mut left, plan) = (flags.collect::<Vec<_>>(), state.plan);
        left.sort_by_key(|&(&key, _)| key);
        for (&key, flag) in left {
            report_left(state, flag.last_set, || {
                Finding::error(Code::Flag, format!("{} is left set", name(plan, key)))
            });
        }
    }
}
