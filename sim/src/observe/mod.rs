//! What watches a launch without changing it: recordings, dumps, the lineage of values, the bytes
//! that instructions touch, and the further runs behind advice.

pub(crate) mod dump;
pub(crate) mod lineage;
pub(crate) mod needless;
mod recorder;
mod touches;
pub(crate) mod what_if;

use bevy_ecs::prelude::Resource;
pub(crate) use recorder::Recorder;
use tiletime_isa::event::Touch;
pub(crate) use touches::touch;

/// The watchers that instructions report to.
#[derive(Resource, Default)]
pub(crate) struct Observers {
    pub recorder: Option<Recorder>,
    pub tracer: Option<Box<lineage::Tracer>>,
    /// The tracer's number for the issue of the instruction in progress.
    pub issue: u32,
    /// What the vector function in progress has touched.
    pub touches: Vec<Touch>,
}
