//! Operations, regions and the names of values.

use std::collections::BTreeMap;
use std::ops::Range;

use super::parser::{Parser, Result, SyntaxError, lines};
use super::{Block, Module, Op, Type, ValueId, expressions};

const MODULE: &str = "\"builtin.module\"";
/// The line that the compiler prints before each dump.
const DUMP_HEADER: &str = "// -----// IR Dump";

/// The offset of the last of the outermost modules.
pub(super) fn module_start(text: &str) -> Option<usize> {
    let modules = lines(text).filter(|(_, line)| line.trim_start().starts_with(MODULE));
    let indented = modules.map(|(start, line)| (line.len() - line.trim_start().len(), start));
    indented.min_by_key(|&(indent, start)| (indent, std::cmp::Reverse(start))).map(|found| found.1)
}

pub(super) fn module(text: &str) -> Result<Module> {
    let start = module_start(text).ok_or_else(|| no_module(text))?;
    let dump = text[..start].rfind(DUMP_HEADER).unwrap_or(0);
    let mut values = Values::default();
    let mut parser = Parser::new(text, dump, start);
    let root = parser.operation(&mut values)?;
    let launch_grid = parser.alias("#launch_grid")?;
    let expressions = match parser.alias("#expressions")? {
        Some(alias) => expressions::read(&alias),
        None => Some(BTreeMap::new()),
    };
    let expressions = expressions.ok_or_else(|| parser.error("`#expressions` is not valid"))?;
    let module = Module { root, types: values.types, launch_grid, expressions };
    parser.lost_location.map_or(Ok(module), Err)
}

fn no_module(text: &str) -> SyntaxError {
    let is_custom =
        |line: &str| ["module", "func.func", "tt.func"].iter().any(|op| line.starts_with(op));
    match text.lines().position(is_custom) {
        Some(index) => SyntaxError {
            line: index as u32 + 1,
            cause: "this is not MLIR's generic form; print it with --mlir-print-op-generic".into(),
        },
        None => SyntaxError { line: 1, cause: format!("the text holds no {MODULE} operation") },
    }
}

/// The values defined so far.
#[derive(Default)]
struct Values<'t> {
    types: Vec<Type>,
    /// The groups of values in scope.
    names: BTreeMap<&'t str, Range<usize>>,
    /// The names defined in the open regions, with what each hides.
    hidden: Vec<(&'t str, Option<Range<usize>>)>,
}

impl<'t> Values<'t> {
    fn define(&mut self, name: &'t str, types: &[Type]) -> impl Iterator<Item = ValueId> + use<> {
        let group = self.types.len()..self.types.len() + types.len();
        self.types.extend_from_slice(types);
        self.hidden.push((name, self.names.insert(name, group.clone())));
        group.map(ValueId)
    }

    /// Forgets all but the first `kept` names.
    fn leave(&mut self, kept: usize) {
        for (name, outer) in self.hidden.drain(kept..).rev() {
            match outer {
                Some(group) => self.names.insert(name, group),
                None => self.names.remove(name),
            };
        }
    }
}

impl<'t> Parser<'t> {
    fn operation(&mut self, values: &mut Values<'t>) -> Result<Op> {
        let line = self.line();
        let groups =
            if self.sees("%") { self.list(["", "="], Self::result_group)? } else { vec![] };
        if !self.sees("\"") {
            return Err(self.expected("an operation's name in quotes"));
        }
        let name = self.string()?;
        let operands = self.list(["(", ")"], |parser| parser.operand(values))?;
        if self.sees("[") {
            self.list(["[", "]"], |parser| parser.prefixed("^", "a block"))?;
        }
        let mut attributes = Vec::new();
        if self.eat("<") {
            attributes = self.dictionary()?;
            self.expect(">")?;
        }
        let mut regions = Vec::new();
        if self.sees("(") {
            regions =
                self.list(["(", ")"], |parser| parser.nested(|inner| inner.region(values)))?;
        }
        if self.sees("{") {
            attributes.extend(self.dictionary()?);
        }
        self.expect(":")?;
        let [operand_types, result_types] = self.function_type()?;
        if !operands.iter().map(|operand| &values.types[operand.0]).eq(&operand_types) {
            return Err(self.error(format!("the operands of `{name}` do not have its types")));
        }
        let named = groups.iter().fold(0, |sum: usize, (_, count)| sum.saturating_add(*count));
        if named != result_types.len() {
            return Err(self.error(format!("the results of `{name}` do not match its type")));
        }
        let mut results = Vec::new();
        for (name, count) in groups {
            results.extend(values.define(name, &result_types[results.len()..][..count]));
        }
        Ok(Op { name, operands, results, attributes, regions, location: self.location()?, line })
    }

    fn result_group(&mut self) -> Result<(&'t str, usize)> {
        let name = self.prefixed("%", "the name of a result")?;
        Ok((name, if self.eat(":") { self.integer()? as usize } else { 1 }))
    }

    fn operand(&mut self, values: &Values<'t>) -> Result<ValueId> {
        let name = self.prefixed("%", "an operand")?;
        let index = if self.eat("#") { self.integer()? as usize } else { 0 };
        let value = values.names.get(name).and_then(|group| group.clone().nth(index));
        match value {
            Some(value) => Ok(ValueId(value)),
            None if self.rest().is_empty() => Err(self.expected("`)`")),
            None => Err(self.error(format!("`{name}` is used before it is defined"))),
        }
    }

    fn region(&mut self, values: &mut Values<'t>) -> Result<Vec<Block>> {
        self.expect("{")?;
        let (outer, mut blocks) = (values.hidden.len(), Vec::new());
        while !self.eat("}") {
            let mut block = Block::default();
            if self.sees("^") {
                block.arguments = self.block_header(values)?;
            }
            while !self.sees("}") && !self.sees("^") {
                block.ops.push(self.operation(values)?);
            }
            blocks.push(block);
        }
        values.leave(outer);
        Ok(blocks)
    }

    fn block_header(&mut self, values: &mut Values<'t>) -> Result<Vec<ValueId>> {
        self.prefixed("^", "a block")?;
        let mut arguments = Vec::new();
        if self.sees("(") {
            self.list(["(", ")"], |parser| {
                let name = parser.prefixed("%", "an argument")?;
                parser.expect(":")?;
                arguments.extend(values.define(name, &[parser.ty()?]));
                parser.location()
            })?;
        }
        self.expect(":").map(|()| arguments)
    }
}
