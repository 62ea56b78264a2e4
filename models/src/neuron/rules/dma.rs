//! The operands of transfers.

use tiletime_isa::Pipe;
use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Alu, Dge, DmaCopy, SendRecv};

use super::shapes::alike;
use super::{GPSIMD_DMA_LIMIT, Neuron, Rule, typed};

/// With strides of zero, bounds alone do not limit the work. These lie beyond what SBUF can hold.
const REPEAT_LIMIT: usize = 1 << 25;
const INDEX_LIMIT: usize = 1 << 20;

fn trigger(neuron: &Neuron, engine: Pipe, dge: Dge) -> Rule {
    ensure!(engine.dma_queue().is_some(), "sync, scalar or gpsimd triggers it, not {engine}");
    ensure!(neuron.dma.descriptors.contains_key(&dge), "the chip has no `{dge}` descriptors");
    ensure!(dge != Dge::Swdge || engine == Pipe::GpSimd, "gpsimd builds `swdge` descriptors");
    ensure!(dge != Dge::Hwdge || engine != Pipe::GpSimd, "sync or scalar triggers `hwdge`");
    Ok(())
}

pub(super) fn copy(neuron: &Neuron, op: &DmaCopy) -> Rule {
    trigger(neuron, op.engine, op.dge)?;
    let (to, from, classes) = (op.dst.elements(), op.src.elements(), neuron.dma.priorities);
    ensure!(to == from, "`dst` has {to} elements, and `src` {from}");
    let has_room = op.scatter.is_some() || op.dst.bytes().1.span() >= to as u64;
    ensure!(has_room || to <= REPEAT_LIMIT, "it writes the same bytes over and over");
    ensure!(op.priority < classes, "`priority` must be below {classes}");
    ensure!(op.dge != Dge::Hwdge || op.dst.dtype() == op.src.dtype(), "`hwdge` cannot cast");
    ensure!(!op.transpose || op.src.axes().len() > 1, "a transpose has two axes");
    ensure!(op.gather.is_none() || op.scatter.is_none(), "it cannot both gather and scatter");
    op.indirect().map_or(Ok(()), |(moved, indices)| indirect(op, moved, indices))
}

fn indirect(op: &DmaCopy, moved: &View, indices: &View) -> Rule {
    let count = indices.elements();
    ensure!(count <= INDEX_LIMIT, "it has {count} indices, and the most is {INDEX_LIMIT}");
    ensure!(
        op.scatter.is_none() || moved.elements() <= REPEAT_LIMIT,
        "it scatters more than SBUF holds"
    );
    ensure!(!op.hold, "a sum cannot be held under indices");
    ensure!(op.dge != Dge::None, "run-time addresses need `swdge` or `hwdge`");
    ensure!(count == 1 || op.dge == Dge::Swdge, "only `swdge` takes an index for each row");
    let reach = op.index_limit.saturating_mul(op.index_stride);
    ensure!(reach <= 1 << 40, "its indices reach beyond any memory");
    let mut leading = moved.axes().iter().scan(1, |steps, axis| {
        *steps *= axis.count as usize;
        Some(*steps)
    });
    let has_spare = op.transpose && count >= moved.rows();
    let fits = count == 1 || has_spare || leading.any(|steps| steps == count);
    ensure!(fits, "{count} indices do not match the leading axes of what they move");
    Ok(())
}

pub(super) fn swap(neuron: &Neuron, op: &SendRecv) -> Rule {
    ensure!(neuron.paired, "its cores do not work in pairs");
    trigger(neuron, op.engine, Dge::None)?;
    ensure!(
        !op.op.is_bitwise() && op.op != Alu::Average,
        "`{}` is not one of its operators",
        op.op
    );
    if op.gpsimd_dma {
        ensure!(neuron.dma.gpsimd_gb_per_s.is_some(), "GpSimd has no DMA of its own");
        let fits = op.src.row_len() <= GPSIMD_DMA_LIMIT;
        ensure!(fits, "GpSimd's DMA moves {GPSIMD_DMA_LIMIT} elements of a partition at most");
    }
    alike(&op.dst, "src", &op.src).and(typed("dst", &op.dst, &[op.src.dtype()]))
}
