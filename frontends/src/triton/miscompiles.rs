//! The places where the compiler is known to change what the source means.

use std::collections::BTreeSet;

use tiletime_isa::instr::FRACTAL_ROWS;
use tiletime_isa::{Code, Finding};

use super::{Flow, Hint, Review, expressions, made_for};
use crate::mlir::{MemRef, Module, Op, Type};

const DROPPED_MASK: &str = "this mask is not a plain bound such as `i < n`, so the compiler moves \
    the whole tile and selects afterwards: pad the tensor to whole tiles, or use plain bounds";
const CARRIED_MASK: &str = "the offsets in this mask were carried through a loop, so the compiler \
    moves the whole tile and selects afterwards: make them again from `tl.arange` and a scalar";
const REWRITTEN_TILE: &str = "the mask of this store is not a plain bound such as `i < n`, so the \
    compiler loads the whole tile, selects, and stores all of it, the other blocks' elements too: \
    use plain bounds, or give each block whole tiles";
const SEPARATE_READ: &str = "the compiler gets the value that this atomic returns by a plain load, \
    which other blocks' atomics can overtake: do not use that value where blocks share an address";
const READ_BY_BOTH: &str = "both vector cores of a block run this load, while the first runs the \
    store, since the compiler could not halve the work: guard both with `if al.sub_vec_id() == 0:`";
const ROUNDED_COLUMNS: &str = "the 910B's library multiplies bytes 32 columns at a time, and the \
    compiler leaves room for only these: pad the right operand to a multiple of 32 columns";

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
        if is_load(op) && atomics.contains(&expression) {
            hint(Code::Race, op, SEPARATE_READ);
        }
        // A `tl.where` has a column of its own, so this selection stands for a mask.
        let Some(&mask) = op.operands.first().filter(|_| is_access && op.name == "arith.select")
        else {
            continue;
        };
        let is_loop = |op: &Op| matches!(&*op.name, "scf.for" | "scf.while");
        let is_over = |origin: &Op| !origin.walk().any(|inner| std::ptr::eq(inner, op));
        let is_carried = linalg.origins(mask, is_loop).iter().any(|it| is_loop(it) && is_over(it));
        hint(Code::OutOfBounds, op, if is_carried { CARRIED_MASK } else { DROPPED_MASK });
        if stores.contains(&expression) && !atomics.contains(&expression) {
            hint(Code::Race, op, REWRITTEN_TILE);
        }
    }
}

/// The mistakes that only the back end's output shows.
pub(super) fn check_hivm(hivm: &Flow, review: &mut Review) {
    let mut hint = |code, op: &Op, help| {
        review.hints.extend(op.location.site().map(|site| Hint { code, site: site.clone(), help }));
    };
    let named = |name: &'static str| hivm.ops().filter(move |op| op.name == name);
    for multiply in named("hivm.hir.mmadL1").filter(|op| has_odd_byte_columns(hivm, op)) {
        hint(Code::OutOfBounds, multiply, ROUNDED_COLUMNS);
    }
    for on_first in named("scf.if").filter(|op| op.has("limit_sub_block_id0")) {
        for store in on_first.children().filter(|op| op.name == "hivm.hir.store") {
            if named("hivm.hir.load").any(|load| load.operands.first() == store.operands.get(1)) {
                hint(Code::Race, store, READ_BY_BOTH);
            }
        }
    }
}

/// Whether a multiply of bytes has an odd number of panels in its result.
fn has_odd_byte_columns(hivm: &Flow, multiply: &Op) -> bool {
    let [left, _, _, _, _, columns, ..] = multiply.operands[..] else { return false };
    let is_bytes = |memref: &MemRef| memref.element == Type::Scalar("i8".into());
    let columns = hivm.definitions.get(&columns).and_then(|constant| constant.int("value"));
    matches!(&hivm.module.types[left.0], Type::MemRef(memref) if is_bytes(memref))
        && columns.is_some_and(|columns| (columns as u64).div_ceil(FRACTAL_ROWS) % 2 == 1)
}

/// An error for each masked exchange that final HIVM carries out on its whole tile. Where the back end
/// keeps a mask that is no plain bound, it selects between the new and the old elements.
pub(super) fn lost_masks(linalg: &Module, hivm: &Module) -> Vec<Finding> {
    let of = |names: &[&str]| expressions(hivm.root.walk().filter(|op| names.contains(&&*op.name)));
    let (stored, selected) = (of(&["hivm.hir.store"]), of(&["hivm.hir.vsel", "func.call"]));
    let is_lost = |op: &&Op| {
        let is_masked = op.name == "hfusion.atomic_xchg" && op.operands.len() > 2;
        is_masked && made_for(op).is_some_and(|it| stored.contains(&it) && !selected.contains(&it))
    };
    let finding = |op: &Op| {
        Finding::error(Code::Scope, "the compiler dropped the mask of this `tl.atomic_xchg`")
            .at(op.location.site(), "exchanges every element of the tile")
            .help("use a plain bound such as `i < n` as the mask")
    };
    linalg.root.walk().filter(is_lost).map(finding).collect()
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
