//! Conflicts in L1, where a bank cannot be read while it is written.
//!
//! A kernel that double-buffers a tensor loads one tile while it reads the other. So a bank counts as
//! shared from when two successive tiles of a tensor go to different places in it, and all reads of it
//! are slower from then on. Buffers that take turns in different banks cost nothing.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::Access;
use tiletime_isa::{Region, Space};
use tiletime_models::chip::L1Banks;
use tiletime_models::{Cost, Ticks};

use crate::execute::StatePart;

/// What a block has loaded into L1.
#[derive(Component, Default)]
pub(crate) struct L1Loads {
    /// Where the last tile of each tensor went.
    last: Vec<(Region, u64)>,
    /// A bit for each shared bank.
    shared: u64,
}

impl L1Loads {
    pub(super) fn clear(&mut self) {
        self.last.clear();
        self.shared = 0;
    }

    pub(super) fn walk(&self, visit: &mut dyn FnMut(StatePart<'_>)) {
        let numbers = self.last.iter().map(|&(_, at)| at).chain([self.shared]);
        numbers.for_each(|number| visit(StatePart::Number(number)));
    }

    /// Notes a move into L1, or adds the conflicts to the cost of one out of it.
    #[inline]
    pub(super) fn pass(&mut self, banks: &L1Banks, footprint: &[Access], cost: Cost) -> Cost {
        let [from, .., to] = footprint else { return cost };
        let bank = |at: u64| 1_u64.wrapping_shl((at / banks.bank_bytes) as u32);
        match (from.address.space, to.address.space) {
            (Space::Gm, Space::L1) => {
                let (tensor, at) = (from.address.region, to.address.at as u64);
                match self.last.iter_mut().find(|(loaded, _)| *loaded == tensor) {
                    Some((_, last)) if *last == at => {}
                    Some((_, last)) => self.shared |= bank(std::mem::replace(last, at)) & bank(at),
                    None => self.last.push((tensor, at)),
                }
                cost
            }
            (Space::L1, _) if self.shared & bank(from.address.at as u64) != 0 => {
                let cycles = cost.interval.cycles() * banks.shared_slowdown;
                Cost { interval: Ticks::from_cycles(cycles), ..cost }
            }
            _ => cost,
        }
    }
}
