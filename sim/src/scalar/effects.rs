//! The effects that a scalar unit and the threads of a vector function carry out alike.

use tiletime_isa::{
    Address, AtomicOp, BinaryOp, DType, Finding, Region, Report, Severity, SiteId, num,
};

use crate::checks::{Cause, Halt, Port};
use crate::code::{AtomicCode, Effect, Frame, Printed, Reg};
use crate::lanes::taint::spread;
use crate::observe::lineage::Links;
use crate::observe::lineage::scalars::{self, ElementAccess};

/// Carries out an atomic update at `at`, and returns the old value.
pub(crate) fn update(
    port: &mut Port<'_, '_>,
    atomic: &AtomicCode,
    at: Address,
    register: impl Fn(Reg) -> u64,
    site: SiteId,
) -> Result<u64, Halt> {
    let (dtype, value) = (atomic.dtype, register(atomic.value));
    let old = port.load(dtype, at, site)?;
    let combined = |op| crate::lanes::combine(op, dtype, old, value);
    let new = match atomic.op {
        AtomicOp::Add => combined(BinaryOp::Add),
        AtomicOp::Max => combined(BinaryOp::Max),
        AtomicOp::Min => combined(BinaryOp::Min),
        AtomicOp::And => combined(BinaryOp::And),
        AtomicOp::Or => combined(BinaryOp::Or),
        AtomicOp::Xor => combined(BinaryOp::Xor),
        AtomicOp::Exchange => value,
    };
    if atomic.expected.is_none_or(|expected| register(expected) == old) {
        port.store(dtype, at, new, site)?;
    }
    Ok(old)
}

/// Follows taints through an atomic update that has been made, and returns the old value's.
pub(crate) fn update_taints(
    port: &mut Port<'_, '_>,
    atomic: &AtomicCode,
    at: Address,
    taints: u64,
    site: SiteId,
) -> u64 {
    let old = port.load_taints(atomic.dtype, at, site);
    let kept = if atomic.op == AtomicOp::Exchange { 0 } else { old };
    port.store_taints(atomic.dtype, at, spread(atomic.dtype, kept.max(taints)), site);
    old
}

/// Announces to the tracer, if there is one, a frame's access to one element.
#[inline]
pub(crate) fn begin_traced(
    port: &mut Port<'_, '_>,
    frame: &Frame,
    effect: &Effect,
    at: Address,
    site: SiteId,
) {
    if let Some(access) = port.is_traced().then(|| ElementAccess::of(effect)).flatten() {
        let rule = move |links: &mut dyn Links| access.link(links, [(0, at)].into_iter());
        port.begin_traced(site, &mut |cell| scalars::peek(frame, cell), rule);
    }
}

/// Says that the access has been made.
#[inline]
pub(crate) fn end_traced(port: &mut Port<'_, '_>, frame: &Frame) {
    port.end_traced(&mut |cell| scalars::peek(frame, cell));
}

/// Makes a library's finding about what `pointer` points into.
pub(crate) fn report(
    port: &mut Port<'_, '_>,
    report: &Report,
    pointer: u64,
    site: SiteId,
) -> Result<(), Halt> {
    let (block, pipe) = (port.actor.block, port.actor.pipe);
    port.report(Cause::new(report.code, site), |plan| {
        let name = Region::split(pointer as i64).map(|(region, _)| plan.regions.name(region));
        let message = report.message.replace("{}", name.as_deref().unwrap_or("no buffer"));
        let place = format!("in block {block}, on {}", plan.pipes[pipe]);
        Finding::new(report.code, report.severity, message)
            .at(plan.program.site(site), place)
            .help(&report.help)
    });
    if report.severity == Severity::Error { Err(Halt) } else { Ok(()) }
}

/// Adds a line to the launch's printed output.
pub(crate) fn print(port: &mut Port<'_, '_>, parts: &[Printed], register: impl Fn(Reg) -> u64) {
    port.log.print(|| {
        let text = |part: &Printed| match *part {
            Printed::Text(ref text) => text.clone(),
            Printed::Value(DType::F64, at) => f64::from_bits(register(at)).to_string(),
            Printed::Value(dtype, at) if dtype.is_float() => {
                (num::decode(dtype, register(at)) as f32).to_string()
            }
            Printed::Value(dtype, at) if dtype.is_signed_integer() => {
                (register(at) as i64).to_string()
            }
            Printed::Value(_, at) => register(at).to_string(),
            Printed::Hex(dtype, at) => {
                let bits = register(at) & u64::MAX >> (64 - dtype.bits());
                format!("0x{bits:0digits$x}", digits = dtype.bits().div_ceil(4) as usize)
            }
        };
        parts.iter().map(text).collect()
    });
}
