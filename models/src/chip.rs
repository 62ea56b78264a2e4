//! A chip, as plain data. Times are in core cycles and sizes in bytes unless a name says otherwise.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tiletime_isa::instr::FractalOrder;
use tiletime_isa::{CoreKind, DType, Pipe, Reserve, Space, named_enum};

pub use crate::ascend::rules::OperandLimits;

/// Everything that the simulator knows of one chip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    /// The name that results carry.
    pub name: String,
    /// One line for listings.
    pub description: String,
    /// Whether no time at all has been measured on such a chip. Every output then says so.
    #[serde(default)]
    pub unmeasured: bool,
    /// The part's name in AscendNPU-IR, which compiles Triton kernels for it.
    #[serde(default)]
    pub compiler_target: Option<String>,
    /// The core clock.
    pub clock_mhz: f64,
    /// What a launch adds to the time between the first instruction and the last.
    pub launch_us: f64,
    /// What each core that it starts adds to that.
    #[serde(default)]
    pub launch_us_per_core: f64,
    /// What each group but one adds to a cold launch, as they fetch the kernel's code in turn.
    #[serde(default)]
    pub cold_us_per_group: f64,
    /// The most that they add together, if there is a limit.
    #[serde(default)]
    pub cold_us_limit: Option<f64>,
    /// The number of groups. A group (Ascend's AI Core) holds cores that can signal one another.
    pub groups: u32,
    /// The cores of a group.
    pub cores: BTreeMap<CoreKind, Core>,
    /// The on-chip memories.
    pub memories: BTreeMap<Space, Memory>,
    /// The ways in which bytes can move, by source and then by destination.
    #[serde(default)]
    pub paths: BTreeMap<Space, BTreeMap<Space, Path>>,
    /// L2 and HBM, which all cores share.
    pub global: Global,
    /// The scalar unit of every core.
    pub scalar: Scalar,
    /// That unit's pipeline, which times programs and the machine code in a vendor's trace.
    #[serde(default)]
    pub machine: Option<crate::machine::Machine>,
    /// Ascend's matrix unit.
    #[serde(default)]
    pub cube: Option<Cube>,
    /// The engines of a NeuronCore.
    #[serde(default)]
    pub neuron: Option<crate::neuron::Neuron>,
    /// Flags, locks and counters. A chip without this table has none of any.
    #[serde(default)]
    pub sync: Sync,
    /// The vector unit that works from UB to UB, on chips that have one.
    #[serde(default)]
    pub vector: Option<crate::vector::VectorUnit>,
    /// The pipeline of SIMD vector functions, on chips that have them.
    #[serde(default)]
    pub simd: Option<crate::simd::Simd>,
    /// The threads of SIMT vector functions, on chips that have them.
    #[serde(default)]
    pub simt: Option<crate::simt::Simt>,
    /// The rates of the vendor's operators. A class that has none is not timed.
    #[serde(default)]
    pub operators: BTreeMap<crate::OperatorClass, crate::OperatorRates>,
    /// For each mechanism that measured kernels exercise, its [spread](crate::Spread).
    #[serde(default)]
    pub spread: BTreeMap<crate::Mechanism, f64>,
    /// The same for compiled code that calls the vendor's library, which differs from release to release.
    #[serde(default)]
    pub library_spread: BTreeMap<crate::Mechanism, f64>,
}

/// One kind of core.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Core {
    /// How many a group has.
    pub per_group: u8,
    /// Its pipes, the scalar unit among them.
    pub pipes: BTreeMap<Pipe, PipeRules>,
}

/// One pipe of a core.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipeRules {
    /// The instructions that can wait to start before the scalar unit stalls.
    pub queue_depth: u32,
    /// Whether an instruction sees the effects of earlier ones on this pipe without a barrier.
    pub ordered: bool,
}

named_enum! {
    /// What has one of a memory.
    pub enum Owner {
        Cube = "cube",
        Vector = "vector",
        /// The cores of a group share it.
        Group = "group",
    }
}

/// One kind of on-chip memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// What has one.
    pub owner: Owner,
    /// The bytes that a kernel may use; in a partitioned memory, of each partition.
    pub capacity: u64,
    /// The further bytes that a compiler keeps for registers that vector functions spill.
    #[serde(default)]
    pub vf_stack_bytes: u64,
    /// The further bytes that it keeps for its library's scratch data.
    #[serde(default)]
    pub library_bytes: u64,
    /// What the addresses of instructions' operands must be a multiple of.
    pub alignment: u64,
    /// Whether the scalar unit can load and store here.
    #[serde(default)]
    pub scalar_access: bool,
    /// The pipe that fills it with a constant, if one can.
    #[serde(default)]
    pub fill_pipe: Option<Pipe>,
}

