//! The DMA engines. Each serves eight partitions, one descriptor for each contiguous run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Dge, DmaCopy, PARTITIONS, SendRecv};
use tiletime_isa::{PARTITION_PITCH, Pipe, Space};

use crate::{Chip, Ticks};

/// The DMA engines of a core.
pub const DMA_ENGINES: usize = 16;
const ENGINE_PARTITIONS: usize = PARTITIONS / DMA_ENGINES;

/// The DMA engines of a core.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dma {
    /// What one engine sustains, in 10^9 bytes a second.
    pub engine_gb_per_s: f64,
    /// The least time that an engine spends on a descriptor.
    pub descriptor_ns: f64,
    /// The same for one that writes a small part of a request to HBM beside the last one's part.
    #[serde(default)]
    pub partial_write_ns: f64,
    /// What each transfer adds to an engine's time, to fetch its descriptors and to signal.
    #[serde(default)]
    pub transfer_ns: f64,
    /// Set-up and signalling, which overlap other transfers.
    pub latency_ns: f64,
    /// The ways to build descriptors.
    pub descriptors: BTreeMap<Dge, Descriptors>,
    /// How many times longer a transpose takes from HBM.
    pub transpose_from_hbm: f64,
    /// The same from SBUF.
    pub transpose_from_sbuf: f64,
    /// How many times longer a transfer takes that adds to its destination.
    pub accumulating: f64,
    /// The classes of service.
    pub priorities: u8,
    /// What GpSimd's own DMA sustains, on chips that have it.
    #[serde(default)]
    pub gpsimd_gb_per_s: Option<f64>,
}

/// One way to build the descriptors of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptors {
    /// How long the triggering engine is held.
    pub trigger_ns: f64,
    /// What each descriptor adds to that.
    #[serde(default)]
    pub each_ns: f64,
    /// How long a generator then takes to feed the transfer to the DMA engines.
    #[serde(default)]
    pub generator_ns: f64,
    /// What each descriptor adds to its DMA engine's time.
    #[serde(default)]
    pub engine_ns: f64,
}

/// One transfer's use of a core.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransferDemand {
    /// The queue that it joins.
    pub queue: Pipe,
    /// How long it holds the engine that triggers it.
    pub trigger: Ticks,
    /// How long it holds its queue's descriptor generator.
    pub generating: Ticks,
    /// A bit for each DMA engine that it uses.
    pub engines: u16,
    /// How long it holds each of those.
    pub moving: Ticks,
    /// From the end of that to its semaphore.
    pub latency: Ticks,
    /// The bytes that it takes from HBM or puts there.
    pub hbm_bytes: u64,
    /// How many shares of the engines it gets against other queues.
    pub weight: u8,
}

fn bytes(view: &View) -> u64 {
    (view.elements() * view.element_bytes()) as u64
}

/// How many elements at a time lie side by side; in HBM, rows can join.
fn run_len(view: &View, indexed: bool) -> usize {
    let run = view.run_len();
    let joins = view.at.space == Space::Gm && !indexed && run == view.row_len();
    if joins && view.axes()[0].stride as usize == run { view.elements() } else { run }
}

/// The elements from the start of one descriptor to that of the next, if each moves `run` of them.
fn descriptor_step(view: &View, run: usize) -> u64 {
    let mut inner = 1;
    for axis in view.axes().iter().rev() {
        if inner * axis.count as usize > run {
            return u64::from(axis.stride.unsigned_abs()) * (run / inner) as u64;
        }
        inner *= axis.count as usize;
    }
    u64::from(u32::MAX)
}

/// The engines that serve a transfer, and the share of it that falls to the busiest.
fn spread(dst: &View, src: &View) -> (u16, f64) {
    let Some(view) = [dst, src].into_iter().find(|view| view.at.space.is_partitioned()) else {
        return (u16::MAX, 1.0 / DMA_ENGINES as f64);
    };
    let mut rows = [0u32; DMA_ENGINES];
    for row in 0..view.rows() {
        let partition = view.row(row).at as u64 / PARTITION_PITCH;
        rows[partition as usize / ENGINE_PARTITIONS % DMA_ENGINES] += 1;
    }
    let engines = rows.iter().rev().fold(0, |bits, &count| bits << 1 | u16::from(count > 0));
    (engines, f64::from(rows.into_iter().max().unwrap_or(0)) / view.rows().max(1) as f64)
}

impl Dma {
    pub(super) fn copy(&self, chip: &Chip, op: &DmaCopy) -> TransferDemand {
        let (dst, src) = (&op.dst, &op.src);
        let run = match op.transpose {
            true => run_len(dst, false),
            false => run_len(dst, op.scatter.is_some()).min(run_len(src, op.gather.is_some())),
        };
        let slowdown = match (op.transpose, src.at.space) {
            (true, Space::Gm) => self.transpose_from_hbm,
            (true, _) => self.transpose_from_sbuf,
            _ if op.accumulate => self.accumulating,
            _ => 1.0,
        };
        let in_hbm = [dst, src].into_iter().filter(|view| view.at.space == Space::Gm);
        TransferDemand {
            hbm_bytes: in_hbm.map(bytes).sum(),
            weight: self.priorities.saturating_sub(op.priority).max(1),
            ..self.transfer(chip, op.engine, op.dge, [dst, src], run, slowdown)
        }
    }

    pub(super) fn swap(&self, chip: &Chip, op: &SendRecv) -> TransferDemand {
        let run = op.src.run_len().min(op.dst.run_len());
        let demand = self.transfer(chip, op.engine, Dge::None, [&op.src, &op.dst], run, 1.0);
        match self.gpsimd_gb_per_s.filter(|_| op.gpsimd_dma) {
            Some(rate) => {
                let moving = chip.nanoseconds(bytes(&op.src) as f64 / rate);
                TransferDemand { engines: 0, moving, latency: Ticks::ZERO, ..demand }
            }
            None => demand,
        }
    }

    fn transfer(
        &self,
        chip: &Chip,
        engine: Pipe,
        dge: Dge,
        [dst, src]: [&View; 2],
        run: usize,
        slowdown: f64,
    ) -> TransferDemand {
        let (engines, share) = spread(dst, src);
        let descriptors = dst.elements().div_ceil(run.max(1)) as f64;
        let streaming = bytes(dst).max(bytes(src)) as f64 * slowdown / self.engine_gb_per_s;
        let built = self.descriptors[&dge];
        let is_partial = dst.at.space == Space::Gm
            && 2 * descriptor_step(dst, run) * (dst.element_bytes() as u64)
                < chip.global.request_bytes;
        let each_ns = self.descriptor_ns.max(if is_partial { self.partial_write_ns } else { 0.0 });
        let streaming = streaming + descriptors * built.engine_ns;
        TransferDemand {
            queue: engine.dma_queue().unwrap_or(Pipe::Dma),
            trigger: chip.nanoseconds(built.trigger_ns + built.each_ns * descriptors),
            generating: chip.nanoseconds(built.generator_ns),
            engines,
            moving: chip
                .nanoseconds(self.transfer_ns + share * streaming.max(descriptors * each_ns)),
            latency: chip.nanoseconds(self.latency_ns),
            hbm_bytes: 0,
            weight: self.priorities,
        }
    }
}
