//! The critical path, folded as the events come.
//!
//! Each event hangs from the one that it last waited for, so events form a tree, and the critical
//! path is the branch that ends last. Whenever the producer says which events can still get
//! children, the other branches are cut, and each stretch without a fork shrinks to one node for each
//! account. So the tree's size follows the chip and the kernel's text, not the length of the run.

mod repeat;

use tiletime_isa::Ticks;
use tiletime_isa::event::{Event, EventId};

const ROOT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: u32,
    account: u32,
    /// When a path enters it. The time from there to where it enters a child is this node's.
    from: Ticks,
}

#[derive(Debug, Default)]
pub(super) struct PathTree {
    /// Parents come before their children.
    nodes: Vec<Node>,
    /// The events that outlived the last cut, in order, with their nodes.
    kept: Vec<(EventId, u32)>,
    /// The first event since then, and its node. Later ones follow it.
    recent: (EventId, u32),
    /// The event that ends last, and when.
    last: Option<(EventId, Ticks)>,
}

impl PathTree {
    #[inline]
    pub fn add(&mut self, id: EventId, event: &Event, account: u32) {
        let link = event.after.and_then(|after| Some((self.node_of(after.event)?, after.time)));
        self.nodes.push(match link {
            Some((parent, time)) => {
                let from = time.min(event.done).max(self.nodes[parent as usize].from);
                Node { parent, account, from }
            }
            None => Node { parent: ROOT, account, from: Ticks::ZERO },
        });
        if self.last.is_none_or(|(_, end)| event.done > end) {
            self.last = Some((id, event.done));
        }
    }

    #[inline]
    fn node_of(&self, event: EventId) -> Option<u32> {
        match event.checked_sub(self.recent.0) {
            Some(later) => {
                let node = later.saturating_add(self.recent.1.into());
                (node < self.nodes.len() as u64).then_some(node as u32)
            }
            None => Some(self.kept[self.kept.binary_search_by_key(&event, |kept| kept.0).ok()?].1),
        }
    }

    /// When the last event ends.
    pub fn end(&self) -> Ticks {
        self.last.map_or(Ticks::ZERO, |(_, end)| end)
    }

    /// The time that the critical path spends in each of so many accounts.
    pub fn shares(&self, accounts: usize) -> Vec<Ticks> {
        let mut shares = vec![Ticks::ZERO; accounts];
        let mut at = self.last.and_then(|(event, _)| self.node_of(event)).unwrap_or(ROOT);
        let mut until = self.end();
        while let Some(node) = self.nodes.get(at as usize) {
            shares[node.account as usize] += until - node.from;
            (at, until) = (node.parent, node.from);
        }
        shares
    }

    /// Forgets all but the paths to `live`. The next event is `next`.
    pub fn cut(&mut self, live: &[EventId], next: EventId, accounts: usize) {
        let live = live.iter().copied().chain(self.last.map(|(event, _)| event));
        let mut kept: Vec<_> =
            live.filter_map(|event| Some((event, self.node_of(event)?))).collect();
        kept.sort_unstable();
        kept.dedup();

        // A node stays itself if it is live or a fork: if it counts two or more here.
        let mut uses = vec![0_u8; self.nodes.len()];
        let mut stay = Vec::new();
        for &(_, leaf) in &kept {
            let (mut at, mut added) = (leaf, 2);
            while let Some(count) = uses.get_mut(at as usize) {
                let before = std::mem::replace(count, (*count + added).min(2));
                stay.extend((before < 2 && *count == 2).then_some(at));
                if before > 0 {
                    break;
                }
                (at, added) = (self.nodes[at as usize].parent, 1);
            }
        }
        stay.sort_unstable();

        let (mut nodes, mut moved) = (Vec::new(), Vec::with_capacity(stay.len()));
        let (mut sums, mut charged) = (vec![Ticks::ZERO; accounts], Vec::new());
        let new_place = |moved: &[u32], old| stay.binary_search(&old).map_or(ROOT, |at| moved[at]);
        for &old in &stay {
            let own = self.nodes[old as usize];
            let (mut above, mut from) = (own.parent, own.from);
            while uses.get(above as usize) == Some(&1) {
                let node = self.nodes[above as usize];
                let sum = &mut sums[node.account as usize];
                if from > node.from && *sum == Ticks::ZERO {
                    charged.push(node.account);
                }
                *sum += from - node.from;
                (above, from) = (node.parent, node.from);
            }
            let mut parent = new_place(&moved, above);
            for account in charged.drain(..) {
                nodes.push(Node { parent, account, from });
                parent = nodes.len() as u32 - 1;
                from += std::mem::take(&mut sums[account as usize]);
            }
            moved.push(nodes.len() as u32);
            nodes.push(Node { parent, ..own });
        }
        kept.iter_mut().for_each(|(_, node)| *node = new_place(&moved, *node));
        (self.kept, self.recent) = (kept, (next, nodes.len() as u32));
        self.nodes.clear();
        self.nodes.append(&mut nodes);
    }
}

#[cfg(test)]
mod tests {
    use tiletime_isa::SiteId;
    use tiletime_isa::event::{Moment, Role};

    use super::*;

    #[test]
    fn a_long_run_is_folded_into_a_few_nodes() {
        // Two pipes that never meet. Events alternate between them, and each pipe between two accounts.
        let mut tree = PathTree::default();
        let mut ends = [Ticks::ZERO; 2];
        for id in 0..100_000_u64 {
            let (pipe, account) = (id as usize % 2, id as u32 % 4);
            let (start, end) = (ends[pipe], ends[pipe] + Ticks(1 + u64::from(account)));
            let event = Event {
                track: 0,
                block: 0,
                site: SiteId::NONE,
                name: 0,
                role: Role::Work,
                start,
                end,
                done: end,
                cause: Default::default(),
                after: id.checked_sub(2).map(|event| Moment { event, time: start }),
                amounts: Default::default(),
            };
            ends[pipe] = end;
            tree.add(id, &event, account);
            if id % 1000 == 999 {
                tree.cut(&[id - 1, id], id + 1, 4);
                assert_eq!(tree.nodes.len(), 6);
            }
        }
        assert_eq!(tree.shares(4), [0, 2 * 25_000, 0, 4 * 25_000].map(Ticks));
    }
}
