//! Advice on what is moved to and from global memory: how often, how much at a time, and in what rows.

use std::cmp::Reverse;

use tiletime_isa::WhatIf;
use tiletime_isa::event::Role;

use super::{Account, Evidence, Language, NOTABLE, Suspect, Trial};
use crate::analysis::verdict::percent;
use crate::{format_bytes, format_count};

/// The share of the time from which transfers count as what holds a launch up.
const HOLDS_UP: f64 = 0.2;
/// How often a tensor must be loaded for that to be worth a word.
const RELOADED: u64 = 3;
/// The result tiles that each cube core must have, so that larger ones leave none of them idle.
const TILES_TO_SPARE: u64 = 3;
/// How many times the bytes of one operand the other must take for a tile to count as too narrow.
const LOPSIDED: u64 = 4;
/// The bytes below which a transfer's fixed cost is most of its time, on Ascend and on Trainium.
const SMALL_TRANSFER: [u64; 2] = [4 << 10, 32 << 10];
/// The transfers on each core from which fewer and larger ones are possible.
const MANY_TRANSFERS: u64 = 4;

impl<'a> Evidence<'a> {
    fn describe_fullness(&self, memory: &str) -> String {
        format!(", with {memory} {}% full", (100.0 * self.fullness(memory)).round().max(1.0))
    }

