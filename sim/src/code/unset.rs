//! Finds the variables that start undefined and may be read before they are set.
//!
//! Following taints through registers is slow, so only these variables get one. The search errs on
//! that side: a variable that it names may still be set in time, which the taints then show.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::simd::SimdArg;
use tiletime_isa::{Action, Expr, Node, Place, Program, SiteId, Stmt, VarId};

use super::lets::assigned;

/// After this many statements, no further loop is unrolled to see which elements it sets.
const MOST_STEPS: u32 = 1 << 13;

/// Each such variable of a core's code, with the first line that may read it.
pub(super) fn find(program: &Program, body: &[Stmt]) -> BTreeMap<VarId, SiteId> {
    let (set, known, found) = Default::default();
    let mut search = Search { program, set, known, found, steps: 0 };
    if program.variables.iter().any(|variable| variable.undefined) {
        search.block(body);
    }
    search.found
}

struct Search<'p> {
    program: &'p Program,
    /// The elements that every path to here has set.
    set: BTreeSet<(VarId, u32)>,
    /// The values of counters, and of what follows from them.
    known: BTreeMap<VarId, u64>,
    found: BTreeMap<VarId, SiteId>,
    steps: u32,
}

impl Search<'_> {
    fn block(&mut self, body: &[Stmt]) {
        body.iter().for_each(|stmt| self.statement(stmt));
    }

    fn value(&self, expr: &Expr) -> Option<u64> {
        expr.evaluate(&|var| self.known.get(&var).copied())
    }

    /// Whether all of a variable is set, or nothing more is to be learnt of it.
    fn is_settled(&self, var: VarId) -> bool {
        let variable = self.program.variable(var);
        !variable.undefined
            || self.found.contains_key(&var)
            || self.set.range((var, 0)..=(var, u32::MAX)).count() as u32
                >= variable.len.unwrap_or(1)
    }

    fn element(&self, place: &Place) -> Option<(VarId, u32)> {
        let index = place.index.as_deref().map_or(Some(0), |index| self.value(index))?;
        let len = self.program.variable(place.var).len.unwrap_or(1);
        (index < len.into()).then_some((place.var, index as u32))
    }

    fn read(&mut self, place: &Place, site: SiteId) {
        let is_set = !self.program.variable(place.var).undefined
            || self.element(place).is_some_and(|element| self.set.contains(&element));
        if !is_set && !self.is_settled(place.var) {
            self.found.insert(place.var, site);
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.steps += 1;
        for expr in stmt.expressions() {
            expr.walk(&mut |expr| {
                if let Node::Read(place) = &expr.node {
                    self.read(place, stmt.site);
                }
            });
        }
        match &stmt.action {
            Action::Simd(simd) => {
                let args = simd.args.iter().filter_map(|arg| match arg {
                    SimdArg::Register(place) => Some(place),
                    SimdArg::Scalar(_) => None,
                });
                let merged = simd.results.first().filter(|_| simd.merge);
                args.chain(&simd.mask).chain(merged).for_each(|place| self.read(place, stmt.site));
            }
            Action::For { var, start, end, step, body } => {
                let bounds = [start, end, step].map(|bound| self.value(bound).map(|it| it as i64));
                self.counted_loop(*var, bounds, body);
            }
            Action::If(condition, then, otherwise) => match self.value(condition) {
                Some(truth) => self.block(if truth == 0 { otherwise } else { then }),
                None => {
                    let (first, second) = (self.aside(then), self.aside(otherwise));
                    self.set = &first & &second;
                }
            },
            Action::While(_, body) | Action::Vector(tiletime_isa::VectorFunction { body, .. }) => {
                self.aside(body);
            }
            _ => {}
        }
        for place in stmt.results() {
            if self.program.variable(place.var).undefined {
                self.set.extend(self.element(place));
            }
            match &stmt.action {
                Action::Assign(Place { var, index: None }, value)
                    if let Some(bits) = self.value(value) =>
                {
                    self.known.insert(*var, bits)
                }
                _ => self.known.remove(&place.var),
            };
        }
    }

    /// Searches statements that run any number of times, and returns what is set after one run.
    fn aside(&mut self, body: &[Stmt]) -> BTreeSet<(VarId, u32)> {
        let (before, mut changed) = (self.set.clone(), BTreeSet::new());
        assigned(body, &mut changed);
        self.known.retain(|var, _| !changed.contains(var));
        self.block(body);
        self.known.retain(|var, _| !changed.contains(var));
        std::mem::replace(&mut self.set, before)
    }

    /// Unrolls a loop for as long as its turns set further elements of arrays.
    fn counted_loop(&mut self, counter: VarId, bounds: [Option<i64>; 3], body: &[Stmt]) {
        let (mut arrays, mut jumps) = (BTreeSet::new(), false);
        Stmt::walk(body, &mut |stmt| {
            jumps |= matches!(stmt.action, Action::Break | Action::Continue);
            arrays.extend(stmt.results().iter().filter(|it| it.index.is_some()).map(|it| it.var));
        });
        let ([Some(start), Some(end), Some(step @ 1..)], false) = (bounds, jumps) else {
            self.known.remove(&counter);
            return drop(self.aside(body));
        };
        for turn in (start..end).step_by(step as usize) {
            let is_open =
                self.steps < MOST_STEPS && arrays.iter().any(|&var| !self.is_settled(var));
            if !is_open {
                self.known.remove(&counter);
                self.set = self.aside(body);
                return;
            }
            self.known.insert(counter, turn as u64);
            let before = self.set.len();
            self.block(body);
            if self.set.len() == before {
                arrays.clear();
            }
        }
        self.known.remove(&counter);
    }
}
