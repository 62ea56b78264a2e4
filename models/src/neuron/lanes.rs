//! Vector, Scalar and GpSimd: engines with a lane for each partition, so that time follows the
//! elements in one partition.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiletime_isa::instr::neuron::{Alu, Function};
use tiletime_isa::instr::{Instr, Source, View};
use tiletime_isa::{DType, PARTITION_PITCH, Pipe, Space};

use super::Neuron;
use super::rules::not_on;
use crate::{Chip, Cost, NotOnChip, Ticks};

/// The ports that engines share: one for each PSUM bank, then the SBUF bus of Vector and GpSimd.
pub const PORTS: usize = PSUM_PORTS as usize + 1;
const PSUM_PORTS: u64 = 8;
const SBUF_BUS: u16 = 1 << PSUM_PORTS;

/// Vector, Scalar or GpSimd.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Engine {
    /// Its clock.
    pub clock_mhz: f64,
    /// What an instruction adds to the time for which its elements hold the engine.
    pub overhead: f64,
    /// What it adds to the time from its start to its last effect.
    pub latency: f64,
    /// The cost of an element, by mnemonic. The engine has these instructions and no others.
    pub element: BTreeMap<String, f64>,
    /// The same for the functions of `activation` that need no table.
    #[serde(default)]
    pub function: BTreeMap<Function, f64>,
    /// The least cost of an element that is read with a wide stride.
    pub strided_read: f64,
    /// The same for one that is written.
    pub strided_write: f64,
    /// What writing out the accumulator adds.
    pub accumulator_read: f64,
}

/// What some operands do to an engine's speed. *Packed* ones are narrow floats, side by side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modes {
    /// The speed-up of Vector's copy and `tensor_scalar` within SBUF.
    pub sbuf_speedup: f64,
    /// The same for packed operands.
    pub packed_speedup: f64,
    /// The same for packed operands of which one is in PSUM.
    pub psum_packed_speedup: f64,
    /// The speed-up of Scalar's copy and `tensor_scalar` on packed operands.
    pub scalar_packed_speedup: f64,
    /// The speed-up of Vector's two-input operators and reductions on packed operands.
    pub paired_speedup: f64,
    /// Whether 8-bit floats count as packed.
    pub packs_bytes: bool,
    /// The innermost stride above which a stride is wide, in bytes.
    pub wide_stride: u64,
    /// How many times longer a write with such a stride takes if its elements are under four bytes.
    #[serde(default)]
    pub narrow_write_slowdown: Option<f64>,
    /// The least time of a copy whose address comes from a register.
    pub dynamic_copy: f64,
    /// Whether Vector and GpSimd never use SBUF at once, nor Vector and Scalar PSUM. Otherwise they
    /// meet only on one bank, or when Vector borrows GpSimd's bus for speed.
    pub single_ports: bool,
}

/// One instruction's use of Vector, Scalar or GpSimd.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaneDemand {
    /// The engine.
    pub engine: Pipe,
    /// Its time there.
    pub cost: Cost,
    /// A bit for each of the [`PORTS`] that it holds meanwhile.
    pub ports: u16,
    /// A bit for each of Scalar's tables that would serve it; none if it needs no table.
    pub tables: u64,
    /// The time to load one.
    pub table_load: Ticks,
}

/// The cycles that one partition's elements take.
struct Streaming {
    cycles: f64,
    /// Whether Vector reaches that speed through GpSimd's bus.
    borrows_bus: bool,
}

pub(super) fn demand(
    chip: &Chip,
    neuron: &Neuron,
    engine: Pipe,
    instr: &Instr,
) -> Result<LaneDemand, NotOnChip> {
    let unit = neuron.engines.get(&engine).ok_or_else(|| not_on(engine, instr))?;
    let function = if let Instr::Activation(op) = instr { op.function } else { Function::Copy };
    let tables = if engine == Pipe::Scalar { neuron.activation.holding(function) } else { 0 };
    let element = match instr {
        Instr::Activation(_) if tables == 0 => unit.function.get(&function).ok_or_else(|| {
            NotOnChip(format!("cannot compute `{function}` on its {engine} engine"))
        })?,
        Instr::TensorScalar(op)
            if op.op0 == Alu::Rsqrt
                && let Some(element) = unit.function.get(&Function::Rsqrt) =>
        {
            element
        }
        _ => unit
            .element
            .get(instr.opcode().schema().mnemonic)
            .ok_or_else(|| not_on(engine, instr))?,
    };
    let Streaming { mut cycles, borrows_bus } =
        neuron.modes.streaming(unit, engine, instr, *element);
    if instr.reduction().is_some_and(|reduction| reduction.dst.is_some()) {
        cycles += unit.accumulator_read;
    }
    let ticks = |cycles: f64| Ticks::from_cycles(cycles * chip.clock_mhz / unit.clock_mhz);
    let interval = ticks(cycles + unit.overhead);
    Ok(LaneDemand {
        engine,
        cost: Cost { interval, latency: ticks(cycles + unit.latency) - interval },
        ports: ports(neuron, engine, instr, borrows_bus),
        tables,
        table_load: ticks(neuron.activation.load),
    })
}

fn ports(neuron: &Neuron, engine: Pipe, instr: &Instr, borrows_bus: bool) -> u16 {
    let single = neuron.modes.single_ports;
    let port = |(_, view): (usize, View)| match view.at.space {
        Space::Psum if single => SBUF_BUS - 1,
        Space::Psum => {
            let (at, row) = View { geometry: view.with_rows(1, 1), ..view }.bytes();
            let first = at.at as u64 % PARTITION_PITCH;
            let bank = |byte: u64| (byte / neuron.psum_bank_bytes).min(PSUM_PORTS - 1);
            (bank(first)..=bank(first + row.span().max(1) - 1)).map(|bank| 1 << bank).sum()
        }
        _ if engine == Pipe::GpSimd || (engine == Pipe::Vector && (single || borrows_bus)) => {
            SBUF_BUS
        }
        _ => 0,
    };
    instr.views().map(port).fold(0, |all, port| all | port)
}

