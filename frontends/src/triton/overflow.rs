//! A memory that the back end could not fit a kernel's tiles into, and the tiles that fill it.

use tiletime_isa::{Code, Finding, Site, Space};

use super::buffers::{Allocation, allocations};
use crate::mlir::Module;

/// The most tiles that one finding points at.
const MAX_LISTED: usize = 12;

/// The compiler's own account of an overflow, in bytes.
pub(super) struct Overflow {
    pub space: Space,
    pub needed: u64,
    pub available: u64,
    /// The kernel's first line.
    pub site: Option<Site>,
}

impl Allocation<'_> {
    fn total(&self) -> u64 {
        self.bytes.saturating_mul(self.copies)
    }

    /// The compiler gives all tiles of one type the location of the first, so the op that fills a
    /// tile says better whose it is.
    fn label(&self, module: &Module) -> (Option<&Site>, String) {
        let filler = self.first_user.filter(|op| op.location.in_python().is_some());
        let location = &filler.unwrap_or(self.op).location;
        let expression = module.expression(location).map(|it| it.text.as_str());
        let subject = match (location.name().or(expression), self.is_scratch) {
            (Some(name), false) => format!("`{name}`"),
            (Some(name), true) => format!("scratch space for `{name}`"),
            (None, false) => "a tile of this line".to_owned(),
            (None, true) => "scratch space for this line".to_owned(),
        };
        let copies =
            if self.copies > 1 { format!(", in {} copies", self.copies) } else { "".into() };
        (location.site(), format!("{subject} takes {} bytes{copies}", self.total()))
    }
}

fn sum(tiles: &[&Allocation]) -> u64 {
    tiles.iter().fold(0, |sum, tile| tile.total().saturating_add(sum))
}

impl Overflow {
    /// The tiles that are live where the most bytes are, largest first. With `in_place`, an op may
    /// write its result over an operand that it is the last to use.
    fn fullest<'a, 'm>(
        &self,
        tiles: &'a [Allocation<'m>],
        in_place: bool,
    ) -> Vec<&'a Allocation<'m>> {
        let here = || tiles.iter().filter(|tile| tile.space == Some(self.space));
        let is_live = move |tile: &Allocation, now: u64| {
            let is_overwritten = in_place && *tile.life.start() < now && *tile.life.end() == now;
            tile.life.contains(&now) && !is_overwritten
        };
        let live_at = |now: u64| here().filter(|tile| is_live(tile, now)).collect::<Vec<_>>();
        let moments = here().map(|tile| live_at(*tile.life.start()));
        let mut live = moments.rev().max_by_key(|live| sum(live)).unwrap_or_default();
        live.sort_by_key(|tile| std::cmp::Reverse(tile.total()));
        live
    }

    pub fn explain(self, unplaced: Option<&Module>) -> Finding {
        let Overflow { space, needed, available, .. } = self;
        let message = format!("{space} needs {needed} bytes, and {available} are available");
        let excess = needed.saturating_sub(available);
        let mut finding = Finding::error(Code::Capacity, message)
            .help(format!("free {excess} bytes: use smaller tiles, or loop over parts of them"));
        let tiles = unplaced.map(allocations).unwrap_or_default();
        let accounts = [false, true].map(|in_place| self.fullest(&tiles, in_place));
        let closest = accounts.into_iter().min_by_key(|live| sum(live).abs_diff(needed));
        let live = closest.unwrap_or_default();
        let (listed, others) = live.split_at(live.len().min(MAX_LISTED));
        for (site, text) in listed.iter().filter_map(|tile| Some(tile.label(unplaced?))) {
            finding = finding.at(site.or(self.site.as_ref()), text);
        }
        if !others.is_empty() {
            finding =
                finding.note(format!("{} more tiles take {} bytes", others.len(), sum(others)));
        }
        if !live.is_empty() && sum(&live) != needed {
            finding = finding.note(format!(
                "the tiles that are live together take {} bytes; the compiler's figure differs by \
                 the gaps that it leaves, and by results that it writes over their operands",
                sum(&live)
            ));
        }
        finding.at(self.site.as_ref(), "the compiler cannot place this kernel's tiles")
    }
}
