//! A memory that the back end could not fit a kernel's tiles into, and the tiles that fill it.

use tiletime_isa::capacity::{Capacity, Tile, at_peak, total};
use tiletime_isa::{Finding, Site, Space};

use super::buffers::{Allocation, allocations};
use crate::mlir::Module;

/// The compiler's own account of an overflow, in bytes.
pub(super) struct Overflow {
    pub space: Space,
    pub needed: u64,
    pub available: u64,
    /// The kernel's first line.
    pub site: Option<Site>,
}

impl Overflow {
    /// The compiler gives all tiles of one type the location of the first, so the op that fills a
    /// tile says better whose it is.
    fn tile(&self, module: &Module, allocation: &Allocation) -> Tile {
        let filler = allocation.first_user.filter(|op| op.location.in_python().is_some());
        let location = &filler.unwrap_or(allocation.op).location;
        let expression = module.expression(location).map(|it| it.text.as_str());
        let name = match (location.name().or(expression), allocation.is_scratch) {
            (Some(name), false) => format!("`{name}`"),
            (Some(name), true) => format!("scratch space for `{name}`"),
            (None, false) => "a tile of this line".to_owned(),
            (None, true) => "scratch space for this line".to_owned(),
        };
        let site = location.site().or(self.site.as_ref()).cloned();
        Tile { name, site, bytes: allocation.bytes, copies: allocation.copies }
    }

    /// The tiles that are live where the most bytes are. With `in_place`, an op may write its result
    /// over an operand that it is the last to use.
    fn fullest(&self, module: &Module, in_place: bool) -> Vec<Tile> {
        let allocations = allocations(module);
        let here = allocations.iter().filter(|it| it.space == Some(self.space));
        let lives = here.map(|it| {
            let (first, last) = (*it.life.start(), *it.life.end());
            (self.tile(module, it), first..last + u64::from(!in_place || first == last))
        });
        at_peak(&lives.collect::<Vec<_>>())
    }

    pub fn explain(self, unplaced: Option<&Module>) -> Finding {
        let Overflow { space, needed, available, .. } = self;
        let accounts = unplaced
            .into_iter()
            .flat_map(|it| [false, true].map(|in_place| self.fullest(it, in_place)));
        let closest = accounts.min_by_key(|live| total(live).abs_diff(needed));
        let live = closest.unwrap_or_default();
        let memory = Capacity { space, bytes: available, owner: "the compiler" };
        let mut finding = memory.judge(needed, &live).unwrap_or_else(|| memory.unplaceable(&live));
        if !live.is_empty() && total(&live) != needed {
            finding = finding.note(format!(
                "the tiles that are live together take {} bytes; the compiler's figure differs by \
                 the gaps that it leaves, and by results that it writes over their operands",
                total(&live)
            ));
        }
        finding.at(self.site.as_ref(), "the compiler cannot place this kernel's tiles")
    }
}
