//! The verdict, and what to change. A gain is quoted only where the launch was timed with the change.

use std::collections::BTreeMap;

use tiletime_isa::event::Role;
use tiletime_isa::{Named, Pipe, WhatIf};
use tiletime_models::Chip;

use super::analyzer::{Account, Analyzer};
use super::{Advice, Analysis, short_site};
use crate::{Run, format_bytes, format_count};

/// The share of its peak at which a shared resource, or a pipe, counts as the limit.
const SATURATED: f64 = 0.85;
/// The share of the critical path that makes a suspect worth a further run.
const SUSPECT: f64 = 0.1;
/// The least speed-up that is worth a word.
const WORTHWHILE: f64 = 1.05;
/// The balance below which cores count as unevenly loaded.
const UNEVEN: f64 = 0.8;

/// Something that may cost time.
struct Suspect<'a> {
    account: &'a Account,
    /// What was measured, if that stands without a second run.
    fact: String,
    stands_alone: bool,
    /// The change, as the subject of "would be faster".
    change: String,
    what_if: WhatIf,
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

impl Analyzer {
    /// What an account's time counts as in a verdict.
    pub(super) fn category(&self, account: &Account) -> &str {
        match account.role {
            Role::Work => &self.kinds[account.kind as usize],
            Role::Start => "block start",
            _ => "synchronisation",
        }
    }

    /// An account as "`copy` at kernel.py:31". Work is named by the user's expression, where it is known.
    fn describe(&self, account: &Account) -> String {
        let place = self.site(account.site).map(|site| format!(" at {}", short_site(site)));
        let (name, place) = (&self.stage.names[account.name as usize], place.unwrap_or_default());
        match self.stage.expressions.get(&account.site) {
            Some(expression) if account.role == Role::Work => format!("`{expression}`{place}"),
            Some(expression) => format!("`{name}` for `{expression}`{place}"),
            None => format!("`{name}`{place}"),
        }
    }

    /// The accounts that pass `filter`: the one with most of the critical path, and their total.
    fn most_critical(
        &self,
        shares: &[u64],
        filter: impl Fn(&Account) -> bool,
    ) -> Option<(&Account, u64, u64)> {
        let passing = || self.accounts.iter().zip(shares).filter(|(account, _)| filter(account));
        let (account, &share) = passing().rev().max_by_key(|&(_, share)| share)?;
        Some((account, share, passing().map(|(_, share)| share).sum()))
    }

    /// What bounds the launch, and the sentence that says so.
    pub(super) fn verdict(
        &self,
        analysis: &Analysis,
        shares: &[u64],
        cycles: u64,
    ) -> (String, String) {
        let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
        for (account, share) in self.accounts.iter().zip(shares) {
            *totals.entry(self.category(account)).or_default() += share;
        }
        let (category, total) = totals.into_iter().max_by_key(|it| it.1).unwrap_or_default();
        let Some((top, share, _)) = self.most_critical(shares, |it| self.category(it) == category)
        else {
            return Default::default();
        };
        let culprit =
            format!("{} of the critical path is {}", percent(share, cycles), self.describe(top));
        let shared = ["HBM", "L2"].into_iter().find_map(|name| {
            let share = analysis.rates.get(name)?.share();
            (share >= SATURATED && top.global_bytes > 0).then_some((name, share))
        });
        let (bound, detail) = match shared {
            Some((name, share)) => (name, format!(", at {:.0}% of its peak", 100.0 * share)),
            None if percent(total, cycles) == percent(share, cycles) => (category, String::new()),
            None => (category, format!(" for {} of the time", percent(total, cycles))),
        };
        (bound.to_owned(), format!("bound by {bound}{detail}: {culprit}"))
    }

    pub(super) fn advice(
        &self,
        analysis: &Analysis,
        run: &Run,
        shares: &[u64],
        chip: &Chip,
        retime: &mut dyn FnMut(WhatIf) -> Option<u64>,
    ) -> Vec<Advice> {
        let cycles = run.cycles.unwrap_or_default();
        let suspects = [
            self.short_rows(shares, cycles, chip),
            self.bank_conflicts(shares, cycles),
            self.too_few_buffers(shares, run),
        ];
        let mut advice = Vec::new();
        for Suspect { account, fact, stands_alone, change, what_if } in
            suspects.into_iter().flatten()
        {
            let after = retime(what_if);
            let message = match after.map(|after| (after, cycles as f64 / after.max(1) as f64)) {
                Some((after, gain)) if gain >= WORTHWHILE => format!(
                    "{fact}; {change} would be {gain:.2}x faster ({} cycles)",
                    format_count(after)
                ),
                None if stands_alone => fact,
                _ => continue,
            };
            advice.push(Advice { message, site: self.site(account.site).cloned(), cycles: after });
        }
        advice.sort_by_key(|advice| advice.cycles.unwrap_or(u64::MAX));
        advice.extend(uneven_load(analysis).filter(|_| run.blocks > 1).map(|message| Advice {
            message,
            site: None,
            cycles: None,
        }));
        advice
    }

