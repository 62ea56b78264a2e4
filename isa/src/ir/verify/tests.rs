//! Faults that only a program built in Rust can have. The text form's tests cover the rest.

use super::{limits, verify};
use crate::instr::{Issue, Opcode};
use crate::*;

#[track_caller]
fn assert_refused(cause: &str, fill: impl FnOnce(&mut Builder)) {
    let mut builder = Builder::new("faulty");
    builder.core(CoreKind::Vector, 1, fill);
    let errors = verify(&builder.finish()).unwrap_err();
    assert!(errors[0].cause.contains(cause), "{errors:?}");
}

fn print(value: Expr) -> Action {
    Action::Print(vec![PrintPart::Value(value)])
}

#[test]
fn ill_formed_expressions_are_refused() {
    let (one, half) = (Expr::from(1), Expr::from(0.5));
    let i64_of = |node| Expr { dtype: DType::I64, node };
    let too_deep = (0..limits::EXPRESSION_DEPTH).fold(one.clone(), |sum, _| sum + 1);
    for (cause, value) in [
        ("variable 3 does not exist", Expr::read(DType::I64, VarId(3))),
        ("tensor 0 does not exist", Region::Tensor(0).into()),
        ("buffer 0 does not exist", Region::Buffer(0).into()),
        ("0xff is not a constant of type i8", Expr::constant(DType::I8, 255)),
        ("operand is f32", i64_of(Node::Binary(BinaryOp::Add, [one.clone(), half.clone()].into()))),
        ("comparison is i64", i64_of(Node::Compare(CompareOp::Eq, [1.into(), 1.into()].into()))),
        ("condition is i64", i64_of(Node::Select([1.into(), 1.into(), 1.into()].into()))),
        ("`shl` is not defined for f32", half.clone().binary(BinaryOp::Shl, 1)),
        ("`exp` is not defined for i64", one.unary(UnaryOp::Exp)),
        ("differ in width", half.clone().bitcast(DType::I64)),
        ("pointer is f32", Expr::load(DType::U8, half, Caching::Cached)),
        ("nests more than", too_deep),
    ] {
        assert_refused(cause, |builder| builder.push(print(value)));
    }
}

#[test]
fn ill_formed_statements_are_refused() {
    let barrier = |operands| {
        Action::Issue(Issue { opcode: Opcode::Barrier, operands, geometries: [].into() })
    };
    for (cause, action) in [
        ("has 1 operands, not 0", barrier(vec![])),
        ("`barrier` needs `pipe`", barrier(vec![None])),
        ("`pipe` is 99", barrier(vec![Some(99.into())])),
        ("condition is i64", Action::While(1.into(), vec![])),
        ("inside a SIMT function", Action::Fence(Fence::Threads)),
    ] {
        assert_refused(cause, |builder| builder.push(action));
    }
    assert_refused("`a` is f32, but i64 is needed", |builder| {
        let var = builder.variable("a", Class::Scalar(DType::F32), None);
        builder.push(Action::Assign(var.into(), 1.into()));
    });
    assert_refused("site 5 does not exist", |builder| {
        builder.set_site(SiteId(5));
        builder.push(print(1.into()));
    });
}

#[test]
fn ill_formed_declarations_are_refused() {
    assert_refused("not `n`", |builder| {
        builder.scalar("n", DType::I64, Some(Expr::read(DType::I64, VarId(0))));
    });
    assert_refused("not `local`", |builder| {
        let local = builder.bind("local", 1);
        builder.blocks(local);
    });
    assert_refused("two parameters are named `n`", |builder| {
        builder.scalar("n", DType::I64, None);
        builder.scalar("n", DType::I32, None);
    });
    assert_refused("more than 65536 buffers", |builder| {
        for _ in 0..=limits::REGIONS {
            builder.add_buffer(Buffer::new("b", Space::Ub, 0.into(), DType::U8, vec![]));
        }
    });
    assert_refused("elements in all", |builder| {
        for _ in 0..=limits::VARIABLE_ELEMENTS / u64::from(limits::ARRAY_LEN) {
            builder.variable("a", Class::Vector, Some(limits::ARRAY_LEN));
        }
    });
}

#[test]
fn deep_statements_are_refused() {
    fn nest(builder: &mut Builder, levels: usize) {
        match levels {
            0 => builder.push(print(1.into())),
            _ => builder.when(true.into(), |builder| nest(builder, levels - 1)),
        }
    }
    assert_refused("nest more than", |builder| nest(builder, limits::STATEMENT_DEPTH));
}

#[test]
fn each_error_has_its_site() {
    let mut builder = Builder::new("faulty");
    builder.core(CoreKind::Cube, 1, |builder| {
        builder.at_line("k.py", 3);
        builder.push(Action::Break);
        builder.at_line("k.py", 9);
        builder.push(Action::Continue);
    });
    let errors = verify(&builder.finish()).unwrap_err();
    assert_eq!(
        errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["k.py:3: `break` is outside any loop", "k.py:9: `continue` is outside any loop"]
    );
}
