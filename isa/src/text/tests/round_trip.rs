//! Printing and parsing undo each other, and no text makes the parser panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{generate, parsed};
use crate::text::{parse, print};
use crate::*;

/// A description of a program in which variables are numbered by first use, and sites written out.
fn canonical(program: &Program) -> String {
    let Program {
        name,
        blocks,
        tensors,
        tables,
        scalars,
        buffers,
        unreserved,
        vetted,
        variables,
        cores,
        sites: _,
        expressions: _,
        findings,
        assumptions,
    } = program;
    let reported = (unreserved, vetted, findings, assumptions);
    let debug = format!("{:?}", (name, blocks, tensors, tables, scalars, buffers, cores, reported));
    let mut pieces = debug.split("Id(");
    let (mut out, mut seen) = (pieces.next().unwrap().to_owned(), Vec::new());
    for piece in pieces {
        let (id, rest) = piece.split_once(')').unwrap();
        let id: u32 = id.parse().unwrap();
        if out.ends_with("Site") {
            out +=
                &format!("{:?}{rest}", (program.site(SiteId(id)), program.expression(SiteId(id))));
        } else {
            seen.extend((!seen.contains(&id)).then_some(id));
            let number = seen.iter().position(|seen| *seen == id);
            out += &format!("{number:?}{:?}{rest}", program.variable(VarId(id)));
        }
    }
    let mut all: Vec<_> = variables.iter().map(|variable| format!("{variable:?}")).collect();
    all.sort();
    out + &all.concat()
}

#[track_caller]
fn assert_round_trip(program: &Program) {
    assert_eq!(verify(program), Ok(()));
    let text = print(program);
    let again = parsed(&text);
    assert_eq!(print(&again), text);
    assert!(canonical(&again) == canonical(program), "{text}");
}

#[test]
fn a_table_keeps_its_bytes() {
    let program = parsed("tile 1\ntensor x: f32\nzeroed t: u16[4] = [1, 0, 255]\nvector {}");
    assert_eq!(program.tables[&1], [1, 0, 255]);
    assert_round_trip(&program);
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_program_reads_back(seed: u64) {
        assert_round_trip(&generate::program(seed));
    }

    #[test]
    fn damaged_text_is_an_error_or_a_valid_program(
        seed: u64,
        at: prop::sample::Index,
        removed in 0_usize..12,
        inserted in r#"[-0-9a-fx_ .,:;=?@+*/%<>&|^!#"`'\\(){}\[\]\n\u{e9}]{0,4}"#,
    ) {
        let mut characters: Vec<char> = print(&generate::program(seed)).chars().collect();
        let start = at.index(characters.len());
        characters.splice(start..(start + removed).min(characters.len()), inserted.chars());
        let text = String::from_iter(characters);
        match parse(&text, "damaged.tile") {
            Ok(program) => assert_round_trip(&program),
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }
}

fn printing(values: impl IntoIterator<Item = Expr>) -> Program {
    let mut builder = Builder::new("values");
    let parts = values.into_iter().map(PrintPart::Value).collect();
    builder.core(CoreKind::Cube, 1, |builder| builder.push(Action::Print(parts)));
    builder.finish()
}

#[test]
fn every_narrow_constant_reads_back() {
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.bits() <= 16 && dtype.is_float()) {
        let program = printing((0..1 << dtype.bits()).map(|bits| Expr::constant(dtype, bits)));
        assert!(parsed(&print(&program)) == program, "{dtype}");
    }
}

/// Runs on a test thread, whose stack is smaller than a main thread's.
#[test]
fn the_deepest_program_reads_back() {
    type Wrap = fn(Expr) -> Expr;
    let wrappers: [Wrap; 7] = [
        |inner| Expr::from(Builtin::Block) - inner,
        |inner| inner + 1,
        |inner| inner.unary(UnaryOp::Neg),
        |inner| inner.binary(BinaryOp::Min, 1),
        |inner| inner.fma(1.into(), 2.into()),
        |inner| Expr::from(true).select(inner, 1),
        |inner| Expr::load(DType::I64, inner, Caching::Cached),
    ];
    for wrap in wrappers {
        let deepest = (1..limits::EXPRESSION_DEPTH).fold(Expr::from(-1), |inner, _| wrap(inner));
        let mut program = printing([deepest]);
        let body = &mut program.cores[0].body;
        for _ in 1..limits::STATEMENT_DEPTH {
            let action = Action::If(true.into(), std::mem::take(body), Vec::new());
            body.push(Stmt { site: SiteId::NONE, action });
        }
        assert_round_trip(&program);
    }
}

#[test]
fn variables_are_declared_where_they_are_first_set() {
    let text = "tile 1\nkernel k\n\nvar total: i64\nblocks 1\n\ncube {
    for i in 0..4 { @ none
        let i'2 = i * (2 + i) @ none
        total = i'2 @ none
    }
    print total @ none\n}\n";
    assert_eq!(print(&parsed(text)), text);
}
