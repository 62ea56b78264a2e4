//! Small modules written here, for ops that no compiled fixture has.

use tiletime::DType::{I8, I32, I64};
use tiletime::Status;

use super::Argument::{In, Out};
use super::{check, launch, table};

const ON_A_950: &str = " // dav-c310";
const GM: &str = "#hivm.address_space<gm>";
const UB: &str = "#hivm.address_space<ub>";

/// A kernel of one tensor `%out`, whose type is `!out`, with the constants `%c0` to `%c9`.
fn module(element: &str, before: &str, body: &str) -> String {
    let constant =
        |n| format!("%c{n} = \"arith.constant\"() <{{value = {n} : index}}> : () -> index\n");
    let constants: String = (0..10).map(constant).collect();
    format!(
        r#"!out = memref<?x{element}, {GM}>
"builtin.module"() ({{
{before}
"func.func"() <{{sym_name = "k"}}> ({{
^bb0(%out: !out):
{constants}{body}
"hivm.hir.dcci"() <{{mode = #hivm.DCCIMode<all_cache_lines>}}> : () -> ()
"func.return"() : () -> ()
}}) {{hacc.entry, hivm.func_core_type = #hivm.func_core_type<AIV>}} : () -> ()
}}) : () -> ()"#
    )
}

#[test]
fn integer_ops_read_their_operands_with_the_sign_that_they_name() {
    let cases = [
        ("divsi", -3),
        ("divui", 0x7FFF_FFFC),
        ("floordivsi", -4),
        ("ceildivsi", -3),
        ("ceildivui", 0x7FFF_FFFD),
        ("remsi", -1),
        ("remui", 1),
        ("shrsi", -2),
        ("shrui", 0x3FFF_FFFE),
        ("minui", 2),
    ];
    let mut body = String::from(
        r#"%a = "memref.load"(%out, %c0) : (!out, index) -> i32
           %seven = "arith.constant"() <{value = -7 : i32}> : () -> i32
           %x = "arith.addi"(%a, %seven) : (i32, i32) -> i32
           %y = "arith.index_cast"(%c2) : (index) -> i32"#,
    );
    for (at, (op, _)) in cases.iter().enumerate() {
        body += &format!(
            r#" %r{at} = "arith.{op}"(%x, %y) : (i32, i32) -> i32
                "memref.store"(%r{at}, %out, %c{at}) : (i32, !out, index) -> ()"#
        );
    }
    check(&module("i32", "", &body), [1, 1], &[Out(I32, cases.map(|case| case.1.into()).into())]);
}

#[test]
fn a_loop_yields_all_its_values_at_once() {
    let body = r#"
        %f:3 = "scf.while"(%c0, %c1, %c0) ({
        ^bb0(%a: index, %b: index, %n: index):
          %go = "arith.cmpi"(%n, %c9) <{predicate = 2 : i64}> : (index, index) -> i1
          "scf.condition"(%go, %a, %b, %n) : (i1, index, index, index) -> ()
        }, {
        ^bb0(%a: index, %b: index, %n: index):
          %sum = "arith.addi"(%a, %b) : (index, index) -> index
          %next = "arith.addi"(%n, %c1) : (index, index) -> index
          "scf.yield"(%b, %sum, %next) : (index, index, index) -> ()
        }) : (index, index, index) -> (index, index, index)
        %s:2 = "scf.for"(%c0, %c3, %c1, %f#0, %f#1) ({
        ^bb0(%i: index, %a: index, %b: index):
          "scf.yield"(%b, %a) : (index, index) -> ()
        }) : (index, index, index, index, index) -> (index, index)
        %picked = "scf.index_switch"(%f#2) <{cases = array<i64: 4, 9>}> ({
          "scf.yield"(%c0) : (index) -> ()
        }, {
          "scf.yield"(%c1) : (index) -> ()
        }, {
          "scf.yield"(%s#1) : (index) -> ()
        }) : (index) -> index
        "memref.store"(%s#0, %out, %c0) : (index, !out, index) -> ()
        "memref.store"(%picked, %out, %c1) : (index, !out, index) -> ()"#;
    check(&module("i64", "", body), [1, 1], &[Out(I64, vec![55.0, 34.0])]);
}

#[test]
fn a_table_of_constants_is_loaded_and_printed() {
    let (in_gm, in_ub) = (format!("memref<3xi32, {GM}>"), format!("memref<3xi32, {UB}>"));
    let global = r#""memref.global"() <{initial_value = dense<"0x01000000FEFFFFFF00010000"> : tensor<3xi32>, sym_name = "t"}> : () -> ()"#;
    let body = format!(
        r#"%t = "memref.get_global"() <{{name = @t}}> : () -> {in_gm}
           %tile = "hivm.hir.pointer_cast"(%c0) <{{operandSegmentSizes = array<i32: 1, 0>}}> : (index) -> {in_ub}
           "hivm.hir.load"(%t, %tile) <{{operandSegmentSizes = array<i32: 1, 1>}}> : ({in_gm}, {in_ub}) -> ()
           "hivm.hir.debug"(%tile) <{{debugtype = "print", prefix = " t: "}}> : ({in_ub}) -> ()"#
    );
    let run = check(&module("i32", global, &body), [1, 1], &[In(I32, vec![0.0])]);
    assert!(run.printed.len() == 1 && run.printed[0].ends_with("t: 1 -2 256"), "{:?}", run.printed);
}

#[test]
fn a_mask_goes_to_memory_and_back_as_one_bit_a_lane() {
    let (bits, bytes) = (format!("memref<256xi1, {UB}>"), format!("memref<16xi8, {UB}>"));
    let access = "{ave.unaligned_ub_access, element_alignment_bit_width = 32 : i32}";
    let store = |index: &str, mask: &str| {
        format!(
            r#""ave.hir.masked_store"(%bits, {index}, %m, {mask}) <{{pattern = #ave.store_dist<NORM_B8>}}> {access} : ({bits}, index, vector<64xi1>, vector<64xi1>) -> ()"#
        )
    };
    let function = format!(
        r#""func.func"() <{{sym_name = "f"}}> ({{
           ^bb0(%bits: {bits}, %zero: index):
           %m = "ave.hir.pge"() <{{pattern = #ave.pge_pattern<M3>}}> : () -> vector<64xi1>
           {}
           "ave.hir.membar"(%zero) : (index) -> ()
           %back = "ave.hir.vload"(%bits, %zero) <{{pattern = #ave.load_dist<NORM>}}> {access} : ({bits}, index) -> vector<64xi1>
           %next = "arith.constant"() <{{value = 64 : index}}> : () -> index
           {}
           "func.return"() : () -> ()
           }}) {{hivm.vector_function}} : () -> ()"#,
        store("%zero", "%m"),
        store("%next", "%back"),
    );
    let cast =
        r#""hivm.hir.pointer_cast"(%c0) <{operandSegmentSizes = array<i32: 1, 0>}> : (index)"#;
    let body = format!(
        r#"%bits = {cast} -> {bits}
           "func.call"(%bits, %c0) <{{callee = @f}}> : ({bits}, index) -> ()
           "hivm.hir.pipe_barrier"() <{{pipe = #hivm.pipe<PIPE_ALL>}}> : () -> ()
           %bytes = "memref.view"(%bits, %c0) : ({bits}, index) -> {bytes}
           "hivm.hir.store"(%bytes, %out) : ({bytes}, !out) -> ()"#
    );
    let byte = |_, at: usize| {
        (0..8).map(|bit| u8::from((8 * at + bit).is_multiple_of(3)) << bit).sum::<u8>() as i8 as f64
    };
    let text = module("i8", &function, &body) + ON_A_950;
    check(&text, [1, 1], &[Out(I8, table(2, 8, byte))]);
}

/// Nothing orders the load of the second row against the function that reads the first.
#[test]
fn a_register_load_of_a_short_row_does_not_race_with_the_next_row() {
    let (both, row) =
        (format!("memref<64xi32, {UB}>"), format!("memref<32xi32, strided<[1], offset: ?>, {UB}>"));
    let function = format!(
        r#""func.func"() <{{sym_name = "f"}}> ({{
           ^bb0(%row: {row}, %zero: index):
           %v = "ave.hir.vload"(%row, %zero) <{{pattern = #ave.load_dist<NORM>}}> : ({row}, index) -> vector<64xi32>
           "func.return"() : () -> ()
           }}) {{hivm.vector_function}} : () -> ()"#
    );
    let view = |from: &str, ty: &str, offset: u32| {
        format!(
            r#""memref.subview"({from}) <{{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: {offset}>,
               static_sizes = array<i64: 32>, static_strides = array<i64: 1>}}> : ({ty})"#
        )
    };
    let (first, source) = (view("%both", &both, 0), view("%out", "!out", 0));
    let in_gm = format!("memref<32xi32, {GM}>");
    for (offset, status) in [(32, Status::Ok), (24, Status::Fault)] {
        let second = view("%both", &both, offset);
        let body = format!(
            r#"%both = "hivm.hir.pointer_cast"(%c0) <{{operandSegmentSizes = array<i32: 1, 0>}}> : (index) -> {both}
               %first = {first} -> {row}
               %second = {second} -> {row}
               %source = {source} -> {in_gm}
               "hivm.hir.load"(%source, %second) <{{operandSegmentSizes = array<i32: 1, 1>}}> : ({in_gm}, {row}) -> ()
               "func.call"(%first, %c0) <{{callee = @f}}> : ({row}, index) -> ()"#
        );
        let text = module("i32", &function, &body) + ON_A_950;
        assert_eq!(launch(&text, [1, 1], &[In(I32, vec![0.0; 32])]).0.status, status);
    }
}
