//! Advice on units that work, but far below their rate.

use tiletime_isa::WhatIf;
use tiletime_isa::event::Role;

use super::{Account, Evidence, Language, NOTABLE, Suspect, Trial};
use crate::analysis::verdict::percent;

/// The share of the time from which one line's work is singled out.
const DOMINANT: f64 = 0.25;
/// The share of its peak below which the Tensor engine lacks operands. A cold one alone runs at half.
const UNDERFILLED: f64 = 0.4;

impl<'a> Evidence<'a> {
    /// Operands that meet in the banks of UB, where the author chooses their places.
    pub(super) fn bank_conflicts(&self) -> Option<Suspect<'a>> {
        let cure = match self.language {
            Language::Triton | Language::Nki => return None,
            _ if self.chip.simd.is_some() => "Pad the rows, so that block strides are odd",
            _ => "Keep block strides odd, and two sources 256 B apart modulo 512",
        };
        let lost = |(account, &share): (&Account, &u64)| {
            share as f64 * (account.conflicts.0 as f64 / account.busy.0.max(1) as f64).min(1.0)
        };
        let accounts = || self.analyzer.accounts.iter().zip(self.shares);
        let (account, _) = accounts().max_by(|&a, &b| lost(a).total_cmp(&lost(b)))?;
        let stake = accounts().map(lost).sum::<f64>() as u64;
        let part = percent(account.conflicts.min(account.busy).0, account.busy.0);
        let change = "the kernel without any".into();
        (self.share_of_cycles(stake) > NOTABLE).then(|| Suspect {
            account: Some(account),
            stake,
            fact: format!("bank conflicts take {part} of {}", self.analyzer.describe(account)),
            cure: cure.into(),
            trial: Some(Trial { what_if: WhatIf::NoBankConflicts, change, is_needed: false }),
        })
    }

    /// A line that a vector core's scalar unit carries out, an element at a time.
    pub(super) fn scalar_work(&self) -> Option<Suspect<'a>> {
        let is_scalar = |it: &Account| it.role == Role::Work && self.pipe_of(it) == "vector.S";
        let (account, share, stake) = self.most_critical(is_scalar)?;
        let cure = match self.language {
            Language::Triton => {
                "The compiler falls back on it for scattered addresses, rows that are no multiple of 32 B, \
                 and most integer division, comparison and 64-bit arithmetic: avoid those here"
            }
            Language::TileLang => {
                "Move the elements with `T.copy`, and compute on them in `T.SimdVF` or `T.SimtVF`"
            }
            Language::AscendC => {
                "Use `DataCopy` and vector calls in place of `GetValue` and `SetValue`"
            }
            _ => "Use transfers and vector instructions",
        };
        let (subject, part) = (self.analyzer.describe(account), percent(share, self.cycles));
        (self.share_of_time(share) >= DOMINANT).then(|| Suspect {
            account: Some(account),
            stake,
            fact: format!("the scalar unit spends {part} of the cycles on {subject}"),
            cure: cure.into(),
            trial: None,
        })
    }

    /// A NeuronCore's engine that spends its time on the descriptors of transfers.
    pub(super) fn descriptor_work(&self) -> Option<Suspect<'a>> {
        let transfer = self.main_transfer().filter(|it| self.pipe_of(it) == "dma")?;
        let triggers = |it: &Account| {
            it.role == Role::Work && it.name == transfer.name && it.kind != transfer.kind
        };
        let (account, _, stake) = self.most_critical(triggers)?;
        let (subject, part) = (self.analyzer.describe(account), percent(stake, self.cycles));
        (self.share_of_time(stake) >= DOMINANT).then(|| Suspect {
            account: Some(account),
            stake,
            fact: format!("starting transfers takes {part} of the cycles, the most for {subject}"),
            cure: "Use fewer and larger ones, and keep intermediate results in SBUF".into(),
            trial: None,
        })
    }

    /// Matmuls that fill a small part of Trainium's array.
    pub(super) fn underfilled_array(&self) -> Option<Suspect<'a>> {
        let starves = |it: &Account| (it.at_peak.0 as f64) < UNDERFILLED * it.busy.0 as f64;
        let (account, _, stake) =
            self.most_critical(|it| it.flops > 0 && self.pipe_of(it) == "tensor" && starves(it))?;
        let (subject, rate) =
            (self.analyzer.describe(account), percent(account.at_peak.0, account.busy.0));
        (self.share_of_time(stake) >= DOMINANT).then(|| Suspect {
            account: Some(account),
            stake,
            fact: format!("{subject} gets {rate} of the Tensor engine's rate"),
            cure: "Make `stationary` 128 x 128, and `moving` 128 x 512".into(),
            trial: None,
        })
    }
}
