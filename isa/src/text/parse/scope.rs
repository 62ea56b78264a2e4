//! What each name means at the parser's position.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::text::error::{Fault, Parsed};
use crate::text::grammar::{Value, reserved};
use crate::text::lexer::{Kind, Token};
use crate::{Builtin, Named, Region, Space, VarId};

#[derive(Clone)]
pub(super) enum Symbol {
    Variable(VarId),
    Region(Region),
    Constant(Value),
}

type Key<'a> = (Cow<'a, str>, &'a str);

#[derive(Default)]
pub(super) struct Scope<'a> {
    symbols: HashMap<Key<'a>, Symbol>,
    /// Each declaration in force, with what it hides.
    declared: Vec<(Key<'a>, Option<Symbol>)>,
}

impl<'a> Scope<'a> {
    pub fn get(&self, name: Token<'a>) -> Parsed<Option<&Symbol>> {
        Ok(self.symbols.get(&name.name()?))
    }

    pub fn unknown(&self, name: Token) -> Fault {
        let declared = self.declared.iter().map(|((name, _), _)| &**name);
        let known = declared.chain(Builtin::NAMES.iter().chain(Space::NAMES).copied());
        name.span().fault(format!("{name} is not declared")).suggest(name.text, known)
    }

    pub fn declare(&mut self, name: Token<'a>, symbol: Symbol, may_hide: bool) -> Parsed {
        if name.kind == Kind::Word && reserved(name.text).is_some() {
            let fault = name.span().fault(format!("{name} already has a meaning"));
            return Err(fault.help("choose another name, or write this one in backticks"));
        }
        let key = name.name()?;
        let hidden = self.symbols.insert(key.clone(), symbol);
        if hidden.is_some() && !may_hide {
            return Err(name.span().fault(format!("{name} is declared twice")));
        }
        self.declared.push((key, hidden));
        Ok(())
    }

    /// A point that [`Self::forget_since`] can go back to.
    pub fn mark(&self) -> usize {
        self.declared.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for (key, hidden) in self.declared.drain(mark..).rev() {
            match hidden {
                Some(symbol) => self.symbols.insert(key, symbol),
                None => self.symbols.remove(&key),
            };
        }
    }
}
