//! Gives everything a spelling that reads back as itself, and finds where variables can be declared.

use std::collections::HashMap;
use std::fmt::Write;

use crate::simd::SimdArg;
use crate::text::grammar::reserved;
use crate::text::lexer::is_word;
use crate::{Action, Node, Place, Program, Stmt, VarId};

/// `text` between two `quote`s, on one line.
pub(super) fn quoted(text: &str, quote: char) -> String {
    let mut out = String::from(quote);
    for character in text.chars() {
        match character {
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if character == quote || character == '\\' => out.extend(['\\', character]),
            _ if character.is_control() => _ = write!(out, "{}", character.escape_unicode()),
            _ => out.push(character),
        }
    }
    out.push(quote);
    out
}

pub(super) fn spelled(name: &str) -> String {
    if is_word(name) && reserved(name).is_none() { name.to_owned() } else { quoted(name, '`') }
}

/// The names in scope.
#[derive(Default)]
pub(super) struct Names<'a> {
    uses: HashMap<&'a str, usize>,
    declared: Vec<&'a str>,
}

impl<'a> Names<'a> {
    /// A spelling of `name` that hides nothing.
    pub fn declare(&mut self, name: &'a str) -> String {
        self.declared.push(name);
        let uses = self.uses.entry(name).or_default();
        *uses += 1;
        if *uses == 1 { spelled(name) } else { format!("{}'{uses}", spelled(name)) }
    }

    /// A point that [`Self::forget_since`] can go back to.
    pub fn mark(&self) -> usize {
        self.declared.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for name in self.declared.drain(mark..) {
            self.uses.entry(name).and_modify(|uses| *uses -= 1);
        }
    }
}

/// Where a variable is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Unused,
    /// By the `let` or `for` that first mentions it, for the rest of the body with this number.
    Body(usize),
    Top,
}

/// Which variables a `let` or `for` can declare: those that live within its scope.
pub(super) fn local_variables(program: &Program) -> Vec<bool> {
    let mut survey =
        Survey { homes: vec![Home::Unused; program.variables.len()], open: Vec::new() };
    program.scalars.iter().for_each(|scalar| survey.mention(scalar.var));
    program.cores.iter().for_each(|core| survey.body(&core.body, None));
    survey.homes.into_iter().map(|home| matches!(home, Home::Body(_))).collect()
}

struct Survey {
    homes: Vec<Home>,
    /// For each body so far, whether the walk is inside it.
    open: Vec<bool>,
}

impl Survey {
    fn mention(&mut self, var: VarId) {
        let home = &mut self.homes[var.0 as usize];
        if !matches!(*home, Home::Body(body) if self.open[body]) {
            *home = Home::Top;
        }
    }

    fn define(&mut self, var: VarId, body: usize) {
        match &mut self.homes[var.0 as usize] {
            home @ Home::Unused => *home = Home::Body(body),
            _ => self.mention(var),
        }
    }

    fn body(&mut self, body: &[Stmt], counter: Option<VarId>) {
        let number = self.open.len();
        self.open.push(true);
        counter.into_iter().for_each(|var| self.define(var, number));
        for stmt in body {
            self.reads(stmt);
            match stmt.results() {
                [Place { var, index: None }] => self.define(*var, number),
                results => results.iter().for_each(|place| self.mention(place.var)),
            }
            match &stmt.action {
                Action::For { var, body, .. } => self.body(body, Some(*var)),
                _ => stmt
                    .bodies()
                    .into_iter()
                    .filter(|inner| !inner.is_empty())
                    .for_each(|inner| self.body(inner, None)),
            }
        }
        self.open[number] = false;
    }

    fn reads(&mut self, stmt: &Stmt) {
        for value in stmt.expressions() {
            value.walk(&mut |value| {
                if let Node::Read(place) = &value.node {
                    self.mention(place.var);
                }
            });
        }
        if let Action::Simd(simd) = &stmt.action {
            for arg in &simd.args {
                if let SimdArg::Register(place) = arg {
                    self.mention(place.var);
                }
            }
            simd.mask.iter().for_each(|mask| self.mention(mask.var));
        }
    }
}
