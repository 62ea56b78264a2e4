//! Schedules a function's operations. Each, in program order, takes the earliest cycle at which it
//! has been dispatched, its operands are ready and its units are free; so it may overtake others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use tiletime_isa::Named;
use tiletime_isa::simd::Barrier;

use super::{Simd, Task, Timing, Unit};
use crate::{Cost, Ticks};

/// One operation as it runs. Registers are numbered together, vectors and masks.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// What it asks of the pipeline.
    pub task: Task,
    /// The registers that it reads, the one that it renames first.
    pub reads: &'a [usize],
    /// The registers that it writes.
    pub writes: &'a [usize],
    /// Whether it is the first of a loop's next turn.
    pub new_turn: bool,
}

/// The things of which a cycle has a limited number: each [`Unit`], then the ports' starts.
const ISSUE: usize = Unit::ALL.len();
type Usage = [u8; ISSUE + 1];

/// `amount` of a resource for the first `cycles` of an operation.
#[derive(Clone, Copy)]
struct Claim {
    resource: usize,
    amount: u8,
    cycles: usize,
}

/// The contents of a register.
#[derive(Clone, Copy, Default)]
struct Value {
    /// When arithmetic can start on it.
    ready: u64,
    /// When a store of it can start.
    storable: u64,
    /// For a vector, how many were written before it.
    serial: Option<usize>,
}

/// When the loads (0) and the stores (1) do something.
type ByDirection = [u64; 2];

/// A function in progress.
pub struct Pipeline<'a> {
    simd: &'a Simd,
    capacity: Usage,
    /// What is taken in each cycle from `now` on.
    calendar: VecDeque<Usage>,
    /// The cycle in which operations are being dispatched, and how many have been.
    now: u64,
    dispatched: u8,
    /// The starts of the operations in the window.
    waiting: BinaryHeap<Reverse<u64>>,
    values: Vec<Value>,
    vector_registers: usize,
    /// When each physical register is free again. They are handed out in rotation.
    released: Vec<u64>,
    vectors_written: usize,
    accesses_end: ByDirection,
    accesses_wait: ByDirection,
    end: u64,
}

impl<'a> Pipeline<'a> {
    /// Starts a function. Its vector registers are numbered first, then its masks.
    pub fn new(simd: &'a Simd, vector_registers: usize, mask_registers: usize) -> Self {
        let mut capacity = [simd.ports.get(); _];
        capacity[Unit::CrossLane.index()] = 1;
        capacity[Unit::Store.index()] = 1;
        capacity[Unit::Load.index()] = simd.memory_ports.get();
        Pipeline {
            simd,
            capacity,
            calendar: VecDeque::new(),
            now: 0,
            dispatched: 0,
            waiting: BinaryHeap::new(),
            values: vec![Value::default(); vector_registers + mask_registers],
            vector_registers,
            released: vec![0; simd.physical_registers.get().into()],
            vectors_written: 0,
            accesses_end: [0; 2],
            accesses_wait: [0; 2],
            end: 0,
        }
    }

    /// Schedules the function's next operation.
    pub fn push(&mut self, step: Step<'_>) {
        if step.new_turn {
            self.advance_to(self.now + 1);
        }
        match step.task {
            Task::Run(timing) => self.run(timing, step),
            Task::Rename => self.values[step.writes[0]] = self.values[step.reads[0]],
            Task::Barrier(order) => {
                let [loads, stores] = self.accesses_end;
                let (after, held) = match order {
                    Barrier::All => (loads.max(stores), 0..2),
                    Barrier::StoreLoad => (stores, 0..1),
                    Barrier::LoadStore => (loads, 1..2),
                    Barrier::StoreStore => (stores, 1..2),
                };
                for wait in &mut self.accesses_wait[held] {
                    *wait = (after + u64::from(self.simd.barrier)).max(*wait);
                }
            }
        }
    }

    /// The time of the whole function, during which the pipe takes no other.
    pub fn finish(self) -> Cost {
        let Simd { start, drain, minimum, .. } = *self.simd;
        let cycles = (u64::from(start) + self.end + u64::from(drain)).max(minimum.into());
        Cost { interval: Ticks::CYCLE * cycles, latency: Ticks::ZERO }
    }

