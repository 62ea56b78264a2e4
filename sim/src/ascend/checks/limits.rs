//! Operands that break a rule of the chip's manual, or whose effect it leaves open. The launch goes on.

use tiletime_isa::instr::Instr;
use tiletime_isa::{Finding, Severity};
use tiletime_models::ascend::rules::Breach;

use crate::checks::{Cause, Port};

#[inline]
pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    if let Some(message) = port.chip().assumption(instr) {
        port.assume(message, port.site);
    }
    let Err(breach) = port.chip().check_operands(instr) else { return };
    let (Breach { code, severity, problem, help }, site) = (*breach, port.site);
    port.report(Cause::new(code, site).at_severity(severity), |plan| {
        let message = format!("in `{}`, {problem}", instr.opcode().schema().mnemonic);
        let label = match severity {
            Severity::Error => format!("{} cannot encode this", plan.chip.name),
            _ => format!("the manual of {} forbids this", plan.chip.name),
        };
        Finding::new(code, severity, message).at(plan.program.site(site), label).help(help)
    });
}
