//! Tells the sink how much of each line's instructions rests on guessed constants.
//!
//! Only the first instruction of each kind at a line is priced again, so long runs pay nothing for it.

use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use tiletime_isa::event::Guess;
use tiletime_isa::instr::{CrossMode, Footprint, Instr};
use tiletime_isa::recording::Work;
use tiletime_isa::{SiteId, Space};
use tiletime_models::neuron::Demand;
use tiletime_models::{Chip, Cost, Ticks};

use crate::plan::Plan;
use crate::timing::Label;

/// For no site and then each site: the names that have been met there, and in which block at the lowest.
#[derive(Default)]
struct Met(Vec<SmallVec<[(u16, u32); 2]>>);

impl Met {
    /// Notes a meeting, and returns whether no block as low has had one.
    #[inline]
    fn lowers(&mut self, Label { site, name }: Label, block: u32) -> bool {
        let place = site.0.wrapping_add(1) as usize;
        if place >= self.0.len() {
            self.0.resize(place + 1, SmallVec::new());
        }
        let Some((_, lowest)) = self.0[place].iter_mut().find(|known| known.0 == name) else {
            self.0[place].push((name, block));
            return true;
        };
        let is_lower = block < *lowest;
        *lowest = block.min(*lowest);
        is_lower
    }
}

/// What has been priced. The lowest block's price counts, so the order in which threads meet a line
/// does not.
#[derive(Default)]
pub(crate) struct Priced {
    /// What this thread knows without the lock.
    own: Met,
    all: Arc<Mutex<Met>>,
}

impl Priced {
    pub fn fork(&self) -> Priced {
        Priced { own: Met::default(), all: self.all.clone() }
    }

    #[inline]
    pub fn is_new(&mut self, label: Label, block: u32) -> bool {
        self.own.lowers(label, block)
            && self.all.lock().is_ok_and(|mut all| all.lowers(label, block))
    }
}

/// Prices what is no instruction: the scalar unit's own work, and the start of a block.
pub(crate) fn price_overheads(plan: &Plan) {
    let scalar = Label { site: SiteId::NONE, name: Label::SCALAR };
    let operations = |chip: &Chip| delay(chip.scalar.operation + chip.scalar.dispatch);
    let start = |chip: &Chip| delay(chip.scalar.block_start);
    tell(plan, scalar, 0, operations);
    tell(plan, Label::BLOCK_START, 0, start);
}

#[cold]
pub(crate) fn price_instruction(plan: &Plan, label: Label, block: u32, instr: &Instr) {
    tell(plan, label, block, |chip| match instr {
        Instr::WaitFlag(_) | Instr::GetBuffer(_) => delay(chip.sync.flag_latency),
        Instr::WaitCross(op) if op.mode != CrossMode::Launch => delay(chip.sync.group_latency),
        Instr::WaitCross(_) | Instr::CoreBarrier(_) => delay(chip.launch_latency().cycles()),
        Instr::SemWait(_) => delay(chip.nanoseconds(chip.neuron.as_ref()?.semaphore_ns).cycles()),
        Instr::WaitWord(_) | Instr::CleanCache(_) | Instr::DataBarrier(_) => {
            delay(chip.scalar.miss)
        }
        _ => cold_cost(chip, instr, plan.slots() as f64),
    });
}

#[cold]
pub(crate) fn price_function(plan: &Plan, label: Label, block: u32, work: &Work) {
    tell(plan, label, block, |chip| match work {
        Work::Simd(path) => Some(chip.simd.as_ref()?.time(path).cost),
        Work::Simt(counts) => Some(chip.simt.as_ref()?.cost(counts)),
    });
}

fn delay(cycles: f64) -> Option<Cost> {
    Some(Cost { interval: Ticks::from_cycles(cycles), latency: Ticks::ZERO })
}

/// The cost of a data instruction whose reads miss L2, while so many cores share HBM.
fn cold_cost(chip: &Chip, instr: &Instr, cores: f64) -> Option<Cost> {
    let in_hbm = |bytes: u64| chip.nanoseconds(bytes as f64 * cores / chip.global.hbm_gb_per_s);
    let mut footprint = Footprint::default();
    if instr.engine().is_none() {
        instr.footprint(&mut footprint);
    }
    let mut cost = chip.place(instr, &footprint).ok()?.cost;
    if let Some(Ok(Demand::Transfer(transfer))) = instr.engine().map(|_| chip.demand(instr)) {
        cost.interval = cost.interval.max(in_hbm(transfer.hbm_bytes));
    }
    if let Some(read) = footprint.iter().find(|it| it.address.space == Space::Gm && it.kind.reads())
    {
        let requests = chip.request_time(instr, read).misses;
        cost.interval = cost.interval.max(requests).max(in_hbm(chip.requested_bytes(read)));
        cost.latency += Ticks::from_cycles(chip.global.hbm_latency);
    }
    Some(cost)
}

fn tell(plan: &Plan, label: Label, block: u32, cost: impl Fn(&Chip) -> Option<Cost>) {
    if let Some(sink) = &plan.options.sink
        && let Some(guess) = guess(plan, label, block, cost)
        && let Ok(mut sink) = sink.lock()
    {
        sink.guessed(guess);
    }
}

fn guess(
    plan: &Plan,
    label: Label,
    block: u32,
    cost: impl Fn(&Chip) -> Option<Cost>,
) -> Option<Guess> {
    let (own, slowed) = (cost(&plan.chip)?, cost(plan.chip.guesses.slowed()?)?);
    let share =
        |own: Ticks, slowed: Ticks| ((slowed - own).0 as f64 / own.0.max(1) as f64).min(1.0);
    Some(Guess {
        site: label.site,
        name: label.name.into(),
        block,
        interval: share(own.interval, slowed.interval),
        latency: share(own.latency, slowed.latency),
    })
}