impl Memory {
    /// The bytes that a kernel may use which has freed these reserves.
    pub fn capacity_with(&self, freed: &BTreeSet<Reserve>) -> u64 {
        let bytes = |reserve: &Reserve| match reserve {
            Reserve::VectorStack => self.vf_stack_bytes,
            Reserve::Library => self.library_bytes,
            Reserve::Registers => 1024 * u64::from(self.owner == Owner::Vector),
        };
        self.capacity + freed.iter().map(bytes).sum::<u64>()
    }
}

/// A way from one memory to another. An isolated move takes `latency + bytes / bytes_per_cycle`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Path {
    /// The kind of core that issues the move.
    pub core: CoreKind,
    /// The pipe that makes it.
    pub pipe: Pipe,
    /// The rate of one core, with no other in its way.
    pub bytes_per_cycle: f64,
    /// The rate when the move transposes, if that is lower.
    #[serde(default)]
    pub transposing_bytes_per_cycle: Option<f64>,
    /// From the last byte's issue to its arrival; the next move need not wait for it. For global
    /// memory, that of an L2 hit.
    pub latency: f64,
    /// What each move adds to the time for which it holds the pipe.
    #[serde(default)]
    pub overhead: f64,
    /// The least time for which a move holds the pipe.
    #[serde(default)]
    pub min_interval: f64,
    /// The least time between two requests to global memory that hit L2, whatever their size.
    #[serde(default)]
    pub hit_interval: f64,
    /// The same, if that is longer, for a move with several requests to each line, which L2 serves in turn.
    /// Those are the pieces of unaligned rows, or rows that lie less than `largest_request_bytes` apart.
    #[serde(default)]
    pub same_line_interval: f64,
    /// What converting from ND to NZ takes for each request. It overlaps the requests, so the longer time counts.
    #[serde(default)]
    pub nd2nz_interval: f64,
    /// What that conversion also takes for each 32 bytes.
    #[serde(default)]
    pub nd2nz_block_interval: f64,
    /// The least time between requests that go to HBM: its latency over the requests that can be in flight.
    #[serde(default)]
    pub miss_interval: f64,
    /// The same for requests that bypass L2, if it differs: they wait for no line to be filled.
    #[serde(default)]
    pub bypass_interval: Option<f64>,
    /// What each other core that reads the same lines at once adds, for each `request_bytes`.
    #[serde(default)]
    pub same_line_wait: f64,
}

/// L2 and HBM.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Global {
    /// The size of HBM.
    pub hbm_capacity: u64,
    /// What HBM sustains for all cores together, in 10^9 bytes a second.
    pub hbm_gb_per_s: f64,
    /// What a read that misses L2 adds to a path's latency.
    pub hbm_latency: f64,
    /// What the slowest request of a read adds to that when HBM is fully loaded.
    #[serde(default)]
    pub hbm_tail_latency: f64,
    /// That load is a mean over about so many cycles: long beside a burst, and short beside a kernel.
    #[serde(default = "hbm_load_window")]
    pub hbm_load_window: f64,
    /// The size of L2; 0 where there is none.
    #[serde(default)]
    pub l2_capacity: u64,
    /// What L2 sustains for all cores together, in 10^9 bytes a second.
    #[serde(default)]
    pub l2_gb_per_s: f64,
    /// Where writes reach L2 by a channel of their own: how many times slower that is.
    #[serde(default)]
    pub l2_write_slowdown: Option<f64>,
    /// Whether L2 serves one line to many cores at once, so that only reads past it take turns.
    #[serde(default)]
    pub l2_shares_lines: bool,
    /// Each row of a move is cut into aligned requests of a multiple of this.
    pub request_bytes: u64,
    /// The largest request, if it is larger than that. None crosses a multiple of this.
    #[serde(default)]
    pub largest_request_bytes: Option<u64>,
    /// Whether a move of several rows gets only the smallest requests, unless they start at multiples of that size.
    #[serde(default)]
    pub splits_unaligned: bool,
    /// What L2 fetches for a miss, if that is more than `request_bytes`.
    #[serde(default)]
    pub l2_fill_bytes: Option<u64>,
    /// How many times longer HBM takes for a write that comes between reads, as its bus turns round.
    #[serde(default)]
    pub mixed_write_slowdown: Option<f64>,
    /// How long a store of less than `request_bytes`, or each request of an atomic one, holds its line of L2.
    #[serde(default)]
    pub partial_write_interval: f64,
    /// The bytes of a long move that are served before other cores get a turn.
    pub burst_bytes: u64,
}

