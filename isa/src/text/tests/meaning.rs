//! What the conveniences of the text form stand for.

use super::parsed;
use crate::*;

const DECLARATIONS: &str = "tile 1
    param n: i32
    const ROWS = 4
    tensor x: f16[8, 16, 32]
    tensor packed: e2m1[8, 64]
    tensor flat: f32
    buffer b: f32[ROWS, 3] in UB copies 2";

fn value(text: &str) -> Expr {
    let program = parsed(&format!("{DECLARATIONS}\ncube {{ print {text} }}"));
    program.cores[0].body[0].expressions()[0].clone()
}

#[test]
fn literals_fold_with_the_usual_precedence() {
    for (text, expected) in [
        ("1 + 2 * 3 - 4", 3),
        ("1 << 2 + 1", 8),
        ("6 & 3 | 8 ^ 1", 11),
        ("-7 / 2", -3),
        ("floordiv(-7, 2)", -4),
        ("-7 % 2", -1),
        ("ceildiv(0, 4) + ceildiv(8, 4) * 10 + ceildiv(9, 4) * 100", 320),
        ("64KiB + 0x10 + 0b11 + 1_000", 65536 + 16 + 3 + 1000),
        ("2MiB +\n 1GiB", (2 << 20) + (1 << 30)),
        ("max(ROWS, 3) * sizeof(bf16)", 8),
        ("sizeof(b) + sizeof(packed)", 48 + 256),
        ("-9223372036854775808", i64::MIN),
    ] {
        assert_eq!(value(text), expected.into(), "{text}");
    }
    assert_eq!(value("1 / sqrt(16) + 2.5e-1"), 0.5_f32.into());
    assert_eq!(value("f16(-2)"), Expr::constant(DType::F16, 0xC000));
}

#[test]
fn literals_take_the_other_type_and_integers_widen() {
    let n = || Expr::read(DType::I32, VarId(0));
    assert_eq!(value("2 * n"), Expr::constant(DType::I32, 2) * n());
    assert_eq!(value("block + n"), Expr::from(Builtin::Block) + n().cast(DType::I64));
    assert_eq!(value("f16(n) * (n > 0 ? 1 : 0.5)").dtype, DType::F16);
}

#[test]
fn indices_count_elements_row_major() {
    let (x, b) = (Region::Tensor(0), Region::Buffer(0));
    assert_eq!(value("x[1, 2, 3]"), x.at((16 * 32 + 2 * 32 + 3) * 2));
    assert_eq!(value("x[1]"), x.at(16 * 32 * 2));
    assert_eq!(value("packed[1, 6]"), Region::Tensor(1).at(35));
    assert_eq!(value("flat[5] + 2"), Region::Tensor(2).at(20) + 2);
    // Each copy of 48 bytes starts on a 32-byte block.
    assert_eq!(value("b[1, 2, 1]"), b.at(64 + 7 * 4));
    assert_eq!(value("load(x[0])"), Expr::load(DType::F16, x.into(), Caching::Cached));
}

#[test]
fn buffers_follow_the_highest_one_of_their_memory() {
    let program = parsed(
        "tile 1
        buffer a: u8[1] in UB;  buffer b: u8[1] in UB
        buffer c: u8[1] in L1;  buffer d: u8[1] in L1
        buffer e: u8[1] in L0A copies 2;  buffer f: u8[1] in L0A
        buffer g: u8[40] in UB at 4KiB;  buffer h: u8[1] in UB at 64;  buffer i: u8[1] in UB",
    );
    let addresses = program.buffers.iter().map(|buffer| buffer.address.as_int().unwrap());
    assert_eq!(addresses.collect::<Vec<_>>(), [0, 32, 0, 512, 0, 2048, 4096, 64, 4160]);
}

#[test]
fn a_choice_wins_over_a_variable_unless_it_is_enclosed() {
    let program = parsed("tile 1; param M; cube { set_flag M > 1 ? M : FIX, (M), M }");
    let m = Expr::read(DType::I64, VarId(0));
    let from = m.clone().compare(CompareOp::Gt, 1).select(Pipe::M, Pipe::Fix);
    assert_eq!(program.cores[0].body[0].expressions(), [&from, &m, &m]);
}

#[test]
fn a_site_is_the_own_line_unless_one_is_given() {
    let program = parsed(
        "\u{feff}tile 1\r\ncube {\r\n\tbarrier M # why\r\n\tbarrier M @ \"k.py\":12\r\n\tset_flag M,\r\n\
         FIX, 0\r\n\tbarrier M @ 3\r\n\tbarrier M @ none\r\n}\r\n",
    );
    let site = |stmt: &Stmt| program.site(stmt.site).map_or(String::new(), Site::to_string);
    let sites: Vec<_> = program.cores[0].body.iter().map(site).collect();
    assert_eq!(sites, ["test.tile:3", "k.py:12", "test.tile:5", "k.py:3", ""]);
    assert_eq!(program.name, "test");
}
