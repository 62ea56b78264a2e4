//! `alignment`: where an operand may start in SBUF and PSUM.

use tiletime_isa::instr::Instr;
use tiletime_isa::instr::neuron::{PARTITIONS, QUADRANT};
use tiletime_isa::{Code, Finding, PARTITION_PITCH};

use crate::checks::{Cause, Port};

/// Elements are aligned, and an engine's lanes start on a boundary of their own size.
pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    let site = port.site;
    let is_transfer = matches!(instr, Instr::DmaCopy(_) | Instr::SendRecv(_));
    for (position, view) in instr.views().filter(|(_, view)| view.at.space.is_partitioned()) {
        let (at, region) = (view.at.at as u64, view.at.region);
        let operand = instr.opcode().schema().fields[position].name;
        let rows = match instr {
            Instr::StreamShuffle(op) => op.src.rows().max(op.dst.rows()),
            _ => view.rows(),
        };
        let first = (at / PARTITION_PITCH) as usize;
        let boundary = rows.next_power_of_two().max(QUADRANT);
        let fault = if !at.is_multiple_of(view.element_bytes() as u64) {
            (
                "starts inside an element".to_owned(),
                format!("start at a multiple of {} bytes", view.element_bytes()),
            )
        } else if !is_transfer && !operand.ends_with("_scale") && !first.is_multiple_of(boundary) {
            let allowed: Vec<_> =
                (0..PARTITIONS).step_by(boundary).map(|start| start.to_string()).collect();
            let help = format!(
                "an engine starts {rows} partitions at {}; DMA starts anywhere",
                allowed.join(", ")
            );
            (format!("starts at partition {first}"), help)
        } else {
            continue;
        };
        port.report(Cause::new(Code::Alignment, site).in_region(region), |plan| {
            Finding::error(Code::Alignment, format!("the operand `{operand}` {}", fault.0))
                .at(plan.program.site(site), format!("uses {}", plan.regions.name(region)))
                .help(fault.1)
        });
    }
}