/// That of model files from before the field.
fn hbm_load_window() -> f64 {
    4096.0
}

/// A scalar unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scalar {
    /// One arithmetic operation or branch, at a flat rate. Without it, [`Chip::machine`] prices them.
    #[serde(default)]
    pub operation: Option<f64>,
    /// Handing one instruction to a pipe.
    pub dispatch: f64,
    /// What a move or a product adds to that in compiled code, where a routine of the vendor's library
    /// checks its layout and packs its operands.
    #[serde(default)]
    pub library_tile: f64,
    /// The same for a vector instruction.
    #[serde(default)]
    pub library_vector: f64,
    /// What each block of such code takes to fetch its arguments and those routines.
    #[serde(default)]
    pub library_entry: f64,
    /// An operation on a line of the data cache; at a flat rate, also any load or store that stays on chip.
    pub access: f64,
    /// A load from global memory that misses or bypasses the data cache.
    pub miss: f64,
    /// A load that misses the data cache and finds its line in L2, if that is shorter.
    #[serde(default)]
    pub l2_hit: Option<f64>,
    /// The same where the cache holds another part of that line of L2, as in a walk through a tensor.
    #[serde(default)]
    pub neighbour_hit: Option<f64>,
    /// The size of a line of the data cache.
    pub cache_line: u64,
    /// The size of the data cache.
    pub cache_capacity: u64,
    /// The same on a cube core, if it differs.
    #[serde(default)]
    pub cube_cache_capacity: Option<u64>,
    /// From the end of a block to the first instruction of the next on its cores. The launch's cost has that
    /// of the first blocks.
    pub block_start: f64,
}

/// The matrix unit. An isolated mmad takes `latency` plus a cost for each product of two fractals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cube {
    /// The fixed part of an mmad's time.
    pub latency: f64,
    /// How much of that holds the pipe.
    pub overhead: f64,
    /// The cost of one product of fractals, for each operand type that the unit takes.
    pub cycles_per_fractal: BTreeMap<DType, f64>,
    /// The same for operands with MX scales.
    #[serde(default)]
    pub scaled_cycles_per_fractal: BTreeMap<DType, f64>,
    /// The order of fractals in L0A.
    pub a_order: FractalOrder,
    /// The fewest fractals in a result from which chained mmads need no barrier.
    pub ordered_fractals: u64,
    /// What an mmad's destination must be a multiple of.
    pub result_alignment: u64,
    /// What a scaled operand's address should be a multiple of, for each type.
    #[serde(default)]
    pub scaled_alignment: BTreeMap<DType, u64>,
    /// The most elements that the fixpipe takes from L0C in a cycle, for each destination.
    pub fixpipe_elements_per_cycle: f64,
    /// Whether the width of its HF32 is unpublished, so that a launch which uses it says so.
    #[serde(default)]
    pub assumes_hf32: bool,
    /// What its instructions, and the moves that feed it, can encode.
    pub limits: OperandLimits,
    /// The banks of L1, if its loads and reads can collide in them.
    #[serde(default)]
    pub l1_banks: Option<L1Banks>,
}

/// The banks of L1. Each serves a read or a write in a cycle, but not both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L1Banks {
    /// The bytes of L1 that use one bank of each group, before the next bank begins.
    pub bank_bytes: u64,
    /// How many times longer a read takes from a bank that holds both buffers of a tensor.
    pub shared_slowdown: f64,
}

/// Flags, locks and counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sync {
    /// The flags of each pair of pipes.
    pub flags: u8,
    /// The buffer locks of each core; 0 where there are none.
    pub buffer_locks: u8,
    /// The cross-core counters of each core.
    pub counters: u8,
    /// The highest value of a counter.
    pub counter_limit: u32,
    /// Whether one core can signal exactly one other (mode 4).
    pub direct_signals: bool,
    /// Whether a cross-core wait stops the scalar unit, rather than the pipe that it names.
    pub cross_wait_stops_dispatch: bool,
    /// From a set or release to the end of the wait for it, within a core.
    pub flag_latency: f64,
    /// The same between the cores of a group.
    pub group_latency: f64,
    /// The same between all the cores of a launch.
    pub launch_latency: f64,
}
