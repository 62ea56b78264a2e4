//! What a launch leaves in the caller's tensors: undefined data, and parts that no core wrote.
//!
//! Both are judged at the end, as a tensor may be scratch space, and a later store may put right an
//! earlier one.
//!
//! - Undefined data: `error`; `warning` if the kernel read it back, as it would from scratch space, or
//!   if it is the padding between the panels of an NZ tile that is copied out whole.
//! - Atomic updates of bytes that started undefined: `error`.
//! - Ranges that no core wrote: `warning` if the tensor started undefined and is not read, or is
//!   packed, never read and over three quarters written; else `advice`.
//! - An undefined tensor that nothing writes: `warning`, unless the kernel has no store to it and has
//!   other outputs.

use std::ops::Range;

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, Code, Finding, Region, Severity, SiteId, Space, Tensor};

use super::validity::{Lack, Owner};
use super::{Origins, Validity};
use crate::checks::{Bits, Cause, Log, Shadow};
use crate::lanes::taint::Taint;
use crate::plan::Plan;

/// How many unwritten ranges of a tensor are named.
const MOST_LISTED: usize = 4;

/// What the kernel has done to one global allocation.
#[derive(Default)]
pub(crate) struct Outputs {
    written: Bits,
    /// The first store to each tensor, and whether any has updated rather than replaced its bytes.
    stores: Vec<(Region, SiteId, bool)>,
    /// The bounds of the undefined data that each line has stored to each tensor.
    undefined: Vec<(Region, SiteId, Range<u64>)>,
    /// Whether the kernel has itself read back undefined data that it stored there.
    pub(super) read_back: bool,
    pub(super) origins: Origins,
}

impl Outputs {
    /// Notes a write whose first byte lies at `start` of the allocation.
    pub fn note_write(&mut self, access: &Access, start: u64, site: SiteId) {
        let (region, len) = (access.address.region, access.pattern.run_bytes());
        self.written.grow(start + access.pattern.span(), false);
        access.pattern.for_each_run(|at| self.written.fill(start + at..start + at + len, true));
        match self.stores.iter_mut().find(|(tensor, ..)| *tensor == region) {
            Some((_, _, updates)) => *updates |= access.kind.reads(),
            None => self.stores.push((region, site, access.kind.reads())),
        }
    }

    /// Whether bytes with this taint are an error in a later launch that uses them.
    pub fn lasts(&self, taint: Taint) -> bool {
        self.origins.blame(taint).severity(Severity::Error) == Some(Severity::Error)
    }

    pub(super) fn note_undefined(&mut self, region: Region, range: Range<u64>, site: SiteId) {
        match self.undefined.iter_mut().find(|known| (known.0, known.1) == (region, site)) {
            Some((.., bounds)) => {
                *bounds = bounds.start.min(range.start)..bounds.end.max(range.end)
            }
            None => self.undefined.push((region, site, range)),
        }
    }
}

/// One of the caller's tensors.
struct Output<'a> {
    plan: &'a Plan,
    region: Region,
    index: usize,
    /// Whether it started undefined, so that what is not written is garbage.
    is_fresh: bool,
    /// Whether any part of it did.
    has_undefined: bool,
}

/// Reports on one global allocation once the launch is over.
pub(crate) fn report_outputs(
    plan: &Plan,
    storage: usize,
    shadow: &mut Shadow,
    finished: bool,
    log: &mut Log,
) {
    let Shadow { outputs, validity, .. } = shadow;
    // The last store of some bytes is the one that left them so.
    for (region, site, bounds) in outputs.undefined.iter().rev().cloned() {
        if let Some(output) = Output::new(plan, region) {
            output.report_undefined(validity, (site, bounds), outputs, log);
        }
    }
    // After an error, gaps are more likely its effect than a fault of their own.
    let mut findings = plan.program.findings.iter().chain(&log.findings.list);
    let is_sound = finished && findings.all(|found| found.severity != Severity::Error);
    let tensors = plan.tensors_in(storage).filter(|_| is_sound);
    for output in tensors.filter_map(|region| Output::new(plan, region)) {
        let store = outputs.stores.iter().find(|(region, ..)| *region == output.region);
        let (site, updates) = store.map_or((SiteId::NONE, false), |&(_, site, it)| (site, it));
        if output.has_undefined && updates {
            output.report_unstarted(validity, &outputs.written, site, log);
        }
        if store.is_some() || (output.is_expected() && plan.options.checks && plan.options.values) {
            output.report_unwritten(&mut outputs.written, site, updates, log);
        }
    }
}

