//! Shows in closed form that the threads' accesses since their last barrier cannot race.
//!
//! In most functions memory is dealt out in equal cells, thread after thread and then round again, and
//! each thread keeps to its own cells. Each statement claims the bounds of its accesses, with that
//! layout if it has one. Two claims are safe if their bounds do not meet, if both only read, or if they
//! have the same layout.

use std::ops::Range;

use super::memory::Span;
use crate::world::Location;

/// The size of a cell, and the thread that has the first cell of the memory.
type Layout = (u64, u64);

struct Claim {
    statement: u16,
    bounds: Range<Location>,
    writes: bool,
    layout: Option<Layout>,
}

#[derive(Default)]
pub(super) struct Claims {
    claims: Vec<Claim>,
    pub threads: u64,
}

/// A span of threads with consecutive numbers, and where it lies.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub span: Span,
    pub location: Location,
    pub first_thread: u16,
    pub width: u64,
}

impl Claims {
    pub fn clear(&mut self) {
        self.claims.clear();
    }

    /// Adds a span to its statement's claim. False if it might race, and then the claims mean nothing.
    pub fn add(&mut self, statement: u16, writes: bool, placed: Placed) -> bool {
        let Placed { span, location, first_thread, width } = placed;
        let (offset, cell) = (location.offset, span.stride);
        let bounds = location..location.further(span.len(width));
        let layout = (cell > 0 && offset % cell + width <= cell).then(|| {
            (
                cell,
                (u64::from(first_thread) + self.threads - offset / cell % self.threads)
                    % self.threads,
            )
        });
        let is_safe = |claim: &Claim| {
            let meets = claim.bounds.start < bounds.end && bounds.start < claim.bounds.end;
            !meets || !(writes || claim.writes) || (layout.is_some() && layout == claim.layout)
        };
        if (writes && span.count > 1 && cell < width) || !self.claims.iter().all(is_safe) {
            return false;
        }
        match self.claims.iter_mut().find(|claim| claim.statement == statement) {
            Some(claim) => {
                claim.bounds =
                    claim.bounds.start.min(bounds.start)..claim.bounds.end.max(bounds.end);
                claim.layout = claim.layout.filter(|&known| Some(known) == layout);
            }
            None => self.claims.push(Claim { statement, bounds, writes, layout }),
        }
        true
    }
}