fn in_sbuf(views: &[&View]) -> bool {
    views.iter().all(|view| view.at.space == Space::Sbuf)
}

/// The stride of the innermost axis that moves, in elements.
fn inner_stride(view: &View) -> i64 {
    view.free().iter().rfind(|axis| axis.count > 1).map_or(1, |axis| axis.stride.into())
}

impl Modes {
    fn packed(&self, views: &[&View]) -> bool {
        views.iter().all(|view| {
            let (dtype, bytes) = (view.dtype(), view.element_bytes());
            let narrow = bytes == 2 || (bytes == 1 && self.packs_bytes);
            dtype.is_float() && narrow && inner_stride(view) == 1
        })
    }

    fn one_input_speedup(&self, engine: Pipe, views: &[&View]) -> f64 {
        match (engine, self.packed(views), in_sbuf(views)) {
            (Pipe::Vector, true, true) => self.packed_speedup,
            (Pipe::Vector, true, false) => self.psum_packed_speedup,
            (Pipe::Vector, false, true) => self.sbuf_speedup,
            (Pipe::Scalar, true, _) => self.scalar_packed_speedup,
            _ => 1.0,
        }
    }

    /// Inputs in different memories come through different ports, an element a cycle.
    fn two_input_speedup(&self, element: f64, inputs: [&View; 2], pairs: bool) -> f64 {
        match in_sbuf(&inputs) {
            false => element.max(1.0),
            true if pairs && self.packed(&inputs) => self.paired_speedup,
            true => 1.0,
        }
    }

    fn speedup(&self, engine: Pipe, instr: &Instr, element: f64) -> f64 {
        let is_bf16 = |view: &View| view.dtype() == DType::Bf16;
        match instr {
            Instr::TensorCopy(op) => {
                let views = [&op.dst, &op.src];
                // The compiler issues such a copy as half as many 32-bit elements.
                let widens = op.dst.dtype() == op.src.dtype() && self.packed(&views);
                let widened =
                    if widens && engine == Pipe::Scalar { self.paired_speedup } else { 1.0 };
                self.one_input_speedup(engine, &views).max(widened)
            }
            Instr::TensorScalar(op) if op.dst_reduce.is_none() => {
                self.one_input_speedup(engine, &[&op.dst, &op.data])
            }
            _ if engine != Pipe::Vector => 1.0,
            Instr::TensorTensor(op) => {
                self.two_input_speedup(element, [&op.data1, &op.data2], self.packed(&[&op.dst]))
            }
            Instr::ScalarTensorTensor(op) => {
                let pairs = (op.op0, op.op1) == (Alu::Subtract, Alu::Multiply);
                self.two_input_speedup(element, [&op.data, &op.operand1], pairs)
            }
            Instr::CopyPredicated(op) => match &op.src {
                Source::View(src) => self.two_input_speedup(element, [src, &op.predicate], false),
                Source::Real(_) => element.max(1.0),
            },
            Instr::TensorReduce(op)
                if is_bf16(&op.dst)
                    && is_bf16(&op.data)
                    && matches!(op.op, Alu::Add | Alu::Maximum) =>
            {
                self.paired_speedup
            }
            Instr::Memset(op) if op.value.0 == 0.0 && self.packed(&[&op.dst]) => {
                self.paired_speedup
            }
            _ => 1.0,
        }
    }

    fn streaming(&self, unit: &Engine, engine: Pipe, instr: &Instr, element: f64) -> Streaming {
        let elements = match instr {
            Instr::TopK(op) => f64::from(op.n) + op.dst.row_len() as f64 / element.max(1.0),
            Instr::Gather(op) => op.dst.row_len() as f64,
            Instr::LocalGather(op) => op.dst.row_len() as f64,
            Instr::IndirectCopy(op) => op.dst.row_len().min(op.src.row_len()) as f64,
            Instr::PartitionReduce(op) => op.data.elements() as f64 / super::rules::GPSIMD_CORES,
            _ => instr.views().map(|(_, view)| view.row_len()).max().unwrap_or(0) as f64,
        };
        let speedup = self.speedup(engine, instr, element);
        let floor = |(position, view): (usize, View)| {
            let stride = inner_stride(&view).unsigned_abs() * view.element_bytes() as u64;
            let narrow = self.narrow_write_slowdown.filter(|_| view.element_bytes() < 4);
            let least = match position {
                0 => unit.strided_write * narrow.unwrap_or(1.0),
                _ => unit.strided_read,
            };
            if stride > self.wide_stride { least * view.row_len() as f64 } else { 0.0 }
        };
        let mut cycles = instr.views().map(floor).fold(elements * element / speedup, f64::max);
        if matches!(instr, Instr::TensorCopy(op) if op.dynamic) {
            cycles = cycles.max(self.dynamic_copy);
        }
        let streamed = |(position, view): &(usize, View)| {
            *position > 0 && view.at.space == Space::Sbuf && view.row_len() > 1
        };
        let reads = instr.views().filter(streamed).count() as f64;
        // One port gives Vector four bytes of SBUF a cycle.
        let widest = instr.views().map(|(_, view)| view.element_bytes()).max().unwrap_or(0) as f64;
        Streaming { cycles, borrows_bus: reads * widest * elements > 4.0 * cycles }
    }
}
