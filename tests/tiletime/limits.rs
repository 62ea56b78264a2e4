//! Past each limit of `tiletime_isa::limits` comes a refusal, within a cap on memory and processor time.

use tiletime::isa::limits::{FILE_BYTES, MODEL_FILE_BYTES, STATEMENTS, TENSOR_BYTES};

use crate::command::{Done, Folder, RELAY};

/// 1.5 GiB of address space and 20 seconds. A process that passes either is killed.
const CAPS: &str = "ulimit -v 1572864; ulimit -t 20";

#[track_caller]
fn assert_says(done: Done, status: i32, parts: &[&str]) {
    let text = done.out + &done.err;
    assert!(done.status == status && parts.iter().all(|part| text.contains(part)), "{text:.2000}");
}

fn run(kernel: &str) -> Done {
    Folder::with(&format!("tile 1\n{kernel}\n")).tiletime_after(CAPS, "run k.tile")
}

#[test]
fn large_files_are_refused_unread() {
    let folder = Folder::with(RELAY);
    for (name, limit, command, cause) in [
        ("big.tile", FILE_BYTES, "run ", "larger than 1 GiB"),
        ("big.mlir", FILE_BYTES, "run ", "larger than 1 GiB"),
        ("big.json", FILE_BYTES, "diff big.json ", "larger than 1 GiB"),
        ("PipeUtilization.csv", FILE_BYTES, "replay ", "larger than 1 GiB"),
        ("big.npy", TENSOR_BYTES, "run k.tile --arg x=", "larger than 16 GiB"),
        ("big.toml", MODEL_FILE_BYTES, "chips ", "at most 1 MiB"),
    ] {
        // It is all one hole, which takes no room on the disk.
        std::fs::File::create(folder.path(name)).unwrap().set_len(limit + 1).unwrap();
        assert_says(folder.tiletime_after(CAPS, &format!("{command}{name}")), 2, &[name, cause]);
    }
}

#[test]
fn deep_nesting_is_refused_in_every_format() {
    let deep = |open: &str| open.repeat(100_000);
    assert_says(run(&format!("const A = {}", deep("("))), 2, &["k.tile:2:", "nests more than 200"]);
    assert_says(run(&format!("const A = 1{}", deep("+ blocks"))), 2, &["nests more than 200"]);
    assert_says(run(&format!("vector {{\n{}", deep("if block > 0 {"))), 2, &["k.tile:3:", "100"]);

    let folder = Folder::with("");
    let module = "\"builtin.module\"() ({";
    for (name, text, command, status, cause) in [
        ("regions.mlir", deep(module), "run", 2, "more than 96 levels"),
        ("lists.mlir", format!("{module}}}) {{a = {}", deep("[")), "run", 2, "more than 96 levels"),
        (
            "k.json",
            format!("{{\"format\": 1, \"a\": {}{}}}", deep("["), deep("]")),
            "run",
            3,
            "200",
        ),
        ("m.toml", format!("format = 1\na = {}", deep("[")), "chips", 2, "m.toml:2"),
        ("trace.json", format!("[{{\"pid\": {}", deep("[")), "replay", 2, "recursion limit"),
    ] {
        folder.write(name, text);
        assert_says(folder.tiletime_after(CAPS, &format!("{command} {name}")), status, &[cause]);
    }
}

#[test]
fn large_tensors_and_grids_are_refused_before_memory_is_taken() {
    let many: String = (0..40).map(|n| format!("tensor t{n}: u8[512MiB]\n")).collect();
    for (declarations, cause) in [
        (&*many, "with `t32` the tensors to be made up need 16.5 GiB"),
        ("tensor a: f32[1GiB, 1GiB, 1GiB]", "the limit is 16 GiB"),
        ("tensor a: u8[8GiB]", "`a` needs 8 GiB; the limit is 16 GiB, or the host's memory"),
        ("workspace w: u8[8GiB]", "with `w` the workspaces need 8589934592 bytes"),
        ("workspace w: u8[17GiB]", "it must be from 0 to 17179869184"),
        ("blocks 16777217", "16777217 blocks are asked for; the most is 16777216"),
    ] {
        assert_says(run(&format!("{declarations}\nvector {{}}")), 2, &[cause]);
    }
    let recorded = "recorded chip=\"ascend950pr\", model=\"\", version=\"\"";
    let recording =
        format!("tensor x: u8\nvector {{\n}}\n{recorded}\nplace x, storage=0, offset=0");
    assert_says(run(&format!("{recording}, bytes=60GiB\nended {{\n}}")), 2, &["the host refuses"]);
    assert_says(run("buffer b: u8[15GiB] in UB\nvector {}"), 1, &["error[capacity]"]);
}

#[test]
fn long_programs_and_instructions_are_refused() {
    let long = format!("vector {{\n{}}}", "x=0\n".repeat(STATEMENTS));
    assert_says(run(&long), 2, &["more than 16777216 lines and statements"]);

    let doubling = (0..60).map(|n| format!("const A{} = A{n} + A{n}\n", n + 1));
    assert_says(run(&format!("param A0\n{}", String::from_iter(doubling))), 2, &["k.tile:"]);

    let copy = "tensor x: u8[32]\nbuffer b: u8[32] in UB\nvector { copy b, x, 32, rows=4194304, planes=5 }";
    assert_says(run(copy), 1, &["k.tile:4", "repeats more than any chip allows"]);
}

#[test]
fn a_full_disk_leaves_every_earlier_output_whole() {
    let folder = Folder::with(RELAY);
    let options = ["--json ", "--trace ", "--report ", "--record ", "--emit ", "--save y="];
    for option in options {
        folder.write("out.npy", "earlier");
        let done = folder
            .tiletime_after("trap '' XFSZ; ulimit -f 0", &format!("run k.tile {option}out.npy"));
        assert_says(done, 2, &["cannot write", "out.npy"]);
        assert_eq!(folder.read("out.npy"), b"earlier", "{option}");
        assert_eq!(folder.path("").read_dir().unwrap().count(), 2, "{option}");
    }
    // Where the signal is not ignored, it kills the process in the middle of its write.
    for option in options {
        let line = format!("run k.tile --arg n=4096 {option}out.npy");
        let killed = folder.tiletime_after("ulimit -c 0; ulimit -f 0", &line);
        assert_eq!((killed.status, folder.read("out.npy")), (-1, b"earlier".into()), "{option}");
    }
}
