//! From an analyzer's sums in ticks to a run's figures in cycles.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tiletime_isa::{CoreKind, Pipe, Site, SiteId, Ticks};
use tiletime_models::Chip;

use super::analyzer::{Account, Analyzer, CAUSES, IDLE};
use super::{Analysis, CoreStats, LineStats, PathPart, Rate};
use crate::PipeStats;

/// The most lines, and parts of the critical path with a line, that a run lists.
const LINE_LIMIT: usize = 2000;

/// Whole numbers in proportion to `weights` that add up to `total`, by largest remainders.
fn apportion(weights: &[Ticks], total: u64) -> Vec<u64> {
    let sum = weights.iter().map(|weight| u128::from(weight.0)).sum::<u128>().max(1);
    let exact = |at: usize| u128::from(weights[at].0) * u128::from(total);
    let mut parts: Vec<u64> = (0..weights.len()).map(|at| (exact(at) / sum) as u64).collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&at| Reverse(exact(at) % sum));
    let left = total - parts.iter().sum::<u64>();
    for at in order.into_iter().take(left as usize) {
        parts[at] += 1;
    }
    parts
}

impl Analyzer {
    /// Each account's share of the critical path.
    pub(super) fn critical_cycles(&self, cycles: u64) -> Vec<u64> {
        let whole = self.end().whole_cycles().min(cycles);
        apportion(&self.path.shares(self.accounts.len()), whole)
    }

    pub(super) fn site(&self, id: SiteId) -> Option<&Site> {
        self.stage.sites.get(id.0 as usize)
    }

    /// Divides the cycles of each kind of pipe, as a mean over the cores where it got any work.
    pub(super) fn split_pipes(&self, pipes: &mut BTreeMap<String, PipeStats>, cycles: u64) {
        let causes = || CAUSES.into_iter().chain(self.kinds.iter().map(String::as_str));
        for (kind, name) in (0..).zip(&self.kinds) {
            // A NeuronCore has no scalar unit to list.
            if *name == CoreKind::Neuron.pipe_name(Pipe::S) {
                continue;
            }
            let (mut busy, mut count) = (Ticks::ZERO, 0);
            let mut waiting = vec![Ticks::ZERO; causes().count()];
            for track in self.tracks.iter().filter(|it| it.kind == kind && it.busy > Ticks::ZERO) {
                (busy, count) = (busy + track.busy, count + 1);
                waiting.iter_mut().zip(&track.waiting).for_each(|(sum, &time)| *sum += time);
                waiting[IDLE] += Ticks::CYCLE * cycles - track.covered;
            }
            waiting[IDLE] = waiting[IDLE].max(Ticks(1));
            let own = || PipeStats::new(Ticks(busy.0 / count.max(1)).whole_cycles());
            let pipe = pipes.entry(name.clone()).or_insert_with(own);
            let parts = causes().zip(apportion(&waiting, cycles.saturating_sub(pipe.busy_cycles)));
            pipe.waiting_cycles =
                parts.filter(|part| part.1 > 0).map(|(cause, time)| (cause.into(), time)).collect();
        }
    }

    pub(super) fn figures(&self, shares: &[u64], cycles: u64, chip: &Chip) -> Analysis {
        let cores = self.core_stats();
        let ends = || cores.iter().map(|core| core.end_cycle as f64);
        let longest = ends().fold(0.0, f64::max) * cores.len() as f64;
        Analysis {
            critical_path: self.path_parts(shares),
            lines: self.lines(shares),
            rates: self.rates(cycles, chip),
            bank_conflict_cycles: Ticks(self.sum(|account| account.conflicts.0)).whole_cycles(),
            balance: if longest > 0.0 { ends().sum::<f64>() / longest } else { 1.0 },
            cores,
            ..Analysis::default()
        }
    }

    fn sum(&self, of: impl Fn(&Account) -> u64) -> u64 {
        self.accounts.iter().map(of).fold(0, u64::saturating_add)
    }

