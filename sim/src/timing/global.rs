//! The bandwidth of L2 and HBM, which all cores share.
//!
//! A transfer is served in bursts, and bursts first come, first served. A burst ends when the core's
//! own port, L2 and (for what misses) HBM have all had their time for it. After its last, a load
//! pays for the sharers that it had: only then is that known, and the same for all cores in step.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use tiletime_models::chip::Global;
use tiletime_models::{Chip, RequestTime, Ticks};

use super::Journal;
use super::flights::Flights;
use super::l2::{Tags, Traffic};
use super::lookups::Lookups;
use super::pipe::PipeTime;
use super::state::Walk;
use super::step::{Note, Transfer};

/// A resource that serves one burst at a time.
#[derive(Component)]
pub(crate) struct Bandwidth {
    cycles_per_byte: f64,
    free_at: Ticks,
}

/// How busy HBM's channels are.
#[derive(Component, Default)]
pub(crate) struct HbmLoad {
    /// When the last read that it has been asked for ends.
    reads_until: Ticks,
    /// The share of its time that it has lately worked, as of `load_at`. With few digits it soon settles.
    load: f32,
    load_at: Ticks,
}

/// What lies between the cores and L2, beside the [`Bandwidth`] for reads.
#[derive(Component)]
pub(crate) struct Bus {
    /// The channel for writes, if they have their own.
    write_channel: Option<Bandwidth>,
    loads: Flights,
    /// The storage and offset of each line of L2 that partial or atomic writes hold, and when it falls free.
    held_lines: Vec<((usize, u64), Ticks)>,
}

impl Bandwidth {
    pub fn new(chip: &Chip, gb_per_s: f64) -> Bandwidth {
        Bandwidth { cycles_per_byte: chip.clock_mhz / (gb_per_s * 1000.0), free_at: Ticks::ZERO }
    }

    /// Serves `bytes` asked for at `time`, and returns when it has.
    pub fn serve(&mut self, time: Ticks, bytes: f64) -> Ticks {
        if bytes == 0.0 {
            return time;
        }
        self.free_at = self.free_at.max(time) + Ticks::from_cycles(bytes * self.cycles_per_byte);
        self.free_at
    }
}

impl HbmLoad {
    /// Brings the load up to `time`, with `cycles` more of work, and returns it.
    fn add_load(&mut self, window: f64, time: Ticks, cycles: f64) -> f64 {
        let passed = (time - self.load_at).cycles();
        self.load = ((f64::from(self.load) * window + cycles) / (window + passed)) as f32;
        self.load_at = time;
        self.load.min(1.0).into()
    }
}

impl Bus {
    pub fn new(chip: &Chip) -> Bus {
        let channel = |slowdown| Bandwidth::new(chip, chip.global.l2_gb_per_s / slowdown);
        Bus {
            write_channel: chip.global.l2_write_slowdown.map(channel),
            loads: Flights::default(),
            held_lines: Vec::new(),
        }
    }

    /// When a store that reaches L2 at `time` gets its first line, and for how long. L2 must read what a
    /// request changes in part or atomically, so such requests take turns.
    fn merge(&mut self, global: &Global, store: &Transfer, time: Ticks) -> (Ticks, Ticks) {
        let run = store.pattern.run_bytes();
        if run >= global.request_bytes && !store.is_atomic {
            return (time, Ticks::ZERO);
        }
        let line_bytes = global.l2_fill_bytes.unwrap_or(global.request_bytes);
        let line = (store.storage, store.offset / line_bytes * line_bytes);
        self.held_lines.retain(|&(_, until)| until > time);
        let earlier = self.held_lines.iter().position(|&(held, _)| held == line);
        let start = earlier.map_or(time, |at| self.held_lines.swap_remove(at).1);
        let requests = run.min(line_bytes).div_ceil(global.request_bytes);
        let turn = Ticks::from_cycles(global.partial_write_interval) * requests;
        self.held_lines.push((line, start + turn));
        (start, turn)
    }
}

