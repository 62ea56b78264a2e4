//! Functions, their blocks and their instructions.

use std::collections::HashMap;

use tiletime_isa::{CompareOp, Named};

use super::cursor::{Cursor, Parsed, name};
use super::locations::Locations;
use super::operands::{Reader, other};
use super::{
    ASSEMBLY, Block, FloatTest, Function, Instruction, Operand, Operation, Parameter, Phi, Sign,
    Terminator, Type, Typed,
};

/// Instructions that are valid, and that nothing lowers.
const UNMODELLED: [&str; 6] =
    ["atomicrmw", "cmpxchg", "fence", "shufflevector", "va_arg", "landingpad"];

/// The blocks of a function while it is read. A block gets its number when it is first named.
#[derive(Default)]
struct Blocks<'t> {
    numbers: HashMap<&'t str, usize>,
    closed: HashMap<usize, Block>,
    open: Option<usize>,
    phis: Vec<Phi>,
    instructions: Vec<Instruction>,
}

impl<'t> Blocks<'t> {
    fn number(&mut self, label: &'t str) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(label.trim_start_matches('%')).or_insert(next)
    }

    fn target(&mut self, cursor: &mut Cursor<'t>) -> Parsed<usize> {
        cursor.eat(",");
        cursor.expect("label")?;
        Ok(self.number(cursor.next()?))
    }

    fn close(&mut self, terminator: Terminator, location: Option<u32>) {
        let phis = std::mem::take(&mut self.phis);
        let instructions = std::mem::take(&mut self.instructions);
        let block = Block { phis, instructions, terminator, location };
        self.closed.extend(self.open.take().map(|number| (number, block)));
    }
}

impl<'t> Reader<'t> {
    /// Reads a function from its first line and those that follow, and returns it with its symbol.
    pub(super) fn function(
        &mut self,
        head: &'t str,
        lines: &mut impl Iterator<Item = &'t str>,
        locations: &Locations,
    ) -> Parsed<(String, Function)> {
        self.locals.clear();
        let cursor = &mut Cursor::new(head)?;
        self.ty(cursor)?;
        let symbol = name(cursor.next()?);
        cursor.expect("(")?;
        let parameters = cursor.list(")", |cursor| self.parameter(cursor))?;
        let written = cursor.reference(&["!dbg"]).and_then(|id| locations.function_names.get(&id));
        let written = written.unwrap_or(&symbol).split('<').next().unwrap_or_default().to_owned();

        let mut blocks = Blocks::default();
        loop {
            let line = lines.next().ok_or("a function has no end")?;
            let cursor = &mut Cursor::new(line)?;
            match cursor.peek() {
                "}" => break,
                "" => {}
                label if !line.starts_with(' ') && blocks.open.is_none() => {
                    cursor.next().and_then(|_| cursor.expect(":"))?;
                    blocks.open = Some(blocks.number(label));
                }
                _ if blocks.open.is_none() => return Err("an instruction is in no block".into()),
                _ => self.instruction(cursor, lines, &mut blocks, locations)?,
            }
        }
        let all = (0..blocks.numbers.len().max(1)).map(|number| blocks.closed.remove(&number));
        let blocks = all.collect::<Option<_>>().ok_or("a block is missing, or has no end")?;
        let mut locals = vec![String::new(); self.locals.len()];
        self.locals.drain().for_each(|(token, number)| locals[number as usize] = name(token));
        let parameters = parameters.into_iter().flatten().collect();
        Ok((symbol, Function { name: written, parameters, blocks, locals }))
    }

