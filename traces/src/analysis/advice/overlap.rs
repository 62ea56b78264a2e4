//! Advice on pipes that take turns where they could work at once.

use std::collections::BTreeSet;

use tiletime_isa::event::Role;
use tiletime_isa::{Code, Named, Pipe, Space, WhatIf};

use super::{Account, Evidence, Language, NOTABLE, Suspect, Trial};
use crate::analysis::verdict::SATURATED;
use crate::format_count;

/// The share of the cycles below which the busiest pipe shows a lack of overlap without a trial.
const TAKES_TURNS: f64 = 0.7;
/// The blocks on one core from which a loop in their place would overlap its turns.
const MANY_BLOCKS: u64 = 4;
/// How Triton-Ascend's compiler names multi-buffering when it turns that off for want of room.
const VENDORS_OPTION: &str = "auto-multi-buffer";

impl<'a> Evidence<'a> {
    /// A pipe that waits for a later one to be done with a buffer.
    pub(super) fn too_few_buffers(&self) -> Option<Suspect<'a>> {
        let Evidence { analyzer, .. } = self;
        let pipe = |kind: u32| Pipe::from_name(analyzer.kinds[kind as usize].rsplit('.').next()?);
        let guards_reuse = |account: &Account| match account.role {
            Role::Wait { set: Some((_, track)) } => {
                let pipes = pipe(account.kind).zip(pipe(analyzer.tracks[track as usize].kind));
                pipes.is_some_and(|(own, other)| own.reuses_after(other))
            }
            _ => false,
        };
        let (account, share, _) = self.most_critical(guards_reuse)?;
        (share > 0 && self.share_of_cycles(self.busiest()) < SATURATED).then_some(())?;
        let stake = self.cycles - self.busiest();
        let cure = match self.language {
            Language::Triton => return self.multibuffer(account, stake),
            Language::TileLang => {
                "Raise `num_stages` of a `T.Pipelined` loop, or rotate the copies yourself"
            }
            Language::AscendC => "Give each queue more buffers in `InitBuffer`",
            _ => "Raise each buffer's `copies`, and give each copy its own flags",
        };
        let memories = self.run.memories.keys().map(String::as_str);
        let full: Vec<&str> = memories.filter(|name| self.fullness(name) > 0.5).collect();
        let room = match full.as_slice() {
            [] => String::new(),
            full => format!(", if {} had room,", full.join(" and ")),
        };
        let (pipe, wait) = (self.pipe_of(account), analyzer.describe(account));
        let change = format!("twice the copies of each buffer{room}");
        Some(Suspect {
            account: Some(account),
            stake,
            fact: format!("{pipe} waits for a buffer to fall free in {wait}"),
            cure: cure.into(),
            trial: Some(Trial { what_if: WhatIf::TwiceTheBuffers, change, is_needed: true }),
        })
    }

    /// Triton's one control over the copies of buffers is `multibuffer`, which gives two. So there is
    /// something to say only if the kernel has not got those, or has no use for them.
    fn multibuffer(&self, account: &'a Account, stake: u64) -> Option<Suspect<'a>> {
        let mut seen = BTreeSet::new();
        let buffers = self.analyzer.stage.buffers.iter();
        let mut loaded = buffers.filter(|it| matches!(it.space, Space::Ub | Space::L1));
        let rotates = loaded.any(|it| !seen.insert((&it.name, it.space, it.site, it.bytes)));
        let mut capacity = self.run.findings.iter().filter(|it| it.code == Code::Capacity);
        let no_effect = |reason: &str| format!("`multibuffer` had no effect, as {reason}");
        let loads = self.analyzer.accounts.iter().filter(|it| it.source.is_some());
        let turns =
            loads.map(|it| it.count).max()?.div_ceil(self.main_cores().count().max(1) as u64);
        let (fact, cure) = if turns == 1 {
            let cure = "Use smaller blocks, so that one can load while another is computed";
            (no_effect("each core loads only one tile"), cure)
        } else if let Some(name) = self.updated_in_place() {
            let reason =
                format!("the compiler makes each load of `{name}` wait for the last store to it");
            let cure = "If no turn reads what another wrote, store through a second argument for that tensor";
            (no_effect(&reason), cure)
        } else if capacity.any(|finding| finding.message.contains(VENDORS_OPTION)) {
            (no_effect("two copies of the tiles do not fit"), "Halve the block size")
        } else if !rotates {
            let cure =
                "Launch with `multibuffer=True`, which covers the loads and stores inside loops";
            ("loads and arithmetic take turns, as no tile is double-buffered".into(), cure)
        } else {
            return None;
        };
        let is_plain =
            self.share_of_cycles(self.busiest()) < TAKES_TURNS && !self.saturates_memory();
        (is_plain && self.share_of_time(stake) >= NOTABLE).then(|| Suspect {
            account: Some(account),
            stake,
            fact,
            cure: cure.into(),
            trial: None,
        })
    }

    /// A tensor that one loop both loads and stores, going by how often each happens.
    fn updated_in_place(&self) -> Option<&'a str> {
        let accounts = || self.analyzer.accounts.iter();
        let loads = accounts().filter_map(|it| Some((it.source?, it.count)));
        let loads: BTreeSet<_> = loads.collect();
        let mut stores = accounts().filter_map(|it| Some((it.target?, it.count)));
        let (tensor, _) = stores.find(|store| loads.contains(store))?;
        self.analyzer.stage.tensors.get(usize::from(tensor))?.0.as_deref()
    }

    /// Many short blocks on each core. A core drains its pipes between two, so nothing overlaps.
    pub(super) fn many_blocks(&self) -> Option<Suspect<'a>> {
        let most = self.main_cores().map(|core| core.blocks).max()?;
        let (_, _, starts) = self.most_critical(|it| it.role == Role::Start)?;
        let has_no_loop = self.main_transfer()?.count <= 2 * self.run.blocks;
        let takes_turns = self.share_of_cycles(self.busiest()) < TAKES_TURNS;
        let stake = if has_no_loop && takes_turns { self.cycles - self.busiest() } else { starts };
        let matters = self.share_of_time(stake) >= NOTABLE && !self.saturates_memory();
        (most >= MANY_BLOCKS && matters).then_some(())?;
        let (blocks, cores) = (format_count(self.run.blocks), self.main_cores().count());
        let cure = match self.language {
            Language::Triton => format!("Launch {cores} programs, and loop over the tiles in each"),
            Language::TileLang => {
                format!("Write `T.Kernel({cores})`, with a `T.Pipelined` loop over the tiles")
            }
            _ => format!("Launch {cores} blocks, and loop over the tiles in each"),
        };
        let fact =
            format!("{blocks} blocks take turns on {cores} cores, whose pipes drain after each");
        Some(Suspect { account: None, stake, fact, cure, trial: None })
    }
}
