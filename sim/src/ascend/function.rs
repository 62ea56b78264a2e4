//! Vector functions: sub-programs that run as one instruction on pipe V.
//!
//! An executor gets the function's flat code, a [`Frame`] that already holds its constants and
//! captured scalars, and the [`Port`] through which it reaches memory and the checks.

use std::collections::BTreeMap;

use tiletime_isa::event::Amounts;
use tiletime_isa::instr::Access;
use tiletime_isa::recording::{self, Work};
use tiletime_isa::{Code, SiteId, VectorKind};
use tiletime_models::simd::{FunctionTime, Simd};
use tiletime_models::simt::Simt;
use tiletime_models::{Cost, Ticks};

use super::{Block, simd, simt};
use crate::checks::{Halt, Port, no_registers};
use crate::code::Frame;
use crate::observe::lineage::scalars;
use crate::scalar::{Call, stop_where_recorded};
use crate::timing::{Timed, Transfer};

/// What the executors keep from one function to the next, to save allocation and repeated work.
#[derive(Default)]
pub(super) struct Scratch {
    frame: Frame,
    simd: simd::Scratch,
    simt: simt::Scratch,
    /// The times of a recording's SIMD works, by their numbers.
    recorded: BTreeMap<u32, FunctionTime>,
}

/// What a function took.
#[derive(Default)]
pub(super) struct Spent {
    pub cost: Cost,
    /// The part of that which bank conflicts added.
    pub conflicts: Ticks,
    /// Roughly the nanoseconds that a host takes for it, with its values.
    pub effort: u64,
    /// The bytes that its threads move to and from global memory.
    pub global_bytes: u64,
}

pub(super) fn run(
    block: &mut Block<'_>,
    pipe: usize,
    call: &Call,
    site: SiteId,
) -> Result<(), Halt> {
    let (plan, scratch) = (block.state.plan, &mut block.scratch.family.functions);
    let port = &mut block.state.port(pipe, site, false);
    port.observers.touches.clear();
    port.observers.recorder.iter_mut().for_each(|recorder| recorder.begin_function());
    let ended = match call {
        Call::Compiled { function, captured, taints } => {
            port.values = plan.options.values || plan.flow.function_controls(function.index);
            let frame = &mut scratch.frame;
            frame.restart(&function.code);
            let registers = || function.captures.iter().map(|&(_, register)| register);
            registers().zip(captured).for_each(|(register, &bits)| frame.set(register, bits));
            registers()
                .zip(taints)
                .for_each(|(register, &taints)| frame.set_taints(register, taints));
            port.taint_unset(&function.code, frame);
            if port.is_traced() {
                let threads =
                    if let VectorKind::Simt(shape) = function.kind { shape } else { [1; 3] };
                let threads = threads.into_iter().fold(1, u32::saturating_mul) as u16;
                let rule =
                    scalars::start_rule(port.observers.issue, registers().collect(), threads);
                port.begin_traced(site, &mut no_registers, rule);
            }
            match function.kind {
                VectorKind::Simd => simd::run(function, frame, port, &mut scratch.simd),
                VectorKind::Simt(shape) => {
                    simt::run(&function.code, shape, frame, port, &mut scratch.simt)
                }
            }
        }
        Call::Recorded(function) => replay(function, port, &mut scratch.recorded),
    };
    let core = plan.core_id(port.actor.block, plan.pipes[pipe].core);
    port.observers.recorder.iter_mut().for_each(|recorder| recorder.end_function(core));
    let Spent { cost, conflicts, effort, global_bytes } = ended?;
    block.pacer.spend(effort);
    let (pipes, touches) = (&mut block.state.pipes, &mut block.state.observers.touches);
    // The threads' addresses are not followed through L2, so all of a cold launch's count as misses.
    let action = match global_bytes > 0 && !plan.options.warm {
        true => Timed::Transfer(Box::new(Transfer::past_l2(cost, global_bytes))),
        false => Timed::Work(cost),
    };
    let bytes = u32::try_from(global_bytes).unwrap_or(u32::MAX);
    pipes.work(pipe, action, Amounts { conflicts, bytes, ..Amounts::default() }, &[]);
    pipes.stream.notes[pipe].back_mut().into_iter().for_each(|note| note.touches.append(touches));
    Ok(())
}

/// Holds a recorded function's accesses to the checks, and times its work on this chip.
fn replay(
    function: &recording::Function,
    port: &mut Port<'_, '_>,
    times: &mut BTreeMap<u32, FunctionTime>,
) -> Result<Spent, Halt> {
    let recording = port.plan.recording.as_deref().expect("only a tape queues a recorded function");
    for access in &function.accesses {
        let address = port.resolve(access.pointer as u64, access.site)?;
        let (kind, pattern) = (access.kind, access.pattern.clone());
        port.check(&Access { kind, address, pattern }, access.alignment, access.site);
    }
    let Some((number, work)) =
        function.work.and_then(|it| Some((it, recording.works.get(it as usize)?)))
    else {
        return Err(stop_where_recorded(port, recording));
    };
    let spent = match work {
        Work::Simd(path) => {
            let simd = simd_unit(port)?;
            let time = times.entry(number).or_insert_with(|| simd.time(path));
            Spent { cost: time.cost, conflicts: time.conflicts, ..Spent::default() }
        }
        Work::Simt(counts) => Spent {
            cost: simt::unit(port, counts.threads.into())?.cost(counts, port.plan.options.warm),
            global_bytes: Simt::global_bytes(counts),
            ..Spent::default()
        },
    };
    note_work(port, work);
    Ok(spent)
}

/// The chip's SIMD pipeline. Without one the launch ends.
pub(super) fn simd_unit<'a>(port: &mut Port<'a, '_>) -> Result<&'a Simd, Halt> {
    let chip = port.chip();
    chip.simd.as_ref().ok_or_else(|| {
        port.fail(Code::Illegal, format!("{} has no SIMD vector functions", chip.name), port.site)
    })
}

/// Tells the observers what the time of the function in progress depends on.
pub(super) fn note_work(port: &mut Port<'_, '_>, work: &Work) {
    port.observers.recorder.iter_mut().for_each(|recorder| recorder.note_work(work));
}
