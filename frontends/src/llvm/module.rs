//! The top level of a module.

use super::cursor::{Cursor, Parsed, name};
use super::operands::Reader;
use super::{Global, Module};

/// Why a text is not a module.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the LLVM IR: {cause}")]
pub struct ReadError {
    pub line: usize,
    pub cause: String,
}

/// Lines of these kinds say nothing that a lowering needs.
const SKIPPED: [&str; 6] = [";", "source_filename", "target ", "$", "declare ", "attributes "];

/// Reads a module.
pub fn read(text: &str) -> Result<Module, ReadError> {
    let (mut module, mut reader) = (Module::default(), Reader::new(text));
    let numbered = || (1..).zip(text.lines());
    let at = |line| move |cause| ReadError { line, cause };
    for (number, line) in numbered().filter(|(_, line)| line.starts_with('!')) {
        module.locations.read(line).map_err(at(number))?;
    }
    let mut lines = numbered();
    while let Some((number, line)) = lines.next() {
        if line.starts_with("define ") {
            let mut last = number;
            let mut body = lines.by_ref().map(|(number, line)| {
                last = number;
                line
            });
            let function = reader.function(line, &mut body, &module.locations);
            let (symbol, function) = function.map_err(at(last))?;
            module.functions.insert(symbol, function);
        } else if line.starts_with('@') && !line.starts_with("@llvm.") {
            module.globals.extend(global(&mut reader, line).map_err(at(number))?);
        } else if !(line.trim().is_empty()
            || line.starts_with(['!', '%', '@'])
            || SKIPPED.iter().any(|start| line.starts_with(start)))
        {
            return Err(at(number)("this line is no declaration".into()));
        }
    }
    Ok(module)
}

/// A global variable, or `None` for an alias.
fn global<'t>(reader: &mut Reader<'t>, line: &'t str) -> Parsed<Option<(String, Global)>> {
    let cursor = &mut Cursor::new(line)?;
    let symbol = name(cursor.next()?);
    cursor.expect("=")?;
    let space = cursor.after(&["addrspace", "("]).and_then(|space| space.parse().ok());
    let (mut in_space, mut external) = (false, false);
    while !(cursor.eat("global") || cursor.eat("constant")) {
        match cursor.peek() {
            "alias" | "ifunc" => return Ok(None),
            "addrspace" => in_space = true,
            "external" | "extern_weak" => external = true,
            _ => {}
        }
        cursor.skip_attribute()?;
    }
    let ty = reader.ty(cursor)?;
    let initial = if external { None } else { Some(reader.operand(cursor, &ty)?) };
    Ok(Some((symbol, Global { space: space.filter(|_| in_space).unwrap_or(0), ty, initial })))
}