    fn path_parts(&self, shares: &[u64]) -> Vec<PathPart> {
        let mut longest: Vec<_> = self.accounts.iter().zip(shares).filter(|it| *it.1 > 0).collect();
        longest.sort_by_key(|&(_, &cycles)| Reverse(cycles));
        let mut parts: BTreeMap<_, u64> = BTreeMap::new();
        for (rank, (account, cycles)) in longest.into_iter().enumerate() {
            let site = self.site(account.site).filter(|_| rank < LINE_LIMIT);
            let expression = site.and(self.stage.expressions.get(&account.site));
            let key = (site, expression, account.kind, account.name, self.category(account));
            *parts.entry(key).or_default() += cycles;
        }
        let parts =
            parts.into_iter().map(|((site, expression, kind, name, category), cycles)| PathPart {
                counts_as: category.to_owned(),
                pipe: self.kinds[kind as usize].clone(),
                instruction: self.stage.names[name as usize].clone(),
                site: site.cloned(),
                expression: expression.cloned(),
                cycles,
            });
        let mut parts: Vec<PathPart> = parts.collect();
        parts.sort_by_key(|part| Reverse(part.cycles));
        parts
    }

    fn lines(&self, shares: &[u64]) -> Vec<LineStats> {
        let mut sums: BTreeMap<&Site, [u64; 5]> = BTreeMap::new();
        for (account, &critical) in self.accounts.iter().zip(shares) {
            let Some(site) = self.site(account.site) else { continue };
            let Account { busy, waiting, conflicts, bytes, .. } = *account;
            let more = [critical, busy.0, waiting.0, conflicts.0, bytes];
            for (sum, more) in sums.entry(site).or_default().iter_mut().zip(more) {
                *sum = sum.saturating_add(more);
            }
        }
        let lines =
            sums.into_iter().map(|(site, [critical, busy, waiting, conflicts, bytes])| LineStats {
                site: site.clone(),
                critical_cycles: critical,
                busy_cycles: Ticks(busy).whole_cycles(),
                waiting_cycles: Ticks(waiting).whole_cycles(),
                bank_conflict_cycles: Ticks(conflicts).whole_cycles(),
                bytes,
            });
        let mut lines: Vec<LineStats> = lines.collect();
        if lines.len() > LINE_LIMIT {
            lines.sort_by_key(|line| Reverse((line.critical_cycles, line.busy_cycles)));
            lines.truncate(LINE_LIMIT);
            lines.sort_by(|a, b| a.site.cmp(&b.site));
        }
        lines
    }

    fn rates(&self, cycles: u64, chip: &Chip) -> BTreeMap<String, Rate> {
        let hertz = chip.clock_mhz * 1e6;
        let (flops, at_peak) = (self.sum(|it| it.flops), Ticks(self.sum(|it| it.at_peak.0)));
        let cubes = chip.cores.iter().filter(|(kind, _)| **kind != CoreKind::Vector);
        let cubes = cubes.map(|(_, core)| f64::from(core.per_group)).sum::<f64>();
        let cube_peak = flops as f64 / at_peak.cycles() * hertz * cubes * f64::from(chip.groups);
        let l2 = if chip.global.l2_capacity > 0 { self.sum(|it| it.global_bytes) } else { 0 };
        let used = [
            ("cube", flops, cube_peak),
            ("HBM", self.sum(|it| it.hbm_bytes), chip.global.hbm_gb_per_s * 1e9),
            ("L2", l2, chip.global.l2_gb_per_s * 1e9),
        ];
        let used = used.into_iter().filter(|&(_, total, peak)| total > 0 && peak.is_normal());
        let rate = |(name, total, peak_per_second): (&str, u64, f64)| {
            let per_second = total as f64 * hertz / cycles.max(1) as f64;
            (name.to_owned(), Rate { total, per_second, peak_per_second })
        };
        used.map(rate).collect()
    }

    fn core_stats(&self) -> Vec<CoreStats> {
        let mut ends = vec![Ticks::ZERO; self.cores.len()];
        for track in &self.tracks {
            ends[track.core] = ends[track.core].max(track.covered);
        }
        let used = self.cores.iter().zip(ends).filter(|&(_, end)| end > Ticks::ZERO);
        used.map(|(core, end)| CoreStats {
            core: core.name.clone(),
            blocks: core.blocks.max(1),
            end_cycle: end.whole_cycles(),
        })
        .collect()
    }
}
