//! Where undefined data entered, and what is said once it matters.

use std::collections::BTreeMap;

use bevy_ecs::prelude::Component;
use tiletime_isa::{Address, Code, Finding, Region, Severity, SiteId, Space, VarId};

use crate::checks::Cause;
use crate::lanes::taint::{FULL, Taint};
use crate::plan::Plan;

/// Why bytes were undefined to begin with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Why {
    Unwritten,
    /// They hold what another buffer left there.
    Inherited {
        from: Region,
    },
    /// The buffer had written them, and then another did.
    Overwritten {
        by: Region,
        site: SiteId,
    },
    /// They are the block that pads a panel of an NZ tile in UB.
    Padding,
    /// A smaller tile has been loaded over the one that they belong to.
    Stale,
    /// They are a variable or a register that nothing has set.
    Unset(VarId),
    /// They are products with MX scales that were not loaded for this row of the tile.
    Unscaled {
        row: u32,
    },
    /// A register load ran past the end of its buffer.
    PastEnd,
    /// A register load may overtake the store of them.
    Unordered {
        store: SiteId,
    },
}

/// A place at which undefined data entered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub site: SiteId,
    /// The first byte at which it did.
    pub at: Address,
    pub why: Why,
}

/// The origins that the taints of one slot, or of one global allocation, stand for. Those that find no
/// taint left share the last, which names no place.
#[derive(Component, Default)]
pub(crate) struct Origins {
    list: Vec<Origin>,
    known: BTreeMap<(SiteId, Region, Why), Taint>,
}

impl Origins {
    pub fn taint(&mut self, origin: Origin) -> Taint {
        *self.known.entry((origin.site, origin.at.region, origin.why)).or_insert_with(|| {
            if self.list.len() + 1 == usize::from(!FULL) {
                return Taint::MAX;
            }
            self.list.push(origin);
            FULL | self.list.len() as Taint
        })
    }

    /// The taint here for what `taint` stands for among `others`.
    pub fn adopt(&mut self, taint: Taint, others: &Origins) -> Taint {
        others.blame(taint).origin.map_or(Taint::MAX, |origin| self.taint(origin)) & (taint | !FULL)
    }

    pub(super) fn blame(&self, taint: Taint) -> Blame {
        let origin = self.list.get(usize::from(taint & !FULL) - 1).copied();
        Blame { origin, is_faint: taint & FULL == 0 }
    }
}

/// The origin of some data that has come to matter, if it is known.
#[derive(Clone, Copy)]
pub(super) struct Blame {
    origin: Option<Origin>,
    /// Whether the data does harm only if it is a NaN or an infinity.
    is_faint: bool,
}

impl Blame {
    fn code(self) -> Code {
        match self.origin.map(|origin| origin.why) {
            Some(Why::Unscaled { .. }) => Code::MxScale,
            Some(Why::Overwritten { .. }) => Code::Overlap,
            Some(Why::Unordered { .. }) => Code::Race,
            _ => Code::Uninit,
        }
    }

    /// How much it matters, in a place where undefined data has `severity`. `None` if not at all.
    pub fn severity(self, severity: Severity) -> Option<Severity> {
        let origin = self.origin.map(|origin| (origin.why, origin.at.space));
        match (origin, self.is_faint) {
            // These are the kernel's own numbers, only not the right ones.
            (Some((Why::Stale | Why::Unordered { .. }, _)), true) => None,
            // A maximum, for one, comes to no harm from seeing an earlier tile again.
            (Some((Why::Stale, Space::Ub)), _) | (_, true) => Some(Severity::Warning),
            _ => Some(severity),
        }
    }

    /// Whether it is a tile's padding that the move at `site` takes along, which may well be meant.
    pub fn is_padding_moved_at(self, site: SiteId) -> bool {
        self.origin.is_some_and(|origin| (origin.why, origin.site) == (Why::Padding, site))
    }

    /// However many places it reaches, data that entered in one place is one fault.
    pub fn cause(self, severity: Severity) -> Cause {
        let Some(Origin { site, at, .. }) = self.origin else {
            return Cause::new(Code::Uninit, SiteId::NONE).at_severity(severity);
        };
        Cause::new(self.code(), site).in_region(at.region).at_severity(severity)
    }

    /// The finding for data that, at `site`, does `what` (a verb and its object).
    pub fn finding(
        self,
        plan: &Plan,
        severity: Severity,
        what: &str,
        (site, label): (SiteId, String),
    ) -> Finding {
        let line = |site| plan.program.site(site);
        let start = |subject: String, severity| {
            let way =
                if self.is_faint { ", through a zero factor or an infinite term" } else { "" };
            let mut finding = Finding::new(self.code(), severity, format!("{subject} {what}{way}"));
            let harm =
                "the result is NaN on a card where the leftover bits are a NaN or an infinity";
            finding.notes.extend(self.is_faint.then(|| harm.into()));
            finding.at(line(site), label)
        };
        let Some(Origin { site: entry, at, why }) = self.origin else {
            return start("undefined data".into(), severity);
        };
        let (name, element) = (plan.regions.name(at.region), plan.regions.describe(at));
        let fill =
            format!("write that part of {name} first, or keep it out with a mask or a count");
        match why {
            Why::Unwritten => start(format!("undefined data from {name}"), severity)
                .at(line(entry), format!("reads {element}, which nothing has written"))
                .help(fill),
            Why::Inherited { from } => {
                let other = plan.regions.name(from);
                let earlier = if other == name { "an earlier " } else { "" };
                start(format!("undefined data from {name}"), severity)
                    .at(line(entry), format!("reads {element}, which has not been written"))
                    .note(format!("those bytes hold what {earlier}{other} left there"))
                    .help(fill)
            }
            Why::Overwritten { by, site } => {
                let other = plan.regions.name(by);
                start(
                    format!("{other} overwrites {name} while that is live, and the result"),
                    severity,
                )
                .at(line(entry), format!("reads {element}"))
                .at(line(site), format!("this write to {other} destroyed it"))
                .help(format!("give {name} and {other} separate addresses"))
            }
            Why::Padding => start(format!("the undefined padding of {name}"), severity)
                .at(line(entry), format!("reads {element}, which lies between two panels"))
                .help("leave the last block of each panel out, or fill it first"),
            Why::Stale => start(format!("what an earlier tile left in {name}"), severity)
                .at(line(entry), format!("loads a smaller tile, and leaves {element} as it was"))
                .help(format!(
                    "fill the rest of {name} for this tile, or use only the part loaded"
                )),
            Why::Unset(var) => {
                let name = &plan.program.variable(var).name;
                start(format!("undefined data from `{name}`"), severity)
                    .at(line(entry), format!("reads `{name}`, which nothing has set"))
                    .help(format!("clear `{name}`, or set all of it, before its first use"))
            }
            Why::Unscaled { row } => {
                start(format!("a product with MX scales that were not loaded for {name}"), severity)
                    .at(line(entry), format!("reads the scales from row {row} on"))
                    .help("load the scales of every row that is stored")
            }
            Why::PastEnd => start(format!("undefined data from past the end of {name}"), severity)
                .at(line(entry), format!("loads a whole register, which goes on to {element}"))
                .help("mask the lanes past the end where they are reduced or stored"),
            Why::Unordered { store } => {
                start(format!("a load of {name} may overtake a store, and its result"), severity)
                    .at(line(entry), format!("loads {element}"))
                    .at(line(store), "stores it earlier in the same function")
                    .note("a SIMD function runs out of order, and does not compare addresses")
                    .help("put a store-to-load `mem_bar` (VST_VLD) between the two")
            }
        }
    }
}
