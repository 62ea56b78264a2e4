//! The formulas for expected values. They are evaluated in `f64`, and share no code with the product.

use std::collections::BTreeMap;

use super::Checked;

/// The shape and elements of each tensor.
pub type Tensors = BTreeMap<String, (Vec<u64>, Vec<f32>)>;

/// Infix operators, loosest first.
const LEVELS: [&[&str]; 3] = [&["==", "<"], &["+", "-"], &["*", "/", "%"]];

pub enum Formula {
    Number(f64),
    Name(String),
    /// An operator, a function or a tensor, with its operands.
    Apply(String, Vec<Formula>),
}

impl Formula {
    pub fn parse(text: &str) -> Checked<Formula> {
        let mut reader = Reader(text);
        let formula = reader.select()?;
        if reader.0.trim().is_empty() { Ok(formula) } else { Err(reader.stuck()) }
    }

    pub fn value<'a>(&'a self, names: &mut Vec<(&'a str, f64)>, tensors: &Tensors) -> Checked<f64> {
        let (function, operands) = match self {
            Formula::Number(value) => return Ok(*value),
            Formula::Name(name) => {
                let found = names.iter().rfind(|(known, _)| known == name);
                return Ok(found.ok_or_else(|| format!("`{name}` has no value"))?.1);
            }
            Formula::Apply(function, operands) => (function.as_str(), &operands[..]),
        };
        match (function, operands) {
            ("?", [condition, then, otherwise]) => {
                let holds = condition.value(names, tensors)? != 0.0;
                if holds { then } else { otherwise }.value(names, tensors)
            }
            ("sum", [Formula::Name(index), count, term]) => {
                let mut sum = 0.0;
                for at in 0..count.value(names, tensors)? as u32 {
                    names.push((index, at.into()));
                    sum += term.value(names, tensors)?;
                    names.pop();
                }
                Ok(sum)
            }
            (_, [a]) => apply(function, &[a.value(names, tensors)?], tensors),
            (_, [a, b]) => {
                apply(function, &[a.value(names, tensors)?, b.value(names, tensors)?], tensors)
            }
            _ => Err(format!("`{function}` has the wrong operands").into()),
        }
    }
}

fn apply(function: &str, operands: &[f64], tensors: &Tensors) -> Checked<f64> {
    Ok(match (function, operands) {
        ("==", [a, b]) => (a == b).into(),
        ("<", [a, b]) => (a < b).into(),
        ("+", [a, b]) => a + b,
        ("-", [a, b]) => a - b,
        ("*", [a, b]) => a * b,
        ("/", [a, b]) => a / b,
        ("%", [a, b]) => a % b,
        ("max", [a, b]) => a.max(*b),
        ("exp", [a]) => a.exp(),
        _ => {
            let found = tensors.get(function).filter(|(shape, _)| shape.len() == operands.len());
            let (shape, values) = found.ok_or_else(|| format!("`{function}` is not understood"))?;
            let at =
                shape.iter().zip(operands).fold(0, |at, (dim, index)| at * dim + *index as u64);
            values[at as usize].into()
        }
    })
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn stuck(&self) -> Box<dyn std::error::Error> {
        format!("the formula is not understood at `{}`", self.0).into()
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.0.trim_start().strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Checked {
        if self.eat(symbol) { Ok(()) } else { Err(self.stuck()) }
    }

    fn select(&mut self) -> Checked<Formula> {
        let condition = self.infix(&LEVELS)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.select()?;
        self.expect(":")?;
        Ok(Formula::Apply("?".into(), vec![condition, then, self.select()?]))
    }

    fn infix(&mut self, levels: &[&[&str]]) -> Checked<Formula> {
        let [symbols, tighter @ ..] = levels else { return self.operand() };
        let mut left = self.infix(tighter)?;
        while let Some(&symbol) = symbols.iter().find(|symbol| self.eat(symbol)) {
            left = Formula::Apply(symbol.into(), vec![left, self.infix(tighter)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Checked<Formula> {
        if self.eat("(") {
            let inner = self.select()?;
            return self.expect(")").map(|()| inner);
        }
        let text = self.0.trim_start();
        self.0 = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        let word = &text[..text.len() - self.0.len()];
        if !word.starts_with(char::is_alphabetic) {
            return word.parse().map(Formula::Number).map_err(|_| self.stuck());
        }
        if !self.eat("(") {
            return Ok(Formula::Name(word.into()));
        }
        let mut operands = vec![self.select()?];
        while self.eat(",") {
            operands.push(self.select()?);
        }
        self.expect(")").map(|()| Formula::Apply(word.into(), operands))
    }
}
