//! The checks of a NeuronCore: documented rules, partitions, accumulators, MX scales and data.

mod accumulator;
pub(super) mod data;
mod psum;
mod scales;
mod starts;

pub(super) use accumulator::Accumulator;
pub(crate) use psum::Accumulations;
use tiletime_isa::instr::neuron::{DmaCopy, OobMode};
use tiletime_isa::instr::{Access, Instr, View};
use tiletime_isa::{Code, DType, Finding, Severity};

use crate::checks::{Cause, Halt, Port, check_order, check_places, commit, locate, record};
use crate::neuron::values::Pieces;

/// Checks some accesses of an instruction, and tells the port whether their values are needed. False if
/// one leaves its memory.
pub(super) fn admit(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
) -> Result<bool, Halt> {
    let plan = port.plan;
    port.values = plan.options.values
        || footprint.iter().any(|it| it.kind.writes() && plan.needs_values(it.address.region))
        || (plan.flow.engine_state_controls() && instr.uses_state());
    let Some(locations) = locate(port, footprint) else { return Ok(false) };
    if port.checks() {
        starts::check(port, instr);
        scales::check(port, instr);
        check_places(port, footprint, &locations, false);
        check_order(port, footprint, &locations);
        footprint
            .iter()
            .zip(&locations)
            .for_each(|(access, &at)| record(port, access, at, port.site));
    }
    if port.values {
        commit(port, footprint, &locations)?;
    }
    Ok(true)
}

/// For `--trap-nan`, the type of one access of an instruction that computes; `None` for any other.
pub(super) fn element_type(instr: &Instr, access: &Access) -> Option<DType> {
    match instr {
        // What these bring in is a constant of the kernel's own.
        Instr::Memset(_) | Instr::AffineSelect(_) | Instr::RangeSelect(_) => None,
        Instr::SelectReduce(_) | Instr::CopyPredicated(_) | Instr::MatchReplace8(_) => None,
        _ => instr
            .views()
            .find(|(_, view)| view.bytes().0 == access.address)
            .map(|(_, it)| it.dtype()),
    }
}

/// Reports an index of a transfer that is out of range, and that `oob_mode` does not excuse.
pub(crate) fn transfer_index(port: &mut Port<'_, '_>, op: &DmaCopy, moved: View, index: i64) {
    let site = port.site;
    port.report(Cause::new(Code::OutOfBounds, site).in_region(moved.at.region), |plan| {
        let (name, limit) = (plan.regions.name(moved.at.region), op.index_limit);
        Finding::error(
            Code::OutOfBounds,
            format!("index {index} is outside the {limit} rows of {name}"),
        )
        .at(plan.program.site(site), "this transfer takes its addresses from SBUF")
        .help("keep the indices in range, or skip such rows with `oob_mode.skip`")
    });
}

/// Reports a gathering transpose that skips some of its rows and moves others.
pub(crate) fn partly_skipped(port: &mut Port<'_, '_>, op: &DmaCopy, rows: &Pieces) {
    if op.transpose
        && op.oob == OobMode::Skip
        && rows.contains(&None)
        && rows.iter().any(Option::is_some)
    {
        warn(port, Code::Illegal, "transposes here", |finding| {
            finding("this gathering transpose has valid and invalid indices side by side".into())
                .note("AWS's reference allows it, but Trn2 and Trn3 have been seen to abort such a transfer")
                .help("clamp the indices to valid rows, and mask the results")
        });
    }
}

/// Reports the documented rules that an instruction breaks, and that kernels have run without.
pub(super) fn documented_rules(port: &mut Port<'_, '_>, instr: &Instr, broken: &[String]) {
    let chip = port.chip();
    if let Some((first, others)) = broken.split_first() {
        warn(port, Code::Illegal, "issued here", |finding| {
            let mnemonic = instr.opcode().schema().mnemonic;
            let message =
                format!("{} may not run this `{mnemonic}` as written: {first}", chip.name);
            others
                .iter()
                .fold(finding(message), |finding, other| finding.note(format!("also, {other}")))
        });
    }
}

/// Reports a warning about the port's line. `describe` gets a function from a message to the finding.
fn warn(
    port: &mut Port<'_, '_>,
    code: Code,
    label: &str,
    describe: impl FnOnce(&dyn Fn(String) -> Finding) -> Finding,
) {
    let site = port.site;
    if port.checks() {
        port.report(Cause::new(code, site).at_severity(Severity::Warning), |plan| {
            describe(&|message| Finding::warning(code, message).at(plan.program.site(site), label))
        });
    }
}
