//! What to change in a kernel, in the terms of the language that it is written in.
//!
//! Each rule looks at a finished launch for one cause of lost time, and gives a [`Suspect`]: what was
//! measured, the cycles at stake, and the cure. A rule is silent where the language gives its author
//! no control over the cause. Some cures can be timed without a new kernel, as a [`WhatIf`]. A gain is
//! quoted only where that was done, and a suspect whose timed cure gains little is dropped.

mod cores;
mod overlap;
mod transfers;
mod units;

use std::cmp::Reverse;

use tiletime_isa::WhatIf;
use tiletime_models::Chip;

use super::analyzer::{Account, Analyzer};
use super::verdict::SATURATED;
use super::{Advice, Analysis};
use crate::{Run, format_count};

/// The share of a launch that makes a cause worth a word.
const NOTABLE: f64 = 0.1;
/// The least timed speed-up that is worth a word.
const WORTHWHILE: f64 = 1.05;
/// The most pieces of advice for one launch.
const MOST_ADVICE: usize = 3;

/// What a kernel is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// The `.tile` language, or a program that was built in Rust.
    Tile,
    /// TileLang.
    TileLang,
    /// Triton, whose compiler chooses the addresses and the flags.
    Triton,
    /// NKI, whose compiler chooses the addresses, the semaphores and the copies of each buffer.
    Nki,
    /// Ascend C.
    AscendC,
}

/// All that is known of a finished launch.
pub(super) struct Evidence<'a> {
    pub analyzer: &'a Analyzer,
    pub analysis: &'a Analysis,
    pub run: &'a Run,
    pub chip: &'a Chip,
    /// Each account's part of the critical path.
    pub shares: &'a [u64],
    pub cycles: u64,
    pub language: Language,
}

/// Something that may cost time.
struct Suspect<'a> {
    /// The work to change, if it is one line's.
    account: Option<&'a Account>,
    /// About how many cycles it costs, to rank it by.
    stake: u64,
    /// What was measured.
    fact: String,
    /// What the author can do.
    cure: String,
    trial: Option<Trial>,
}

/// A change that can be timed.
struct Trial {
    what_if: WhatIf,
    /// The change, as the subject of "would be faster".
    change: String,
    /// Whether the suspect is too doubtful to name without this trial.
    is_needed: bool,
}

impl<'a> Evidence<'a> {
    /// The timed gains first, and then the rest by what is at stake.
    pub fn advice(&self, retime: &mut dyn FnMut(WhatIf) -> Option<u64>) -> Vec<Advice> {
        let suspects = [
            self.short_rows(),
            self.repeated_loads(),
            self.small_tiles(),
            self.too_few_buffers(),
            self.many_blocks(),
            self.idle_cores(),
            self.uneven_load(),
            self.launch_cost(),
            self.bank_conflicts(),
            self.scalar_work(),
            self.descriptor_work(),
            self.underfilled_array(),
        ];
        let mut suspects: Vec<_> = suspects.into_iter().flatten().collect();
        suspects.sort_by_key(|suspect| Reverse(suspect.stake));
        let mut advice: Vec<_> =
            suspects.into_iter().filter_map(|it| self.judge(it, retime)).collect();
        advice.sort_by_key(|advice| advice.cycles.unwrap_or(u64::MAX));
        advice.truncate(MOST_ADVICE);
        advice
    }

    fn judge(
        &self,
        Suspect { account, fact, cure, trial, .. }: Suspect<'_>,
        retime: &mut dyn FnMut(WhatIf) -> Option<u64>,
    ) -> Option<Advice> {
        let cycles = trial.as_ref().and_then(|trial| retime(trial.what_if));
        let gain = match (trial, cycles) {
            (Some(Trial { change, .. }), Some(after)) => {
                let gain = self.cycles as f64 / after.max(1) as f64;
                let after = format_count(after);
                (gain >= WORTHWHILE)
                    .then(|| format!("; {change} would be {gain:.2}x faster ({after} cycles)"))?
            }
            (Some(Trial { is_needed: true, .. }), None) => return None,
            _ => String::new(),
        };
        let site = account.and_then(|account| self.analyzer.site(account.site)).cloned();
        let message = format!("{fact}{gain}. {cure}");
        Some(Advice { message, site, cycles, parameters: Default::default() })
    }

    /// The accounts that pass `filter`: the one with most of the critical path, and their total.
    fn most_critical(&self, filter: impl Fn(&Account) -> bool) -> Option<(&'a Account, u64, u64)> {
        self.analyzer.most_critical(self.shares, filter)
    }

    /// The account that moves the most bytes to or from global memory.
    fn main_transfer(&self) -> Option<&'a Account> {
        let transfers = self.analyzer.accounts.iter().filter(|it| it.global_bytes > 0);
        transfers.rev().max_by_key(|account| account.bytes)
    }

    /// An account's kind of pipe, such as `vector.MTE2`.
    fn pipe_of(&self, account: &Account) -> &'a str {
        &self.analyzer.kinds[account.kind as usize]
    }

    fn share_of_cycles(&self, cycles: u64) -> f64 {
        cycles as f64 / self.cycles.max(1) as f64
    }

    /// The same with the launch's own cost counted, beside which a short kernel's losses hardly matter.
    fn share_of_time(&self, cycles: u64) -> f64 {
        cycles as f64 / (self.cycles as f64 + self.run.launch_us * self.chip.clock_mhz)
    }

    /// Whether HBM or L2 is the limit, so that only moving fewer bytes can help.
    fn saturates_memory(&self) -> bool {
        let rates = ["HBM", "L2"].map(|name| self.analysis.rates.get(name));
        rates.into_iter().flatten().any(|rate| rate.share() >= SATURATED)
    }

    /// The busy cycles of the busiest pipe, which is about what perfect overlap would take.
    fn busiest(&self) -> u64 {
        self.run.pipes.values().map(|pipe| pipe.busy_cycles).max().unwrap_or(0).min(self.cycles)
    }

    /// The share of a memory that is in use.
    fn fullness(&self, memory: &str) -> f64 {
        let used = self.run.memories.get(memory);
        used.map_or(0.0, |used| used.peak_bytes as f64 / used.capacity_bytes.max(1) as f64)
    }
}
