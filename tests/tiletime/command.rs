//! The command's exit statuses, messages and files.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tiletime::{Run, Status};

const BINARY: &str = env!("CARGO_BIN_EXE_tiletime");
const GEMM: &str = include_str!("../../examples/compiled/gemm.json");

pub const RELAY: &str = "tile 1
kernel relay
param n = 128
tensor x: f32[n]
tensor y: f32[n]
buffer staged: f32[64] in UB
blocks n / 64
vector {
    copy staged, x[block * 64], 256
    set_flag MTE2, MTE3, 0
    wait_flag MTE2, MTE3, 0
    copy y[block * 64], staged, 256
}
";

/// A working folder that holds `k.tile`.
pub struct Folder(TempDir);

pub struct Done {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(kernel: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("k.tile", kernel);
        folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a command line, with no Python to be found.
    pub fn tiletime(&self, line: &str) -> Done {
        self.finish(&mut Command::new(BINARY), line)
    }

    /// The same after a shell has set limits. The status is -1 if a signal ended it.
    #[cfg(target_os = "linux")]
    pub fn tiletime_after(&self, setup: &str, line: &str) -> Done {
        let script = format!("{setup}; exec \"$@\"");
        self.finish(Command::new("/bin/sh").args(["-c", &script, "sh", BINARY]), line)
    }

    fn finish(&self, command: &mut Command, line: &str) -> Done {
        command.args(line.split(' ')).current_dir(&self.0).env("PATH", self.0.path());
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Done { status: output.status.code().unwrap_or(-1), out, err }
    }

    pub fn results(&self, line: &str) -> (Done, Run) {
        let done = self.tiletime(&format!("{line} --json out.json"));
        assert_ne!(done.status, 2, "{}", done.err);
        let runs = tiletime::from_json(std::str::from_utf8(&self.read("out.json")).unwrap());
        let [run] = runs.unwrap().try_into().unwrap();
        (done, run)
    }
}

#[test]
fn a_clean_run_exits_0_with_a_summary_and_results() {
    let (done, run) = Folder::with(RELAY).results("run k.tile --chip Ascend950DT --arg n=0x100");
    assert_eq!((done.status, done.err.as_str()), (0, ""));
    assert!(done.out.starts_with("relay on ascend950dt: ") && done.out.contains("no findings"));
    assert!(done.out.contains("256 B of 248 KiB") && !done.out.contains('\x1b'), "{}", done.out);
    assert_eq!((run.status, run.blocks, run.instructions), (Status::Ok, 4, 16));
}

#[test]
fn a_fault_exits_1_and_quotes_its_lines() {
    let folder = Folder::with(&RELAY.replace("set_flag", "#").replace("wait_flag", "#"));
    let (done, run) = folder.results("run k.tile");
    assert_eq!((done.status, run.status), (1, Status::Fault));
    assert!(
        done.out.contains("error[race]") && done.out.contains("12 |     copy y["),
        "{}",
        done.out
    );
    assert_eq!(folder.tiletime("run k.tile --no-checks").status, 0);
}

#[test]
fn a_deadlock_has_no_cycles_and_keeps_earlier_outputs() {
    let folder = Folder::with(&RELAY.replace("set_flag", "#"));
    folder.write("y.npy", "earlier");
    let (done, run) = folder.results("run k.tile --save y=y.npy");
    assert_eq!(
        (done.status, run.status, run.cycles, run.time_us),
        (1, Status::Deadlock, None, None)
    );
    assert_eq!(folder.read("y.npy"), b"earlier");
}

#[test]
fn what_is_not_modelled_exits_3_with_its_line() {
    let folder = Folder::with("");
    folder.write("gemm.json", GEMM.replace("tl.ascend_gemm_l1", "tl.ascend_teleport"));
    let (done, run) = folder.results("run gemm.json");
    assert_eq!((done.status, run.status), (3, Status::Unsupported));
    for part in ["teleport", "is not modelled", "examples/tilelang/gemm.py:"] {
        assert!(done.out.contains(part), "{}", done.out);
    }
}

#[test]
fn tensors_go_in_and_out_of_files_and_set_dimensions() {
    let folder = Folder::with(RELAY);
    let saves = "--save x=x.npy --save y=y.npy --save x=both.safetensors --save y=both.safetensors";
    assert_eq!(folder.tiletime(&format!("run k.tile --arg n=192 {saves}")).status, 0);
    assert_eq!(folder.read("x.npy").len(), 128 + 192 * 4);
    assert_eq!(folder.read("x.npy"), folder.read("y.npy"));

    let (_, run) = folder.results("run k.tile --arg x=both.safetensors --save y=again.npy");
    assert_eq!((run.blocks, folder.read("again.npy")), (3, folder.read("x.npy")));

    let (_, run) = folder.results("run k.tile --arg x=x.npy --grid 1,2 --save y=part.npy");
    let (part, whole) = (folder.read("part.npy"), folder.read("x.npy"));
    assert!(run.blocks == 2 && part[..640] == whole[..640] && part != whole);
}

#[test]
fn cycles_do_not_depend_on_what_is_computed() {
    let folder = Folder::with(RELAY);
    let cycles = |option| folder.results(&format!("run k.tile {option}")).1.cycles.unwrap();
    for option in ["--timing-only", "--no-checks", "--threads 2"] {
        assert_eq!(cycles(option), cycles("--threads 1"), "{option}");
    }
}

#[test]
fn bad_input_exits_2_with_its_place_and_cause_and_writes_nothing() {
    let folder = Folder::with(RELAY);
    assert_eq!(folder.tiletime("run k.tile --save x=x.npy").status, 0);
    folder.write("typo.tile", RELAY.replace("set_flag", "set_flg"));
    folder.write("binary.tile", b"tile 1\n\xff");
    folder.write("bare.tile", "tile 1\nparam k\ntensor p: f32\nvector {}");
    folder.write("half.tile", RELAY.replace("x: f32", "x: f16"));
    folder.write("cut.npy", &folder.read("x.npy")[..200]);
    folder.write("chip.toml", "format = 1\nextends = \"ascend950pr\"\ngroups = 0\n");
    folder.write("other.json", "{\"format\": 1,\n");
    folder.write("s.py", "");
    folder.write("out.json", "earlier");
    let cases = [
        ("absent.tile", "cannot read absent.tile"),
        ("k.txt", "a kernel is a .tile, .json or .mlir file"),
        ("typo.tile", "typo.tile:10:5: "),
        ("binary.tile", "binary.tile:2: the text is not UTF-8"),
        ("other.json", "other.json: "),
        ("k.tile --chip h100", "unknown chip `h100`"),
        ("k.tile --chip chip.toml", "chip.toml:3: `groups`: must be from 1"),
        ("k.tile --arg m=1", "no parameter `m`; it takes tensor `x`, tensor `y`, scalar `n`"),
        ("k.tile --arg n", "expected a name, `=` and a value"),
        ("k.tile --arg n=many", "`n` takes a number, not `many`"),
        ("k.tile --arg n=1.5", "`n` takes i64, but got the float 1.5"),
        ("k.tile --arg n=64 --arg n=64", "gives `n` twice"),
        ("k.tile --arg n=-64", "`x` would have a dimension of -64"),
        ("k.tile --arg n=1000000000000", "the limit is 16 GiB"),
        ("k.tile --arg n=64 --arg x=x.npy", "`x` takes the shape [64], but got [128]"),
        ("k.tile --arg x=cut.npy", "cut.npy: the shape [128] needs 512 bytes"),
        ("k.tile --arg x=3", "a tensor is a .npy or a .safetensors file"),
        ("half.tile --arg x=x.npy", "`x` takes f16, but got f32"),
        ("bare.tile", "the scalar `k` needs a value"),
        ("bare.tile --arg k=1", "the tensor `p` needs an array"),
        ("k.tile --grid 1,2,3,4", "one to three whole numbers"),
        ("k.tile --threads 0", "--threads"),
        ("k.tile --save n=n.npy", "no tensor `n`"),
        ("k.tile --save x=a.npy --save y=a.npy", "can hold one tensor only"),
        ("k.tile --save y=absent/y.npy", "cannot write absent/y.npy"),
        ("k.tile --save y=y.npy --timing-only", "cannot be used with"),
        ("k.tile --record ./k.tile", "./k.tile is also the input"),
        ("k.tile --trace out.json", "out.json is also another output"),
        ("k.tile -- extra", "are for scripts"),
        ("s.py --grid 4", "are for kernel files"),
        ("s.py", "python3 -m pip install"),
    ];
    for (line, cause) in cases {
        let done = folder.tiletime(&format!("run --json out.json {line}"));
        assert!(done.status == 2 && done.err.contains(cause), "{line}: {}", done.err);
        assert_eq!((done.out.as_str(), folder.read("out.json")), ("", b"earlier".into()), "{line}");
    }
}

#[cfg(unix)]
#[test]
fn a_script_is_handed_to_python_with_the_whole_command_line() {
    let folder = Folder::with("");
    folder.write("s.py", "");
    // As `python3 -c ...` and `python3 -m ...`, `echo` prints what an interpreter would be given.
    std::os::unix::fs::symlink("/bin/echo", folder.0.path().join("python3")).unwrap();
    let done = folder.tiletime("run s.py --no-checks -- --size 3");
    assert_eq!(done.out, "-m tiletime run s.py --no-checks -- --size 3\n");
}

#[test]
fn chips_are_listed_and_shown_with_their_sources() {
    let folder = Folder::with("");
    let row = |text: &str, first: &str| {
        let line = text.lines().find(|line| line.starts_with(first)).unwrap();
        line.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let listed = row(&folder.tiletime("chips").out, "ascend910b4 ");
    assert!(listed.starts_with("ascend910b4 20 cube + 40 vector 1650 192 KiB 96 MiB 32 GiB"));

    folder.write("mine.toml", "format = 1\nextends = \"ascend950pr\"\ngroups = 3\n");
    let shown = folder.tiletime("chips mine.toml").out;
    assert_eq!(row(&shown, "groups"), "groups 3 set at mine.toml:3");
    assert_eq!(row(&shown, "clock_mhz"), "clock_mhz 1650 documented: ini");
    assert!(row(&shown, "ini").contains("platform_config"));
    assert_eq!(folder.tiletime("chips h100").status, 2);
}

#[test]
fn the_readmes_compiled_kernel_runs_clean() {
    let folder = Folder::with("");
    folder.write("gemm.json", GEMM);
    let (done, run) = folder.results("run gemm.json --timing-only");
    assert_eq!((done.status, run.status), (0, Status::Ok), "{}", done.out);
    assert!(run.pipes["cube.M"].busy_cycles > 0);
}

#[test]
fn a_selection_of_no_launch_keeps_the_earlier_files() {
    let folder = Folder::with(RELAY);
    for option in ["--trace", "--report", "--record"] {
        folder.write("out", "earlier");
        let done = folder.tiletime(&format!("run k.tile --kernel rlay {option} out"));
        assert!(done.err.contains("no launch") && folder.read("out") == b"earlier", "{option}");
    }
}

#[test]
fn files_from_windows_with_any_names_give_the_same_results() {
    let folder = Folder::with(RELAY);
    let (_, clean) = folder.results("run k.tile --chip ascend910b3 --record r.tile");
    let resave = |name: &str, text: &[u8]| {
        let text = str::from_utf8(text).unwrap().replace('\n', "\r\n").replace("    ", "\t");
        folder.write(name, format!("\u{feff}{text}"));
    };
    resave("内核.TILE", RELAY.replace("staged", "`缓冲区`").as_bytes());
    resave("模型.toml", b"format = 1\nextends = \"Ascend910B3\"\n");
    resave("记录.tile", &folder.read("r.tile"));
    resave("结果.json", &folder.read("out.json"));
    assert_eq!(folder.tiletime("diff out.json 结果.json --fail-above 0").status, 0);
    for line in ["run 内核.TILE --chip 模型.toml", "run 记录.tile", "replay 记录.tile"] {
        let (done, run) = folder.results(line);
        assert_eq!((done.status, run.cycles), (0, clean.cycles), "{line}: {}", done.err);
    }
}
