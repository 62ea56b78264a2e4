//! `accumulator`: the registers in which Vector and Scalar carry a reduction between instructions.

use tiletime_isa::instr::Instr;
use tiletime_isa::instr::neuron::ReduceCmd;
use tiletime_isa::{Code, Finding, Pipe, Severity, SiteId};

use crate::checks::{Cause, Port};

/// What is known of one engine's accumulator. A fault counts once the accumulator is read.
#[derive(Clone, Copy, Default)]
pub(crate) enum Accumulator {
    /// It holds what an earlier kernel left.
    #[default]
    Unset,
    /// The line that first added to such a value.
    Unstarted(SiteId),
    Started,
    /// An instruction of Vector that does not reduce may have changed it.
    Disturbed(SiteId),
}

impl Accumulator {
    pub fn note(&mut self, port: &mut Port<'_, '_>, instr: &Instr) {
        use Accumulator::*;
        let (site, reduction) = (port.site, instr.reduction());
        let is_read =
            reduction.is_some_and(|it| it.dst.is_some()) || matches!(instr, Instr::Cumulative(_));
        *self = match (reduction.map_or(ReduceCmd::Idle, |it| it.command), *self) {
            (ReduceCmd::Reset | ReduceCmd::ResetReduce | ReduceCmd::LoadReduce, _) => Started,
            (ReduceCmd::Reduce, Unset) => Unstarted(site),
            (ReduceCmd::Idle, Started) if !is_read && instr.engine() == Some(Pipe::Vector) => {
                Disturbed(site)
            }
            (ReduceCmd::Idle | ReduceCmd::Reduce, state) => state,
        };
        match *self {
            _ if !is_read || !port.checks() => {}
            Unset => unstarted(port, site),
            Unstarted(first) => unstarted(port, first),
            Disturbed(by) => disturbed(port, by),
            Started => {}
        }
    }
}

fn unstarted(port: &mut Port<'_, '_>, first: SiteId) {
    let (site, pipe) = (port.site, port.actor.pipe);
    port.report(Cause::new(Code::Accumulator, first), |plan| {
        let message =
            format!("this uses the accumulator of {}, which nothing has reset", plan.pipes[pipe]);
        let finding = Finding::error(Code::Accumulator, message)
            .at(plan.program.site(first), "it holds what an earlier kernel left")
            .help("begin the reduction with `reduce_cmd.reset_reduce`");
        if site == first { finding } else { finding.at(plan.program.site(site), "read here") }
    });
}

fn disturbed(port: &mut Port<'_, '_>, by: SiteId) {
    let site = port.site;
    port.report(Cause::between(Code::Accumulator, site, by).at_severity(Severity::Warning), |plan| {
        Finding::warning(Code::Accumulator, "Vector's accumulator may be lost in the middle of this reduction")
            .at(plan.program.site(site), "read here")
            .at(plan.program.site(by), "this runs on Vector since the reset, and does not reduce")
            .help("keep other work of Vector out of the reduction, or go on with `reduce_cmd.load_reduce`")
    });
}
