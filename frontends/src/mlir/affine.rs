//! Affine maps.

use super::parser::{Parser, Result};
use super::{Affine, AffineMap, AffineOp};

/// The operators, loosest first.
const LEVELS: [&[(&str, AffineOp)]; 2] = [
    &[("+", AffineOp::Add), ("-", AffineOp::Sub)],
    &[
        ("*", AffineOp::Mul),
        ("floordiv", AffineOp::FloorDiv),
        ("ceildiv", AffineOp::CeilDiv),
        ("mod", AffineOp::Mod),
    ],
];

impl Parser<'_> {
    /// What follows `affine_map`.
    pub fn affine_map(&mut self) -> Result<AffineMap> {
        self.expect("<")?;
        let mut inputs = self.list(["(", ")"], |parser| parser.name("a dimension"))?;
        let dimensions = inputs.len();
        if self.sees("[") {
            inputs.extend(self.list(["[", "]"], |parser| parser.name("a symbol"))?);
        }
        self.expect("->")?;
        let results = self.list(["(", ")"], |parser| parser.affine(&inputs, 0))?;
        self.expect(">")?;
        Ok(AffineMap { dimensions, symbols: inputs.len() - dimensions, results })
    }

    fn affine(&mut self, inputs: &[&str], level: usize) -> Result<Affine> {
        let Some(operators) = LEVELS.get(level) else {
            return self.nested(|parser| parser.affine_atom(inputs));
        };
        let (mut left, mut chained) = (self.affine(inputs, level + 1)?, 0);
        while let Some(&(_, op)) = operators.iter().find(|(token, _)| self.eat(token)) {
            self.descend(1)?;
            chained += 1;
            left = Affine::Binary(op, Box::new([left, self.affine(inputs, level + 1)?]));
        }
        self.ascend(chained);
        Ok(left)
    }

    fn affine_atom(&mut self, inputs: &[&str]) -> Result<Affine> {
        if self.eat("(") {
            let inner = self.affine(inputs, 0)?;
            return self.expect(")").map(|()| inner);
        }
        if self.rest().trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) {
            return self.integer().map(Affine::Constant);
        }
        if self.eat("-") {
            let operand = self.affine(inputs, LEVELS.len())?;
            return Ok(Affine::Binary(AffineOp::Sub, Box::new([Affine::Constant(0), operand])));
        }
        let name = self.name("an affine expression")?;
        let position = inputs.iter().position(|&input| input == name).map(Affine::Input);
        position.ok_or_else(|| self.error(format!("the affine map does not declare `{name}`")))
    }
}
