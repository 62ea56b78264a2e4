//! Finds the variables that only name a value, and so need no register of their own.

use std::collections::BTreeSet;

use tiletime_isa::{Action, Node, Stmt, VarId};

/// The variables that `stmts` assign, loop counters included, outside nested vector functions.
pub(super) fn assigned(stmts: &[Stmt], found: &mut BTreeSet<VarId>) {
    for stmt in stmts.iter().filter(|stmt| !matches!(stmt.action, Action::Vector(_))) {
        found.extend(stmt.results().iter().map(|place| place.var));
        if let Action::For { var, .. } = stmt.action {
            found.insert(var);
        }
        stmt.bodies().into_iter().for_each(|body| assigned(body, found));
    }
}

/// The scalars that one statement of `body` assigns, and that are read only after it in its block.
pub(super) fn lets(body: &[Stmt]) -> BTreeSet<VarId> {
    let mut search = Search::default();
    search.block(body);
    &search.defined - &search.mutable
}

#[derive(Default)]
struct Search {
    defined: BTreeSet<VarId>,
    in_scope: BTreeSet<VarId>,
    mutable: BTreeSet<VarId>,
}

impl Search {
    fn block(&mut self, stmts: &[Stmt]) {
        let mut defined_here = Vec::new();
        for stmt in stmts {
            self.reads(stmt);
            match &stmt.action {
                Action::Vector(function) => self.captured(&function.body),
                Action::Assign(place, _)
                    if place.index.is_none() && self.defined.insert(place.var) =>
                {
                    self.in_scope.insert(place.var);
                    defined_here.push(place.var);
                }
                action => {
                    self.mutable.extend(stmt.results().iter().map(|place| place.var));
                    if let Action::For { var, .. } = action {
                        self.mutable.insert(*var);
                    }
                    stmt.bodies().into_iter().for_each(|body| self.block(body));
                }
            }
        }
        for var in defined_here {
            self.in_scope.remove(&var);
        }
    }

    fn captured(&mut self, body: &[Stmt]) {
        Stmt::walk(body, &mut |stmt| self.reads(stmt));
    }

    fn reads(&mut self, stmt: &Stmt) {
        for root in stmt.expressions() {
            root.walk(&mut |expr| {
                if let Node::Read(place) = &expr.node
                    && !self.in_scope.contains(&place.var)
                {
                    self.mutable.insert(place.var);
                }
            });
        }
    }
}