    /// `None` stands for `...`.
    fn parameter(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Option<Parameter>> {
        if cursor.eat("...") {
            return Ok(None);
        }
        let (ty, mut by_value) = (self.ty(cursor)?, None);
        while !cursor.peek().starts_with('%') {
            if cursor.eat("byval") {
                cursor.expect("(")?;
                by_value = Some(self.ty(cursor)?);
                cursor.expect(")")?;
            } else {
                cursor.skip_attribute()?;
            }
        }
        let (token, position) = (cursor.next()?, self.locals.len());
        match self.local(token) as usize == position {
            true => Ok(Some(Parameter { name: name(token), ty, by_value })),
            false => Err(format!("two parameters are named {token}")),
        }
    }

    fn instruction(
        &mut self,
        cursor: &mut Cursor<'t>,
        lines: &mut impl Iterator<Item = &'t str>,
        blocks: &mut Blocks<'t>,
        locations: &Locations,
    ) -> Parsed<()> {
        let location = cursor.reference(&["!dbg"]);
        if let Some(missing) = location.filter(|&id| !locations.has(id)) {
            return Err(format!("the location !{missing} is not defined"));
        }
        let mut result = None;
        if cursor.peek().starts_with('%') {
            result = Some(self.local(cursor.next()?));
            cursor.expect("=")?;
        }
        _ = cursor.eat("tail") || cursor.eat("musttail") || cursor.eat("notail");
        match cursor.next()? {
            "phi" => {
                let ty = self.ty(cursor)?;
                let mut incoming = Vec::new();
                while cursor.eat("[") {
                    let value = self.operand(cursor, &ty)?;
                    cursor.expect(",")?;
                    incoming.push((blocks.number(cursor.next()?), value));
                    cursor.expect("]")?;
                    cursor.eat(",");
                }
                blocks.phis.push(Phi { result: result.ok_or("a phi has no name")?, ty, incoming });
            }
            "unreachable" => blocks.close(Terminator::Unreachable, location),
            "ret" => {
                let value = (!cursor.eat("void")).then(|| self.typed(cursor)).transpose()?;
                blocks.close(Terminator::Return(value), location);
            }
            "br" => {
                let terminator = match cursor.peek() {
                    "label" => Terminator::Jump(blocks.target(cursor)?),
                    _ => Terminator::Branch(
                        self.typed(cursor)?,
                        [blocks.target(cursor)?, blocks.target(cursor)?],
                    ),
                };
                blocks.close(terminator, location);
            }
            "switch" => {
                let (value, default) = (self.typed(cursor)?, blocks.target(cursor)?);
                let mut cases = Vec::new();
                loop {
                    let case = &mut Cursor::new(lines.next().ok_or("a switch has no end")?)?;
                    if case.eat("]") {
                        break;
                    }
                    let bits = self.typed(case)?.operand.as_int().ok_or("a case is no number")?;
                    cases.push((bits as u64, blocks.target(case)?));
                }
                blocks.close(Terminator::Switch(value, default, cases), location);
            }
            word => {
                let operation = self.operation(word, cursor)?;
                blocks.instructions.push(Instruction { result, operation, location });
            }
        }
        Ok(())
    }

    fn operation(&mut self, word: &str, cursor: &mut Cursor<'t>) -> Parsed<Operation> {
        if let Some(operation) = self.pure_operation(word, cursor)? {
            return Ok(operation);
        }
        Ok(match word {
            "fneg" => Operation::Negate(self.typed(cursor)?),
            "freeze" => self.typed(cursor).map(|it| Operation::Bitcast(it.clone(), it.ty))?,
            "icmp" => {
                cursor.eat("samesign");
                let test = cursor.next()?;
                let sign = if test.starts_with('s') { Sign::Signed } else { Sign::Unsigned };
                let op = CompareOp::from_name(test.trim_start_matches(['s', 'u']));
                Operation::Compare(op.ok_or("a comparison is unknown")?, sign, self.pair(cursor)?)
            }
            "fcmp" => loop {
                if let Some(test) = float_test(cursor.next()?) {
                    break Operation::CompareFloats(test, self.pair(cursor)?);
                }
            },
            "select" => Operation::Select([
                self.typed(cursor)?,
                self.further(cursor)?,
                self.further(cursor)?,
            ]),
            "alloca" => {
                let bytes = self.ty(cursor)?.bytes();
                match cursor.eat(",") && cursor.peek() != "align" {
                    true => Operation::Other("an array whose length is not a constant".into()),
                    false => Operation::Alloca(bytes),
                }
            }
            "load" => Operation::Load(self.ty(cursor)?, self.further(cursor)?, cursor.alignment()),
            "store" => {
                Operation::Store([self.typed(cursor)?, self.further(cursor)?], cursor.alignment())
            }
            "call" => self.call(cursor)?,
            "extractvalue" => Operation::Extract(self.typed(cursor)?, path(cursor)),
            "insertvalue" => {
                Operation::Insert([self.typed(cursor)?, self.further(cursor)?], path(cursor))
            }
            "extractelement" | "insertelement" => {
                let vector = self.typed(cursor)?;
                let lane = (word == "insertelement").then(|| self.further(cursor)).transpose()?;
                match (self.further(cursor)?.operand.as_int(), lane) {
                    (Some(at), None) => Operation::Extract(vector, vec![at as u64]),
                    (Some(at), Some(lane)) => Operation::Insert([vector, lane], vec![at as u64]),
                    (None, _) => other(word),
                }
            }
            _ if UNMODELLED.contains(&word) => other(word),
            _ => return Err(format!("`{word}` is no instruction")),
        })
    }

    fn call(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Operation> {
        let result = self.ty(cursor)?;
        if cursor.eat("(") {
            cursor.list(")", |cursor| Ok(cursor.eat("...") || self.ty(cursor).is_ok()))?;
        }
        let ty = Type::Pointer(0);
        let callee = match cursor.eat("asm") {
            true => Operand::Global(assembly(cursor)?),
            false => self.operand(cursor, &ty)?,
        };
        cursor.expect("(")?;
        let mut arguments = cursor.list(")", |cursor| self.typed(cursor))?;
        Ok(match callee {
            // `memcpy` and its kin get their alignment, which is an attribute, as a last argument.
            Operand::Global(symbol) if symbol.starts_with("llvm.mem") => {
                let pointers = arguments.iter().filter(|it| matches!(it.ty, Type::Pointer(_)));
                let operand = Operand::Bits(cursor.least_alignment(pointers.count()));
                arguments.push(Typed { ty: Type::Int(64), operand });
                Operation::Call(result, symbol, arguments)
            }
            Operand::Global(symbol) => Operation::Call(result, symbol, arguments),
            operand => Operation::CallThrough(result, Typed { ty, operand }, arguments),
        })
    }
}

fn path(cursor: &mut Cursor<'_>) -> Vec<u64> {
    std::iter::from_fn(|| cursor.eat(",").then(|| cursor.number().ok())?).collect()
}

fn float_test(word: &str) -> Option<FloatTest> {
    let (relation, numbers, unordered) = match word {
        "true" => (None, true, true),
        "false" => (None, false, false),
        "ord" => (None, true, false),
        "uno" => (None, false, true),
        _ => {
            let relation = CompareOp::from_name(word.strip_prefix(['o', 'u'])?)?;
            (Some(relation), true, word.starts_with('u'))
        }
    };
    Some(FloatTest { relation, numbers, unordered })
}

/// Reads the text and the constraints of inline assembly, and gives the name that it is called by.
fn assembly(cursor: &mut Cursor<'_>) -> Parsed<String> {
    while !cursor.peek().starts_with('"') {
        cursor.next()?;
    }
    let text = name(cursor.next()?);
    cursor.expect(",")?;
    cursor.next()?;
    Ok(format!("{ASSEMBLY}{}", Vec::from_iter(text.split_whitespace()).join(" ")))
}
