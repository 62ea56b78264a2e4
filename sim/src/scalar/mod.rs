//! A core's scalar unit, and what feeds it: compiled code, or the tape of a recording.

mod cache;
mod compiled;
pub(crate) mod effects;
pub(crate) mod endless;
mod period;
mod tape;
mod vectorised;

use std::sync::Arc;

use bevy_ecs::prelude::Component;
pub(crate) use period::Period;
pub(crate) use tape::stop_where_recorded;
use tiletime_isa::instr::{AccessKind, Field, Geometry, Opcode, OperandKind};
use tiletime_isa::recording::{self, ScalarAccess, ScalarWork};
use tiletime_isa::{Address, AtomicOp, Builtin, Caching, SiteId, Space};
use tiletime_models::machine::Served;
use tiletime_models::{Chip, Ticks};

use self::cache::DataCache;
use crate::checks::{Halt, Port, Streaks};
use crate::code::{Frame, Function, builtin_register};
use crate::plan::Plan;
use crate::world::{CoreSpec, MAX_PIPES};

/// The changing state of a scalar unit.
#[derive(Component, Default)]
pub(crate) struct ScalarState {
    /// In a replay, its `pc` is the position on the tape.
    pub frame: Frame,
    /// The position of its latest action, from which it can take that again.
    pub action_pc: usize,
    /// In a replay, how far each pipe has looked along the tape for its transfers' indices.
    indices_at: [usize; MAX_PIPES],
    pub finished: bool,
    /// How much more it may run in this turn.
    pub fuel: u64,
    /// Whether its block has yet to end a turn since the last look for endless loops.
    pub awaits_turn: bool,
    /// The pipe on which it last left an instruction waiting. It stalls while that queue is full.
    pub last_queued: Option<usize>,
    pub loop_turns: u64,
    /// The count of `loop_turns` until which no loop is vectorised, since one has just failed to be.
    vectorises_from: u64,
    /// What it has computed since it last settled.
    pub unsettled: ScalarWork,
    /// The time of its loads, stores and library routines since it last settled.
    busy_time: Ticks,
    pub cache: DataCache,
    pub search: PeriodSearch,
}

/// How the search for periods has gone on a core. Its blocks are alike, so this outlasts them.
#[derive(Default)]
pub(crate) struct PeriodSearch {
    /// The instructions until the next try, and how many tries in a row have come to nothing.
    pub rest: u32,
    pub failures: u32,
    /// The length of the last period that was found and could not be folded.
    pub too_short: usize,
}

/// What a scalar unit does next that reaches outside its registers. It leaves the details in the [`Operands`],
/// so that this fits one of the host's registers.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Nothing: it has only computed.
    None,
    /// It queues an instruction.
    Issue(Opcode, SiteId),
    /// It queues a vector function.
    Call {
        has_threads: bool,
        site: SiteId,
    },
    /// It reads or writes one element, or updates it atomically.
    Access(Option<AtomicOp>),
    End,
}

/// A vector function with its arguments.
pub(crate) enum Call {
    /// `taints` goes with `captured`, and is empty if all of that is defined.
    Compiled {
        function: Arc<Function>,
        captured: Vec<u64>,
        taints: Vec<u64>,
    },
    Recorded(Box<recording::Function>),
}

/// The operands of the latest [`Action`].
#[derive(Default)]
pub(crate) struct Operands {
    /// Those of an instruction, in the order of its schema.
    pub values: Vec<i64>,
    pub geometries: Vec<(u8, Geometry)>,
    /// Empty if all the values are defined.
    pub taints: Vec<u64>,
    pub call: Option<Call>,
    /// With the taints of its pointer.
    pub access: Option<(ScalarAccess, u64)>,
}

/// What a scalar unit needs to make its loads and stores by itself.
#[derive(Default)]
pub(crate) struct Batches {
    pub streaks: Streaks,
    turns: vectorised::Turns,
}

/// Whether the operand at `position` is a number that its instruction computes with.
pub(crate) fn is_number(field: &Field, position: u8, geometries: &[(u8, Geometry)]) -> bool {
    match field.kind {
        OperandKind::Source => geometries.iter().all(|&(at, _)| at != position),
        kind => matches!(kind, OperandKind::Bits | OperandKind::Real | OperandKind::Ramp),
    }
}

