//! What running a program yields: findings, an outcome, timed events and recordings.

pub(crate) mod assumption;
pub mod capacity;
pub mod event;
pub(crate) mod finding;
pub(crate) mod loss;
pub(crate) mod outcome;
pub mod recording;
pub(crate) mod time;
pub(crate) mod warmth;
pub(crate) mod what_if;
