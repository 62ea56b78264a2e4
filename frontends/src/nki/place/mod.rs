//! Gives the tensors of SBUF and PSUM their addresses, and spills what does not fit.
//!
//! A tensor lives from its first use to its last, and starts at partition 0. In PSUM it has its banks
//! to itself. Tensors with `address=` stay where they are, and the others keep clear of them while they
//! live.
//!
//! The tensors that are needed last leave PSUM for SBUF, or SBUF for HBM, by instructions that cost
//! time like any other. After the first time, only the bytes that changed are written. A sum that a
//! matmul will still add to cannot leave PSUM. Rotation shrinks before anything spills.

mod arena;
mod faults;
mod fills;
mod plan;
mod upper_half;

use std::collections::HashMap;

pub(super) use faults::check_manual;
use plan::{Move, Planner, Policy, Step};
use smallvec::smallvec;
use tiletime_isa::capacity::Capacity;
use tiletime_isa::instr::{Geometry, Opcode};
use tiletime_isa::{DType, Finding, Space};
use tiletime_models::Chip;

use super::liveness::Liveness;
use super::recording::{Kind, Op, Operand, Recording, TensorId};
use super::template::Template;

/// An on-chip memory. Sizes are those in each partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory<'a> {
    pub space: Space,
    pub capacity: u64,
    alignment: u64,
    chip: &'a str,
}

impl Memory<'_> {
    /// A tensor in PSUM has its banks to itself.
    pub fn of(chip: &Chip, space: Space) -> Option<Memory<'_>> {
        let (neuron, memory) = (chip.neuron.as_ref()?, chip.memories.get(&space)?);
        let alignment =
            if space == Space::Psum { neuron.psum_bank_bytes } else { memory.alignment };
        Some(Memory {
            space,
            capacity: memory.capacity,
            alignment: alignment.max(1),
            chip: &chip.name,
        })
    }

    fn size(&self) -> Capacity<'_> {
        Capacity { space: self.space, bytes: self.capacity, owner: self.chip }
    }

    fn footprint(&self, kind: &Kind) -> u64 {
        kind.bytes.next_multiple_of(self.alignment)
    }
}

/// A place that the tensors of one kind take turns in. Each becomes a buffer of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    pub kind: u32,
    /// The partition and the byte.
    pub address: (i64, i64),
    /// How its tensors are filled: see [`fills`].
    fill_pattern: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    pub all: Vec<Slot>,
    numbers: HashMap<Slot, u32>,
}

impl Slots {
    fn number(&mut self, slot: Slot) -> u32 {
        *self.numbers.entry(slot).or_insert_with(|| {
            self.all.push(slot);
            self.all.len() as u32 - 1
        })
    }
}

impl std::ops::Index<u32> for Slots {
    type Output = Slot;

    fn index(&self, slot: u32) -> &Slot {
        &self.all[slot as usize]
    }
}

/// The operations with a slot for each operand in `memory`, and with the copies that spills need.
pub(super) fn place(
    recording: &mut Recording,
    ops: &[Op],
    memory: Memory,
    slots: &mut Slots,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Op>, Box<Finding>> {
    let liveness = Liveness::new(recording, ops, memory.space);
    let steps = loop {
        match plan(recording, &liveness, memory, ops) {
            Ok(steps) => break steps,
            Err(time) if upper_half::lift(recording, &liveness, memory, ops, time) => {}
            Err(time) => {
                return Err(faults::no_room(recording, &liveness, memory, (&ops[time], time)));
            }
        }
    };
    findings.extend(faults::spill(recording, &liveness, memory, &steps));
    Ok(Rewriter::new(recording, memory.space, slots).rewrite(ops, &steps, &liveness))
}

/// The moves of the best policy, or else the time of an operation that finds no room under any.
fn plan(
    recording: &Recording,
    liveness: &Liveness,
    memory: Memory,
    ops: &[Op],
) -> Result<Vec<Step>, usize> {
    let (peak, _) = liveness.peak(|tensor| {
        let kind = recording.kind(tensor);
        if kind.address.is_none() { memory.footprint(kind) } else { 0 }
    });
    let plan = |quarters, evicts_to_rotate| {
        Planner::new(recording, liveness, memory, Policy { quarters, evicts_to_rotate }).plan(ops)
    };
    // Rotation scatters the tensors, so with less of it they may fit where they did not.
    let shares: &[usize] = if peak <= memory.capacity { &[4, 2, 1, 0] } else { &[] };
    let spills = |steps: &[Step]| steps.iter().any(|step| matches!(step.action, Move::Save(_)));
    let fitting = shares
        .iter()
        .find_map(|&quarters| plan(quarters, false).ok().filter(|steps| !spills(steps)));
    fitting.map_or_else(|| plan(2, memory.space == Space::Sbuf).or_else(|_| plan(0, false)), Ok)
}

/// Carries a plan out.
struct Rewriter<'a> {
    recording: &'a mut Recording,
    space: Space,
    slots: &'a mut Slots,
    /// The template of the copies to and from a spill slot.
    copy: u32,
    /// Where each spilled tensor is kept, and the layouts of it and of its spill slot.
    spill_slots: HashMap<TensorId, (TensorId, [u32; 2])>,
    /// Spill slots in HBM whose tensors are dead, by their shape.
    free_slots: HashMap<Vec<u64>, Vec<(TensorId, [u32; 2])>>,
}

