use tiletime_frontends::{LowerError, tir};
use tiletime_isa::instr::Opcode;
use tiletime_isa::{
    Action, Buffer, CoreKind, DType, Expr, Fence, Program, Space, Stmt, VectorKind, WarpOp, verify,
};

const AXPY: &str = include_str!("axpy.json");
const SOFTMAX_SIMT: &str = include_str!("softmax_simt.json");
const SPLIT_K: &str = include_str!("gemm_splitk.json");
const MX_FUSED: &str = include_str!("mx_gemm_fused.json");
const MATMUL_SILU: &str = include_str!("matmul_silu.json");

fn lower(json: &str) -> Program {
    let program = tir::lower(json).unwrap();
    verify(&program).unwrap();
    program
}

/// `json` with the first `from` replaced, which must be there.
fn edited(json: &str, from: &str, to: &str) -> String {
    assert!(json.contains(from), "{from}");
    json.replacen(from, to, 1)
}

fn statements(program: &Program) -> Vec<&Stmt> {
    let mut found = Vec::new();
    program.cores.iter().for_each(|core| Stmt::walk(&core.body, &mut |stmt| found.push(stmt)));
    found
}

fn opcode(stmt: &Stmt) -> Option<Opcode> {
    if let Action::Issue(issue) = &stmt.action { Some(issue.opcode) } else { None }
}

fn buffer<'p>(program: &'p Program, name: &str) -> &'p Buffer {
    program.buffers.iter().find(|buffer| buffer.name == name).unwrap()
}

fn numbers(exprs: &[Expr]) -> Vec<i64> {
    exprs.iter().map(|expr| expr.as_int().unwrap()).collect()
}

#[test]
fn regions_decide_the_cores_and_every_statement_has_a_line() {
    use CoreKind::{Cube, Vector};
    let expected: [(_, _, &[_]); 5] = [
        (AXPY, 2, &[(Vector, 1)]),
        (SOFTMAX_SIMT, 1, &[(Vector, 1)]),
        (SPLIT_K, 4, &[(Cube, 1)]),
        (MX_FUSED, 1, &[(Cube, 1)]),
        (MATMUL_SILU, 2, &[(Cube, 1), (Vector, 2)]),
    ];
    for (json, blocks, cores) in expected {
        let program = lower(json);
        assert_eq!(program.blocks.as_int(), Some(blocks));
        assert_eq!(
            program.cores.iter().map(|core| (core.kind, core.count)).collect::<Vec<_>>(),
            cores
        );
        for stmt in statements(&program) {
            assert!(program.site(stmt.site).unwrap().file.starts_with("examples/tilelang/"));
        }
    }
}

#[test]
fn buffers_keep_their_names_shapes_and_copies() {
    let program = lower(MATMUL_SILU);
    let done = buffer(&program, "done");
    assert_eq!(
        (done.space, done.dtype, done.copies, done.hidden),
        (Space::Ub, DType::F32, 2, false)
    );
    assert_eq!(numbers(&done.shape), [16, 64]);
    assert_eq!(done.bytes.as_int(), Some(2 * 16 * 64 * 4));
    assert!(buffer(&lower(SOFTMAX_SIMT), "workspace").hidden);
}

#[test]
fn fused_gemm_is_a_locked_loop_over_hidden_stages() {
    use Opcode::*;
    let program = lower(MX_FUSED);
    let looped = statements(&program).into_iter().find_map(|stmt| match &stmt.action {
        Action::For { end, body, .. } => Some((end.as_int(), body)),
        _ => None,
    });
    let (steps, body) = looped.unwrap();
    // Half of L0A holds 64 rows of 512 bytes, and K is 1024.
    assert_eq!(steps, Some(2));
    let loads = [GetBuffer, LoadTile, LoadTile, LoadScales, LoadScales, ReleaseBuffer];
    let expected = [&loads[..], &[GetBuffer, Mmad, ReleaseBuffer]].concat();
    assert_eq!(body.iter().filter_map(opcode).collect::<Vec<_>>(), expected);
    let stage = buffer(&program, "gemm_stage_a");
    assert_eq!((stage.space, stage.hidden, stage.copies), (Space::L0a, true, 2));
    assert_eq!(numbers(&[stage.address.clone(), stage.bytes.clone()]), [0, 65536]);
}