    /// Rows that waste a part of each request, or that take more requests than their bytes need.
    pub(super) fn short_rows(&self) -> Option<Suspect<'a>> {
        let request = self.chip.global.request_bytes;
        let largest = self.chip.global.largest_request_bytes.unwrap_or(request);
        let row = |it: &Account| u64::from(it.row_bytes.0);
        let wastes = |it: &Account| it.global_bytes as f64 > (1.0 + NOTABLE) * it.bytes as f64;
        let is_strided = |it: &Account| it.bytes >= 2 * it.count * row(it);
        let is_narrow = |it: &Account| it.source.is_some() && 2 * row(it) <= largest;
        let is_short = |it: &Account| wastes(it) || (is_narrow(it) && is_strided(it));
        let (account, stake, _) = self.most_critical(|it| row(it) > 0 && is_short(it))?;
        let (subject, row) = (self.analyzer.describe(account), row(account));
        let (fact, wanted) = if wastes(account) {
            let shape = if row.is_multiple_of(request) { "unaligned rows" } else { "rows" };
            let (length, used) = (format_bytes(row), percent(account.bytes, account.global_bytes));
            (self.share_of_cycles(stake) >= NOTABLE).then_some(())?;
            let fact = format!(
                "{subject} has {shape} of {length}, and uses {used} of the bytes that it requests"
            );
            (fact, row.next_multiple_of(request).max(largest))
        } else {
            (self.share_of_time(stake) >= HOLDS_UP && !self.saturates_memory()).then_some(())?;
            let (length, most) = (format_bytes(row), format_bytes(largest));
            (format!("{subject} has rows of {length}, where one request can fetch {most}"), largest)
        };
        let cure = if !is_strided(account) {
            "Move several rows at once".to_owned()
        } else if row < largest && !(wastes(account) && row.is_multiple_of(request)) {
            "Widen the tile along its last axis, as far as the tensor's rows are contiguous"
                .to_owned()
        } else {
            format!(
                "Pad the tensor's rows, and cut its tiles, at multiples of {}",
                format_bytes(request)
            )
        };
        let change = format!("aligned rows of {}", format_bytes(wanted));
        let trial =
            Trial { what_if: WhatIf::WholeRequests(account.site), change, is_needed: false };
        Some(Suspect { account: Some(account), stake, fact, cure, trial: Some(trial) })
    }

    /// Tensors that are loaded many times over, where there is room to keep more of them on chip.
    pub(super) fn repeated_loads(&self) -> Option<Suspect<'a>> {
        let multiplies = self.analysis.rates.contains_key("cube");
        let cores = self.main_cores().count() as u64;
        // Every core needs its own copy of what all of them use.
        let least = if multiplies { RELOADED } else { RELOADED * cores };
        let tensors = self.analyzer.stage.tensors.iter().zip(&self.analyzer.loaded);
        let repeated = (0..).zip(tensors).filter_map(|(index, ((name, bytes), &loaded))| {
            let times = (loaded + bytes / 2).checked_div(*bytes).filter(|&it| it >= least)?;
            let (account, _, stake) = self.most_critical(|it| it.source == Some(index))?;
            (self.share_of_time(stake) >= NOTABLE).then_some((
                name.as_ref()?,
                times,
                account,
                stake,
            ))
        });
        let mut repeated: Vec<_> = repeated.collect();
        repeated.sort_by_key(|&(.., stake)| Reverse(stake));
        repeated.truncate(2);
        let stake = repeated.iter().map(|&(.., stake)| stake).sum();
        (self.share_of_time(stake) >= HOLDS_UP).then_some(())?;
        let (name, times, account, _) = repeated[0];
        let mut fact = format!("`{name}` is loaded {} times over", format_count(times));
        if let Some(&(name, times, ..)) = repeated.get(1) {
            fact += &format!(" and `{name}` {} times", format_count(times));
        }
        let cure = match (multiplies, self.language) {
            (true, _) if self.chip.neuron.is_some() => {
                "Block the loops, so that each loaded tile serves more matmuls"
            }
            (true, _) => {
                let cure = self.better_result_tile()?;
                fact += &self.describe_fullness("L0C");
                cure
            }
            (false, Language::Triton) => {
                "Give each program more rows, and load it once for all of them"
            }
            (false, _) => "Load it once, outside the loop, and keep it on chip",
        };
        Some(Suspect { account: Some(account), stake, fact, cure: cure.into(), trial: None })
    }

    /// How the tile of a product's result could change so that its operands are loaded less often.
    fn better_result_tile(&self) -> Option<&'static str> {
        let stores = self.analyzer.accounts.iter().filter(|it| self.pipe_of(it) == "cube.FIX");
        let tiles: u64 = stores.map(|account| account.count).sum();
        if self.fullness("L0C") > 0.5 || self.fullness("UB") > 0.5 {
            // For its area, a tile needs the fewest loads when both operands take as many bytes.
            let tensors = self.analyzer.stage.tensors.iter().zip(&self.analyzer.loaded);
            let operands = tensors.filter(|&((name, _), &loaded)| name.is_some() && loaded > 0);
            let mut loaded: Vec<u64> = operands.map(|(_, &loaded)| loaded).collect();
            loaded.sort_unstable();
            let &[.., second, most] = &loaded[..] else { return None };
            return (most >= LOPSIDED * second).then_some("Make the tile of the result squarer");
        }
        (tiles >= TILES_TO_SPARE * self.main_cores().count() as u64).then_some(
            match self.language {
                Language::Triton => "Raise the block sizes of the product's N and M",
                Language::TileLang => "Give `T.gemm` a larger accumulator, along N and M",
                Language::AscendC => "Raise `baseN` and `baseM`, the tile of the result",
                _ => "Make the tile of the result larger",
            },
        )
    }

    /// Tiles so small that each instruction's fixed cost is most of its time.
    pub(super) fn small_tiles(&self) -> Option<Suspect<'a>> {
        let (account, is_neuron) = (self.main_transfer()?, self.chip.neuron.is_some());
        let mean = account.bytes / account.count.max(1);
        let is_small = mean < SMALL_TRANSFER[usize::from(is_neuron)];
        let is_frequent = account.count >= MANY_TRANSFERS * self.analysis.cores.len() as u64;
        let in_ub = |it: &Account| self.pipe_of(it).starts_with("vector.");
        let has_room = is_neuron || (in_ub(account) && self.fullness("UB") <= 0.25);
        let pays = |it: &Account| match is_neuron {
            true => it.kind == account.kind,
            false => in_ub(it) && self.pipe_of(it) != "vector.S",
        };
        let (_, _, stake) = self.most_critical(|it| it.role == Role::Work && pays(it))?;
        let matters = self.share_of_time(stake) >= HOLDS_UP && !self.saturates_memory();
        (is_small && is_frequent && has_room && matters).then_some(())?;
        let subject = self.analyzer.describe(account);
        let mut fact = format!("{subject} moves only {} at a time", format_bytes(mean));
        if !is_neuron {
            fact += &self.describe_fullness("UB");
        }
        let cure = match self.language {
            Language::Triton => {
                "Load several rows at once, or a larger block if no mask cuts it short"
            }
            Language::TileLang => "Give each `T.copy` a larger tile",
            Language::Nki => {
                "Load tiles of all 128 partitions with longer rows, and slice them on chip"
            }
            Language::AscendC => "Give each `DataCopy` a larger tile",
            Language::Tile => "Use larger tiles",
        };
        Some(Suspect { account: Some(account), stake, fact, cure: cure.into(), trial: None })
    }
}
