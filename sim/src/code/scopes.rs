//! The nested blocks of ops that are open while compiling.
//!
//! Pure operations are computed once, and ahead of the loops that they do not depend on. A vendor's
//! compiler does the same, so this keeps the scalar unit's simulated time near the real one.

use std::collections::HashMap;

use tiletime_isa::SiteId;

use super::{Op, Reg};

/// A scalar that some register holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub register: Reg,
    /// Tells apart the values that a variable's register holds in turn; 0 where it holds only one.
    pub version: u32,
    /// The depth of the outermost block in which it is known.
    pub depth: usize,
    pub constant: Option<u64>,
}

/// An op, or a jump whose distance is known only when its loop is closed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pending {
    Op(Op),
    Break,
    Continue,
}

pub(super) type Block = Vec<(Pending, SiteId)>;

/// An op with 0 for its destination, and the versions of its operands.
type Computation = (Op, [u32; 3]);

#[derive(Default)]
struct Scope {
    is_loop: bool,
    ops: Block,
    computed: HashMap<Computation, Reg>,
}

pub(super) struct Scopes(Vec<Scope>);

impl Scopes {
    pub fn new() -> Scopes {
        Scopes(vec![Scope::default()])
    }

    pub fn depth(&self) -> usize {
        self.0.len() - 1
    }

    pub fn open(&mut self, is_loop: bool) {
        self.0.push(Scope { is_loop, ..Scope::default() });
    }

    pub fn close(&mut self) -> Block {
        self.0.pop().map_or_else(Vec::new, |scope| scope.ops)
    }

    pub fn innermost(&mut self) -> &mut Block {
        let depth = self.depth();
        &mut self.0[depth].ops
    }

    /// The result of `make(dst)`, which is emitted into `fresh()` unless it is already known.
    pub fn compute(
        &mut self,
        make: impl Fn(Reg) -> Op,
        operands: &[Value],
        can_trap: bool,
        site: SiteId,
        fresh: impl FnOnce() -> Reg,
    ) -> Value {
        let versions = std::array::from_fn(|i| operands.get(i).map_or(0, |value| value.version));
        let key = (make(0), versions);
        let needs = operands.iter().map(|value| value.depth).max().unwrap_or(0).min(self.depth());
        let result = |register, depth| Value { register, version: 0, depth, constant: None };
        for depth in needs..self.0.len() {
            if let Some(&register) = self.0[depth].computed.get(&key) {
                return result(register, depth);
            }
        }
        let first_loop = (needs + 1..self.0.len()).find(|&depth| self.0[depth].is_loop);
        let depth = first_loop.filter(|_| !can_trap).map_or(self.depth(), |depth| depth - 1);
        let register = fresh();
        self.0[depth].ops.push((Pending::Op(make(register)), site));
        self.0[depth].computed.insert(key, register);
        result(register, depth)
    }
}

/// Points a loop body's `continue`s at `latch`, and its `break`s past its end.
pub(super) fn close_jumps(body: &mut Block, latch: usize) {
    let end = body.len();
    for (at, (op, _)) in body.iter_mut().enumerate() {
        let target = match op {
            Pending::Op(_) => continue,
            Pending::Break => end,
            Pending::Continue => latch,
        };
        *op = Pending::Op(Op::Jump { by: (target - at - 1) as i32 });
    }
}
