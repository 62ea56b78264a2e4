//! Huawei Ascend: cube and vector cores, whose pipes are ordered by flags and buffer locks.

mod checks;
mod data;
mod function;
mod hardware;
mod l1_banks;
mod lineage;
mod prepared;
mod simd;
mod simt;
mod staged;
mod sync;
mod taint;
mod values;

use std::sync::Arc;

use tiletime_isa::instr::{Group, Instr};
use tiletime_isa::{Pipe, SiteId};

use self::prepared::Prepared;
use self::sync::SyncWork;
use crate::checks::Halt;
use crate::execute::{self, Awaited, Family, Issuer, Memo, Scope, StatePart};
use crate::lanes::taint::Taint;
use crate::scalar::Call;
use crate::timing::TimingPlugin;

pub(crate) struct Ascend;

type Block<'w> = execute::Block<'w, Ascend>;

pub(crate) enum Work {
    /// With the taint of the number that it carries.
    Data(Arc<Prepared>, Taint),
    Function(Call),
    Sync(SyncWork),
}

#[derive(Default)]
pub(crate) struct Scratch {
    prepared: Memo<Prepared>,
    values: values::Scratch,
    taints: taint::Scratch,
    functions: function::Scratch,
}

impl TimingPlugin for Ascend {}

impl Family for Ascend {
    type Work = Work;
    type Scratch = Scratch;

    const HAS_PARALLEL_PHASE: bool = true;
    const FOLDS_LOOPS: bool = true;

    fn walk_state(parts: &mut Self::Parts<'_>, visit: &mut dyn FnMut(StatePart<'_>)) {
        parts.flags.iter_mut().for_each(|(_, flags)| flags.walk(visit));
        parts.locks.iter_mut().for_each(|(_, locks)| locks.walk(visit));
        parts.unit_flags.iter_mut().for_each(|(_, bits)| bits.walk(visit));
        parts.l1_loads.iter().for_each(|(_, loads)| loads.walk(visit));
    }

    fn finish(block: &mut Block<'_>) {
        sync::report_leftovers(block);
    }

    #[inline]
    fn reissue(block: &mut Block<'_>, issuer: &Issuer<'_>) -> Option<Result<(), Halt>> {
        let work = block.scratch.family.prepared.get(issuer)?;
        Some(data::hand_over(block, issuer, work, |shared| shared))
    }

    #[inline]
    fn issue(block: &mut Block<'_>, issuer: &Issuer<'_>, instr: Instr) -> Result<(), Halt> {
        match instr.group() {
            Group::Flag(op) => sync::issue(block, issuer.core, op, issuer.site),
            _ => data::issue(block, issuer, instr),
        }
    }

    fn call(block: &mut Block<'_>, core: usize, call: Call, site: SiteId) -> Result<(), Halt> {
        let pipe = block.state.pipe(core, Pipe::V, site)?;
        block.submit(pipe, Work::Function(call))
    }

    #[inline]
    fn is_ready(block: &Block<'_>, pipe: usize, work: &Work) -> bool {
        match work {
            Work::Data(data, _) => sync::unit_flags::are_ready(block, &data.instr),
            Work::Function(_) => true,
            Work::Sync(work) => sync::is_ready(block, pipe, work),
        }
    }

    #[inline]
    fn scope(block: &Block<'_>, work: &Work) -> Option<Scope> {
        let plan = block.state.plan;
        match work {
            Work::Data(data, _) => Some(data.scope),
            Work::Function(Call::Compiled { function, .. })
                if !plan.flow.function_shares(function.index) =>
            {
                Some(Scope::Local)
            }
            Work::Function(_) => Some(Scope::Shared),
            Work::Sync(work) => work.scope(),
        }
    }

    #[inline]
    fn run(block: &mut Block<'_>, pipe: usize, work: Work, site: SiteId) -> Result<(), Halt> {
        match work {
            Work::Data(data, taint) => return data::run(block, &data, taint, site),
            Work::Function(call) => return function::run(block, pipe, &call, site),
            Work::Sync(work) => sync::run(block, pipe, work, site),
        }
        Ok(())
    }

    fn awaited(block: &Block<'_>, pipe: usize, work: &Work) -> Awaited {
        match work {
            Work::Data(data, _) => sync::unit_flags::awaited(&data.instr),
            Work::Sync(work) => sync::awaited(block, pipe, work),
            Work::Function(_) => Awaited::own("its turn", None),
        }
    }

    fn answers(
        block: &Block<'_>,
        (waiter, wait): (usize, &Work),
        (sender, signal): (usize, &Work),
    ) -> bool {
        match (wait, signal) {
            (Work::Sync(wait), Work::Sync(signal)) => sync::answers(block, wait, signal),
            (Work::Data(..), Work::Data(data, _)) => {
                sender != waiter && matches!(data.instr, Instr::Mmad(_) | Instr::Fixpipe(_))
            }
            _ => false,
        }
    }
}
