//! The manual agrees with the code.

use super::parsed;
use crate::instr::{Field, Opcode, OperandKind};
use crate::{BinaryOp, Named, UnaryOp};

const MANUAL: &str = include_str!("../../../../docs/tile-language.md");
const NEURON_MANUAL: &str = include_str!("../../../../docs/trainium-instructions.md");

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
fn the_instruction_tables_follow_the_schemas() {
    let (ascend, neuron) = Opcode::ALL.split_at(Opcode::SemInc as usize);
    check_table(ascend, MANUAL, "tile-language");
    check_table(neuron, NEURON_MANUAL, "trainium-instructions");
}

fn check_table(opcodes: &[Opcode], manual: &str, page: &str) {
    let mut table = String::from("| Instruction | Operands | Meaning |\n|---|---|---|\n");
    for schema in opcodes.iter().map(|opcode| opcode.schema()) {
        let operands: Vec<_> = schema.fields.iter().map(described).collect();
        table += &format!("| `{}` | {} |{} |\n", schema.mnemonic, operands.join(", "), schema.doc);
    }
    let found = manual.replace('\r', "").contains(&format!("{table}\n"));
    assert!(found, "docs/{page}.md should have this table:\n{table}");
}

#[test]
fn every_choice_and_function_is_listed() {
    let fields = Opcode::ALL.iter().flat_map(|opcode| opcode.schema().fields);
    let choices = fields.flat_map(|field| match field.kind {
        OperandKind::Choice(names) => names,
        _ => &[],
    });
    let names = choices.chain(UnaryOp::NAMES).chain(BinaryOp::NAMES);
    let manuals = [MANUAL, NEURON_MANUAL].concat();
    let missing: Vec<_> = names.filter(|name| !manuals.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "the manual does not list {missing:?}");
}

#[test]
fn every_listing_parses() {
    let pages = [MANUAL, NEURON_MANUAL].into_iter();
    let listings: Vec<_> = pages.flat_map(|page| page.split("```tile").skip(1)).collect();
    assert!(!listings.is_empty());
    for listing in listings {
        parsed(listing.split("```").next().unwrap());
    }
}
