//! What the launches of one program share: its code, and its dataflow for as long as its regions overlap alike.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tiletime_isa::{Program, Space};

use super::{Dataflow, Regions};
use crate::code::{self, Code};
use crate::launch::Storage;

/// All that the dataflow depends on beside the program.
#[derive(PartialEq)]
struct Overlaps {
    /// For each tensor, its storage and whether that is unknown.
    tensors: Vec<(usize, bool)>,
    buffers: Vec<(Space, Range<u64>)>,
}

/// What has been worked out about one program. It must never be used for another.
#[derive(Default)]
pub struct PlanCache {
    codes: OnceLock<Arc<[Code]>>,
    flow: Mutex<Option<(Overlaps, Dataflow)>>,
}

impl std::fmt::Debug for PlanCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PlanCache")
    }
}

impl PlanCache {
    pub(super) fn codes(&self, program: &Program) -> Arc<[Code]> {
        self.codes.get_or_init(|| code::compile(program).into()).clone()
    }

    pub(super) fn flow(
        &self,
        program: &Program,
        regions: &Regions,
        storages: &[Storage],
    ) -> Dataflow {
        let overlaps = Overlaps {
            tensors: regions
                .views
                .iter()
                .map(|it| (it.storage, storages[it.storage].unknown))
                .collect(),
            buffers: regions.buffers.iter().map(|it| (it.space, it.columns())).collect(),
        };
        let mut last = self.flow.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(known, _)| *known != overlaps);
        last.get_or_insert_with(|| (overlaps, Dataflow::new(program, regions, storages))).1.clone()
    }
}
