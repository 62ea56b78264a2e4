//! The hardware, as entities whose components say what they are.
//!
//! ```text
//! Chip ─┬─ L2
//!       ├─ Hbm ─── an Allocation for each of the launch's storages
//!       ├─ the sync objects that all its cores share
//!       └─ a Slot for each block that the chip holds at once, and in it, each with its Place:
//!            Core
//!            Pipe, served by a ScalarUnit, CubeUnit, VectorUnit or DmaEngine
//!            Memory, some with ScaleSlots, UnitFlags or PartialSums
//!            Flags, BufferLocks, Counters, Semaphores
//! ```
//!
//! These components are fixed for a launch. A family of chips is a [`Plugin`] that spawns those it
//! has. Each layer above registers the changing state that it needs beside them, such as a queue for
//! each [`Pipe`], and finds its entities by query. Execution and timing each spawn the hardware in a
//! world of their own, so that they can run on different threads.

mod app;
mod chip;
mod clock;
mod layout;
mod memory;
mod packing;
mod spawn;
mod sync;
mod units;
mod view;

pub(crate) use app::App;
pub(crate) use chip::{BySlot, Chip, Core, Hbm, L2, Place, Slot};
pub(crate) use clock::{Clock, LaunchClock, PipeClock, Signal, Stamp};
pub(crate) use layout::{CoreSpec, Layout, MAX_PIPES, PipeSpec};
pub(crate) use memory::{Allocation, Contents, Memory, PartialSums, ScaleSlots};
pub(crate) use packing::{Packing, rectangle};
pub(crate) use spawn::{Blueprint, Plugin, SlotBuilder};
pub(crate) use sync::{BufferLocks, Counters, Flags, Semaphores, UnitFlags};
pub(crate) use units::{CubeUnit, DmaEngine, Listed, Pipe, ScalarUnit, VectorUnit};
pub(crate) use view::{Held, Location, Memories, MemoryRef, MemoryView};
