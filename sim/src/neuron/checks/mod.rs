//! The checks of a NeuronCore: partitions, PSUM accumulation, MX scales and indices.

mod accumulator;
mod scales;
mod starts;

pub(crate) use accumulator::Accumulations;
use tiletime_isa::instr::neuron::DmaCopy;
use tiletime_isa::instr::{Access, Instr, View};
use tiletime_isa::{Code, DType, Finding};

use crate::checks::{Cause, Halt, Port, check, commit, locate, record};
use crate::neuron::values::StrayIndex;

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
        check(port, footprint, &locations, false);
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

/// Reports an index of a gather or scatter on chip. It is a warning, as the result may be padding.
pub(crate) fn stray_index(port: &mut Port<'_, '_>, StrayIndex { index, len }: StrayIndex) {
    let site = port.site;
    if port.checks() {
        port.report(Cause::new(Code::OutOfBounds, site), |plan| {
            let message = format!("index {index} is outside the {len} elements of its partition");
            Finding::warning(Code::OutOfBounds, message)
                .at(plan.program.site(site), "the result is undefined")
        });
    }
}
