//! The critical path through a stretch of events that repeats.
//!
//! The path to a live event leads back through the stretch to one that was live before it, and so to
//! the counterpart of a third. Following that *leg* once for each repetition gives the whole path.

use std::collections::BTreeMap;
use std::ops::Range;

use tiletime_isa::Ticks;
use tiletime_isa::event::{EventId, Repeat};

use super::{Node, PathTree};

/// The time that a path spends in each account.
type Shares = BTreeMap<u32, Ticks>;

struct Leg {
    /// The position among the renewed events of the one whose counterpart it starts at.
    from: usize,
    shares: Shares,
}

impl PathTree {
    /// Adds the repetitions of `stretch`, as far as paths to live events lead through them.
    pub fn repeat(&mut self, stretch: Range<EventId>, repeat: &Repeat<'_>) {
        let events = stretch.end - stretch.start;
        let earlier = repeat.renewed.iter().enumerate();
        let earlier = earlier.filter_map(|(at, event)| Some((self.node_of(event - events)?, at)));
        let (earlier, first) = (earlier.collect(), self.node_of(stretch.start).unwrap_or(0));
        let leg = |&event| self.leg(self.node_of(event)?, first, &earlier, repeat);
        let legs: Vec<_> = repeat.renewed.iter().map(leg).collect();

        let mut kept = Vec::new();
        for (at, &event) in repeat.renewed.iter().enumerate() {
            let Some(mut node) = self.node_of(event) else { continue };
            // A path that starts before the steady state is never critical, and stays as it is.
            if let Some(Leg { from, shares }) = follow(&legs, at, repeat.times)
                && let Some(mut parent) = self.node_of(repeat.renewed[from])
            {
                let own = (self.nodes[node as usize].account, Ticks::ZERO);
                let mut from = self.nodes[parent as usize].from;
                for (account, share) in shares.into_iter().chain([own]) {
                    let next = self.nodes.len() as u32;
                    self.nodes.push(Node { parent, account, from });
                    (parent, from) = (next, from + share);
                }
                node = parent;
            }
            kept.push((event + events * repeat.times, node));
        }
        let others = repeat.live.iter().copied().chain(self.last.map(|(event, _)| event));
        kept.extend(others.filter_map(|event| Some((event, self.node_of(event)?))));
        kept.sort_by_key(|&(event, _)| event);
        kept.dedup_by_key(|(event, _)| *event);
        self.kept = kept;
        self.recent = (stretch.end + events * repeat.times, self.nodes.len() as u32);
    }

    /// The leg that ends at `node`. The stretch begins at the node `first`, and `earlier` gives the nodes
    /// that were live then, each with the position of its counterpart.
    fn leg(
        &self,
        mut node: u32,
        first: u32,
        earlier: &BTreeMap<u32, usize>,
        repeat: &Repeat<'_>,
    ) -> Option<Leg> {
        let mut shares = Shares::new();
        while node >= first {
            let Node { parent, from: left, .. } = *self.nodes.get(node as usize)?;
            let Node { account, from, .. } = *self.nodes.get(parent as usize)?;
            // An event from before the stretch need not have begun as its counterparts do.
            *shares.entry(account).or_default() += match earlier.get(&parent) {
                Some(&at) if parent < first => {
                    left + repeat.span - self.nodes[self.node_of(repeat.renewed[at])? as usize].from
                }
                _ => left - from,
            };
            node = parent;
        }
        Some(Leg { from: *earlier.get(&node)?, shares })
    }
}

/// So many legs in a row, back from the one at `at`. They soon go round in a circle.
fn follow(legs: &[Option<Leg>], mut at: usize, mut count: u64) -> Option<Leg> {
    let (mut shares, mut walked) = (Shares::new(), Vec::new());
    let mut add = |at: usize, times: u64| {
        let leg = legs[at].as_ref()?;
        leg.shares.iter().for_each(|(&of, &it)| *shares.entry(of).or_default() += it * times);
        Some(leg.from)
    };
    while count > 0 {
        if let Some(start) = walked.iter().position(|&earlier| earlier == at) {
            let circle = std::mem::take(&mut walked).split_off(start);
            let rounds = count / circle.len() as u64;
            count %= circle.len() as u64;
            circle.into_iter().try_for_each(|at| add(at, rounds).map(drop))?;
        } else {
            walked.push(at);
            (at, count) = (add(at, 1)?, count - 1);
        }
    }
    Some(Leg { from: at, shares })
}
