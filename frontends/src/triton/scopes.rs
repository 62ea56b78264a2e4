//! Checks `al.scope`, which the compiler does not.
//!
//! In a kernel that needs both kinds of core, the back end puts all of a scope on its core and
//! silently drops what that core cannot do. In a kernel with no dot it ignores the scopes.

use std::collections::BTreeSet;

use tiletime_isa::{Assumption, Code, CoreKind, Finding, Severity};

use super::{Flow, Hint, Review, expressions, made_for};
use crate::mlir::{Module, Op, Type};

const DOTS: [&str; 2] = ["linalg.matmul", "linalg.batch_matmul"];
const COMPUTING: [&str; 5] = ["arith.", "math.", "mathExt.", "linalg.", "hfusion."];
/// What the cube core's own moves do besides.
const ON_THE_WAY: [&str; 4] = ["arith.constant", "arith.truncf", "linalg.fill", "linalg.transpose"];
const STORES: [&str; 4] =
    ["bufferization.materialize_in_destination", "memref.store", "hivm.hir.store", "hfusion.store"];

/// The attributes of scopes that work as the vendor's page says, and not as its compiler does.
const ASSUMED: [(&str, &str); 2] = [
    (
        "hivm.disable_auto_sync",
        "`disable_auto_sync=True` turns off the compiler's flags between the cores; the vendor's \
         compiler needs the launch option `disable_auto_inject_block_sync=True` for that",
    ),
    (
        "tiletime.computed_mode",
        "this `core_mode` chooses the core; the vendor's compiler reads only a literal keyword",
    ),
];
const PRODUCT_IS_NOT_CARRIED: &str = "the compiler does not carry a `tl.dot` out of its cube scope: \
    store the product there, load it in the vector scope, and order the two with \
    `al.sync_block_set` and `al.sync_block_wait`";

fn is_dot(op: &Op) -> bool {
    DOTS.contains(&&*op.name) || op.name.contains("matmul") || op.name.contains("conv")
}

/// The core of a scope that the user wrote. The 950's compiler also makes scopes of its own.
fn core_of(op: &Op) -> Option<CoreKind> {
    let is_written = op.name == "scope.scope" && !op.has("hivm.matmul_limited_in_cube");
    match op.case("hivm.tcore_type").filter(|_| is_written)? {
        "CUBE" => Some(CoreKind::Cube),
        "VECTOR" => Some(CoreKind::Vector),
        _ => None,
    }
}

/// The ops of a scope, without those of the scopes inside it.
fn own_ops(scope: &Op) -> Vec<&Op> {
    let inner = scope.children().filter(|op| core_of(op).is_none());
    inner.flat_map(|op| [op].into_iter().chain(own_ops(op))).collect()
}

fn needs_vector(module: &Module, op: &Op) -> bool {
    let is_tensor = |ty: &Type| matches!(ty, Type::Other(name) if &**name == "tensor");
    COMPUTING.iter().any(|dialect| op.name.starts_with(dialect))
        && !is_dot(op)
        && !ON_THE_WAY.contains(&&*op.name)
        && op.results.iter().any(|result| is_tensor(&module.types[result.0]))
}

/// `hivm` is `None` for a kernel that the compiler rejected.
pub(super) fn check(linalg: &Flow, hivm: Option<&Module>, review: &mut Review) {
    let scopes: Vec<_> = linalg.ops().filter_map(|op| Some((op, core_of(op)?))).collect();
    let has_dot = linalg.ops().any(is_dot);
    let lost = hivm.map(|hivm| lost_work(linalg, &scopes, hivm)).unwrap_or_default();
    for &(scope, core) in &scopes {
        let Some(mut finding) = misplaced(linalg.module, scope, core, has_dot) else { continue };
        if hivm.is_none() && has_dot {
            finding.severity = Severity::Error;
        }
        if !review.findings.contains(&finding) {
            review.findings.push(finding);
        }
    }
    review.findings.extend(lost);
    review.findings.extend([CoreKind::Cube, CoreKind::Vector].iter().flat_map(|&core| {
        repeated(scopes.iter().filter(|scope| scope.1 == core).map(|scope| scope.0), core)
    }));
    for (attribute, assumed) in ASSUMED {
        let marked = linalg.ops().filter(|op| has_dot && op.has(attribute));
        let sites: Vec<_> = marked.filter_map(|scope| scope.location.site().cloned()).collect();
        review.assumptions.extend((!sites.is_empty()).then(|| Assumption::new(assumed, sites)));
    }
    let exits = scopes.iter().filter(|scope| scope.1 == CoreKind::Cube);
    let escaping: BTreeSet<_> = exits.flat_map(|scope| &scope.0.results).collect();
    let users = linalg.ops().filter(|op| op.operands.iter().any(|it| escaping.contains(it)));
    for site in users.filter(|op| needs_vector(linalg.module, op)).flat_map(|op| op.location.site())
    {
        let help = PRODUCT_IS_NOT_CARRIED;
        review.hints.push(Hint { code: Code::Uninit, site: site.clone(), help });
    }
}

