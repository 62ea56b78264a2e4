//! From the operations that a function ran to its time.

use arrayvec::ArrayVec;
use tiletime_isa::recording::{Register, SimdPath, SimdStep};

use super::{Circumstances, Pipeline, Simd, Step, Task};
use crate::{Cost, Ticks};

/// The time of a SIMD function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionTime {
    /// Its cost on the pipe.
    pub cost: Cost,
    /// What strides have added to the time of the memory ports.
    pub conflicts: Ticks,
}

/// Times a function, one operation after another.
pub struct Scheduler<'a> {
    simd: &'a Simd,
    pipeline: Pipeline<'a>,
    vectors: usize,
    conflicts: Ticks,
}

impl<'a> Scheduler<'a> {
    /// Starts a function that has so many registers of each kind.
    pub fn new(simd: &'a Simd, vectors: usize, masks: usize) -> Self {
        let pipeline = Pipeline::new(simd, vectors, masks);
        Scheduler { simd, pipeline, vectors, conflicts: Ticks::ZERO }
    }

    /// Schedules the next operation. `new_turn` says that a loop has just gone back.
    pub fn push(&mut self, step: &SimdStep, new_turn: bool) {
        let &SimdStep { op, dtype, masked, from_scalar, stride, .. } = step;
        let task =
            |stride| self.simd.task(op, dtype, Circumstances { masked, from_scalar, stride });
        let (task, adjacent) = (task(stride.into()), task(1));
        if let (Task::Run(real), Task::Run(best)) = (task, adjacent) {
            self.conflicts += Ticks::CYCLE * real.busy.get().saturating_sub(best.busy.get()).into();
        }
        let number = |register: &Register| match *register {
            Register::Vector(number) => number as usize,
            Register::Mask(number) => self.vectors + number as usize,
        };
        let reads: ArrayVec<usize, 5> = step.reads.iter().map(number).collect();
        let writes: ArrayVec<usize, 2> = step.writes.iter().map(number).collect();
        self.pipeline.push(Step { task, reads: &reads, writes: &writes, new_turn });
    }

    /// The time of the whole function.
    pub fn finish(self) -> FunctionTime {
        FunctionTime { cost: self.pipeline.finish(), conflicts: self.conflicts }
    }
}

impl Simd {
    /// The time of a function that takes `path`.
    pub fn time(&self, path: &SimdPath) -> FunctionTime {
        let steps = path.turns.iter().flat_map(|turn| &turn.steps);
        let registers = steps.flat_map(|step| step.reads.iter().chain(&step.writes));
        let count =
            registers.map(|&(Register::Vector(n) | Register::Mask(n))| n as usize + 1).max();
        let mut scheduler = Scheduler::new(self, count.unwrap_or(0), count.unwrap_or(0));
        let turns = path.turns.iter().flat_map(|turn| (0..turn.count).map(|_| &turn.steps));
        for (turn, steps) in turns.enumerate() {
            for (position, step) in steps.iter().enumerate() {
                scheduler.push(step, turn > 0 && position == 0);
            }
        }
        scheduler.finish()
    }
}
