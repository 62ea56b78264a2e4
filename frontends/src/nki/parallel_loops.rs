//! `race`: turns of the older API's `affine_range`, or instances of its grid, that depend on each other.
//!
//! AWS's compiler may run such turns in any order, and refuses two that assign to the same elements.
//! Sums by `+=` and `loop_reduce` are exempt. We run the turns in order, so only this check sees it.

use std::collections::{BTreeSet, HashMap};

use tiletime_isa::{Code, Finding, Severity, Space};

use super::depend::Rows;
use super::recording::{Core, Op, Operand, ParallelLoop, Recording, TensorId};
use super::template::Coverage;
use super::tracker::Tracker;

#[derive(Clone, Copy)]
struct Access<'a> {
    op: &'a Op,
    operand: &'a Operand,
    writes: bool,
}

/// For each tensor, whether it is written, and is used in more than one turn of some loop.
fn shared_tensors(recording: &Recording, core: &Core) -> Vec<bool> {
    let mut starts: Vec<u32> = core.loops.iter().flat_map(|it| &it.turns).copied().collect();
    starts.sort_unstable();
    let mut uses = vec![(None, false, false); recording.tensors.len()];
    for op in &core.ops {
        let turn = starts.partition_point(|&start| start <= op.id);
        for (operand, writes) in recording.accesses(op) {
            let (first, is_shared, is_written) = &mut uses[operand.tensor as usize];
            *is_shared |= *first.get_or_insert(turn) != turn;
            *is_written |= writes;
        }
    }
    uses.into_iter().map(|(_, is_shared, is_written)| is_shared && is_written).collect()
}

pub(super) fn check(recording: &Recording, core: &Core, findings: &mut Vec<Finding>) {
    if core.loops.is_empty() {
        return;
    }
    let is_shared = shared_tensors(recording, core);
    let mut trackers: HashMap<TensorId, (Tracker, Option<Rows>)> = HashMap::new();
    let (mut accesses, mut reported) = (Vec::<Access>::new(), BTreeSet::new());
    let (mut coming, mut open) = (core.loops.iter().peekable(), Vec::new());
    for op in &core.ops {
        open.extend(std::iter::from_fn(|| coming.next_if(|it| it.turns[0] <= op.id)));
        open.retain(|it: &&ParallelLoop| it.turns.last().is_some_and(|&end| op.id < end));
        let views = op.operands.iter().zip(&recording.template(op).views);
        let views = views.filter(|(it, view)| {
            is_shared[it.tensor as usize] && view.coverage == Coverage::Pattern
        });
        let reads_first =
            views.clone().filter(|it| !it.1.writes).chain(views.filter(|it| it.1.writes));
        for (operand, view) in reads_first {
            let (kind, layout) = (recording.kind(operand.tensor), recording.layout(operand));
            let (tracker, rows) = trackers.entry(operand.tensor).or_insert_with(|| {
                (
                    Tracker::default(),
                    (kind.space == Space::Gm).then(|| Rows::like(layout, kind.bytes)),
                )
            });
            let rect = match rows {
                Some(rows) => rows.rect(layout, operand.byte),
                None => recording.coverage(operand, Coverage::Pattern),
            };
            let later = Access { op, operand, writes: view.writes };
            tracker.access(rect, accesses.len() as u32, view.writes, |earlier| {
                let Some(&earlier) = accesses.get(earlier as usize) else { return };
                // A turn that reads and then rewrites a tile gets only the error for its read.
                let cause = |writes| (earlier.op.site, kind.site, writes);
                if let Some(carrier) = open.iter().find(|it| it.separates(earlier.op.id, op.id))
                    && !(core.is_reduction(op) || core.is_reduction(earlier.op))
                    && !reported.contains(&cause(false))
                    && !reported.contains(&cause(later.writes))
                    && recording.share_bytes(earlier.operand, operand)
                {
                    reported.insert(cause(later.writes));
                    findings.push(dependence(recording, carrier, earlier, later));
                }
            });
            accesses.push(later);
        }
    }
}

fn dependence(
    recording: &Recording,
    carrier: &ParallelLoop,
    earlier: Access,
    later: Access,
) -> Finding {
    let name = &recording.kind(later.operand.tensor).name;
    let verb = |access: Access| if access.writes { "writes" } else { "reads" };
    let (turn, whole, help) = match carrier.site {
        Some(_) => (
            "turn",
            "an `affine_range`",
            "use `nl.sequential_range`, or give each turn elements or a tile of its own; a sum may use `+=` or `nl.loop_reduce`",
        ),
        None => ("instance", "the grid", "give each instance elements of its own"),
    };
    let severity = if later.writes { Severity::Warning } else { Severity::Error };
    let message = format!(
        "one {turn} of {whole} {} elements of `{name}` that another {}",
        verb(later),
        verb(earlier)
    );
    Finding::new(Code::Race, severity, message)
        .at(recording.site(later.op.site), format!("{} `{name}`", verb(later)))
        .at(recording.site(earlier.op.site), format!("{} it in an earlier {turn}", verb(earlier)))
        .at(
            carrier.site.and_then(|site| recording.site(site)),
            "the turns of this loop may run in any order",
        )
        .help(help)
}
