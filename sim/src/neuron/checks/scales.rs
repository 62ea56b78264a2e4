//! `mx-scale`: the scales of each quadrant of data lie in four partitions of that same quadrant.

use tiletime_isa::instr::neuron::{MX_GROUP_PARTITIONS, QUADRANT};
use tiletime_isa::instr::{AccessKind, Instr, View};
use tiletime_isa::{Code, Finding, PARTITION_PITCH};

use crate::checks::Cause;
use crate::checks::Port;

const SCALE_ROWS: u64 = (QUADRANT / MX_GROUP_PARTITIONS) as u64;
/// Four tensors' scales fit the first half of a quadrant.
const SCALE_AREA: u64 = 4 * SCALE_ROWS;

pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    match instr {
        Instr::QuantizeMx(op) => report(port, op.dst_scale, misplaced(op.dst, op.dst_scale)),
        Instr::NcMatmulMx(op) => {
            for (data, scales) in
                [(op.stationary, op.stationary_scale), (op.moving, op.moving_scale)]
            {
                let fault = misplaced(data, scales).or_else(|| unwritten(port, data, scales));
                report(port, scales, fault);
            }
        }
        _ => {}
    }
}

fn partition(view: View) -> u64 {
    view.at.at as u64 / PARTITION_PITCH
}

fn misplaced(data: View, scales: View) -> Option<String> {
    let (first, data_first) = (partition(scales), partition(data));
    let offset = first.checked_sub(data_first).filter(|offset| *offset < SCALE_AREA);
    offset.is_none_or(|offset| !offset.is_multiple_of(SCALE_ROWS)).then(|| {
        format!(
            "start at partition {first}, which is not 0, 4, 8 or 12 past their data's {data_first}"
        )
    })
}

/// Writes through another buffer count only if there is none through this one, as with an alias.
fn unwritten(port: &mut Port<'_, '_>, data: View, scales: View) -> Option<String> {
    let quadrants = (0..data.rows() as u64).step_by(QUADRANT);
    let mut rows = Vec::new();
    for row in quadrants.flat_map(|first| first..first + SCALE_ROWS) {
        let at = scales.at.offset((row * PARTITION_PITCH) as i64);
        let (at, pattern) = View { at, geometry: scales.with_rows(1, 1) }.bytes();
        let location = port.memories.locate(at, pattern.span())?;
        let (start, mut own, mut any) = (location.offset, false, false);
        port.memories.shadow(location).conflicts(
            AccessKind::Read,
            (start, &pattern),
            |_| true,
            |write| {
                if pattern.common_byte(start, &write.pattern, write.start).is_some() {
                    (own, any) = (own || write.region == at.region, true);
                }
            },
        );
        rows.push((partition(scales) + row, own, any));
    }
    let some_own = rows.iter().any(|&(_, own, _)| own);
    let (row, ..) = rows.into_iter().find(|&(_, own, any)| if some_own { !own } else { !any })?;
    Some(format!("were never written in partition {row}"))
}

fn report(port: &mut Port<'_, '_>, scales: View, fault: Option<String>) {
    let (Some(fault), site) = (fault, port.site) else { return };
    port.report(Cause::new(Code::MxScale, site).in_region(scales.at.region), |plan| {
        Finding::error(
            Code::MxScale,
            format!("the scales in {} {fault}", plan.regions.name(scales.at.region)),
        )
        .at(plan.program.site(site), "used here")
        .help("the scales of partitions 32q to 32q + 31 belong in partitions 32q to 32q + 3")
    });
}
