//! The manual agrees with the code.

use super::parsed;
use crate::instr::{Field, Opcode, OperandKind};
use crate::{BinaryOp, Named, UnaryOp};

const MANUAL: &str = include_str!("../../../../docs/tile-language.md");

fn described(field: &Field) -> String {
    let default = match (field.default, field.kind) {
        (None, _) => return format!("`{}`", field.name),
        (Some(at), OperandKind::Choice(names)) => names[at as usize].to_owned(),
        (Some(raw), OperandKind::Switch) => (raw != 0).to_string(),
        (Some(_), OperandKind::View) => return format!("[`{}`]", field.name),
        (Some(raw), OperandKind::Real | OperandKind::Source) => {
            f64::from_bits(raw as u64).to_string()
        }
        (Some(raw), _) => raw.to_string(),
    };
    format!("`{}={default}`", field.name)
}

#[test]
fn the_instruction_table_follows_the_schemas() {
    let mut table = String::from("| Instruction | Operands | Meaning |\n|---|---|---|\n");
    for schema in Opcode::ALL.iter().map(|opcode| opcode.schema()) {
        let operands: Vec<_> = schema.fields.iter().map(described).collect();
        table += &format!("| `{}` | {} |{} |\n", schema.mnemonic, operands.join(", "), schema.doc);
    }
    let found = MANUAL.replace('\r', "").contains(&format!("{table}\n"));
    assert!(found, "docs/tile-language.md should have this table:\n{table}");
}

#[test]
fn every_choice_and_function_is_listed() {
    let fields = Opcode::ALL.iter().flat_map(|opcode| opcode.schema().fields);
    let choices = fields.flat_map(|field| match field.kind {
        OperandKind::Choice(names) => names,
        _ => &[],
    });
    let names = choices.chain(UnaryOp::NAMES).chain(BinaryOp::NAMES);
    let missing: Vec<_> = names.filter(|name| !MANUAL.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "docs/tile-language.md does not list {missing:?}");
}

#[test]
fn every_listing_parses() {
    let listings: Vec<_> = MANUAL.split("```tile").skip(1).collect();
    assert!(!listings.is_empty());
    for listing in listings {
        parsed(listing.split("```").next().unwrap());
    }
}
