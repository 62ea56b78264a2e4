//! The units that a NeuronCore's engines share: SBUF and PSUM ports, DMA engines and the array.
//!
//! Each is claimed through the agenda, so it serves first come, first served. A long transfer
//! claims its DMA engines a burst at a time, which lets the queues take turns.

use bevy_ecs::prelude::*;
use tiletime_isa::event::Role;
use tiletime_models::neuron::{Array, ArrayDemand, DMA_ENGINES, PORTS, TransferDemand};
use tiletime_models::{Chip, Cost, Ticks};

use super::Neuron;
use crate::execute::InSlots;
use crate::plan::SharedPlan;
use crate::timing::{
    Agenda, Bandwidth, Busy, Due, Journal, Note, PipeTime, ServeClaims, Slots, TimingPlugin,
};
use crate::world::{CubeUnit, DmaEngine, Hbm, MAX_PIPES, Place, Slot};

impl TimingPlugin for Neuron {
    fn build(world: &mut World, schedule: &mut Schedule) {
        world.register_required_components::<Slot, Ports>();
        world.register_required_components::<CubeUnit, ArrayTime>();
        world.register_required_components::<DmaEngine, DmaEngines>();
        world.register_required_components::<DmaEngine, Busy>();
        schedule.add_systems(serve_claims.in_set(ServeClaims));
    }
}

/// Work that needs a shared unit.
#[derive(Debug)]
pub(crate) enum Claim {
    Ports {
        ports: u16,
        cost: Cost,
    },
    Array(ArrayDemand),
    /// What is left of a transfer.
    Transfer(TransferDemand),
}

/// When each of some like units is next free.
struct Units<const N: usize>([Ticks; N]);

impl<const N: usize> Default for Units<N> {
    fn default() -> Self {
        Units([Ticks::ZERO; N])
    }
}

impl<const N: usize> Units<N> {
    fn chosen(&mut self, mask: u16) -> impl Iterator<Item = &mut Ticks> {
        self.0
            .iter_mut()
            .enumerate()
            .filter(move |(unit, _)| mask >> unit & 1 == 1)
            .map(|(_, free)| free)
    }

    /// When all of `mask` are free, from `time` on.
    fn ready(&mut self, mask: u16, time: Ticks) -> Ticks {
        self.chosen(mask).fold(time, |ready, free| ready.max(*free))
    }

    fn hold(&mut self, mask: u16, until: Ticks) {
        self.chosen(mask).for_each(|free| *free = until);
    }
}

/// The ports of SBUF and PSUM that engines share.
#[derive(Component, Default)]
struct Ports(Units<PORTS>);

/// The DMA engines of one core.
#[derive(Component, Default)]
struct DmaEngines {
    engines: Units<DMA_ENGINES>,
    /// When each queue's descriptor generator is next free.
    generators: [Ticks; MAX_PIPES],
    moved_until: Ticks,
}

/// The systolic array of one core, and its throttle.
#[derive(Component, Default)]
struct ArrayTime {
    cells: Units<16>,
    warm: bool,
    window_end: Ticks,
    /// The work since the window began, with what reaches beyond it.
    worked: Ticks,
    works_until: Ticks,
}

impl ArrayTime {
    /// Closes the windows that end by `time`. The array has done nothing since `works_until`.
    fn throttle(&mut self, array: &Array, time: Ticks) {
        let window = Ticks::from_cycles(array.throttle_window);
        while self.window_end <= time {
            let beyond = self.works_until - self.window_end;
            let share = (self.worked - beyond).cycles() / array.throttle_window;
            self.warm = share >= if self.warm { array.cools_below } else { array.warms_at };
            let idle = self.worked == Ticks::ZERO;
            let windows = if idle { (time - self.window_end).0 / window.0 + 1 } else { 1 };
            (self.worked, self.window_end) = (beyond, self.window_end + window * windows);
            if self.window_end == Ticks(u64::MAX) {
                break;
            }
        }
    }

    /// The next load can begin as soon as this multiply has, since the array holds two operands.
    fn multiply(
        &mut self,
        array: &Array,
        pipe: &mut PipeTime,
        work: ArrayDemand,
        journal: &mut Journal,
    ) {
        let start = self.cells.ready(work.cells, pipe.free.time + work.load);
        self.throttle(array, start);
        let slowdown = if self.warm { 1.0 } else { array.cold_slowdown };
        let end = start + Ticks::from_cycles(work.multiply.cycles() * slowdown);
        self.cells.hold(work.cells, end);
        self.worked += end - start.max(self.works_until);
        self.works_until = self.works_until.max(end);
        pipe.occupy(start, end - start + work.drain, journal);
    }
}

