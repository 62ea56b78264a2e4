//! `dma_copy`, whose footprint can depend on indices in SBUF.

use bevy_ecs::prelude::Component;
use tiletime_isa::event::Amounts;
use tiletime_isa::instr::neuron::{DmaCopy, OobMode, TRANSFER_INCREMENT};
use tiletime_isa::instr::{AccessKind, Footprint, Geometry, Instr, View};
use tiletime_isa::{SiteId, Space};
use tiletime_models::neuron::TransferDemand;
use tiletime_models::{Cost, Ticks};

use super::timing::Claim;
use super::values::{self, Held, Pieces};
use super::{Block, Prepared, checks, lineage, taint};
use crate::checks::{Halt, no_registers, scatter};
use crate::lanes::taint::Taint;
use crate::timing::Timed;

/// The most rows of a transfer that are skipped one by one.
const SKIPPED_ROW_LIMIT: usize = 1 << 16;

/// What the DMA engines keep from one transfer to the next.
#[derive(Component, Default)]
pub(crate) struct DmaState {
    sums: Held<f32>,
    taints: Held<Taint>,
}

/// `view` in `count` equal parts along its leading axes, whose counts multiply to that.
fn split(view: View, count: usize) -> Vec<View> {
    let (mut starts, mut pairs) = (vec![view.at], Vec::new());
    for (index, axis) in view.axes().iter().enumerate() {
        let steps = if starts.len() < count { axis.count } else { 1 };
        let along = |start: tiletime_isa::Address| {
            (0..steps).map(move |step| start.offset(i64::from(step) * view.stride_bytes(index)))
        };
        starts = starts.into_iter().flat_map(along).collect();
        pairs.push((u64::from(axis.count / steps), i64::from(axis.stride)));
    }
    let geometry = Geometry::new(view.dtype(), &pairs).expect("a part is smaller than the whole");
    starts.into_iter().map(|at| View { at, geometry }).collect()
}

/// Has an engine trigger a transfer, and returns the pipe of the queue that takes it over.
/// `source` is the tensor that it loads from.
pub(super) fn trigger(
    block: &mut Block<'_>,
    pipe: usize,
    demand: TransferDemand,
    source: Option<u16>,
    site: SiteId,
) -> Result<usize, Halt> {
    let queue = block.state.pipe(block.state.plan.pipes[pipe].core, demand.queue, site)?;
    block
        .state
        .pipes
        .step(pipe, Timed::Work(Cost { interval: demand.trigger, latency: Ticks::ZERO }));
    let signal = block.state.pipes.release(pipe, false);
    block.state.pipes.acquire(queue, signal, Ticks::ZERO);
    let claim = Timed::Claim(Box::new(Claim::Transfer(demand)));
    block.state.pipes.work(queue, claim, Amounts { source, ..Amounts::default() }, &[]);
    Ok(queue)
}

pub(super) fn run(
    block: &mut Block<'_>,
    pipe: usize,
    Prepared { instr, warnings, .. }: &Prepared,
    op: &DmaCopy,
    demand: TransferDemand,
    site: SiteId,
) -> Result<(), Halt> {
    let queue = trigger(block, pipe, demand, op.src.at.tensor(), site)?;
    if let Some(from) = pieces(block, queue, instr, op, (op.src, op.gather), site)?
        && let Some(to) = pieces(block, queue, instr, op, (op.dst, op.scatter), site)?
    {
        if op.scatter.is_some() && block.state.plan.options.checks {
            let places = to.iter().zip(0..).filter_map(|(&it, row)| Some((it?.at, row)));
            let mut port = block.state.port(queue, site, true);
            let mut places: Vec<_> = places.collect();
            scatter::check(&mut port, ("rows", site), &mut places, |_, _| false);
        }
        let mut footprint = Footprint::default();
        let written = if op.accumulate { AccessKind::Update } else { AccessKind::Write };
        for (kind, pieces) in [(AccessKind::Read, &from), (written, &to)] {
            for (at, pattern) in pieces.iter().flatten().map(View::bytes) {
                footprint.add(kind, at, pattern);
            }
        }
        block.state.pipes.touch(queue, &footprint);
        let port = &mut block.state.port(queue, site, true);
        checks::documented_rules(port, instr, warnings);
        checks::partly_skipped(port, op, &from);
        if checks::admit(port, instr, &footprint)? && port.values {
            let mut none = DmaState::default();
            let held = block.parts.dma.as_deref_mut().unwrap_or(&mut none);
            taint::follow_transfer(port, op, [&to, &from], &footprint, &mut held.taints);
            if port.is_traced() {
                let pieces = [to.clone(), from.clone()];
                let rule = lineage::transfer_rule(op.clone(), pieces, held.sums.has(op));
                port.begin_traced(site, &mut no_registers, rule);
            }
            values::transfer(op, [&to, &from], port.memories, &mut held.sums);
            port.end_traced(&mut no_registers);
        }
    }
    block.state.port(queue, site, true).after_writes();
    block.parts.semaphores.1.raise(&mut block.state.pipes, queue, op.semaphore, TRANSFER_INCREMENT);
    Ok(())
}

/// The parts of one operand, each where its index puts it; `None` if the indices cannot be read.
fn pieces(
    block: &mut Block<'_>,
    queue: usize,
    instr: &Instr,
    op: &DmaCopy,
    (view, indices): (View, Option<View>),
    site: SiteId,
) -> Result<Option<Pieces>, Halt> {
    let mut pieces = Pieces::from_buf([Some(view)]);
    if let Some(indices) = indices {
        let (mut footprint, (at, pattern)) = (Footprint::default(), indices.bytes());
        footprint.add(AccessKind::Read, at, pattern);
        let port = &mut block.state.port(queue, site, true);
        if !checks::admit(port, instr, &footprint)? {
            return Ok(None);
        }
        if let Some(location) = port.memories.locate(at, footprint[0].pattern.span()) {
            port.memories.commit(location, &footprint[0].pattern);
        }
        taint::check_indices(port, op, indices);
        let in_memory = values::indices(op, indices, port.memories);
        let indices = block.indices(queue, in_memory, site)?;
        let stride = (op.index_stride * view.element_bytes() as u64) as i64;
        let place = |(part, index): (View, i64)| {
            let inside = u64::try_from(index).is_ok_and(|index| index < op.index_limit);
            if !inside && op.oob == OobMode::Error {
                checks::transfer_index(&mut block.state.port(queue, site, true), op, view, index);
            }
            inside.then(|| View { at: part.at.offset(index * stride), ..part })
        };
        pieces = split(view, indices.len()).into_iter().zip(indices).map(place).collect();
    }
    if op.oob == OobMode::Skip && view.at.space == Space::Gm {
        let mut inside = |view: &View| {
            let (at, pattern) = view.bytes();
            block.state.memories.locate(at, pattern.span()).is_some()
        };
        if let [Some(whole)] = pieces[..]
            && !inside(&whole)
            && whole.rows() <= SKIPPED_ROW_LIMIT
        {
            pieces = split(whole, whole.rows()).into_iter().map(Some).collect();
        }
        pieces.iter_mut().for_each(|piece| *piece = piece.filter(&mut inside));
    }
    Ok(Some(pieces))
}
