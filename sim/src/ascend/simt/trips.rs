//! Counts the round trips to L2 that a function's threads wait for.
//!
//! A compiler issues independent loads together, so they share a trip. A new trip begins with a load whose
//! address comes from the last, or that follows a store, a branch on loaded data, or a turn of a loop
//! that computed with it.

use crate::code::{Code, Effect, Op, Reg};

#[derive(Default)]
pub(super) struct Trips {
    /// The registers whose values come from the trip in progress; none if there is no such trip.
    awaited: Vec<Reg>,
    has_computed: bool,
}

impl Trips {
    pub fn end(&mut self) {
        self.awaited.clear();
        self.has_computed = false;
    }

    /// Follows an op just before it is carried out.
    #[inline]
    pub fn follow(&mut self, code: &Code, op: Op) {
        if !self.awaited.is_empty() {
            self.follow_awaited(code, op);
        }
    }

    fn follow_awaited(&mut self, code: &Code, op: Op) {
        let waits = code.read(op).iter().any(|register| self.awaited.contains(register));
        match op {
            Op::Effect(at) if !matches!(code.effects[at as usize], Effect::Load { .. }) => {
                self.end()
            }
            Op::Effect(_) | Op::JumpUnless { .. } | Op::LoopNext { .. } if waits => self.end(),
            Op::Jump { by } | Op::JumpUnless { by, .. } | Op::LoopNext { by, .. }
                if by < 0 && self.has_computed =>
            {
                self.end()
            }
            _ if waits => {
                self.has_computed |= !matches!(op, Op::Move { .. } | Op::SetElement { .. });
                self.join(code.written(op).start);
            }
            _ => {}
        }
    }

    /// Adds a load into `dst` to the trip in progress. Returns whether it begins one.
    pub fn join(&mut self, dst: Reg) -> bool {
        let begins = self.awaited.is_empty();
        if !self.awaited.contains(&dst) {
            self.awaited.push(dst);
        }
        begins
    }
}
