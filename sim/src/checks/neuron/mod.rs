//! The checks of a NeuronCore: partitions, PSUM accumulation, MX scales and indices.

mod accumulator;
mod partitions;
mod scales;

pub(crate) use accumulator::Accumulations;
pub(super) use partitions::{inside_columns, overflowing_partitions};
use tiletime_isa::instr::neuron::DmaCopy;
use tiletime_isa::instr::{Instr, View};
use tiletime_isa::{Code, Finding};

use super::Cause;
use crate::port::Port;
use crate::values::neuron::StrayIndex;

/// Holds an instruction's operands to the rules about where they start.
pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    partitions::starts(port, instr);
    scales::check(port, instr);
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
