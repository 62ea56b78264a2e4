//! `--emit`, `--dump` and `--trap-nan`.

use crate::command::Folder;

const PRODUCT: &str = "tile 1
tensor a: f16[32, 32]; tensor c: f32[32, 32]
buffer a1: f16[32, 32] in L1; buffer a0: f16[32, 32] in L0A; buffer b0: f16[32, 32] in L0B
buffer sums: f32[32, 32] in L0C
cube {
    nd2nz a1, a, f16, 32, 32, 64, 32; barrier_all
    load_tile a0, a1, f16, 2, 2, 2, 2; load_tile b0, a1, f16, 2, 2, 2, 2; barrier_all
    for k in 0..3 { mmad sums, a0, b0, 32, 32, 32, f16, f16, clear=k == 0; barrier_all }
    fixpipe c, sums, 32, 32, 32, 128
}
";

#[test]
fn a_dump_is_the_matrix_that_its_buffer_holds() {
    let folder = Folder::with(PRODUCT);
    let dumps = "--dump a1@k.tile:6 --dump sums@k.tile:8 --dump b0@k.tile:6";
    let done = folder.tiletime(&format!("run k.tile {dumps} --save a=a.npy --save c=c.npy"));
    assert_eq!(done.status, 0, "{}{}", done.out, done.err);
    assert_eq!(folder.read("a1.npy"), folder.read("a.npy"));
    assert_eq!(folder.read("sums.npy"), folder.read("c.npy"));
    assert!(done.err.contains("k.tile:6 does not use `b0`; these lines do: 7, 8"), "{}", done.err);
    assert_eq!(folder.tiletime("run k.tile --dump a1").status, 2);
}

#[test]
fn a_dump_takes_a_block_and_a_turn_and_lists_the_names_that_there_are() {
    let folder = Folder::with(
        "tile 1; buffer b: i32[8] in UB; buffer other: i32[8] in UB; blocks 3
        vector { for turn in 0..4 {
            vec_dup i32, b, i32(10 * block + turn), count=8; barrier V
        } }",
    );
    let run =
        |dump: &str| folder.tiletime(&format!("run k.tile --chip ascend910b1 --dump {dump}")).err;
    for (place, value) in [("", 3_i32), (",block=2", 23), (",turn=0", 0), (",block=1,turn=2", 12)] {
        assert_eq!(run(&format!("b@k.tile:3{place}")), "");
        assert!(folder.read("b.npy").ends_with(&value.to_le_bytes()), "{place}");
    }
    assert!(run("c@k.tile:3").contains("no buffer is called `c`; try `b`"));
    assert!(run("b@k.tile:3,turn=4").contains("only the turns 0 to 3"));
    assert!(run("b@k.tile:3,block=3").contains("never uses `b` in block 3"));
}

#[test]
fn an_emitted_program_gives_the_same_values() {
    let folder = Folder::with(PRODUCT);
    assert_eq!(folder.tiletime("run k.tile --emit out.tile --save c=first.npy").status, 0);
    assert_eq!(folder.tiletime("run out.tile --save c=second.npy").status, 0);
    assert_eq!(folder.read("first.npy"), folder.read("second.npy"));
}

#[test]
fn the_trap_names_the_operation_that_makes_an_infinity_and_spares_padding() {
    // The logarithm of 0 is infinite, and bytes that were never written read as 0.
    let cases = [
        ("ascend950pr", "simd { let v = vld.f32 b; v = vln.f32 v }", "`vln`"),
        ("ascend950pr", "simt(64) { store b[thread_x], ln(load(b[thread_x])) }", "thread 0"),
        ("ascend910b1", "vec_unary vln, f32, b, b, count=64", "`vec_unary`"),
    ];
    for (chip, work, maker) in cases {
        for (first, status) in [(0, 1), (1, 0)] {
            let start = format!("store b[0], f32({first}); barrier_all");
            let kernel = format!("tile 1\nbuffer b: f32[64] in UB\nvector {{\n{start}\n{work}\n}}");
            let done =
                Folder::with(&kernel).tiletime(&format!("run k.tile --chip {chip} --trap-nan"));
            assert_eq!(done.status, status, "{}{}", done.out, done.err);
            let message = format!("{maker} makes an infinity from finite values");
            assert_eq!(done.out.contains(&message) && done.out.contains("k.tile:5"), status == 1);
        }
    }
}