    fn run(&mut self, timing: Timing, Step { reads, writes, .. }: Step<'_>) {
        let vectors = writes.iter().filter(|&&register| register < self.vector_registers).count();
        self.dispatch(vectors);
        let direction = match timing.unit {
            Unit::Load | Unit::WideLoad => Some(0),
            Unit::Store => Some(1),
            _ => None,
        };
        let operands = reads.iter().map(|&register| {
            let Value { ready, storable, .. } = self.values[register];
            if timing.unit == Unit::Store { storable } else { ready }
        });
        let allowed = direction.map_or(0, |direction| self.accesses_wait[direction]);
        let start = self.reserve(operands.fold(self.now.max(allowed), u64::max), timing);
        let end = start + u64::from(timing.latency);
        self.waiting.push(Reverse(start));
        self.end = self.end.max(end);
        if let Some(direction) = direction {
            self.accesses_end[direction] = self.accesses_end[direction].max(end);
        }

        let physical = self.released.len();
        for serial in reads.iter().filter_map(|&register| self.values[register].serial) {
            // An older value has lived through a whole rotation, as a loop's constants do.
            if self.vectors_written - serial <= physical {
                let released = &mut self.released[serial % physical];
                *released = (start + u64::from(self.simd.register_release)).max(*released);
            }
        }
        for &register in writes {
            let serial = (register < self.vector_registers).then_some(self.vectors_written);
            if let Some(serial) = serial {
                self.released[serial % physical] = end;
                self.vectors_written += 1;
            }
            let storable = end.saturating_sub(self.simd.store_lead.into());
            self.values[register] =
                Value { ready: start + u64::from(timing.forward), storable, serial };
        }
    }

    /// Waits for a dispatch slot, a place in the window, and registers for the results.
    fn dispatch(&mut self, vectors: usize) {
        let mut at = self.now + u64::from(self.dispatched == self.simd.dispatch_width.get());
        if self.waiting.len() == usize::from(self.simd.window.get())
            && let Some(Reverse(start)) = self.waiting.pop()
        {
            at = at.max(start);
        }
        let serials = self.vectors_written..self.vectors_written + vectors;
        let released = serials.map(|serial| self.released[serial % self.released.len()]);
        self.advance_to(released.fold(at, u64::max));
        self.dispatched += 1;
    }

    fn advance_to(&mut self, cycle: u64) {
        if cycle > self.now {
            self.calendar.drain(..self.calendar.len().min((cycle - self.now) as usize));
            (self.now, self.dispatched) = (cycle, 0);
        }
    }

    /// Takes what an operation needs at the first cycle from `earliest` on that has it all.
    fn reserve(&mut self, earliest: u64, timing: Timing) -> u64 {
        let claim = |resource, amount, cycles| Claim { resource, amount, cycles };
        let (memory, busy) = (Unit::Load.index(), timing.busy.get().into());
        let shared = match timing.unit {
            Unit::Load => claim(memory, 0, 0),
            Unit::WideLoad => claim(memory, self.capacity[memory], busy),
            Unit::Store => claim(memory, 1, busy),
            _ => claim(ISSUE, 1, 1),
        };
        let claims = [claim(timing.unit.index(), 1, busy), shared];
        let fits = |start, claim: &Claim| {
            let most = self.capacity[claim.resource] - claim.amount;
            let mut usage = (start..start + claim.cycles).map_while(|at| self.calendar.get(at));
            usage.all(|usage| usage[claim.resource] <= most)
        };
        let mut start = (earliest - self.now) as usize;
        while !claims.iter().all(|claim| fits(start, claim)) {
            start += 1;
        }
        self.calendar.resize(self.calendar.len().max(start + busy), Usage::default());
        for Claim { resource, amount, cycles } in claims {
            self.calendar
                .range_mut(start..start + cycles)
                .for_each(|usage| usage[resource] += amount);
        }
        self.now + start as u64
    }
}
