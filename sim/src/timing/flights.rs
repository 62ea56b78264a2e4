//! The latest load of each core, through which loads in flight slow one another.
//!
//! A load is known by its first byte. Cores in step ask for the same tiles, so that finds nearly all
//! sharing, at a cost that does not depend on a load's size.

use tiletime_models::Ticks;

use super::state::Walk;
use super::step::Transfer;

/// The latest load of each core.
#[derive(Default)]
pub(super) struct Flights {
    /// Apart from the rest, so that a search reads little.
    starts: Vec<u64>,
    flights: Vec<Flight>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flight {
    /// Whether it reads from HBM.
    pub fetches: bool,
    /// When it ends, as far as that is known.
    pub until: Ticks,
}

/// The other cores that read the same bytes while a load was in flight.
#[derive(Default)]
pub(super) struct Sharers {
    pub cores: u64,
    /// When the last of those that fetch them from HBM ends.
    pub fetched_at: Option<Ticks>,
}

impl Flights {
    pub fn begin(&mut self, core: usize, load: &Transfer, fetches: bool) {
        if core >= self.starts.len() {
            self.starts.resize(core + 1, u64::MAX);
            self.flights.resize(core + 1, Flight::default());
        }
        self.starts[core] = ((load.storage as u64) << 48) | load.offset;
        self.flights[core] = Flight { fetches, until: Ticks::ZERO };
    }

    pub fn of(&self, core: usize) -> Flight {
        self.flights.get(core).copied().unwrap_or_default()
    }

    /// Says when the load that `core` has begun is now expected to end.
    pub fn expect(&mut self, core: usize, until: Ticks) {
        self.flights[core].until = until;
    }

    pub fn walk(&mut self, walk: &mut Walk<'_>) {
        for (start, flight) in self.starts.iter_mut().zip(&mut self.flights) {
            walk.offset((*start >> 48) as usize, start);
            walk.fixed([flight.fetches.into()]);
            walk.time(&mut flight.until);
        }
    }

    /// The sharers of the load that `core` began at `since`.
    pub fn sharers(&self, core: usize, since: Ticks) -> Sharers {
        let (start, mut sharers) = (self.starts[core], Sharers::default());
        for (other, _) in self.starts.iter().enumerate().filter(|&(_, &at)| at == start) {
            let flight = self.flights[other];
            if other != core && flight.until > since {
                sharers.cores += 1;
                sharers.fetched_at = sharers.fetched_at.max(flight.fetches.then_some(flight.until));
            }
        }
        sharers
    }
}