#[test]
fn only_modes_that_a_kernel_sets_become_variables() {
    let has_mode = |json| lower(json).variables.iter().any(|var| var.name == "atomic_mode");
    assert!(has_mode(SPLIT_K));
    assert!(!has_mode(MX_FUSED));
}

#[test]
fn reduction_over_two_warps_has_the_templates_exchanges_and_barriers() {
    let program = lower(SOFTMAX_SIMT);
    let count = |wanted: &dyn Fn(&Action) -> bool| {
        statements(&program).into_iter().filter(|stmt| wanted(&stmt.action)).count()
    };
    assert_eq!(
        count(&|a| matches!(a, Action::Vector(f) if f.kind == VectorKind::Simt([128, 1, 1]))),
        1
    );
    for op in [WarpOp::Max, WarpOp::Sum] {
        assert_eq!(count(&|action| matches!(action, Action::Warp(warp) if warp.op == op)), 2);
    }
    // The compiler puts one barrier before each reduction, and the template has four.
    assert_eq!(count(&|action| *action == Action::Fence(Fence::Threads)), 2 * (1 + 4));
}

#[test]
fn what_is_not_modelled_is_refused_by_name_at_its_line() {
    let cases = [
        (edited(SPLIT_K, "tl.ascend_set_atomic_none", "tl.ascend_novel"), "`tl.ascend_novel`"),
        (edited(SOFTMAX_SIMT, "tl::AscendAllReduce<tl::MaxOp", "mine<"), "user C"),
        (edited(SOFTMAX_SIMT, "tl::SumOp", "tl::BitAndOp"), "`tl::BitAndOp`"),
    ];
    for (json, name) in cases {
        let Err(LowerError::Unsupported(refusal)) = tir::lower(&json) else { panic!("{name}") };
        assert!(refusal.what.contains(name), "{refusal}");
        assert!(refusal.site.is_some());
    }
}

#[test]
fn malformed_input_names_its_cause() {
    let cases = [
        (String::new(), "EOF"),
        (edited(SPLIT_K, r#""format":1"#, r#""format":99"#), "format 99"),
        (edited(SPLIT_K, "float16", "float17"), "unknown type `float17`"),
        (edited(SPLIT_K, r#"{"var":3}"#, r#"{"var":999}"#), "variable 999"),
        (edited(SPLIT_K, r#""buffer":0"#, r#""buffer":77"#), "buffer 77"),
        (
            edited(SPLIT_K, r#"{"text":"add"}]"#, r#"{"text":"add"}],["int32",{"int":0}]"#),
            "3 arguments",
        ),
    ];
    for (json, cause) in cases {
        let error = tir::lower(&json).unwrap_err();
        assert!(matches!(error, LowerError::Malformed { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn deep_expressions_lower_or_are_refused_without_overflowing_the_stack() {
    let nested = |depth: usize| {
        let (open, close) = (r#"{"binary":["add",["int32","#, r#"],["int32",{"var":3}]]}"#);
        let sum = format!(r#"{}{{"var":3}}{}"#, open.repeat(depth), close.repeat(depth));
        tir::lower(&edited(SPLIT_K, r#"{"var":3}"#, &sum))
    };
    assert!(nested(180).is_ok());
    assert!(matches!(nested(100_000), Err(LowerError::Unsupported(_))));
}

#[test]
fn no_change_of_one_number_panics() {
    for json in [SPLIT_K, MX_FUSED] {
        for (at, marker) in json.match_indices(r#""int":"#) {
            let (head, tail) = json.split_at(at + marker.len());
            let tail = tail.trim_start_matches(|c: char| c.is_ascii_digit());
            for number in [0, -1, i64::MAX] {
                let _ = tir::lower(&format!("{head}{number}{tail}"));
            }
        }
    }
}
