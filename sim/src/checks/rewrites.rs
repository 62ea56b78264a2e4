//! Two writes that nothing orders. If they leave the same bytes either order gives the same result,
//! and compilers rely on that, so the verdict waits until the second has been made. The same holds
//! for a read between the two.

use std::ops::Range;

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, Finding, Pattern, Severity};

use super::Cause;
use super::history::Record;
use crate::checks::Port;
use crate::world::Location;
use crate::world::Memories;

/// A write that is under way, with what the earlier one left in the bytes that they share.
pub(super) struct Rewrite {
    cause: Cause,
    /// The race as an error, unless it is known already.
    finding: Option<Finding>,
    address: Address,
    shared: Vec<Range<u64>>,
    before: Vec<u8>,
}

/// Holds back the report of a race between `access` and `earlier`.
pub(super) fn defer(
    port: &mut Port<'_, '_>,
    (access, location): (&Access, Location),
    earlier: &Record,
    cause: Cause,
    finding: impl FnOnce() -> Finding,
) {
    let (start, run) = (location.offset, Pattern::run(access.pattern.run_bytes()));
    port.memories.commit(location, &access.pattern);
    let (mut shared, mut before) = (Vec::new(), Vec::new());
    access.pattern.for_each_run(|at| {
        if run.common_byte(start + at, &earlier.pattern, earlier.start).is_some() {
            let range = at.max(earlier.start.saturating_sub(start))
                ..(at + run.bytes()).min(earlier.end - start);
            let bytes = port.memories.read(access.address.offset(range.start as i64));
            before.extend_from_slice(&bytes[..(range.end - range.start) as usize]);
            shared.push(range);
        }
    });
    let finding = (!port.log.findings.knows(cause)).then(finding);
    port.log.rewrites.push(Rewrite { cause, finding, address: access.address, shared, before });
}

/// Judges the writes that were held back, which have now been made.
#[cold]
pub(super) fn judge(port: &mut Port<'_, '_>) {
    for Rewrite { cause, finding, address, shared, before } in
        std::mem::take(&mut port.log.rewrites)
    {
        let mut before = &before[..];
        let is_same = shared.into_iter().all(|range| {
            let (at, len) = (address.offset(range.start as i64), range.end - range.start);
            let old = before.split_off(..len as usize).unwrap_or_default();
            port.memories.read(at).starts_with(old) && (!port.tracks() || port.is_defined(at, len))
        });
        match finding {
            Some(finding) if is_same => {
                port.log.findings.report(cause.at_severity(Severity::Warning), || {
                    let mut finding = finding.note(
                        "both write the same bytes, so in this run the order does not matter",
                    );
                    finding.severity = Severity::Warning;
                    finding
                })
            }
            Some(finding) => port.log.findings.report(cause, || finding),
            None => port.log.findings.count(cause),
        }
    }
}
