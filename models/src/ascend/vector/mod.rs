//! The vector unit that works from UB to UB: what it takes, and what that costs.

mod banks;

use std::collections::BTreeMap;

pub use banks::Banks;
use serde::{Deserialize, Serialize};
use tiletime_isa::instr::{
    BLOCK_BYTES, Instr, ReduceOrder, Shape, Stream, VectorReduceOp, VectorWork,
};
use tiletime_isa::{CoreKind, DType, Pipe, Space};

use crate::cost::{NotOnChip, Placement};
use crate::{Cost, Ticks};

/// The unit. An isolated instruction takes its operation's latency plus a cost for each repeat.
/// Only the repeats hold the pipe, so independent instructions overlap their latencies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VectorUnit {
    /// The least time for which an instruction holds the pipe.
    pub min_interval: f64,
    /// What counter mode adds to the latency of an instruction with two sources, if its last
    /// repeat is partial.
    pub partial_latency: f64,
    /// The most repeats in normal mode.
    pub repeat_limit: u32,
    /// The largest stride, in blocks, of an instruction with two sources.
    pub binary_stride_limit: u64,
    /// The largest stride, in blocks, of any other.
    pub stride_limit: u64,
    /// The banks of UB, if the unit's accesses can collide in them.
    #[serde(default)]
    pub banks: Option<Banks>,
    /// The operations, by the vendor's names.
    pub ops: BTreeMap<String, Operation>,
}

/// One operation of a [`VectorUnit`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// The fixed part of its time.
    pub latency: f64,
    /// The cycles of a repeat without bank conflicts, for each type that it takes. An operation
    /// that only moves bits lists unsigned types, and takes any type of those widths.
    #[serde(default)]
    pub cycles: BTreeMap<DType, f64>,
    /// The same where it converts, by source type and then by result type.
    #[serde(default)]
    pub converting: BTreeMap<DType, BTreeMap<DType, f64>>,
    /// The same for every other type of 16 bits or more.
    #[serde(default)]
    pub any_type: Option<f64>,
}

impl VectorUnit {
    /// Whether the unit has the operation `name` for a type, converting to another if one is given.
    pub fn takes(&self, name: &str, dtype: DType, converts_to: Option<DType>) -> bool {
        self.rate(name, dtype, converts_to).is_some()
    }

    /// Checks what a model file gave. An error holds a field path and a cause.
    pub(crate) fn check(&self) -> Result<(), (String, String)> {
        let sizes = self
            .banks
            .iter()
            .flat_map(|it| [("groups", it.groups.into()), ("bank_bytes", it.bank_bytes)]);
        for (field, size) in sizes {
            if !u64::is_power_of_two(size) {
                return Err((format!("vector.banks.{field}"), "must be a power of two".into()));
            }
        }
        for (name, op) in &self.ops {
            let mut types = op.cycles.keys().chain(op.converting.keys());
            if let Some(dtype) = types.find(|dtype| !VectorWork::is_defined(name, **dtype)) {
                return Err((
                    format!("vector.ops.{name}"),
                    format!("there is no `{name}` for {dtype}"),
                ));
            }
        }
        Ok(())
    }

    /// The latency, and the cycles of a repeat.
    fn rate(&self, name: &str, dtype: DType, converts_to: Option<DType>) -> Option<(f64, f64)> {
        let op = self.ops.get(name)?;
        let cycles = match converts_to {
            Some(to) => op.converting.get(&dtype).and_then(|rates| rates.get(&to)),
            None => op.cycles.get(&dtype),
        };
        let is_wide = dtype.bits().min(converts_to.unwrap_or(dtype).bits()) >= 16;
        Some((op.latency, cycles.copied().or(op.any_type.filter(|_| is_wide))?))
    }

