//! The time of Ascend's scalar unit, from one table of its pipeline.
//!
//! A vendor's trace holds the real instructions, which [`MachineClock`] issues in order as their registers
//! become ready. A program's operations have not been scheduled by their compiler yet, so they are priced by
//! kind: simple ones fill every issue slot, and loads, divisions and the turns of loops stall the unit.

use serde::{Deserialize, Serialize};
use tiletime_isa::instr::{Group, Instr};
use tiletime_isa::recording::ScalarWork;

use crate::Chip;
use crate::chip::Scalar;

/// A scalar unit's pipeline. Times are whole cycles, from an issue to that of what depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// The instructions that issue in a cycle, of which one may be a load or store.
    pub issue_width: std::num::NonZeroU8,
    /// A multiplication.
    pub multiply: u16,
    /// A quotient or a remainder.
    pub divide: u16,
    /// A load that finds its line in the data cache.
    pub load: u16,
    /// A load from UB.
    pub ub_load: u16,
    /// The fill of a line of the data cache. Other work goes on meanwhile.
    pub fill: u16,
    /// A branch that is taken.
    pub taken_branch: u16,
    /// In a program: what a division by a variable adds, as the work beside it hides part of `divide`.
    #[serde(default)]
    pub division_stall: f64,
    /// In a program: the share of a load's time that the work beside it hides.
    #[serde(default)]
    pub hidden_load_share: f64,
}

/// Where one of a program's scalar accesses is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    /// It is a store, for which nothing waits.
    Store,
    /// By a memory on the chip.
    OnChip,
    /// By the data cache.
    Cache,
    /// By a line of L2 of which the data cache holds another part.
    Neighbour,
    /// By any other line of L2.
    L2,
    /// By HBM.
    Hbm,
}

impl Chip {
    /// The pipeline that prices programs, unless `scalar.operation` sets a flat rate.
    fn scalar_pipeline(&self) -> Option<&Machine> {
        self.machine.as_ref().filter(|_| self.scalar.operation.is_none())
    }

    /// The cycles of a program's arithmetic and branches.
    #[inline]
    pub fn scalar_cycles(&self, ScalarWork { operations, turns, divisions }: ScalarWork) -> f64 {
        let Some(machine) = self.scalar_pipeline() else {
            return operations as f64 * self.scalar.operation.unwrap_or_default();
        };
        operations as f64 / f64::from(machine.issue_width.get())
            + turns as f64 * f64::from(machine.taken_branch)
            + divisions as f64 * machine.division_stall
    }

    /// The cycles of the library routine around an instruction that the vendor's back end emitted.
    #[inline]
    pub fn library_cycles(&self, instr: &Instr) -> f64 {
        match instr.group() {
            Group::Vector(_) => self.scalar.library_vector,
            _ => self.scalar.library_tile,
        }
    }

    /// The cycles of a program's load or store.
    #[inline]
    pub fn access_cycles(&self, served: Served) -> f64 {
        let stall =
            |machine: &Machine, load: u16| f64::from(load) * (1.0 - machine.hidden_load_share);
        let l2_hit = || self.scalar.l2_hit.unwrap_or(self.scalar.miss);
        match (served, self.scalar_pipeline()) {
            (Served::Hbm, _) => self.scalar.miss,
            (Served::L2, _) => l2_hit(),
            (Served::Neighbour, _) => self.scalar.neighbour_hit.unwrap_or_else(l2_hit),
            (_, None) => self.scalar.access,
            (Served::Store, Some(_)) => 1.0,
            (Served::OnChip, Some(machine)) => stall(machine, machine.ub_load),
            (Served::Cache, Some(machine)) => stall(machine, machine.load),
        }
    }
}

/// Where a load or store goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// To UB.
    Ub,
    /// To this address, through the data cache.
    Cached(u64),
}

/// What an instruction asks of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// One cycle.
    Simple,
    /// The multiplier.
    Multiply,
    /// The divider.
    Divide,
    /// A load, a store or a prefetch.
    Access(Target),
    /// Nothing issues after it in its cycle, nor for longer if it is taken.
    Branch {
        /// Whether the next instruction is another than the one that follows it.
        taken: bool,
    },
    /// It issues alone, once all results are in.
    AfterLoads,
    /// It issues alone, once all results are in and all lines filled.
    AfterStores,
}

/// A scalar unit that issues machine code. Its clock stands still while it waits for other pipes.
pub struct MachineClock {
    machine: Machine,
    now: u64,
    issued: u8,
    last_access: Option<u64>,
    /// When each register's value is there.
    ready: [u64; 32],
    line_bytes: u64,
    /// The direct-mapped data cache: the number of each line, and when it is there.
    lines: Vec<Option<(u64, u64)>>,
    filled: u64,
}

impl MachineClock {
    /// A unit at cycle 0, with an empty data cache.
    pub fn new(machine: Machine, scalar: &Scalar) -> MachineClock {
        let lines = vec![None; (scalar.cache_capacity / scalar.cache_line).max(1) as usize];
        let (now, issued, last_access, ready, filled) = Default::default();
        let line_bytes = scalar.cache_line;
        MachineClock { machine, now, issued, last_access, ready, line_bytes, lines, filled }
    }

    /// Issues an instruction, and returns its cycle. `reads` and `writes` have a bit for each register.
    pub fn issue(&mut self, demand: Demand, reads: u32, writes: u32) -> u64 {
        let awaited = match demand {
            Demand::AfterLoads | Demand::AfterStores => u32::MAX,
            _ => reads | writes,
        };
        let is_access = matches!(demand, Demand::Access(_));
        let is_full = self.issued == self.machine.issue_width.get()
            || (is_access && self.last_access == Some(self.now));
        let lines = if demand == Demand::AfterStores { self.filled } else { 0 };
        let earliest = (self.now + u64::from(is_full)).max(lines);
        let at = registers(awaited).map(|number| self.ready[number]).fold(earliest, u64::max);
        self.issued = if at == self.now { self.issued + 1 } else { 1 };
        self.now = at;

        let done = match demand {
            Demand::Multiply => at + u64::from(self.machine.multiply),
            Demand::Divide => at + u64::from(self.machine.divide),
            Demand::Access(target) => self.access(target),
            _ => at + 1,
        };
        registers(writes).for_each(|number| self.ready[number] = done);
        let next = match demand {
            Demand::Branch { taken: true } => self.machine.taken_branch.into(),
            Demand::Branch { .. } | Demand::AfterLoads | Demand::AfterStores => 1,
            _ => return at,
        };
        (self.now, self.issued) = (at + next, 0);
        at
    }

    /// When an access that issues now has its data.
    fn access(&mut self, target: Target) -> u64 {
        self.last_access = Some(self.now);
        let Target::Cached(address) = target else {
            return self.now + u64::from(self.machine.ub_load);
        };
        let (number, places) = (address / self.line_bytes, self.lines.len() as u64);
        let place = &mut self.lines[(number % places) as usize];
        let held = place.filter(|&(held, _)| held == number);
        let (_, there) =
            *place.insert(held.unwrap_or((number, self.now + u64::from(self.machine.fill))));
        self.filled = self.filled.max(there);
        there.max(self.now + u64::from(self.machine.load))
    }
}

fn registers(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        number
    })
}