impl DmaEngines {
    /// Serves one burst of `work`, and leaves the rest in it. The queue goes on once the burst has
    /// begun, so that transfers on different engines overlap. A generator feeds the engines as they
    /// move, so it neither delays the start nor runs ahead. Returns what the burst adds to the time in
    /// which any engine moves data, which is what the profiler counts.
    fn serve(
        &mut self,
        chip: &Chip,
        hbm: &mut Bandwidth,
        pipe: &mut PipeTime,
        (index, work): (usize, &mut TransferDemand),
        journal: &mut Journal,
    ) -> Ticks {
        let (rate, classes) =
            chip.neuron.as_ref().map_or((1.0, 1), |of| (of.dma.engine_gb_per_s, of.dma.priorities));
        let bytes = chip.global.burst_bytes as f64 * f64::from(work.weight) / f64::from(classes);
        let turn = chip.nanoseconds(bytes / (rate * DMA_ENGINES as f64)).max(Ticks::CYCLE);
        let bursts = work.moving.0.div_ceil(turn.0).clamp(1, MOST_BURSTS);
        let (slice, bytes) = (Ticks(work.moving.0 / bursts), work.hbm_bytes / bursts);
        let start = self.engines.ready(work.engines, pipe.free.time);
        let end = (start + slice).max(hbm.serve(pipe.free.time, bytes as f64));
        self.engines.hold(work.engines, end);
        (work.moving, work.hbm_bytes) = (work.moving - slice, work.hbm_bytes - bytes);
        if work.generating > Ticks::ZERO {
            self.generators[index] = start + std::mem::take(&mut work.generating);
        }
        let end = end.max(self.generators[index]);
        let done = end + work.latency;
        let busy = end - start.max(self.moved_until);
        self.moved_until = self.moved_until.max(end);
        let amounts = &mut pipe.note.get_or_insert_with(Note::default).amounts;
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        (amounts.bytes, amounts.global_bytes, amounts.hbm_bytes) = (bytes, bytes, bytes);
        let amounts = *amounts;
        pipe.occupy(start, done - start, journal);
        if work.moving > Ticks::ZERO {
            pipe.note = Some(Note { amounts, ..Note::default() });
        }
        busy
    }
}

/// No burst is a smaller share of what is left, so that any transfer ends in few steps.
const MOST_BURSTS: u64 = 1 << 10;

/// Serves the earliest claims, up to the first that lets a pipe go on.
fn serve_claims(
    plan: Res<SharedPlan>,
    slots: Res<Slots>,
    mut agenda: ResMut<Agenda>,
    mut journal: ResMut<Journal>,
    mut pipes: Query<(&mut PipeTime, Option<&mut ArrayTime>)>,
    (mut ports, mut dma): (InSlots<&mut Ports>, InSlots<(&mut DmaEngines, &mut Busy)>),
    mut hbm: Single<&mut Bandwidth, With<Hbm>>,
) {
    let Some(neuron) = &plan.chip.neuron else { return };
    let claim = |due| if let Due::Claim { slot, index } = due { Some((slot, index)) } else { None };
    while let Some((time, (slot, index))) = agenda.take_if(claim) {
        let is_here = |place: &Place| place.slot == slot;
        let (Ok((mut pipe, array)), Some((_, mut ports)), Some((_, (mut dma, mut busy)))) = (
            pipes.get_mut(slots.pipe(slot, index)),
            ports.iter_mut().find(|(place, _)| is_here(place)),
            dma.iter_mut().find(|(place, _)| is_here(place)),
        ) else {
            continue;
        };
        let Some(mut claim) = pipe.claim.take() else { continue };
        match claim.downcast_mut().expect("a NeuronCore makes no other claim") {
            Claim::Ports { ports: mask, cost } => {
                let start = ports.0.ready(*mask, time);
                ports.0.hold(*mask, start + cost.interval);
                if start > time {
                    let free = pipe.free;
                    pipe.hold(Role::Stall, free, start - time, &mut journal);
                }
                pipe.occupy(start + cost.interval, cost.latency, &mut journal);
            }
            Claim::Array(work) => {
                let mut array = array.expect("the Tensor engine has an array");
                array.multiply(&neuron.array, &mut pipe, *work, &mut journal);
            }
            Claim::Transfer(work)
                if work.generating > Ticks::ZERO && dma.generators[usize::from(index)] > time =>
            {
                let ready = dma.generators[usize::from(index)];
                let note = pipe.note.take();
                pipe.occupy(ready, Ticks::ZERO, &mut journal);
                pipe.note = note;
                pipe.claim = Some(claim);
                agenda.schedule(ready, Due::Claim { slot, index });
                continue;
            }
            Claim::Transfer(work) => {
                busy.0 +=
                    dma.serve(&plan.chip, &mut hbm, &mut pipe, (index.into(), work), &mut journal);
                if work.moving > Ticks::ZERO {
                    pipe.claim = Some(claim);
                    agenda.schedule(pipe.free.time, Due::Claim { slot, index });
                    continue;
                }
            }
        }
        agenda.wake(slot, index);
    }
}
