//! The on-chip allocations of a module that has no addresses yet, and how long each lives.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tiletime_isa::limits::{HIVM_DEPTH, HIVM_OPERATIONS};
use tiletime_isa::{Site, Space};

use super::{expressions, made_for};
use crate::hivm;
use crate::mlir::{Module, Op, Type, ValueId};

/// A buffer that a kernel's source names, in a memory of its author's choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedBuffer {
    /// Its name.
    pub name: String,
    /// The memory.
    pub space: Space,
    /// Its size, without padding.
    pub bytes: u64,
    /// Where it is made.
    pub site: Option<Site>,
    /// From its making to its last use, in any measure of program order.
    pub life: RangeInclusive<u64>,
    /// Whether the compiler gave it no storage of its own.
    pub folded: bool,
}

pub(super) struct Allocation<'m> {
    pub op: &'m Op,
    pub space: Option<Space>,
    pub bytes: u64,
    /// How many copies take turns.
    pub copies: u64,
    /// Positions in program order: from its first use to its last.
    pub life: RangeInclusive<u64>,
    /// The position of `op`.
    made_at: u64,
    pub first_user: Option<&'m Op>,
    /// Whether it is the temp buffer of a whole-tile op.
    pub is_scratch: bool,
}

/// Follows each allocation through views, loops and calls, in program order.
struct Walk<'m> {
    module: &'m Module,
    found: Vec<Allocation<'m>>,
    /// The allocations that each value may be a view of.
    roots: BTreeMap<ValueId, Vec<usize>>,
    position: u64,
}

fn is_view(op: &Op) -> bool {
    let others = ["arith.select", "hivm.hir.bitcast", "hivm.hir.convert_layout"];
    let is_access = ["memref.load", "memref.store", "memref.copy"].contains(&&*op.name);
    (op.name.starts_with("memref.") && !is_access) || others.contains(&&*op.name)
}

impl<'m> Walk<'m> {
    /// The memory and the bytes of a memref of fixed shape.
    fn extent(&self, value: ValueId) -> Option<(Option<Space>, u64)> {
        let Type::MemRef(memref) = &self.module.types[value.0] else { return None };
        let Type::Scalar(element) = &memref.element else { return None };
        let bits = u64::from(hivm::number_type(element)?.bits());
        let bits = if &**element == "i1" { 1 } else { bits };
        let bits = memref.shape.iter().try_fold(bits, |bits, &n| bits.checked_mul(n? as u64))?;
        Some((memref.space.as_ref().and_then(|it| hivm::memory(it.case()?)), bits.div_ceil(8)))
    }

    fn roots_of(&self, values: &[ValueId]) -> Vec<usize> {
        let mut roots: Vec<_> = values.iter().flat_map(|it| self.roots.get(it)).flatten().collect();
        roots.sort();
        roots.dedup();
        roots.into_iter().copied().collect()
    }

    /// Makes each of `to` a view of whatever its partner in `from` is, counting from their ends.
    fn pass(&mut self, from: &[ValueId], to: &[ValueId]) {
        for (&from, &to) in from.iter().rev().zip(to.iter().rev()) {
            self.roots.insert(to, self.roots_of(&[from, to]));
        }
    }

    fn visit(&mut self, op: &'m Op, depth: usize) {
        self.position += 1;
        if depth > HIVM_DEPTH || self.position > HIVM_OPERATIONS as u64 {
            return;
        }
        let roots = self.roots_of(&op.operands);
        match (&*op.name, op.results.first()) {
            ("memref.alloc" | "bufferization.to_memref", Some(&made)) => self.allocate(op, made),
            ("annotation.mark", _) if op.operands.len() == 1 => {
                let copies = op.int("hivm.multi_buffer").map(|copies| copies.max(1) as u64);
                copies
                    .zip(roots.first())
                    .into_iter()
                    .for_each(|(n, &at)| self.found[at].copies = n);
            }
            (_, Some(&view)) if is_view(op) => {
                // `bl.to_buffer` makes a memref with no space, and then casts it to one.
                if let (Some((space @ Some(_), _)), &[root]) = (self.extent(view), &roots[..]) {
                    self.found[root].space = self.found[root].space.or(space);
                }
                self.roots.insert(view, roots);
            }
            ("tt.call", _) => {
                let is_callee = |it: &&Op| it.text("sym_name") == op.text("callee");
                if let Some(callee) = self.module.root.children().find(is_callee) {
                    // What the callee allocates is new at each call.
                    let inside = callee.regions.iter().flatten().flat_map(|block| &block.arguments);
                    inside.for_each(|argument| drop(self.roots.remove(argument)));
                    self.enter(op, callee, depth);
                }
            }
            _ if op.regions.is_empty() => roots.into_iter().for_each(|root| self.touch(root, op)),
            _ => self.enter(op, op, depth),
        }
    }

