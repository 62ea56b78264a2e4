//! How far loads run ahead of their use.
//!
//! AWS's compiler seems to start a load no earlier than it expects to need to, and only then to give
//! it an address: one that an earlier load has just left. So the load waits for that one's last
//! reader, and the engines stall whenever it takes longer than expected.

use std::collections::HashMap;

use tiletime_isa::Space;
use tiletime_models::Ticks;

use super::depend::Graph;
use super::engines::Stream;
use super::recording::{Op, Recording};
use super::schedule::Entry;

/// Pairs of a load and the operation that it must also wait for. `signalling` is the time that
/// semaphores add to a load. The pairs close no cycle, since all follow the times of `order`.
pub(super) fn delays(
    recording: &Recording,
    ops: &[Op],
    graph: &Graph,
    order: &[Entry],
    signalling: Ticks,
) -> Vec<(u32, u32)> {
    let followers = graph.reversed();
    let mut entries = order.to_vec();
    entries.sort_unstable_by_key(|entry| entry.op);
    let after =
        |op: u32| followers.of(op).iter().map(|dependence| &entries[dependence.op as usize]);

    // For each kind of tile, when the data of each of its loads is last read, and by what.
    let mut releases: HashMap<u32, Vec<(Ticks, u32)>> = HashMap::new();
    let mut transfers = Vec::new();
    for entry in order.iter().filter(|entry| entry.choice.stream.transfers()) {
        let tile = loaded_tile(recording, &ops[entry.op as usize]);
        let kind = tile.map(|tile| recording.tensors[tile as usize]);
        let reads = |user: &&Entry| {
            let mut operands = ops[user.op as usize].operands.iter();
            !user.choice.stream.transfers() && operands.any(|it| Some(it.tensor) == tile)
        };
        let release = after(entry.op).filter(reads).map(|it| (it.issued(), it.op)).max();
        if let Some((kind, release)) = kind.zip(release) {
            releases.entry(kind).or_default().push(release);
        }
        let needed = after(entry.op).map(|it| it.start).min().filter(|_| kind.is_some());
        let lead = entry.choice.cost.latency + signalling;
        transfers.push((needed.map_or(entry.issued(), |time| time - lead), kind, entry));
    }
    releases.values_mut().for_each(|times| times.sort_unstable());

    // From the last transfer of each queue back, as each must leave time for those behind it.
    transfers.sort_by_key(|&(moved_by, ..)| std::cmp::Reverse(moved_by));
    let mut latest = [Ticks(u64::MAX); Stream::COUNT];
    let delay = |(moved_by, kind, entry): (Ticks, Option<u32>, &Entry)| {
        let start = &mut latest[entry.choice.stream as usize];
        *start = moved_by.min(*start) - entry.choice.cost.interval;
        let times = releases.get(&kind?)?;
        let &(_, reader) = times[..times.partition_point(|(time, _)| time < start)].last()?;
        Some((entry.op, reader))
    };
    transfers.into_iter().filter_map(delay).collect()
}

/// The tile that a transfer fills from HBM, if its address is the compiler's to choose.
fn loaded_tile(recording: &Recording, op: &Op) -> Option<u32> {
    let [dst, src, ..] = op.operands[..] else { return None };
    let loads = recording.kind(src.tensor).space == Space::Gm;
    (loads && recording.kind(dst.tensor).is_automatic_in(Space::Sbuf)).then_some(dst.tensor)
}