    pub(crate) fn place(&self, instr: &Instr, work: &VectorWork) -> Result<Placement, NotOnChip> {
        let VectorWork { name, dtype, converts_to, walk, .. } = *work;
        let Some((mut latency, rate)) = self.rate(name, dtype, converts_to) else {
            let to = converts_to.map_or(String::new(), |to| format!(" to {to}"));
            return Err(NotOnChip(format!("has no `{name}` for {dtype}{to}")));
        };
        self.check_limits(work).and_then(|()| check_form(instr)).map_err(NotOnChip)?;
        let step_latency = latency;
        if walk.counted && walk.last_mask != walk.mask && work.has_two_sources() {
            latency += self.partial_latency;
        }
        let per_repeat = self.banks.map_or(rate, |banks| banks.mean_cycles(work, rate));
        let cycles = work_cycles(work, per_repeat, step_latency);
        let interval = Ticks::from_cycles(cycles.max(self.min_interval));
        let cost = Cost { interval, latency: Ticks::from_cycles(cycles + latency) - interval };
        Ok(Placement { core: CoreKind::Vector, pipe: Pipe::V, cost })
    }

    pub(crate) fn interval_without_conflicts(&self, work: &VectorWork) -> Ticks {
        let (latency, rate) =
            self.rate(work.name, work.dtype, work.converts_to).unwrap_or_default();
        Ticks::from_cycles(work_cycles(work, rate, latency).max(self.min_interval))
    }

    fn check_limits(&self, work: &VectorWork) -> Result<(), String> {
        let VectorWork { name, walk, .. } = *work;
        if !walk.counted && walk.repeats > self.repeat_limit {
            let limit = self.repeat_limit;
            return Err(format!("repeats `{name}` at most {limit} times, not {}", walk.repeats));
        }
        let limit =
            if work.has_two_sources() { self.binary_stride_limit } else { self.stride_limit };
        for &Stream { kind, address, shape, step, repeat_step, .. } in &work.streams {
            let stride = step.max(repeat_step) / BLOCK_BYTES;
            if address.space != Space::Ub {
                return Err(format!(
                    "takes UB for the operands of `{name}`, not {}",
                    address.space
                ));
            }
            if stride > limit && !matches!(shape, Shape::Packed { .. }) {
                return Err(format!(
                    "takes strides of at most {limit} blocks in `{name}`, not {stride}"
                ));
            }
            if let Shape::Lanes { bits } = shape
                && (kind.writes() && step == 0 && walk.repeats > 0)
                && walk.mask_of(0) >> (8 * BLOCK_BYTES as u32 / bits) != 0
            {
                return Err(format!(
                    "leaves `{name}` undefined with a destination block stride of 0"
                ));
            }
        }
        Ok(())
    }
}

/// The time for which `work` holds the pipe. Each of its steps waits for the one before.
fn work_cycles(work: &VectorWork, per_repeat: f64, latency: f64) -> f64 {
    let steps = f64::from(work.steps);
    per_repeat * f64::from(work.walk.repeats) * steps + latency * (steps - 1.0)
}

/// The rules of single instructions, as a clause that follows the chip's name.
fn check_form(instr: &Instr) -> Result<(), String> {
    match instr {
        Instr::VectorReduce(op) => {
            let is_extreme = matches!(op.op, VectorReduceOp::Max | VectorReduceOp::Min);
            if (op.order != ReduceOrder::Value && !is_extreme) || (op.total && op.group().is_some())
            {
                return Err(format!(
                    "gives no index, and no total of blocks or pairs, in `{}`",
                    op.op
                ));
            }
        }
        Instr::VectorCompress(op) if !matches!(op.every, 1 | 2 | 4) || op.phase >= op.every => {
            return Err(format!("cannot keep element {} of every {}", op.phase, op.every));
        }
        Instr::VectorTranspose(op) => {
            let (short, long) = (op.rows.min(op.cols), op.rows.max(op.cols));
            let fits_a_block = |count: u8| op.dtype.bytes_for(count.into()) <= BLOCK_BYTES;
            if !fits_a_block(short) || (long > 16 && !fits_a_block(long)) {
                return Err(format!(
                    "cannot transpose {} x {} of {} at once",
                    op.rows, op.cols, op.dtype
                ));
            }
        }
        Instr::VectorMerge(op) if op.run == 0 => {
            return Err("cannot merge lists of no records".into());
        }
        _ => {}
    }
    Ok(())
}
