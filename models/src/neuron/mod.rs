//! A NeuronCore (AWS Trainium): what each generation allows, and what it costs.
//!
//! Times are in cycles of the engine concerned, unless a name ends in `_ns`.
//!
//! The mechanisms of time, with those that AWS does not state marked as inferred:
//!
//! - Vector, Scalar, GpSimd: An instruction holds its engine for an overhead plus a cost for each
//!   element of one partition, on that engine's clock, and takes effect somewhat later.
//! - Fast modes: From Trn2, Vector copies and `tensor_scalar` run 2x within SBUF, and 4x on contiguous
//!   16-bit floats. Two such inputs run 2x. Strides above 16 bytes cost more, and most where they
//!   write parts of words.
//! - Dependence: An instruction that reads what the one before it wrote waits for that to finish, and
//!   for a semaphore.
//! - Tables: Scalar loads a table for a function outside the current one. It takes the table that lasts
//!   longest, and loads it ahead of any wait (inferred).
//! - Ports: Vector and Scalar take turns on a PSUM bank, and on Trn1 on all of PSUM. Vector and GpSimd
//!   take turns on SBUF on Trn1, and later when Vector reads more than 4 bytes a cycle (inferred).
//! - Tensor: A multiply streams a column a cycle, or in fp32 two passes at two cycles. The next
//!   stationary operand loads meanwhile, but on Trn1 not in fp32 (inferred). Disjoint tiles of the
//!   array work at once.
//! - Warm-up: From Trn2 the array starts at half rate. It is warm for a window of 8,192 cycles if it
//!   worked through most of the one before, or through half of it when already warm (inferred).
//! - Descriptors: `none` holds the engine briefly, `swdge` holds GpSimd for all of the work, and
//!   `hwdge` holds its queue's generator, which feeds the DMA engines one transfer at a time
//!   (inferred).
//! - DMA engines: Each of 16 serves eight partitions, and takes time for each transfer, for its bytes,
//!   and for each descriptor. From Trn2, descriptors that write neighbouring elements
//!   of HBM one at a time take 100 ns each. Queues take turns in bursts, which `priority` shortens
//!   (inferred). Both cores share HBM.
//! - Launch: `launch_us` is the fixed part of the profiler's `total_time`. Under `nki.benchmark`, which
//!   does not profile, it is `neuron.unprofiled_launch_us`.

mod array;
mod compiler;
mod dma;
mod lanes;
mod rules;
mod units;

use std::collections::BTreeMap;

pub use array::{Array, ArrayDemand};
pub use compiler::Compiler;
pub use dma::{DMA_ENGINES, Descriptors, Dma, TransferDemand};
pub use lanes::{Engine, LaneDemand, Modes, PORTS};
pub use rules::ranges::InputRange;
use serde::{Deserialize, Serialize};
use tiletime_isa::instr::neuron::Function;
use tiletime_isa::instr::{Group, Instr, TransferInstr};
use tiletime_isa::{CoreKind, DType, Pipe, Space};

use crate::{Chip, Cost, NotOnChip, Placement, Ticks};

/// The engines of a NeuronCore, and the rules of its generation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Neuron {
    /// The version of the core, which kernels can ask for: 2 on Trn1.
    pub generation: u8,
    /// The number of semaphores.
    pub semaphores: u32,
    /// From the end of an engine's work to the start of an instruction that waits for it.
    pub semaphore_ns: f64,
    /// The same between two cores.
    pub remote_ns: f64,
    /// What a launch costs in place of the chip's `launch_us` when no profiler watches it.
    pub unprofiled_launch_us: f64,
    /// Whether two cores can work as one, with barriers and `sendrecv`.
    pub paired: bool,
    /// The bytes of one PSUM bank in each partition.
    pub psum_bank_bytes: u64,
    /// The element types.
    pub types: Vec<DType>,
    /// The Tensor engine.
    pub array: Array,
    /// Vector, Scalar and GpSimd.
    pub engines: BTreeMap<Pipe, Engine>,
    /// What some operands do to their speed.
    pub modes: Modes,
    /// Scalar's functions.
    pub activation: Tables,
    /// The DMA engines.
    pub dma: Dma,
    /// The policies of the NKI compiler.
    #[serde(default = "Compiler::built_in")]
    pub compiler: Compiler,
}

/// Scalar holds one table of functions at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tables {
    /// The time to load another.
    pub load: f64,
    /// The functions that every table has.
    pub common: Vec<Function>,
    /// What each table has besides.
    pub tables: Vec<Vec<Function>>,
    /// Whether the two operators before the function can be others than multiply and add.
    pub free_operators: bool,
}

