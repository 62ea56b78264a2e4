//! Operands that break a rule of the chip's manual, or whose effect it leaves open. The launch goes on.

use std::fmt::Display;

use tiletime_isa::instr::Instr;
use tiletime_isa::{Finding, Severity, SiteId, Space};
use tiletime_models::{Breach, Update};

use super::{Cause, Port};
use crate::code::AtomicCode;

/// Checks an instruction that moves or computes data.
#[inline]
pub(crate) fn check(port: &mut Port<'_, '_>, instr: &Instr) {
    if let Some(message) = port.chip().assumption(instr) {
        port.assume(message, port.site);
    }
    if let Err(breach) = port.chip().check_operands(instr) {
        report(port, *breach, instr.opcode().schema().mnemonic, port.site);
    }
}

/// Checks a barrier or a signal.
#[cold]
pub(crate) fn check_sync(port: &mut Port<'_, '_>, instr: impl Into<Instr>) {
    if applies(port) {
        check(port, &instr.into());
    }
}

/// Checks an atomic of the scalar unit, or of SIMT threads, on an element in `space`.
pub(crate) fn check_update(
    port: &mut Port<'_, '_>,
    &AtomicCode { op, dtype, expected, .. }: &AtomicCode,
    (space, in_thread): (Space, bool),
    site: SiteId,
) {
    let update = Update { op, is_conditional: expected.is_some(), dtype, space, in_thread };
    if applies(port)
        && let Err(breach) = port.chip().check_update(update)
    {
        report(port, *breach, format_args!("atomic.{op}"), site);
    }
}

/// The manual's rules for sync and atomics bind the vendor's users, and not its back end.
fn applies(port: &Port<'_, '_>) -> bool {
    port.plan.options.checks && !port.plan.program.vetted
}

#[cold]
fn report(port: &mut Port<'_, '_>, breach: Breach, name: impl Display, site: SiteId) {
    let Breach { code, severity, problem, help } = breach;
    port.report(Cause::new(code, site).at_severity(severity), |plan| {
        let label = match severity {
            Severity::Error => format!("{} cannot encode this", plan.chip.name),
            _ => format!("the manual of {} forbids this", plan.chip.name),
        };
        Finding::new(code, severity, format!("in `{name}`, {problem}"))
            .at(plan.program.site(site), label)
            .help(help)
    });
}
