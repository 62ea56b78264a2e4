//! `tiletime explain`: a finding's page, or an instruction as its declaration describes it.

use tiletime_isa::instr::{Field, Opcode, OperandKind, Schema};
use tiletime_isa::{Named, nearest_name};

use super::{Exit, print};
use crate::Code;

#[derive(clap::Args)]
#[group(id = "explain")]
pub(super) struct Arguments {
    /// The code in brackets at the start of a finding, an instruction of the .tile language, or
    /// `instructions` for a list of those
    #[arg(value_name = "NAME", value_parser = page)]
    page: String,
}

impl Arguments {
    pub fn execute(&self) -> Exit {
        print(&self.page);
        Exit::Success
    }
}

fn page(name: &str) -> Result<String, String> {
    let schemas = || Opcode::ALL.iter().map(|opcode| opcode.schema());
    if let Some(code) = Code::from_name(name) {
        Ok(code.explanation().to_owned())
    } else if name == "instructions" {
        Ok(schemas()
            .map(|schema| format!("{:<25}{}\n", schema.mnemonic, schema.doc.trim()))
            .collect())
    } else if let Some(schema) = schemas().find(|schema| schema.mnemonic == name) {
        Ok(instruction(schema))
    } else {
        let names = Code::NAMES.iter().copied().chain(schemas().map(|schema| schema.mnemonic));
        let guess = nearest_name(name, names).map(|near| format!("did you mean `{near}`? "));
        Err(format!(
            "{}The codes are {}, and `tiletime explain instructions` lists the instructions",
            guess.unwrap_or_default(),
            Code::NAMES.join(", ")
        ))
    }
}

fn instruction(schema: &Schema) -> String {
    let operands: Vec<_> = schema.fields.iter().map(with_default).collect();
    let width = operands.iter().map(String::len).max().unwrap_or(0);
    let mut text = format!("{}:{}\n", schema.mnemonic, schema.doc);
    for (operand, field) in operands.iter().zip(schema.fields) {
        let choices = match field.kind {
            OperandKind::Choice(names) => format!(" One of {}.", names.join(", ")),
            _ => String::new(),
        };
        text += &format!("  {operand:width$} {}{choices}\n", field.doc);
    }
    text
}

/// An operand's name, with the value that it has when left out.
fn with_default(field: &Field) -> String {
    let default = match (field.default, field.kind) {
        (None, _) => return field.name.to_owned(),
        (Some(_), OperandKind::View) => return format!("[{}]", field.name),
        (Some(at), OperandKind::Choice(names)) => names[at as usize].to_owned(),
        (Some(raw), OperandKind::Switch) => (raw != 0).to_string(),
        (Some(raw), OperandKind::Real | OperandKind::Source) => {
            f64::from_bits(raw as u64).to_string()
        }
        (Some(raw), _) => raw.to_string(),
    };
    format!("{}={default}", field.name)
}