impl Tables {
    /// A bit for each table that has `function`.
    pub fn holding(&self, function: Function) -> u64 {
        let has = |table: &Vec<_>| self.common.contains(&function) || table.contains(&function);
        self.tables.iter().take(64).rev().fold(0, |bits, table| bits << 1 | u64::from(has(table)))
    }
}

/// What an instruction asks of a NeuronCore, before the state of the core has its say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// Work for Vector, Scalar or GpSimd.
    Lanes(LaneDemand),
    /// Work for the Tensor engine.
    Array(ArrayDemand),
    /// A transfer, and its trigger.
    Transfer(TransferDemand),
}

impl Chip {
    /// The NeuronCore, on a chip that has one.
    pub fn neuron(&self) -> Result<&Neuron, NotOnChip> {
        self.neuron.as_ref().ok_or_else(|| NotOnChip("has no NeuronCore".into()))
    }

    /// The sizes that an NKI kernel may ask for, by name, on a chip that can run one.
    pub fn nki_target(&self) -> Option<BTreeMap<&'static str, u64>> {
        let neuron = self.neuron.as_ref()?;
        let (sbuf, psum) = (self.memories.get(&Space::Sbuf)?, self.memories.get(&Space::Psum)?);
        Some(BTreeMap::from([
            ("generation", neuron.generation.into()),
            ("sbuf_bytes", sbuf.capacity),
            ("sbuf_alignment", sbuf.alignment),
            ("psum_bytes", psum.capacity),
            ("psum_alignment", psum.alignment),
            ("psum_bank_bytes", neuron.psum_bank_bytes),
            ("bn_stats_elements", rules::BN_STATS_LIMIT as u64),
        ]))
    }

    /// The chip as a benchmark sees it that does not profile.
    pub fn unprofiled(&self) -> Chip {
        let launch_us = self.neuron.as_ref().map_or(self.launch_us, |of| of.unprofiled_launch_us);
        Chip { launch_us, ..self.clone() }
    }

    /// From a signal to the end of a wait for it in another block.
    pub fn launch_latency(&self) -> Ticks {
        match &self.neuron {
            Some(neuron) => self.nanoseconds(neuron.remote_ns),
            None => Ticks::from_cycles(self.sync.launch_latency),
        }
    }

    /// A time in nanoseconds.
    pub fn nanoseconds(&self, ns: f64) -> Ticks {
        Ticks::from_cycles(ns * self.clock_mhz / 1000.0)
    }

    /// Holds a NeuronCore's data instruction to this generation's rules, and prices it.
    pub fn demand(&self, instr: &Instr) -> Result<Demand, NotOnChip> {
        let neuron = self.neuron()?;
        let engine = rules::check(neuron, instr)?;
        Ok(match instr.group() {
            Group::Transfer(TransferInstr::DmaCopy(op)) => {
                Demand::Transfer(neuron.dma.copy(self, op))
            }
            Group::Transfer(TransferInstr::SendRecv(op)) => {
                Demand::Transfer(neuron.dma.swap(self, op))
            }
            _ if engine == Pipe::Tensor => Demand::Array(neuron.array.demand(instr)?),
            _ => Demand::Lanes(lanes::demand(self, neuron, engine, instr)?),
        })
    }

    /// The documented rules that an instruction breaks although [`Chip::demand`] takes it.
    pub fn warnings(&self, instr: &Instr) -> Vec<String> {
        self.neuron.as_ref().map_or(Vec::new(), |neuron| rules::warnings(neuron, instr))
    }

    /// The time on a warm core with its table loaded. A transfer is placed on its DMA queue.
    pub(crate) fn place_on_neuron(&self, instr: &Instr) -> Result<Placement, NotOnChip> {
        let (pipe, cost) = match self.demand(instr)? {
            Demand::Lanes(work) => (work.engine, work.cost),
            Demand::Array(work) => {
                let interval = work.multiply.max(work.load);
                let latency = work.load + work.multiply + work.drain - interval;
                (Pipe::Tensor, Cost { interval, latency })
            }
            Demand::Transfer(work) => {
                let interval = work.moving.max(work.generating).max(work.trigger);
                let whole = work.trigger + work.generating.max(work.moving) + work.latency;
                (work.queue, Cost { interval, latency: whole - interval })
            }
        };
        Ok(Placement { core: CoreKind::Neuron, pipe, cost })
    }
}