impl<'a> Rewriter<'a> {
    fn new(recording: &'a mut Recording, space: Space, slots: &'a mut Slots) -> Self {
        recording.templates.push(Template::copy(if space == Space::Psum {
            Opcode::TensorCopy
        } else {
            Opcode::DmaCopy
        }));
        let copy = recording.templates.len() as u32 - 1;
        Rewriter {
            recording,
            space,
            slots,
            copy,
            spill_slots: HashMap::new(),
            free_slots: HashMap::new(),
        }
    }

    fn rewrite(mut self, ops: &[Op], steps: &[Step], liveness: &Liveness) -> Vec<Op> {
        let mut places: Vec<Option<u32>> = vec![None; self.recording.tensors.len()];
        let fill_patterns = fills::fill_patterns(self.recording, ops, self.space);
        for &tensor in &liveness.by_start {
            let (kind, address) =
                (self.recording.tensors[tensor as usize], self.recording.kind(tensor).address);
            places[tensor as usize] =
                address.map(|address| self.slots.number(Slot { kind, address, fill_pattern: 0 }));
        }
        let (mut steps, mut by_end) = (steps.iter().peekable(), liveness.by_end.iter().peekable());
        let mut placed = Vec::with_capacity(ops.len());
        for (now, op) in ops.iter().enumerate() {
            while let Some(&Step { tensor, action, .. }) = steps.next_if(|step| step.time == now) {
                let (kind, slot) =
                    (self.recording.tensors[tensor as usize], &mut places[tensor as usize]);
                match action {
                    Move::Place(byte) => {
                        let (address, fill_pattern) =
                            ((0, byte as i64), fill_patterns[tensor as usize]);
                        *slot = Some(self.slots.number(Slot { kind, address, fill_pattern }))
                    }
                    Move::Save(_) | Move::Restore => placed.push(self.copy(tensor, *slot, action)),
                }
            }
            let mut op = op.clone();
            op.operands.iter_mut().for_each(|operand| {
                operand.slot = operand.slot.or(places[operand.tensor as usize])
            });
            placed.push(op);
            while let Some(&ended) = by_end.next_if(|&&tensor| liveness.of(tensor).last == now) {
                if let Some(spill_slot) =
                    self.spill_slots.remove(&ended).filter(|_| self.space == Space::Sbuf)
                {
                    self.free_slots
                        .entry(self.recording.kind(spill_slot.0).shape.clone())
                        .or_default()
                        .push(spill_slot);
                }
            }
        }
        placed
    }

    fn copy(&mut self, tensor: TensorId, slot: Option<u32>, action: Move) -> Op {
        let (spill_slot, mut layouts) = self.spill_slot(tensor);
        let (mut byte, whole) = (0, (0, self.recording.kind(tensor).bytes as i64));
        if let Move::Save(part) = action
            && part != whole
        {
            (byte, layouts) =
                (part.0, layouts.map(|layout| self.narrowed(layout, part.1 - part.0)));
        }
        let ours = Operand { tensor, layout: layouts[0], slot, partition: 0, byte };
        let away = Operand { tensor: spill_slot, layout: layouts[1], slot: None, ..ours };
        let operands = if matches!(action, Move::Save(_)) {
            smallvec![away, ours]
        } else {
            smallvec![ours, away]
        };
        Op { id: Op::ADDED, template: self.copy, site: self.recording.kind(tensor).site, operands }
    }

    /// The layout of a spill's rows, cut to `bytes` in each.
    fn narrowed(&mut self, layout: u32, bytes: i64) -> u32 {
        let whole = self.recording.layouts[layout as usize];
        let rows = (whole.rows() as u64, whole.axes()[0].stride.into());
        let part =
            Geometry::new(whole.dtype(), &[rows, (bytes as u64 / whole.element_bytes() as u64, 1)]);
        self.recording.add_layout(part.expect("a part is smaller than the whole"))
    }

    /// What leaves PSUM is kept in SBUF, and what leaves SBUF in HBM. It moves as integers, bit for bit.
    fn spill_slot(&mut self, tensor: TensorId) -> (TensorId, [u32; 2]) {
        if let Some(&spill_slot) = self.spill_slots.get(&tensor) {
            return spill_slot;
        }
        let (recording, in_hbm) = (&mut *self.recording, self.space == Space::Sbuf);
        let kind = recording.kind(tensor).clone();
        let (dtype, size) =
            if kind.bytes.is_multiple_of(4) { (DType::U32, 4) } else { (DType::U8, 1) };
        let shape = vec![kind.shape[0], kind.bytes / size];
        let spill_slot = self.free_slots.get_mut(&shape).and_then(Vec::pop);
        let spill_slot = spill_slot
            .filter(|(spill_slot, _)| recording.kind(*spill_slot).dtype == dtype)
            .unwrap_or_else(|| {
                let layouts = [true, !in_hbm].map(|partitioned| {
                    let layout =
                        Geometry::dense(dtype, &shape, partitioned).expect("it fits on chip");
                    recording.add_layout(layout)
                });
                let mut spill_slot = Kind { dtype, shape, space: Space::Sbuf, ..kind };
                if in_hbm {
                    (spill_slot.space, spill_slot.bytes) =
                        (Space::Gm, spill_slot.bytes * spill_slot.shape[0]);
                    spill_slot.spilled_at = Some(recording.spill_bytes);
                    recording.spill_bytes += spill_slot.bytes.next_multiple_of(64);
                }
                recording.kinds.push(spill_slot);
                recording.tensors.push(recording.kinds.len() as u32 - 1);
                (recording.tensors.len() as u32 - 1, layouts)
            });
        self.spill_slots.insert(tensor, spill_slot);
        spill_slot
    }
}
