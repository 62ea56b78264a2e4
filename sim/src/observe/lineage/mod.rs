//! Element-by-element data flow, for `--why` and `--numerics`.
//!
//! While a launch is traced, each operation hands over a *rule*: a function that lists which results
//! it writes from which sources (see [`Links`]). A rule holds only what the operation was told, such
//! as addresses, masks and indices, so it is small and can be applied later.
//!
//! `--numerics` applies each rule at once, and compares results with operands. `--why` computes a
//! dynamic backward slice, in three runs that leave the tensors alone. The first [searches](search)
//! for the blocks that write the element. The second keeps the rules of those blocks, which are then
//! applied [from last to first](slice). The third reads the values of the steps that were found.

mod links;
mod numerics;
pub(crate) mod scalars;
mod search;
mod slice;
mod steps;

use std::collections::BTreeSet;

pub(crate) use links::{Cell, File, Links, Math, Operation, Peek, Rule, Source};
use tiletime_isa::instr::Access;
use tiletime_isa::limits::TRACED_OPERATIONS;
use tiletime_isa::{Loss, Program, Region, SiteId};

use self::numerics::Census;
use self::search::Search;
use self::slice::{Event, Journal, Slice};
use self::steps::{Moment, Steps};
use crate::launch::{Element, LaunchError, Lineage};
use crate::plan::Plan;

/// Where an operation runs.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub block: u32,
    pub pipe: usize,
    pub site: SiteId,
    /// The operation that issued it, unless a scalar unit runs it.
    pub issue: Option<u32>,
}

/// Follows the operations of one launch.
pub(crate) struct Tracer {
    /// The blocks that it follows; `None` for all.
    blocks: Option<BTreeSet<u32>>,
    /// The operations so far, which is also the number of the latest.
    count: u32,
    task: Task,
}

enum Task {
    Numerics(Census),
    Search(Search),
    Journal(Element, Journal),
    /// What the journal has become at the end of its launch.
    Sliced(Slice),
    Values(Steps),
}

impl Tracer {
    pub fn numerics() -> Tracer {
        Tracer { blocks: None, count: 0, task: Task::Numerics(Census::default()) }
    }

    #[inline]
    pub fn follows(&self, block: u32) -> bool {
        self.blocks.as_ref().is_none_or(|blocks| blocks.contains(&block))
    }

    /// The number of the next operation.
    pub fn next(&self) -> u32 {
        self.count.saturating_add(1)
    }

    /// Takes in an operation that is about to run.
    pub fn begin(&mut self, origin: Origin, rule: impl Rule, peek: &mut Peek<'_>) {
        self.count = self.next();
        match &mut self.task {
            Task::Numerics(census) => census.begin(origin, &rule, peek),
            Task::Journal(_, journal) if self.count <= TRACED_OPERATIONS => {
                journal.events.push(Event { origin, rule: Box::new(rule) })
            }
            Task::Values(steps) => steps.read(Moment::before(self.count), peek),
            _ => {}
        }
    }

    /// Looks at the results of the latest operation.
    pub fn end(&mut self, peek: &mut Peek<'_>) {
        match &mut self.task {
            Task::Numerics(census) => census.end(peek),
            Task::Values(steps) => steps.read(Moment::after(self.count), peek),
            _ => {}
        }
    }

    /// Notes an access to a tensor, by any block.
    #[cold]
    pub fn note(&mut self, plan: &Plan, (block, site): (u32, SiteId), access: &Access) {
        let is_followed = self.follows(block);
        match &mut self.task {
            Task::Search(search) => search.note(plan, (block, site), access),
            Task::Journal(_, journal) => {
                journal.note(plan, (self.count, block, site), access, is_followed)
            }
            _ => {}
        }
    }

    /// Does what needs the plan once the launch has ended, and returns what `--numerics` has found.
    pub fn finish(&mut self, plan: &Plan) -> Option<Vec<Loss>> {
        match &mut self.task {
            Task::Numerics(census) => return Some(census.losses(plan)),
            Task::Search(search) => {
                let tensors = (0..=u16::MAX).take(plan.regions.tensors.len());
                search.controlling =
                    tensors.filter(|&it| plan.flow.controls(Region::Tensor(it))).collect();
            }
            Task::Journal(element, journal) if self.count <= TRACED_OPERATIONS => {
                self.task = Task::Sliced(journal.slice(plan, *element, self.blocks.as_ref()));
            }
            _ => {}
        }
        None
    }
}

/// The lineage of `element`. `run` launches the program with a tracer, on copies of its tensors.
pub(crate) fn explain(
    program: &Program,
    element: Element,
    mut run: impl FnMut(&mut Option<Box<Tracer>>) -> Result<(), LaunchError>,
) -> Result<Lineage, LaunchError> {
    let mut pass = |blocks, task| {
        let mut tracer = Some(Box::new(Tracer { blocks, count: 0, task }));
        run(&mut tracer).map(|()| tracer.map(|tracer| tracer.task))
    };
    let Some(Task::Search(Search { writers, nearest, controlling, .. })) =
        pass(Some(BTreeSet::new()), Task::Search(Search::new(element)))?
    else {
        unreachable!("a launch gives its tracer back")
    };
    if writers.is_empty() {
        return Ok(Lineage { steps: Vec::new(), nearest, controlling });
    }
    // Most elements owe nothing to other blocks than those that store them.
    for blocks in [Some(writers), None] {
        match pass(blocks.clone(), Task::Journal(element, Journal::default()))? {
            Some(Task::Sliced(Slice::Whole(steps))) => {
                let Some(Task::Values(steps)) = pass(blocks, Task::Values(steps))? else { break };
                return Ok(Lineage { steps: steps.finish(program), nearest: None, controlling });
            }
            Some(Task::Sliced(Slice::NeedsOtherBlocks)) => {}
            _ => break,
        }
    }
    Err(LaunchError::Invalid(format!(
        "the blocks behind this element run more than {TRACED_OPERATIONS} operations; try a smaller input"
    )))
}