fn misplaced(module: &Module, scope: &Op, core: CoreKind, has_dot: bool) -> Option<Finding> {
    let ops = own_ops(scope);
    let find = |is_stray: &dyn Fn(&Op) -> bool| ops.iter().copied().find(|op| is_stray(op));
    let is_move = |op: &Op| op.name == "memref.copy" || STORES.contains(&&*op.name);
    let (work, other, stray) = match core {
        CoreKind::Cube => {
            let stray =
                find(&|op| needs_vector(module, op)).or(find(&|op| !has_dot && is_move(op)));
            ("element-wise work", CoreKind::Vector, stray?)
        }
        _ => ("a `tl.dot`", CoreKind::Cube, find(&is_dot)?),
    };
    let verb = if has_dot { "needs" } else { "runs on" };
    let message = format!("{work} in a {core} scope {verb} the {other} core");
    let finding = Finding::warning(Code::Scope, message)
        .at(stray.location.site(), format!("{verb} the {other} core"))
        .at(scope.location.site(), format!("the {core} scope"));
    Some(finding.help(format!("move it to the {other} scope")))
}

fn repeated<'m>(scopes: impl Iterator<Item = &'m Op>, core: CoreKind) -> Option<Finding> {
    // An unrolled loop repeats a scope that the source has once.
    let mut seen = BTreeSet::new();
    let distinct: Vec<_> = scopes.filter(|scope| seen.insert(&scope.location.frames)).collect();
    let [first, second, ..] = distinct[..] else { return None };
    let message =
        format!("the kernel has {} {core} scopes, and the vendor allows one", distinct.len());
    let finding = Finding::warning(Code::Scope, message)
        .at(second.location.site(), format!("a second {core} scope"))
        .at(first.location.site(), "the first");
    Some(finding.help("merge them"))
}

/// An error for each store or dot in a scope of which final HIVM has no trace.
fn lost_work(linalg: &Flow, scopes: &[(&Op, CoreKind)], hivm: &Module) -> Vec<Finding> {
    let is_work = |op: &&Op| op.name.starts_with("hivm.") || op.name == "memref.store";
    let kept = expressions(hivm.root.walk().filter(is_work));
    let multiplied =
        expressions(hivm.root.walk().filter(|op| op.name.starts_with("hivm.hir.mmad")));
    // The store of a product becomes a fixpipe, which takes the location of the dot.
    let is_on_the_way = |op: &Op| ON_THE_WAY.contains(&&*op.name) || op.name.starts_with("tensor.");
    let stores_product = |store: &Op| {
        let origins = store.operands.first().map(|&it| linalg.origins(it, |op| !is_on_the_way(op)));
        origins.into_iter().flatten().any(|origin| origin.walk().any(is_dot))
    };
    let mut seen = BTreeSet::new();
    let lost = |op: &Op| {
        let expression = made_for(op)?;
        let (work, kept) = match () {
            _ if DOTS.contains(&&*op.name) && multiplied.is_empty() => ("a `tl.dot`", &multiplied),
            _ if STORES.contains(&&*op.name) && !stores_product(op) => ("a store", &kept),
            _ => return None,
        };
        let is_new =
            !kept.contains(&expression) && seen.insert((expression.0.clone(), expression.1));
        let help = "keep dots and their loads in the cube scope and all else in the vector scope, \
                    or use no scopes";
        is_new.then(|| {
            Finding::error(Code::Scope, format!("the compiler lost {work}: no core runs it"))
                .at(op.location.site(), "missing from the compiled kernel")
                .help(help)
        })
    };
    scopes.iter().flat_map(|scope| own_ops(scope.0)).filter_map(lost).collect()
}