/// A transfer that is being served.
pub(super) struct Progress {
    transfer: Box<Transfer>,
    bursts_left: u64,
    bursts: u64,
    traffic: Traffic,
    /// What its remaining bursts need of the core's port.
    port_time: Ticks,
    /// What its last burst waited for the others' beyond its time on the port.
    queued: Ticks,
}

impl Progress {
    pub fn new(transfer: Box<Transfer>) -> Progress {
        let (traffic, port_time, queued) = Default::default();
        Progress { transfer, bursts_left: 0, bursts: 0, traffic, port_time, queued }
    }

    pub fn walk(&mut self, walk: &mut Walk<'_>) {
        let Traffic { direct, written_back, missed } = self.traffic;
        walk.fixed([self.bursts_left, self.bursts, self.port_time.0, self.queued.0]);
        walk.fixed([direct, written_back, missed.to_bits()]);
        walk.offset(self.transfer.storage, &mut self.transfer.offset);
    }
}

/// L2 and HBM, as a transfer meets them.
pub(super) struct Shared<'a> {
    global: &'a Global,
    cache: &'a mut Tags,
    pub lookups: &'a mut Lookups,
    l2: &'a mut Bandwidth,
    bus: &'a mut Bus,
    hbm: &'a mut HbmLoad,
    channels: &'a mut Bandwidth,
}

type L2Parts = (&'static mut Tags, &'static mut Lookups, &'static mut Bandwidth, &'static mut Bus);

#[derive(SystemParam)]
pub(super) struct SharedParts<'w, 's> {
    l2: Single<'w, 's, L2Parts, Without<HbmLoad>>,
    hbm: Single<'w, 's, (&'static mut HbmLoad, &'static mut Bandwidth)>,
}

impl SharedParts<'_, '_> {
    pub fn borrow<'a>(&'a mut self, global: &'a Global) -> Shared<'a> {
        let ((cache, lookups, l2, bus), (hbm, channels)) = (&mut *self.l2, &mut *self.hbm);
        Shared { global, cache, lookups, l2, bus, hbm, channels }
    }
}

