//! `overlap`: a tensor placed by hand is read after another has overwritten what it was given.
//!
//! Tensors may share bytes, and one may read what another wrote. Only a tensor's own data counts.

use std::collections::{BTreeSet, HashMap};

use tiletime_isa::{Code, Finding, Space};

use super::recording::{Op, Operand, Recording, TensorId};
use super::template::{Action, Coverage};
use super::tracker::Tracker;

#[derive(Clone, Copy)]
struct Access<'a> {
    op: &'a Op,
    operand: &'a Operand,
    coverage: Coverage,
}

struct Check<'a> {
    recording: &'a Recording,
    writes: Vec<Access<'a>>,
    /// The last of `writes` to each part of a memory.
    memories: HashMap<Space, Tracker>,
    /// The same, for the writes to one tensor alone.
    own: HashMap<TensorId, Tracker>,
    reported: BTreeSet<(u32, u32)>,
    findings: &'a mut Vec<Finding>,
}

pub(super) fn check(recording: &Recording, ops: &[Op], findings: &mut Vec<Finding>) {
    if recording.kinds.iter().all(|kind| kind.address.is_none()) {
        return;
    }
    let (memories, own) = Default::default();
    let mut check =
        Check { recording, writes: Vec::new(), memories, own, reported: BTreeSet::new(), findings };
    let mut open = Vec::new();
    for (now, op) in ops.iter().enumerate() {
        match recording.template(op).action {
            Action::Loop(_) => open.push(now),
            // A second turn shows what the end of a body does to its start.
            Action::End { .. } => ops[open.pop().expect("loops are balanced")..now]
                .iter()
                .for_each(|op| check.visit(op)),
            _ => check.visit(op),
        }
    }
}

impl<'a> Check<'a> {
    fn visit(&mut self, op: &'a Op) {
        let views = op.operands.iter().zip(&self.recording.template(op).views);
        for (operand, view) in
            views.clone().filter(|(_, it)| !it.writes).chain(views.filter(|(_, it)| it.writes))
        {
            let kind = self.recording.kind(operand.tensor);
            let Some(address) = kind.address else { continue };
            let access = Access { op, operand, coverage: view.coverage };
            let rect = self.recording.coverage(operand, view.coverage).moved(address);
            let (memory, own) = (
                self.memories.entry(kind.space).or_default(),
                self.own.entry(operand.tensor).or_default(),
            );
            if view.writes {
                [memory, own]
                    .into_iter()
                    .for_each(|it| it.access(rect, self.writes.len() as u32, true, drop));
                self.writes.push(access);
                continue;
            }
            let loss = memory.writers(rect).find_map(|(write, part)| {
                let intruder = self.writes[write as usize];
                let (ours, _) = own.writers(part).find(|&(ours, _)| ours != write)?;
                let ours = self.writes[ours as usize];
                let meets = |other| share_bytes(self.recording, intruder, other);
                (meets(access) && meets(ours)).then_some((ours, intruder))
            });
            if let Some((ours, intruder)) = loss {
                self.report(ours, intruder, access);
            }
        }
    }

    fn report(&mut self, ours: Access, intruder: Access, read: Access) {
        let recording = self.recording;
        let (victim, other) =
            (recording.kind(read.operand.tensor), recording.kind(intruder.operand.tensor));
        if !self.reported.insert((victim.site, other.site)) {
            return;
        }
        let (name, theirs) = (&victim.name, &other.name);
        let message = format!(
            "a write to `{theirs}` destroys `{name}`, which is placed on the same bytes of {} and is still live",
            victim.space
        );
        let mut finding = Finding::error(Code::Overlap, message)
            .at(recording.site(intruder.op.site), format!("writes `{theirs}`"))
            .at(recording.site(read.op.site), format!("reads `{name}` afterwards"))
            .at(recording.site(ours.op.site), format!("wrote `{name}` before"))
            .help("give the two separate addresses, or leave out `address=` and let the compiler place them");
        for kind in [victim, other] {
            let (partition, byte) = kind.address.unwrap_or_default();
            let (rows, end) = (partition + kind.rows(), byte + kind.bytes as i64);
            finding = finding.at(
                recording.site(kind.site),
                format!(
                    "`{}` takes bytes {byte}..{end} of partitions {partition}..{rows}",
                    kind.name
                ),
            );
        }
        self.findings.push(finding);
    }
}

fn share_bytes(recording: &Recording, a: Access, b: Access) -> bool {
    [a.coverage, b.coverage] == [Coverage::Pattern; 2]
        && recording.share_bytes(a.operand, b.operand)
}
