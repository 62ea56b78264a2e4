//! The C++ declarations of the instruction set, made from its own schemas.

use std::fmt::Write;

use tiletime_isa::instr::*;
use tiletime_isa::num::MathFunction;
use tiletime_isa::{
    AtomicOp, Builtin, Caching, CompareOp, DType, Fence, Named, Pipe, Rounding, Space, WarpOp,
};

macro_rules! choices {
    ($($name:ident),+) => { [$((stringify!($name), <$name as Named>::NAMES)),+] };
}

/// The text of `tiletime/isa.h`. It has a struct of constants for each kind of choice, and for each
/// instruction a struct of its operands, with their defaults, that `issue` takes.
pub fn instructions_header() -> String {
    let mut text = String::from("#pragma once\nnamespace tiletime::isa {\n");
    let choices = choices![
        AtomicOp,
        Builtin,
        Caching,
        CompareOp,
        CrossMode,
        DType,
        Fence,
        FixpipeLayout,
        FixpipeTarget,
        FractalOrder,
        Hf32Mode,
        MathFunction,
        Pad,
        Pipe,
        Reduce,
        ReduceOrder,
        Rounding,
        Space,
        UnitFlag,
        VectorBinaryOp,
        VectorReduceOp,
        VectorScalarOp,
        VectorUnaryOp,
        WarpOp
    ];
    for (kind, names) in choices {
        let names: Vec<String> = names.iter().map(|name| camel_case(name)).collect();
        _ = writeln!(text, "struct {kind} {{ enum : long {{ {} }}; }};", names.join(", "));
    }
    let schemas = Opcode::ALL.iter().map(|opcode| opcode.schema());
    for Schema { mnemonic, fields, .. } in
        schemas.filter(|it| it.fields.iter().all(|field| !field.kind.is_shaped()))
    {
        let list = |item: &dyn Fn(&Field) -> String, between| {
            fields.iter().map(item).collect::<Vec<_>>().join(between)
        };
        let members = list(&|it| format!("long {} = {};", it.name, it.default.unwrap_or(0)), " ");
        let (types, values) =
            (list(&|_| "long".into(), ", "), list(&|it| format!("op.{}", it.name), ", "));
        _ = writeln!(text, "struct {mnemonic} {{ {members} }};");
        _ = writeln!(text, "extern \"C\" [[clang::nomerge]] void __tt_issue_{mnemonic}({types});");
        _ = writeln!(
            text,
            "inline void issue(const {mnemonic}& op) {{ __tt_issue_{mnemonic}({values}); }}"
        );
    }
    text + "}\n"
}

fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..].to_lowercase();
    name.split('_').map(capitalised).collect()
}
