//! The steps of a slice: one for each operation of each source line, with the cells that it touched.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::{DType, Program, SiteId};

use super::{Cell, Origin, Peek};
use crate::launch::{GlobalAccess, Step, StepKind, Value};

/// Just before or just after the operation with a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u32, bool);

impl Moment {
    pub fn before(operation: u32) -> Moment {
        Moment(operation, false)
    }

    pub fn after(operation: u32) -> Moment {
        Moment(operation, true)
    }
}

/// What tells steps apart: the line, the operation, the kind with whether it is reduced, and the type.
type Name = (SiteId, &'static str, (StepKind, bool), DType);

pub(super) struct Draft {
    site: SiteId,
    /// The number of the last operation that it stands for.
    last: u32,
    step: Step,
}

impl Draft {
    pub fn note_lanes(&mut self, enabled: &[bool]) {
        if self.step.lanes.is_empty() && enabled.contains(&false) {
            self.step.lanes = enabled.to_vec();
        }
    }
}

#[derive(Default)]
pub(super) struct Steps {
    drafts: Vec<Draft>,
    known: BTreeMap<Name, usize>,
    /// The cells whose values are to be read, each with its step. The next to come is last.
    reads: Vec<(Moment, Cell, u32)>,
}

impl Steps {
    pub fn add(
        &mut self,
        Origin { block, site, .. }: Origin,
        operation: &'static str,
        (kind, is_reduced): (StepKind, bool),
        moment: Moment,
        cell: Cell,
    ) -> &mut Draft {
        let at = *self
            .known
            .entry((site, operation, (kind, is_reduced), cell.dtype))
            .or_insert(self.drafts.len());
        if at == self.drafts.len() {
            let (values, numbers, lanes, load) = Default::default();
            let step = Step {
                site: None,
                expression: None,
                block,
                operation,
                kind,
                is_reduced,
                values,
                numbers,
                lanes,
                load,
            };
            self.drafts.push(Draft { site, last: moment.0, step });
        }
        // An element comes once for each of its bytes.
        if self.reads.last() != Some(&(moment, cell, at as u32)) {
            self.reads.push((moment, cell, at as u32));
        }
        &mut self.drafts[at]
    }

    /// Notes a number that an operation carries, if that is the last one of its step.
    pub fn note_number(&mut self, step: Name, operation: u32, number: f64) {
        if let Some(&at) = self.known.get(&step)
            && let Draft { last, step, .. } = &mut self.drafts[at]
            && *last == operation
            && !step.numbers.iter().any(|known| known.total_cmp(&number).is_eq())
        {
            step.numbers.push(number);
        }
    }

    /// A fill on the line of a load is what stands in the lanes that the load leaves out.
    pub fn find_masked_loads(&mut self, load: impl Fn(u32, u32, SiteId) -> Option<GlobalAccess>) {
        for Draft { site, last, step } in &mut self.drafts {
            if step.kind == StepKind::Fill
                && let Some(load) = load(*last, step.block, *site)
            {
                (step.kind, step.load) = (StepKind::MaskedOff, Some(load));
            }
        }
    }

    pub fn prepare_reads(&mut self) {
        self.reads.sort_unstable_by(|a, b| b.cmp(a));
        self.reads.dedup();
    }

    /// Reads the cells that are due.
    pub fn read(&mut self, now: Moment, peek: &mut Peek<'_>) {
        while let Some((due, cell, at)) = self.reads.pop_if(|read| read.0 <= now) {
            if let Some((bits, is_defined)) = (due == now).then(|| peek(cell)).flatten() {
                let value = Value { dtype: cell.dtype, bits, is_defined, bit: cell.bit };
                self.drafts[at as usize].step.values.push(value);
            }
        }
    }

    /// The steps that have values, with the reduced ones last. A move is left out where its line has
    /// anything else to show.
    pub fn finish(mut self, program: &Program) -> Vec<Step> {
        self.drafts.retain(|draft| !draft.step.values.is_empty());
        self.drafts.sort_by_key(|draft| draft.step.is_reduced);
        let place = |draft: &Draft| (program.site(draft.site), draft.step.is_reduced);
        let others = self.drafts.iter().filter(|draft| draft.step.kind != StepKind::Move);
        let mut shown: BTreeSet<_> = others.map(place).collect();
        let mut steps: Vec<Step> = Vec::new();
        for draft in self.drafts {
            if draft.step.kind == StepKind::Move && !shown.insert(place(&draft)) {
                continue;
            }
            let mut step = Step {
                site: program.site(draft.site).cloned(),
                expression: program.expression(draft.site).map(|it| it.to_string()),
                ..draft.step
            };
            step.values.reverse();
            // One masked load may fill some lanes and pad others.
            let name = |it: &Step| (it.site.clone(), it.is_reduced, it.load.is_some());
            match steps.iter_mut().find(|known| step.load.is_some() && name(known) == name(&step)) {
                Some(known) => known.values.append(&mut step.values),
                None => steps.push(step),
            }
        }
        steps
    }
}
