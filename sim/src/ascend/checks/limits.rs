//! `illegal`: operands that the hardware's fields cannot hold. The launch goes on as if they could.

use tiletime_isa::instr::{FixpipeLayout, FixpipeTarget, Instr};
use tiletime_isa::{Code, Finding};
use tiletime_models::chip::OperandLimits;

use crate::checks::Cause;
use crate::checks::Port;

/// The columns that each of two vector cores receives come in multiples of this.
const SPLIT_COLS: u32 = 16;

#[inline]
pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    let Some((problem, help)) =
        port.chip().cube.as_ref().and_then(|cube| breach(instr, &cube.limits))
    else {
        return;
    };
    let site = port.site;
    port.report(Cause::new(Code::Illegal, site), |plan| {
        let message = format!("in `{}`, {problem}", instr.opcode().schema().mnemonic);
        Finding::error(Code::Illegal, message)
            .at(plan.program.site(site), format!("{} cannot encode this", plan.chip.name))
            .help(help)
    });
}

/// What is wrong with an instruction's operands, and what to do about it.
#[inline]
fn breach(instr: &Instr, limits: &OperandLimits) -> Option<(String, &'static str)> {
    let at_most = |name: &str, value: u32, limit: u32| {
        (value > limit).then(|| {
            (
                format!("`{name}` is {value}, and may be {limit} at most"),
                "split it into several instructions",
            )
        })
    };
    let multiple = |name: &str, value: u32, unit: u32, purpose: &str| {
        let problem = || format!("`{name}` is {value}, and must be a multiple of {unit} {purpose}");
        (!value.is_multiple_of(unit)).then(|| (problem(), "pad the tile"))
    };
    match instr {
        Instr::Mmad(op) => [("m", op.m), ("k", op.k), ("n", op.n)]
            .into_iter()
            .find_map(|(name, extent)| at_most(name, extent, limits.extent)),
        Instr::Nd2Nz(op) => at_most("matrices", op.matrices, limits.matrices)
            .or_else(|| at_most("pitch", op.pitch, limits.panel_rows)),
        Instr::Fixpipe(op) => {
            at_most("n", op.n, limits.extent).or_else(|| match (op.target, op.layout) {
                (FixpipeTarget::SplitRows, _) => {
                    multiple("m", op.m, 2, "to be split between two cores")
                }
                (FixpipeTarget::SplitCols, _) => {
                    multiple("n", op.n, 2 * SPLIT_COLS, "to be split between two cores")
                }
                (_, FixpipeLayout::NzSplit) => {
                    multiple("n", op.n, op.strip_cols() as u32, "for split strips")
                }
                _ => None,
            })
        }
        Instr::BurstCopy(op) => {
            let widest = op.pad_left.max(op.pad_right);
            let problem = || {
                format!(
                    "a row has {widest} bytes of padding on one side, and may have {}",
                    limits.padding
                )
            };
            (widest > limits.padding)
                .then(|| (problem(), "fill the tile first, and copy without padding"))
        }
        _ => None,
    }
}
