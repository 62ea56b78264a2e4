//! The words for hardware that programs use: memories, pipes and cores, and places in memories.

pub mod layout;
pub(crate) mod names;
pub(crate) mod pattern;
pub(crate) mod pointer;
