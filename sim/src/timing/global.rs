//! The bandwidth of L2 and HBM, which all cores share.
//!
//! A transfer is served in bursts, and bursts first come, first served. A burst ends when the core's
//! own port, L2 and (for what misses) HBM have all had their time for it.

use bevy_ecs::prelude::*;
use tiletime_models::{Chip, RequestTime, Ticks};

use super::l2::{L2, Traffic};
use super::pipe::PipeTime;
use super::step::{Note, Transfer};
use super::{Agenda, Due, Journal};
use crate::plan::Plan;
use crate::world::Slots;

/// A resource that serves one burst at a time.
#[derive(Component)]
pub(crate) struct Bandwidth {
    cycles_per_byte: f64,
    free_at: Ticks,
}

/// The entity that stands for HBM's channels.
#[derive(Component, Default)]
pub(crate) struct Hbm {
    /// When the last read that it has been asked for ends.
    reads_until: Ticks,
}

impl Bandwidth {
    pub fn new(chip: &Chip, gb_per_s: f64) -> Bandwidth {
        Bandwidth { cycles_per_byte: chip.clock_mhz / (gb_per_s * 1000.0), free_at: Ticks::ZERO }
    }

    /// Serves `bytes` asked for at `time`, and returns when it has.
    pub(super) fn serve(&mut self, time: Ticks, bytes: f64) -> Ticks {
        if bytes == 0.0 {
            return time;
        }
        self.free_at = self.free_at.max(time) + Ticks::from_cycles(bytes * self.cycles_per_byte);
        self.free_at
    }
}

/// A transfer that is being served.
pub(super) struct Progress {
    transfer: Box<Transfer>,
    bursts_done: u64,
    traffic: Traffic,
}

impl Progress {
    pub fn new(transfer: Box<Transfer>) -> Progress {
        Progress { transfer, bursts_done: 0, traffic: Traffic::default() }
    }
}

/// Serves the earliest bursts, up to the first that ends a transfer.
pub(super) fn share_bandwidth(
    plan: Res<Plan>,
    slots: Res<Slots>,
    mut agenda: ResMut<Agenda>,
    mut journal: ResMut<Journal>,
    mut pipes: Query<&mut PipeTime>,
    l2: Single<(&mut L2, &mut Bandwidth), Without<Hbm>>,
    hbm: Single<(&mut Hbm, &mut Bandwidth)>,
) {
    let (mut hbm, mut channels) = hbm.into_inner();
    let (mut cache, mut l2) = l2.into_inner();
    let global = &plan.chip.global;
    let burst = |due| if let Due::Burst { slot, lane } = due { Some((slot, lane)) } else { None };
    while let Some((time, (slot, lane))) = agenda.take_if(burst) {
        let Ok(mut pipe) = pipes.get_mut(slots[slot as usize].pipes[usize::from(lane)]) else {
            continue;
        };
        let Some(mut progress) = pipe.transfer.take() else { continue };
        if progress.bursts_done == 0 {
            progress.traffic = cache.access(&progress.transfer);
        }
        let (transfer, traffic) = (&progress.transfer, progress.traffic);
        let bursts = transfer.bytes.div_ceil(global.burst_bytes).max(1);
        let share = |bytes: u64| bytes as f64 / bursts as f64;
        let RequestTime { hits, misses } = transfer.requests;
        let requests = hits + Ticks(((misses - hits).0 as f64 * traffic.missed) as u64);
        let interval = u128::from(transfer.cost.interval.max(requests).0);
        let port_time =
            |done: u64| Ticks((interval * u128::from(done) / u128::from(bursts)) as u64);
        let port = time + (port_time(progress.bursts_done + 1) - port_time(progress.bursts_done));
        let read = if transfer.writes { 0 } else { traffic.direct };
        let written = traffic.direct + traffic.written_back - read;
        let mixed = read > 0 || hbm.reads_until > time;
        let slowdown = global.mixed_write_slowdown.filter(|_| mixed).unwrap_or(1.0);
        let served = channels.serve(time, share(read) + share(written) * slowdown);
        if read > 0 {
            hbm.reads_until = served;
        }
        let end = port.max(l2.serve(time, share(transfer.bytes))).max(served);
        progress.bursts_done += 1;
        if progress.bursts_done < bursts {
            pipe.transfer = Some(progress);
            agenda.schedule(end, Due::Burst { slot, lane });
            continue;
        }
        let extra = if read > 0 { Ticks::from_cycles(global.hbm_latency) } else { Ticks::ZERO };
        if let Some(Note { amounts, .. }) = &mut pipe.note {
            let narrow = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
            amounts.global_bytes = narrow(transfer.bytes);
            amounts.hbm_bytes = narrow(traffic.direct + traffic.written_back);
        }
        pipe.occupy(end, transfer.cost.latency + extra, &mut journal);
        agenda.awake.push(slot);
    }
}