impl Shared<'_> {
    /// Serves the transfer of a core's pipe at `time`. Returns when its next burst is due, unless it has ended.
    #[inline]
    pub fn serve(
        &mut self,
        time: Ticks,
        core: usize,
        pipe: &mut PipeTime,
        journal: &mut Journal,
    ) -> Option<Ticks> {
        let progress = pipe.transfer.as_mut()?;
        if progress.bursts == 0 {
            self.begin(core, progress);
        }
        if progress.bursts_left > 0 {
            return Some(self.burst(time, core, progress));
        }
        let (end, latency) = self.end((pipe.free.time, time), core, progress);
        if let Some(Note { amounts, .. }) = &mut pipe.note {
            let narrow = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
            amounts.global_bytes = narrow(progress.transfer.bytes);
            amounts.hbm_bytes = narrow(progress.traffic.direct + progress.traffic.written_back);
        }
        pipe.transfer = None;
        pipe.occupy(end, latency, journal);
        None
    }

    pub fn hbm_load(&self) -> f32 {
        self.hbm.load
    }

    /// See [`Lookups::look_ahead`].
    pub fn look_ahead(&mut self, distances: &BTreeMap<usize, i64>, most: u64) -> u64 {
        self.lookups.look_ahead(self.cache, distances, most)
    }

    pub fn walk(&mut self, walk: &mut Walk<'_>) {
        let (Bus { write_channel, loads, held_lines }, HbmLoad { reads_until, load, load_at }) =
            (&mut *self.bus, &mut *self.hbm);
        let channels = [&mut *self.l2, self.channels].into_iter().chain(write_channel);
        let times = channels.map(|channel| &mut channel.free_at).chain([reads_until, load_at]);
        times.for_each(|time| walk.time(time));
        walk.fixed([load.to_bits().into()]);
        loads.walk(walk);
        for ((storage, offset), until) in held_lines {
            walk.offset(*storage, offset);
            walk.time(until);
        }
    }

    fn begin(&mut self, core: usize, progress: &mut Progress) {
        let transfer = &progress.transfer;
        progress.traffic = self.lookups.access(self.cache, transfer);
        progress.bursts = transfer.bytes.div_ceil(self.global.burst_bytes).max(1);
        progress.bursts_left = progress.bursts;
        let RequestTime { hits, misses, .. } = transfer.requests;
        let requests = hits + Ticks(((misses - hits).0 as f64 * progress.traffic.missed) as u64);
        progress.port_time = transfer.cost.interval.max(requests);
        if !transfer.writes {
            self.bus.loads.begin(core, transfer, progress.traffic.direct > 0);
        }
    }

    /// Serves the next burst, and returns when it ends.
    fn burst(&mut self, time: Ticks, core: usize, progress: &mut Progress) -> Ticks {
        let (transfer, traffic) = (&progress.transfer, progress.traffic);
        let share = |bytes: u64| bytes as f64 / progress.bursts as f64;
        let read = if transfer.reads() { traffic.direct } else { 0 };
        let written = traffic.direct + traffic.written_back - read;
        let mixed = read > 0 || self.hbm.reads_until > time;
        let slowdown = self.global.mixed_write_slowdown.filter(|_| mixed).unwrap_or(1.0);
        let bytes = share(read) + share(written) * slowdown;
        let mut served = self.channels.serve(time, bytes);
        if bytes > 0.0 {
            self.hbm.add_load(
                self.global.hbm_load_window,
                time,
                bytes * self.channels.cycles_per_byte,
            );
        }
        if read > 0 {
            self.hbm.reads_until = served;
        }
        // A core's stores leave by the same queue as its loads, and so wait behind those that miss.
        let load = self.bus.loads.of(core);
        if transfer.writes && load.fetches && load.until > time {
            served = served.max(self.channels.free_at.min(load.until));
        }
        let own_channel = self.bus.write_channel.as_mut().filter(|_| transfer.writes);
        let served = served.max(own_channel.unwrap_or(self.l2).serve(time, share(transfer.bytes)));

        let on_port = Ticks(progress.port_time.0 / progress.bursts_left);
        let end = served.max(time + on_port);
        progress.queued = end - (time + on_port);
        progress.port_time = progress.port_time - on_port;
        progress.bursts_left -= 1;
        if !transfer.writes {
            self.bus.loads.expect(core, end + progress.port_time);
        }
        end
    }

    /// When a transfer that began at `since` frees its pipe, and its latency from there.
    fn end(
        &mut self,
        (since, time): (Ticks, Ticks),
        core: usize,
        progress: &Progress,
    ) -> (Ticks, Ticks) {
        let (transfer, global) = (&progress.transfer, self.global);
        let (mut end, mut latency) = (time, transfer.cost.latency);
        if transfer.writes {
            let (start, turn) = self.bus.merge(global, transfer, time);
            return (start, latency + turn);
        }
        let loads = &self.bus.loads;
        let (sharers, fetches) = (loads.sharers(core, since), loads.of(core).fetches);
        // A hit on what another core is still fetching waits for HBM as well.
        let awaited = sharers.fetched_at.filter(|_| !fetches);
        if fetches || awaited.is_some() {
            end = end.max(awaited.unwrap_or(time));
            let load = self.hbm.add_load(self.global.hbm_load_window, time, 0.0);
            let tail = Ticks::from_cycles(global.hbm_tail_latency * load * load) - progress.queued;
            latency += Ticks::from_cycles(global.hbm_latency) + tail;
        }
        if transfer.bypass_l2 || !global.l2_shares_lines {
            end += transfer.requests.same_line * sharers.cores;
        }
        (end, latency)
    }
}