    fn short_rows(&self, shares: &[u64], cycles: u64, chip: &Chip) -> Option<Suspect<'_>> {
        let wastes = |it: &Account| it.global_bytes as f64 > (1.0 + SUSPECT) * it.bytes as f64;
        let (account, share, _) = self.most_critical(shares, wastes)?;
        let (row, request) = (u64::from(account.row_bytes.0), chip.global.request_bytes);
        let shape = if row.is_multiple_of(request) { "unaligned rows" } else { "rows" };
        (share as f64 >= SUSPECT * cycles as f64 && row > 0).then(|| Suspect {
            account,
            fact: format!(
                "{} has {shape} of {}, and uses {} of the bytes that it requests",
                self.describe(account),
                format_bytes(row),
                percent(account.bytes, account.global_bytes)
            ),
            stands_alone: true,
            change: format!("aligned rows of {}", format_bytes(row.next_multiple_of(request))),
            what_if: WhatIf::WholeRequests(account.site),
        })
    }

    fn bank_conflicts(&self, shares: &[u64], cycles: u64) -> Option<Suspect<'_>> {
        let lost = |(account, &share): (&Account, &u64)| {
            share as f64 * (account.conflicts.0 as f64 / account.busy.0.max(1) as f64).min(1.0)
        };
        let accounts = || self.accounts.iter().zip(shares);
        let (account, _) = accounts().max_by(|&a, &b| lost(a).total_cmp(&lost(b)))?;
        (accounts().map(lost).sum::<f64>() > SUSPECT * cycles as f64).then(|| Suspect {
            account,
            fact: format!(
                "bank conflicts take {} of {}",
                percent(account.conflicts.min(account.busy).0, account.busy.0),
                self.describe(account)
            ),
            stands_alone: true,
            change: "the kernel without any".into(),
            what_if: WhatIf::NoBankConflicts,
        })
    }

    fn too_few_buffers(&self, shares: &[u64], run: &Run) -> Option<Suspect<'_>> {
        let pipe = |kind: u32| Pipe::from_name(self.kinds[kind as usize].rsplit('.').next()?);
        let guards_reuse = |account: &Account| match account.role {
            Role::Wait { set: Some((_, track)) } => {
                let pipes = pipe(account.kind).zip(pipe(self.tracks[track as usize].kind));
                pipes.is_some_and(|(own, other)| own.reuses_after(other))
            }
            _ => false,
        };
        let (account, share, _) = self.most_critical(shares, guards_reuse)?;
        let busiest = run.pipes.values().map(|pipe| pipe.busy_cycles).max()?;
        let full = run.memories.iter().filter(|(_, it)| it.peak_bytes > it.capacity_bytes / 2);
        let full: Vec<&str> = full.map(|(name, _)| name.as_str()).collect();
        let room = match full.as_slice() {
            [] => String::new(),
            full => format!(", if {} had room,", full.join(" and ")),
        };
        (share > 0 && (busiest as f64) < SATURATED * run.cycles? as f64).then(|| Suspect {
            account,
            fact: format!(
                "{} waits for a buffer to fall free in {}",
                self.kinds[account.kind as usize],
                self.describe(account)
            ),
            stands_alone: false,
            change: format!("twice the copies of each buffer{room}"),
            what_if: WhatIf::TwiceTheBuffers,
        })
    }
}

fn uneven_load(analysis: &Analysis) -> Option<String> {
    let blocks = || analysis.cores.iter().map(|core| core.blocks);
    let (least, most) = blocks().min().zip(blocks().max())?;
    let cause = if least < most {
        let loaded = blocks().filter(|&blocks| blocks == most).count();
        format!("{loaded} of {} cores run {most} blocks, and others {least}", blocks().count())
    } else {
        "some blocks take longer than others".to_owned()
    };
    let idle = 100.0 * (1.0 - analysis.balance);
    (analysis.balance < UNEVEN)
        .then(|| format!("{cause}, so the mean core has ended {idle:.0}% before the last"))
}
