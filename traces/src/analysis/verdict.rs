//! The verdict: what bounds a launch, and the line behind that.

use std::collections::BTreeMap;

use tiletime_isa::event::Role;

use super::analyzer::{Account, Analyzer};
use super::{Analysis, short_site};

/// The share of its peak at which a shared resource, or a pipe, counts as the limit.
pub(super) const SATURATED: f64 = 0.85;

pub(super) fn percent(part: u64, whole: u64) -> String {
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
    pub(super) fn describe(&self, account: &Account) -> String {
        let place = self.site(account.site).map(|site| format!(" at {}", short_site(site)));
        let (name, place) = (&self.stage.names[account.name as usize], place.unwrap_or_default());
        match self.stage.expressions.get(&account.site) {
            Some(expression) if account.role == Role::Work => format!("`{expression}`{place}"),
            Some(expression) => format!("`{name}` for `{expression}`{place}"),
            None => format!("`{name}`{place}"),
        }
    }

    /// The accounts that pass `filter`: the one with most of the critical path, and their total.
    pub(super) fn most_critical(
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
}