/// The source of a core's instruction stream.
pub(crate) trait Feed {
    /// Runs the unit up to its next action, or until its fuel is gone. Given `batches`, it may make its
    /// loads and stores on the chip by itself, since no pipe has work that must come first.
    fn next(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        operands: &mut Operands,
        batches: Option<&mut Batches>,
    ) -> Result<Action, Halt>;

    /// Carries out the latest action, an access that has been checked and lies at `at`.
    fn access(
        &self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        access: &ScalarAccess,
        at: Address,
    ) -> Result<(), Halt>;

    /// The indices of an indirect transfer on the port's pipe, given those that are in memory.
    fn indices(
        &self,
        _: &mut ScalarState,
        _: &mut Port<'_, '_>,
        in_memory: Vec<i64>,
    ) -> Result<Vec<i64>, Halt> {
        Ok(in_memory)
    }
}

/// Calls `run` with the feed of one core of a block.
#[inline]
pub(crate) fn with_feed<R>(
    plan: &Plan,
    block: u32,
    core: usize,
    run: impl FnOnce(&dyn Feed) -> R,
) -> R {
    let tape = plan.recording.as_deref().map(|of| tape::Replay::new(of, plan.core_id(block, core)));
    run(tape.as_ref().map_or(&plan.codes[plan.cores[core].code], |tape| tape as &dyn Feed))
}

impl ScalarState {
    /// Readies the unit for a new block.
    pub fn start(&mut self, plan: &Plan, core: &CoreSpec, block: u32) {
        let code = &plan.codes[core.code];
        self.frame.restart(code);
        self.indices_at.fill(0);
        self.frame.set(builtin_register(Builtin::Block), block.into());
        self.frame.set(builtin_register(Builtin::Blocks), plan.blocks.into());
        self.frame.set(builtin_register(Builtin::SubBlock), core.sub.into());
        code.parameters
            .iter()
            .for_each(|&(register, index)| self.frame.set(register, plan.scalars[index]));
        (self.finished, self.last_queued, self.loop_turns) = (false, None, 0);
        self.vectorises_from = 0;
        self.cache.reset(&plan.chip, core.kind);
        if plan.program.vetted {
            self.charge(plan.chip.scalar.library_entry);
        }
    }

    /// Charges the unit for one of its own loads or stores.
    pub fn charge_access(&mut self, plan: &Plan, access: &ScalarAccess, space: Space) {
        let &ScalarAccess { kind, pointer, caching, .. } = access;
        let is_cached = space == Space::Gm && caching == Caching::Cached;
        let is_hit = is_cached && self.cache.access(pointer as u64, kind.writes());
        let served = match () {
            () if !kind.reads() => Served::Store,
            () if space != Space::Gm => Served::OnChip,
            () if is_hit => Served::Cache,
            () if is_cached && self.cache.holds_neighbour(pointer as u64) => Served::Neighbour,
            () if is_cached && plan.starts_in_l2(pointer) => Served::L2,
            () => Served::Hbm,
        };
        self.charge(plan.chip.access_cycles(served));
    }

    /// The same for so many accesses to a memory on the chip.
    fn charge_on_chip(&mut self, chip: &Chip, kind: AccessKind, count: u64) {
        let served = if kind.reads() { Served::OnChip } else { Served::Store };
        self.busy_time += Ticks::from_cycles(chip.access_cycles(served)) * count;
    }

    #[inline]
    pub fn charge(&mut self, cycles: f64) {
        self.busy_time += Ticks::from_cycles(cycles);
    }

    /// The time that it has worked since it last settled, with that of `dispatches` more.
    #[inline]
    pub fn settle(&mut self, plan: &Plan, dispatches: u32) -> Ticks {
        let work = match std::mem::take(&mut self.unsettled) {
            ScalarWork { operations: 0, turns: 0, divisions: 0 } => 0.0,
            work => plan.chip.scalar_cycles(work),
        };
        let cycles = work + f64::from(dispatches) * plan.chip.scalar.dispatch;
        Ticks::from_cycles(cycles) + std::mem::take(&mut self.busy_time)
    }
}