    fn allocate(&mut self, op: &'m Op, made: ValueId) {
        let Some((space, bytes)) = self.extent(made) else { return };
        let (made_at, life) = (self.position, self.position..=self.position);
        self.roots.insert(made, vec![self.found.len()]);
        let (copies, first_user, is_scratch) = (1, None, false);
        self.found.push(Allocation {
            op,
            space,
            bytes,
            copies,
            life,
            made_at,
            first_user,
            is_scratch,
        });
    }

    fn touch(&mut self, root: usize, op: &'m Op) {
        let scratch = hivm::temp_buffer(op).map(|value| self.roots_of(&[value]));
        let allocation = &mut self.found[root];
        if allocation.first_user.is_none() {
            allocation.first_user = Some(op);
            allocation.is_scratch = scratch.is_some_and(|scratch| scratch.contains(&root));
            allocation.life = self.position..=self.position;
        }
        allocation.life = *allocation.life.start()..=self.position;
    }

    /// Visits the regions of `holder`, which `op` passes its operands to.
    fn enter(&mut self, op: &'m Op, holder: &'m Op, depth: usize) {
        let start = self.position;
        for block in holder.regions.iter().flatten() {
            self.pass(&op.operands, &block.arguments);
            block.ops.iter().for_each(|inner| self.visit(inner, depth + 1));
            if let Some(end) = block.ops.last() {
                self.pass(&end.operands, &op.results);
            }
        }
        // A use in a loop keeps an allocation from outside it alive until the loop ends.
        if matches!(&*op.name, "scf.for" | "scf.while") {
            let is_kept = |it: &&mut Allocation| it.made_at < start && *it.life.end() > start;
            for allocation in self.found.iter_mut().filter(is_kept) {
                allocation.life = start.min(*allocation.life.start())..=self.position;
            }
        }
    }
}

/// The allocations of a module's kernels, in program order.
pub(super) fn allocations(module: &Module) -> Vec<Allocation<'_>> {
    let mut walk = Walk { module, found: Vec::new(), roots: BTreeMap::new(), position: 0 };
    let is_kernel = |op: &&Op| op.has("hacc.entry") || op.text("sym_visibility") == Some("public");
    module.root.children().filter(is_kernel).for_each(|kernel| walk.visit(kernel, 0));
    walk.found
}

/// The buffers of `bl.alloc` and `bl.to_buffer`. One that is never used lives to the kernel's end.
pub(super) fn named(source: &Module, hivm: &Module) -> Vec<NamedBuffer> {
    let placed = expressions(hivm.root.walk().filter(|op| op.name == "hivm.hir.pointer_cast"));
    let describe = |allocation: Allocation| {
        let Allocation { op, bytes, made_at, .. } = allocation;
        let site = op.location.site().cloned();
        let by_line = || format!("line{}_buffer", site.as_ref().map_or(0, |site| site.line));
        let name = op.location.name().map_or_else(by_line, str::to_owned);
        let end = allocation.first_user.map_or(u64::MAX, |_| *allocation.life.end());
        let folded = made_for(op).is_none_or(|expression| !placed.contains(&expression));
        let space = allocation.space.unwrap_or(Space::Ub);
        NamedBuffer { name, space, bytes, site, life: made_at..=end, folded }
    };
    allocations(source).into_iter().map(describe).collect()
}
