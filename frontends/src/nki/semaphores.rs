//! The waits that a schedule needs: its dependencies, less those that other waits imply.

use smallvec::SmallVec;

use super::depend::Graph;
use super::engines::Stream;
use super::schedule::Entry;

/// How many operations of each stream are known to be complete.
type Clock = [u32; Stream::COUNT];

/// For each entry of a schedule, the earlier entries that its engine must wait for.
pub(super) fn waits(graph: &Graph, order: &[Entry]) -> Vec<SmallVec<[u32; 2]>> {
    let mut entries = vec![0u32; order.len()];
    let mut clocks: Vec<Clock> = Vec::with_capacity(order.len());
    let (mut engines, mut issued) = ([Clock::default(); Stream::COUNT], Clock::default());
    let mut needed = Vec::new();
    let mut waits_of = |(entry, &Entry { op, choice, .. }): (usize, &Entry)| {
        entries[op as usize] = entry as u32;
        needed.extend(
            graph
                .of(op)
                .iter()
                .filter(|dependence| dependence.waits)
                .map(|dependence| entries[dependence.op as usize]),
        );
        needed.sort_unstable();
        let (known, mut waits) =
            (&mut engines[Stream::of(choice.engine) as usize], SmallVec::new());
        for earlier in needed.drain(..).rev() {
            let (stream, clock) =
                (order[earlier as usize].choice.stream, &clocks[earlier as usize]);
            // An engine sees the results of its own work.
            let implied = stream == choice.stream && !stream.transfers();
            if !implied && known[stream as usize] < clock[stream as usize] {
                waits.push(earlier);
                known.iter_mut().zip(clock).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
            }
        }
        issued[choice.stream as usize] += 1;
        let mut clock = *known;
        clock[choice.stream as usize] = issued[choice.stream as usize];
        clocks.push(clock);
        waits
    };
    order.iter().enumerate().map(&mut waits_of).collect()
}