impl<'a> Output<'a> {
    fn new(plan: &'a Plan, region: Region) -> Option<Output<'a>> {
        let Region::Tensor(index) = region else { return None };
        let index = usize::from(index);
        let role = plan.program.tensors[index].role;
        let view = plan.regions.views[index];
        let undefined = match &plan.undefined[view.storage] {
            Some(undefined) => undefined.count(view.offset..view.offset + view.bytes),
            None => view.bytes * u64::from(role.starts_undefined()),
        };
        // An undefined tensor that the kernel reads is scratch space, or an input whose use is judged.
        let is_fresh =
            role.starts_undefined() || (undefined == view.bytes && !plan.flow.is_read(region));
        let has_undefined = undefined > 0;
        role.is_callers().then_some(Output { plan, region, index, is_fresh, has_undefined })
    }

    /// Whether the launch looks meant to fill it. Kernels also take empty tensors in the place of
    /// outputs that an option has turned off, and then write others.
    fn is_expected(&self) -> bool {
        let Plan { program, flow, .. } = self.plan;
        let is_callers_result = |(tensor, index): (&Tensor, u16)| {
            tensor.role.is_callers() && flow.is_written(Region::Tensor(index))
        };
        self.is_fresh
            && (program.tensors[self.index].role.starts_undefined()
                || flow.is_written(self.region)
                || !program.tensors.iter().zip(0..=u16::MAX).any(is_callers_result))
    }

    /// The address of a byte of the allocation.
    fn address(&self, offset: u64) -> Address {
        let at = (offset - self.plan.regions.views[self.index].offset) as i64;
        Address { space: Space::Gm, sub: 0, region: self.region, at }
    }

    fn elements(&self, bytes: u64) -> u64 {
        (bytes * 8).div_ceil(self.plan.regions.tensors[self.index].dtype.bits().into())
    }

    fn report_undefined(
        &self,
        validity: &mut Validity,
        (site, bounds): (SiteId, Range<u64>),
        Outputs { read_back: is_scratch, origins, .. }: &Outputs,
        log: &mut Log,
    ) {
        // For each taint: its first byte, and how many have it.
        let mut found: Vec<(Taint, u64, u64)> = Vec::new();
        // A copy of whole blocks has to take the rest of its block along with a reduction's result.
        let mut only_fills_blocks = true;
        for (first, bits, lack) in validity.survey(bounds.clone(), Owner::ANYONE) {
            let (Lack::Tainted(taint), bytes) = (lack, u64::from(bits.count_ones())) else {
                continue;
            };
            only_fills_blocks &= [!0 << 2, !0 << 4, !0 << 8].contains(&bits);
            match found.iter_mut().find(|(known, ..)| *known == taint) {
                Some((.., count)) => *count += bytes,
                None => found.push((taint, first + u64::from(bits.trailing_zeros()), bytes)),
            }
        }
        validity.define(bounds, Owner::ANYONE, site);
        let (plan, name) = (self.plan, self.plan.regions.name(self.region));
        for (taint, first, bytes) in found {
            let blame = origins.blame(taint);
            let may_be_meant = *is_scratch || only_fills_blocks || blame.is_padding_moved_at(site);
            let severity = if may_be_meant { Severity::Warning } else { Severity::Error };
            let Some(severity) = blame.severity(severity) else { continue };
            log.findings.report(blame.cause(severity), || {
                let label = format!("stores it to {}", plan.regions.describe(self.address(first)));
                let finding = blame
                    .finding(plan, severity, &format!("reaches the output {name}"), (site, label))
                    .note(format!("it ends up in {} of the elements", self.elements(bytes)));
                match is_scratch {
                    true => {
                        finding.note(format!("the kernel reads it back: {name} may be scratch"))
                    }
                    false => finding,
                }
            });
        }
    }

    /// Reports bytes that atomics have updated, and that nothing gave a first value.
    fn report_unstarted(&self, validity: &Validity, written: &Bits, site: SiteId, log: &mut Log) {
        let (plan, view) = (self.plan, self.plan.regions.views[self.index]);
        let whole = view.offset..written.len().clamp(view.offset, view.offset + view.bytes);
        let mut updated = written.runs(whole, true);
        let Some(run) = updated.find(|run| !validity.is_defined(run.clone(), Owner::ANYONE)) else {
            return;
        };
        let cause = Cause::between(Code::Uninit, site, SiteId::NONE).in_region(self.region);
        log.findings.report(cause, || {
            let range = plan.regions.describe_range(self.address(run.start), run.end - run.start);
            let name = plan.regions.name(self.region);
            Finding::error(
                Code::Uninit,
                format!("the output {name} is updated, but starts undefined"),
            )
            .at(plan.program.site(site), format!("updates {range}"))
            .help(format!("write {name} first, or pass in a tensor that holds its first values"))
        });
    }

    fn report_unwritten(&self, written: &mut Bits, site: SiteId, updates: bool, log: &mut Log) {
        let (plan, regions) = (self.plan, &self.plan.regions);
        let (view, extent) = (regions.views[self.index], &regions.tensors[self.index]);
        let whole = view.offset..view.offset + view.bytes;
        written.grow(whole.end, false);
        let gaps = || written.runs(whole.clone(), false);
        let (ranges, missing) =
            gaps().fold((0, 0), |(ranges, bytes), gap| (ranges + 1, bytes + gap.end - gap.start));
        if ranges == 0 {
            return;
        }
        // Only a packed tensor that is just written, and mostly, looks meant to be filled.
        let mut aliases =
            (0..).zip(&regions.views).filter(|(_, other)| other.storage == view.storage);
        let in_place =
            updates || aliases.any(|(index, _)| plan.flow.is_read(Region::Tensor(index)));
        let is_packed = extent.dtype.bytes_for(extent.shape.iter().product()) == view.bytes;
        let is_meant_whole = self.is_fresh || (is_packed && !in_place && 4 * missing < view.bytes);
        let severity = if is_meant_whole { Severity::Warning } else { Severity::Advice };
        log.findings.report(Cause::new(Code::Uninit, site).in_region(self.region), || {
            let (name, count) = (regions.name(self.region), self.elements(missing));
            let message = format!(
                "no core writes {count} of the {} elements of {name}",
                self.elements(view.bytes)
            );
            let mut finding = Finding::new(Code::Uninit, severity, message)
                .at(plan.program.site(site), "others are written here");
            for gap in gaps().take(MOST_LISTED) {
                let range = regions.describe_range(self.address(gap.start), gap.end - gap.start);
                finding = finding.note(format!("unwritten: {range}"));
            }
            if ranges > MOST_LISTED {
                finding = finding.note(format!("and {} more ranges", ranges - MOST_LISTED));
            }
            let fate = if self.is_fresh { "are left undefined" } else { "keep what they held" };
            finding.help(format!(
                "they {fate}: if that is not meant, check the grid and the last tile"
            ))
        });
    }
}
