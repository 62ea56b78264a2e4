//! Tells apart the tensors of one kind that are filled in different ways.
//!
//! The checks take bytes to be defined for the buffer that wrote them. If every tensor in a place
//! were one buffer, a short last tile would pass for whole. Tensors that are used alike can still
//! share one: whatever one of them reads unwritten, the first did too.

use std::collections::HashMap;

use tiletime_isa::Space;

use crate::nki::recording::{Op, Operand, Recording};
use crate::nki::template::Coverage;

/// For each tensor of `space`, a number that stands for its accesses until it is first written
/// whole. It is 0 for those that are placed by hand, which may mean to read what was there.
pub(super) fn fill_patterns(recording: &Recording, ops: &[Op], space: Space) -> Vec<u32> {
    let count = recording.tensors.len();
    let (mut fill_patterns, mut is_filled) = (vec![0; count], vec![false; count]);
    let mut numbers = HashMap::new();
    for op in ops {
        for (operand, view) in op.operands.iter().zip(&recording.template(op).views) {
            let Operand { tensor, layout, partition, byte, .. } = *operand;
            let (kind, at) = (recording.kind(tensor), tensor as usize);
            if is_filled[at] || !kind.is_automatic_in(space) {
                continue;
            }
            let next = numbers.len() as u32 + 1;
            // Which bytes such a write fills is known only at run time, so no two are alike.
            let template = recording.template(op);
            let skips = template.prototype().is_some_and(|it| it.is_set("oob"));
            let unique =
                (view.writes && (skips || view.coverage == Coverage::Anywhere)).then_some(tensor);
            fill_patterns[at] = *numbers
                .entry((fill_patterns[at], op.site, layout, partition, byte, unique))
                .or_insert(next);
            let layout = recording.layout(operand);
            let bytes = (layout.elements() * layout.element_bytes()) as u64;
            is_filled[at] = view.writes
                && !skips
                && view.coverage == Coverage::Pattern
                && bytes >= kind.bytes * kind.shape[0];
        }
    }
    fill_patterns
}
