//! The lookups in L2 of one lap of a [steady state](super::steady), and those of the laps to come.

use std::collections::{BTreeMap, VecDeque};

use bevy_ecs::prelude::Component;

use super::Transfer;
use super::l2::{Tags, Traffic};

#[derive(Component, Default)]
pub(crate) struct Lookups {
    /// Those of the lap so far, while one is noted.
    noted: Option<Vec<(Transfer, Traffic)>>,
    /// L2's answers to the next transfers, which it has already seen.
    ahead: VecDeque<Traffic>,
}

impl Lookups {
    pub(super) fn start_noting(&mut self) {
        self.noted = Some(Vec::new());
    }

    pub(super) fn stop_noting(&mut self) {
        self.noted = None;
    }

    #[inline]
    pub(super) fn access(&mut self, tags: &mut Tags, transfer: &Transfer) -> Traffic {
        let traffic = self.ahead.pop_front().unwrap_or_else(|| tags.access(transfer));
        self.noted.iter_mut().for_each(|noted| noted.push((transfer.clone(), traffic)));
        traffic
    }

    /// Runs L2 through at most so many more laps, and returns how many get the answers of the noted one.
    /// The lap that does not is the same up to its first other answer, so those are kept for it.
    pub(super) fn look_ahead(
        &mut self,
        tags: &mut Tags,
        distances: &BTreeMap<usize, i64>,
        most: u64,
    ) -> u64 {
        let Some(noted) = self.noted.as_deref() else { return 0 };
        if noted.is_empty() || !self.ahead.is_empty() {
            return if noted.is_empty() { most } else { 0 };
        }
        let moving = |(it, _): &(Transfer, _)| (it.clone(), distances[&it.storage]);
        let mut transfers: Vec<_> = noted.iter().map(moving).collect();
        for lap in 0..most {
            for (at, (transfer, distance)) in transfers.iter_mut().enumerate() {
                transfer.offset = transfer.offset.wrapping_add_signed(*distance);
                let traffic = tags.access(transfer);
                if traffic != noted[at].1 {
                    self.ahead = noted[..at].iter().map(|it| it.1).chain([traffic]).collect();
                    return lap;
                }
            }
        }
        most
    }
}
