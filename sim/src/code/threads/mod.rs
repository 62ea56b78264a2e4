//! Flat code for many threads at once: those of a SIMT function, or the turns of a vectorised loop.

mod floats;
mod registers;
mod set;

pub(crate) use registers::Lanes;
pub(crate) use set::Threads;
