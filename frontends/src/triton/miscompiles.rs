//! The places where the compiler is known to change what the source means.

use std::collections::BTreeSet;

use tiletime_isa::{Code, Finding};

use super::{Flow, Hint, Review, expressions, made_for};
use crate::mlir::{Module, Op};

const DROPPED_MASK: &str = "this mask is not a plain bound such as `i < n`, so the compiler moves \
    the whole tile and selects afterwards: pad the tensor to whole tiles, or use plain bounds";
const CARRIED_MASK: &str = "the offsets in this mask were carried through a loop, so the compiler \
    moves the whole tile and selects afterwards: make them again from `tl.arange` and a scalar";
const REWRITTEN_TILE: &str = "the mask of this store is not a plain bound such as `i < n`, so the \
    compiler loads the whole tile, selects, and stores all of it, the other blocks' elements too: \
    use plain bounds, or give each block whole tiles";
const SEPARATE_READ: &str = "the compiler gets the value that this atomic returns by a plain load, \
    which other blocks' atomics can overtake: do not use that value where blocks share an address";
const EMPTY_WINDOW: &str = "where a mask's lower bound lies above its upper bound, the compiler \
    asks for a copy of negative length: clamp the bounds, as in `high = tl.maximum(high, low)`";

fn is_load(op: &Op) -> bool {
    matches!(&*op.name, "memref.copy" | "memref.load")
}

fn is_store(op: &Op) -> bool {
    op.name == "bufferization.materialize_in_destination" || op.name.ends_with(".store")
}

fn is_atomic(op: &Op) -> bool {
    op.name.contains("atomic") || op.case("atomic_kind").is_some_and(|kind| kind != "none")
}

pub(super) fn check(linalg: &Flow, review: &mut Review) {
    let places = |keep: fn(&Op) -> bool| -> BTreeSet<_> {
        linalg.ops().filter(|op| keep(op)).filter_map(made_for).collect()
    };
    let (loads, stores, atomics) = (places(is_load), places(is_store), places(is_atomic));
    let mut hint = |code, op: &Op, help| {
        let hint = op.location.site().map(|site| Hint { code, site: site.clone(), help });
        review.hints.extend(hint);
    };
    for op in linalg.ops() {
        let Some(expression) = made_for(op) else { continue };
        let is_access = loads.contains(&expression) || stores.contains(&expression);
        match (&*op.name, op.operands.first()) {
            // A `tl.where` has a column of its own, so this selection stands for a mask.
            ("arith.select", Some(&mask)) if is_access => {
                let origins = linalg.origins(mask, |op| !op.regions.is_empty());
                let is_carried = origins.iter().any(|op| op.name.starts_with("scf."));
                hint(Code::OutOfBounds, op, if is_carried { CARRIED_MASK } else { DROPPED_MASK });
                if stores.contains(&expression) && !atomics.contains(&expression) {
                    hint(Code::Race, op, REWRITTEN_TILE);
                }
            }
            _ if is_load(op) && atomics.contains(&expression) => {
                hint(Code::Race, op, SEPARATE_READ)
            }
            ("memref.subview", _) if is_access && is_window(op) => {
                hint(Code::Illegal, op, EMPTY_WINDOW);
            }
            _ => {}
        }
    }
}

/// Whether a subview has both an offset and a size that are computed.
fn is_window(subview: &Op) -> bool {
    matches!(subview.ints("operandSegmentSizes").as_deref(), Some(&[_, (1..), (1..), ..]))
}

/// A warning for each `tl.device_assert` that final HIVM lacks. Those that Triton adds about
/// overflow are never compiled.
pub(super) fn lost_assertions(source: &Module, hivm: &Module) -> Vec<Finding> {
    let kept = expressions(hivm.root.walk().filter(|op| op.name == "hivm.hir.debug"));
    let is_written = |op: &&Op| {
        op.name == "tt.assert"
            && !op.text("message").is_some_and(|it| it.contains("overflow detected"))
    };
    let lost = |op: &&Op| kept.is_empty() && made_for(op).is_some();
    let finding = |op: &Op| {
        Finding::warning(Code::Scope, "the compiler dropped this `tl.device_assert`")
            .at(op.location.site(), "never checked")
    };
    source.root.walk().filter(is_written).filter(lost).map(finding).collect()
}
