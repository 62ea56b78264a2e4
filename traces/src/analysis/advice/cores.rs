//! Advice on how a launch fills the chip, and on launches that are too short to pay for themselves.

use tiletime_isa::{CoreKind, Named};

use super::{Evidence, Language, NOTABLE, Suspect};
use crate::CoreStats;

/// The share of the time that using the whole chip must promise.
const WORTH_SPLITTING: f64 = 0.25;
/// About the cycles of a block that loads, computes and stores once, which no split shortens.
const SHORTEST_BLOCK: u64 = 2000;
/// The mean core's end, as a share of the last one's, below which the load is uneven.
const UNEVEN: f64 = 0.8;
/// The share of the time from which a launch's own cost is worth a word.
const LAUNCH_BOUND: f64 = 0.4;

impl<'a> Evidence<'a> {
    /// The kind of core of which a block takes exactly one.
    fn main_kind(&self) -> CoreKind {
        let is_used = |kind: &CoreKind| self.cores_of(*kind).next().is_some();
        [CoreKind::Cube, CoreKind::Vector].into_iter().find(is_used).unwrap_or(CoreKind::Neuron)
    }

    fn cores_of(&self, kind: CoreKind) -> impl Iterator<Item = &'a CoreStats> + use<'a> {
        self.analysis.cores.iter().filter(move |it| it.core.starts_with(kind.name()))
    }

    /// The cores of that kind which got a block.
    pub(super) fn main_cores(&self) -> impl Iterator<Item = &'a CoreStats> + use<'a> {
        self.cores_of(self.main_kind())
    }

    /// Too few blocks for the chip. How many NeuronCores a kernel may take is its deployment's choice.
    pub(super) fn idle_cores(&self) -> Option<Suspect<'a>> {
        let kind = Some(self.main_kind()).filter(|&kind| kind != CoreKind::Neuron)?;
        let all = u64::from(self.chip.groups) * u64::from(self.chip.cores.get(&kind)?.per_group);
        let used = self.main_cores().count() as u64;
        let divisible = self.cycles.saturating_sub(SHORTEST_BLOCK);
        let stake = divisible - divisible * used.min(all) / all;
        let matters = self.share_of_time(stake) >= WORTH_SPLITTING && !self.saturates_memory();
        let cure = match self.language {
            Language::Triton => "Split the work among more programs",
            Language::TileLang => "Split the work among more blocks of `T.Kernel`",
            _ => "Split the work among more blocks",
        };
        (2 * used <= all && matters).then(|| Suspect {
            account: None,
            stake,
            fact: format!("the launch uses {used} of {all} {kind} cores"),
            cure: cure.into(),
            trial: None,
        })
    }

    /// Cores that end long before the last. A mixed kernel's vector cores often have little to do by
    /// design, so a group counts by its last core.
    pub(super) fn uneven_load(&self) -> Option<Suspect<'a>> {
        let ends = |kind| self.cores_of(kind).map(|core| core.end_cycle);
        let last_kind = CoreKind::ALL.iter().copied().max_by_key(|&kind| ends(kind).max())?;
        let ends: Vec<u64> = ends(last_kind).collect();
        let per_block = (ends.len() / self.main_cores().count().max(1)).max(1);
        let ends: Vec<u64> =
            ends.chunks(per_block).filter_map(|it| it.iter().max().copied()).collect();
        let (last, cores) = (*ends.iter().max()?, ends.len());
        let stake = last - ends.iter().sum::<u64>() / cores as u64;
        let early = stake as f64 / last.max(1) as f64;
        let matters = self.share_of_time(stake) >= NOTABLE && !self.saturates_memory();
        // Cores with equal work also end apart when they queue for memory, which no new split cures.
        let working = self.analyzer.cores.iter().filter(|it| it.works > 0);
        let works = working.filter(|it| it.name.starts_with(last_kind.name())).map(|it| it.works);
        let works: Vec<u64> = works.collect();
        let works = || works.chunks(per_block).map(|group| group.iter().sum::<u64>() as f64);
        let is_unequal =
            works().sum::<f64>() < (1.0 - NOTABLE) * works().fold(0.0, f64::max) * cores as f64;
        (early > 1.0 - UNEVEN && is_unequal && matters).then_some(())?;
        let blocks = || self.main_cores().map(|core| core.blocks);
        let (least, most) = blocks().min().zip(blocks().max())?;
        let cause = if least < most {
            let loaded = blocks().filter(|&blocks| blocks == most).count();
            format!("{loaded} of {cores} cores run {most} blocks, and others {least}")
        } else {
            "some cores have more work than others".to_owned()
        };
        let pieces = if self.language == Language::Triton { "programs" } else { "tiles" };
        Some(Suspect {
            account: None,
            stake,
            fact: format!(
                "{cause}, so the mean core has ended {:.0}% before the last",
                100.0 * early
            ),
            cure: format!(
                "Cut the work into equal {pieces}, and make their number a multiple of {cores}"
            ),
            trial: None,
        })
    }

    /// A launch whose fixed cost is much of its time.
    pub(super) fn launch_cost(&self) -> Option<Suspect<'a>> {
        let (own_us, launch_us) = (self.cycles as f64 / self.chip.clock_mhz, self.run.launch_us);
        let share = |launch_us: f64| launch_us / (launch_us + own_us);
        let warm_us = self.chip.launch_time_us(self.run.blocks, true).min(launch_us);
        let cure = if share(warm_us) >= LAUNCH_BOUND {
            "Fuse this kernel with its neighbours, or give it more work".to_owned()
        } else {
            format!(
                "Only a first launch costs that much; `--warm` times a repeat, which costs {warm_us:.2} us"
            )
        };
        (share(launch_us) >= LAUNCH_BOUND).then(|| Suspect {
            account: None,
            stake: (warm_us * self.chip.clock_mhz) as u64,
            fact: format!(
                "the launch itself takes {launch_us:.2} us, {:.0}% of the time",
                100.0 * share(launch_us)
            ),
            cure,
            trial: None,
        })
    }
}
