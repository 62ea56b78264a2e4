//! List scheduling: whenever a stream is free, it takes the most urgent operation that is ready.
//!
//! A transfer is as urgent as the first operation that waits for it, within a fixed slack. `depends_on`
//! and `with_schedule` add a semaphore wait. `no_reorder` keeps the order of issue, and still lets
//! engines overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tiletime_models::Ticks;

use super::depend::Graph;
use super::engines::{Choice, Choices, Stream};

/// An operation, after the position in the source that gives its urgency.
type Ranked = (u32, u32);

/// An operation's place in a schedule.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub op: u32,
    pub choice: Choice,
    pub start: Ticks,
}

impl Entry {
    /// When its stream is free again.
    pub fn issued(&self) -> Ticks {
        self.start + self.choice.cost.interval
    }
}

/// The operations that one stream could take.
#[derive(Default)]
struct Queue {
    free_at: Ticks,
    /// Those whose inputs are there by `free_at`.
    ready: BinaryHeap<Reverse<Ranked>>,
    /// The others, with the time of their last input.
    coming: BinaryHeap<Reverse<(Ticks, Ranked)>>,
}

impl Queue {
    /// What it would start next, and when.
    fn next(&mut self, taken: &[bool]) -> Option<(Ticks, Ranked)> {
        while let Some(&Reverse((time, op))) =
            self.coming.peek().filter(|it| it.0.0 <= self.free_at || taken[it.0.1.1 as usize])
        {
            self.coming.pop();
            self.ready.extend((time <= self.free_at).then_some(Reverse(op)));
        }
        while self.ready.peek().is_some_and(|op| taken[op.0.1 as usize]) {
            self.ready.pop();
        }
        self.ready.peek().map(|op| (self.free_at, op.0)).or(self.coming.peek().map(|next| next.0))
    }
}

/// The operations of a basic block in the order in which they are expected to start. A transfer falls at
/// most `slack` places behind its position in the source.
pub(super) fn schedule(graph: &Graph, choices: &[Choices], slack: u32) -> Vec<Entry> {
    let (followers, count) = (graph.reversed(), graph.len());
    let mut pending: Vec<usize> = (0..count as u32).map(|op| graph.of(op).len()).collect();
    let (mut ready_at, mut taken) = (vec![Ticks::ZERO; count], vec![false; count]);
    let mut queues: [Queue; Stream::COUNT] = Default::default();
    // A transfer is as urgent as the first computation that waits for it.
    let rank = |op: u32| {
        let transfers = |op: u32| choices[op as usize][0].stream.transfers();
        let user =
            followers.of(op).iter().map(|dependence| dependence.op).find(|&it| !transfers(it));
        user.filter(|_| transfers(op)).map_or(op, |user| user.min(op + slack))
    };
    let offer = |queues: &mut [Queue], op: u32, time| {
        choices[op as usize]
            .iter()
            .for_each(|it| queues[it.stream as usize].coming.push(Reverse((time, (rank(op), op)))));
    };
    (0..count)
        .filter(|&op| pending[op] == 0)
        .for_each(|op| offer(&mut queues, op as u32, Ticks::ZERO));
    let mut order = Vec::with_capacity(count);
    while let Some(((start, (_, op)), stream)) = queues
        .iter_mut()
        .zip(0..)
        .filter_map(|(queue, stream)| Some((queue.next(&taken)?, stream)))
        .min()
    {
        let choice = *choices[op as usize]
            .iter()
            .find(|it| it.stream as usize == stream)
            .expect("it was offered there");
        taken[op as usize] = true;
        order.push(Entry { op, choice, start });
        let issued = start + choice.cost.interval;
        queues[stream].free_at = issued;
        for dependence in followers.of(op) {
            let follower = dependence.op as usize;
            // The Tensor engine streams the matmuls of a sum back to back.
            let back_to_back =
                choice.stream == Stream::Tensor && choices[follower][0].stream == Stream::Tensor;
            let time = if !dependence.waits {
                start
            } else if back_to_back {
                issued
            } else {
                issued + choice.cost.latency
            };
            ready_at[follower] = ready_at[follower].max(time);
            pending[follower] -= 1;
            if pending[follower] == 0 {
                offer(&mut queues, dependence.op, ready_at[follower]);
            }
        }
    }
    order
}
