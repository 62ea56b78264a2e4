//! Many turns of a [vectorised](crate::code::vectorise) loop at once, with the values, findings and time of single ones.
//!
//! Nothing changes until all of them have been computed. If they meet undefined data or a trap, leave their memory, or
//! depend on one another through it, they are dropped and the scalar unit takes them one by one.

mod memory;

use tiletime_isa::recording::ScalarWork;

use self::memory::Accesses;
use super::ScalarState;
use crate::checks::{Port, Streaks};
use crate::code::Frame;
use crate::code::threads::{Lanes, Threads};
use crate::code::vectorise::{Loop, Serial, Step};

/// Fewer turns are quicker one by one, and the lanes of more would not stay in the host's first-level cache.
const FEWEST_TURNS: u64 = 16;
const MOST_TURNS: u64 = 256;

impl ScalarState {
    /// How many turns it can take at once. The loop's last turn and the last unit of fuel are left to single ones.
    #[inline]
    fn turns_ahead(&self, body: &Loop) -> u64 {
        let [counter, step, end] =
            [body.registers[0], body.step, body.end].map(|it| self.frame.get(it) as i64);
        let distance = if step > 0 && counter < end { end.abs_diff(counter) - 1 } else { 0 };
        let turns = if step <= 1 { distance } else { distance / step as u64 };
        turns.min(MOST_TURNS).min(self.fuel.saturating_sub(1))
    }

    #[inline]
    pub(super) fn may_vectorise(&self, body: &Loop) -> bool {
        self.loop_turns >= self.vectorises_from && self.turns_ahead(body) >= FEWEST_TURNS
    }
}

/// Some turns, from when they are computed until they take effect.
#[derive(Default)]
pub(super) struct Turns {
    lanes: Lanes,
    accesses: Accesses,
    /// The loop's registers as [`Serial`] leaves them.
    frame: Frame,
    /// For each register, the last turn that has written it in the lanes.
    last_writers: Vec<Option<u16>>,
    /// The turns that have jumped ahead to each step.
    arriving: Vec<Threads>,
    outputs: Vec<Vec<u64>>,
}

impl Turns {
    /// Takes the next turns of a unit that is at the head of `body`.
    pub fn run(
        &mut self,
        body: &Loop,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        streaks: &mut Streaks,
    ) {
        let turns = unit.turns_ahead(body);
        let Some(work) = self.compute(body, &unit.frame, turns as usize, port) else {
            unit.vectorises_from = unit.loop_turns + turns;
            return;
        };
        self.accesses.carry_out(unit, port, streaks);
        let frame = &mut unit.frame;
        for ((own, &register), turn) in (0..).zip(&body.registers).zip(&self.last_writers) {
            turn.iter().for_each(|&turn| frame.set(register, self.lanes.get(own, turn)));
        }
        for &own in &body.serial.written {
            frame.set(body.registers[own as usize], self.frame.get(own));
        }
        let counter = body.registers[0];
        frame.set(
            counter,
            frame.get(counter).wrapping_add(frame.get(body.step).wrapping_mul(turns)),
        );
        frame.work += work;
        (unit.fuel, unit.loop_turns) = (unit.fuel - turns, unit.loop_turns + turns);
    }

    /// Computes so many turns, and returns the scalar unit's work in them.
    fn compute(
        &mut self,
        body: &Loop,
        frame: &Frame,
        turns: usize,
        port: &mut Port<'_, '_>,
    ) -> Option<ScalarWork> {
        let mut used = body.registers.iter().chain([&body.step, &body.end]);
        used.all(|&it| frame.taints(it) == 0).then_some(())?;
        self.start(body, frame, turns);
        let all = Threads::all(turns);
        let mut active = all.clone();
        let mut work = ScalarWork { operations: turns as u64, turns: turns as u64, divisions: 0 };
        for (at, step) in body.steps.iter().enumerate() {
            if !self.arriving[at].is_empty() {
                active.add(std::mem::take(&mut self.arriving[at]));
            }
            if active.is_empty() {
                continue;
            }
            let count = active.len() as u64;
            if let Some(dst) = step.written() {
                let last = &mut self.last_writers[dst as usize];
                *last = Some(active.last()).max(*last);
            }
            let (computes, divides) = match *step {
                Step::Compute { op, divides, .. } => {
                    self.lanes.compute(op, &active).map(|_| (true, divides)).ok()?
                }
                Step::Serial { divides, is_store } => (!is_store, divides),
                Step::Access(element) => {
                    self.accesses.add(element, &mut self.lanes, &active, port)?;
                    (false, false)
                }
                Step::Jump { condition, to } => {
                    let jumping = match condition.map(|it| self.lanes.all([it])) {
                        Some([holds]) => active.split_off(|turn| holds[turn] == 0),
                        None => std::mem::take(&mut active),
                    };
                    if !jumping.is_empty() {
                        self.arriving[to].add(jumping);
                    }
                    (true, false)
                }
            };
            work.operations += count * u64::from(computes);
            work.divisions += count * u64::from(divides);
        }
        if !body.serial.ops.is_empty() {
            self.run_serial(&body.serial, &all)?;
        }
        for &store in &body.serial.stores {
            self.accesses.add(store, &mut self.lanes, &all, port)?;
        }
        self.accesses.are_independent().then_some(work)
    }

    fn start(&mut self, body: &Loop, frame: &Frame, turns: usize) {
        let registers = &mut self.frame.registers;
        registers.clear();
        registers.extend(body.registers.iter().map(|&it| frame.get(it)));
        registers.resize(body.register_count, 0);
        self.lanes.reset(registers, turns);
        let (mut count, step) = (registers[0], frame.get(body.step));
        for lane in self.lanes.lanes_mut(0) {
            (*lane, count) = (count, count.wrapping_add(step));
        }
        self.last_writers.clear();
        self.last_writers.resize(body.register_count, None);
        self.arriving.clear();
        self.arriving.resize_with(body.steps.len() + 1, Threads::default);
        self.accesses.clear();
    }

    fn run_serial(&mut self, serial: &Serial, all: &Threads) -> Option<()> {
        self.outputs.resize_with(serial.outputs.len().max(self.outputs.len()), Vec::new);
        self.outputs.iter_mut().for_each(Vec::clear);
        for turn in 0..all.len() as u16 {
            serial.inputs.iter().for_each(|&it| self.frame.set(it, self.lanes.get(it, turn)));
            for &op in &serial.ops {
                self.frame.step(op).ok()?;
            }
            for (&register, values) in serial.outputs.iter().zip(&mut self.outputs) {
                values.push(self.frame.get(register));
            }
        }
        for (&register, values) in serial.outputs.iter().zip(&mut self.outputs) {
            self.lanes.scatter(register, all, values);
        }
        Some(())
    }
}
