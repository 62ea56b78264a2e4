//! `--record` and `replay` from the command, and the vendor's own files where they are at hand.

use std::path::Path;

use tiletime::vendor::{self, Contents, Trace};
use tiletime::{Chip, Code, Options, Progress, Status};

use crate::command::{Folder, RELAY};

const SOFTMAX: &str = include_str!("../../examples/tile/softmax.tile");

fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn a_recording_replays_plain_or_compressed_and_on_another_chip() {
    let folder = Folder::with(RELAY);
    let (_, elsewhere) = folder.results("run k.tile --chip ascend910b3");
    for name in ["r.tile", "r.tile.gz"] {
        let (_, run) = folder.results(&format!("run k.tile --no-checks --record {name}"));
        for command in ["replay", "run"] {
            let (done, again) = folder.results(&format!("{command} {name}"));
            assert_eq!((done.status, done.err.as_str()), (0, ""));
            assert_eq!(
                (again.cycles, again.recorded_cycles, &again.model),
                (run.cycles, run.cycles, &run.model)
            );
        }
        let (done, moved) = folder.results(&format!("replay {name} --chip ascend910b3"));
        assert_eq!((moved.cycles, moved.recorded_cycles), (elsewhere.cycles, run.cycles));
        assert!(moved.model != run.model && done.err.contains("recorded on ascend950pr"));
    }
    assert_eq!(folder.read("r.tile.gz")[..2], [0x1f, 0x8b]);
}

#[test]
fn an_edited_vector_table_retimes_recorded_functions() {
    let folder = Folder::with(SOFTMAX);
    folder.write(
        "slow.toml",
        "format = 1\nextends = \"ascend950pr\"\n[simd]\ndispatch_width = 1\n[simt]\nissue = 40\n",
    );
    let (_, run) = folder.results("run k.tile --record r.tile");
    let (_, slow) = folder.results("run k.tile --chip slow.toml");
    assert!(slow.cycles > run.cycles);
    assert_eq!(folder.results("replay r.tile --chip slow.toml").1.cycles, slow.cycles);
}

#[test]
fn an_edited_recording_is_checked() {
    let folder = Folder::with(RELAY);
    folder.results("run k.tile --record r.tile");
    let recorded = text(&folder, "r.tile");
    let kept = recorded.lines().filter(|line| !line.contains("_flag"));
    folder.write("e.tile", kept.map(|line| format!("{line}\n")).collect::<String>());
    let (done, run) = folder.results("replay e.tile");
    assert_eq!(
        (done.status, run.findings[0].code, run.findings[0].labels[0].site.line),
        (1, Code::Race, 12)
    );

    folder.write("e.tile", recorded.replacen("wait_flag", "wait_flog", 1));
    let line = 1 + recorded.lines().position(|line| line.contains("wait_flag")).unwrap();
    let done = folder.tiletime("replay e.tile");
    assert!(done.status == 2 && done.err.contains(&format!("e.tile:{line}:")), "{}", done.err);
}

#[test]
fn a_file_holds_several_launches_and_a_cut_one_is_named() {
    let folder = Folder::with(RELAY);
    folder.results("run k.tile --record r.tile");
    let recorded = text(&folder, "r.tile");
    folder.write("two.tile", recorded.clone() + &recorded[..recorded.rfind("copy").unwrap() + 9]);
    let done = folder.tiletime("replay two.tile --json out.json");
    let runs = tiletime::from_json(&text(&folder, "out.json")).unwrap();
    assert_eq!(runs.iter().map(|run| run.status).collect::<Vec<_>>(), [Status::Ok]);
    assert!(done.err.contains("breaks off in a launch of `relay`"), "{}", done.err);
    for eighths in 1..8 {
        folder.write("cut.tile", &recorded[..recorded.len() * eighths / 8]);
        let done = folder.tiletime("replay cut.tile");
        assert_eq!(done.status, 2, "{eighths}: {}{}", done.out, done.err);
    }
    assert!(folder.tiletime("replay k.tile").err.contains("`tiletime run` runs a program"));
}

#[test]
fn a_profile_is_compared_with_a_run() {
    let folder = Folder::with(RELAY);
    let (_, run) = folder.results("run k.tile");
    let cycles = 2 * run.cycles.unwrap();
    let headings = "block_id,sub_block_id,aiv_time(us),aiv_total_cycles,aiv_mte2_time(us),";
    folder.write("PipeUtilization.csv", format!("{headings}\n0,vector0,2,{cycles},1,\n"));
    let done = folder.tiletime("diff out.json PipeUtilization.csv");
    assert!(done.out.starts_with("relay: ") && done.out.contains("+100.0%"), "{}", done.out);
    assert_eq!(folder.tiletime("replay PipeUtilization.csv --retime").status, 2);
}

#[test]
fn a_trainium_trace_is_replayed_and_compared() {
    let folder = Folder::with(RELAY);
    let trace = include_bytes!("../../fuzz/inputs/neuron_trace/seed.ntff");
    folder.write("run.ntff", trace);
    folder.write("cut.ntff", &trace[..trace.len() - 5]);
    folder.write("summary.json", br#"{"n_1": {"total_time": 3e-5, "instance_type": "trn2"}}"#);
    let (done, run) = folder.results("replay run.ntff --trace t.json --report r.html");
    assert_eq!(
        (done.status, &*run.chip, run.time_us, run.launch_us),
        (0, "trn2", Some(20.0), 15.0)
    );
    assert!(text(&folder, "t.json").contains("tensor_tensor") && !folder.read("r.html").is_empty());
    let compared = folder.tiletime("diff run.ntff summary.json");
    assert!(compared.out.contains("20.00 us -> 30.00 us"), "{}", compared.out);
    assert!(compared.out.contains("note: a summary does not say when"), "{}", compared.out);
    let refused = ["replay run.ntff --retime", "replay run.ntff --chip ascend910b1"];
    for command in ["replay cut.ntff", "diff run.ntff cut.ntff"].into_iter().chain(refused) {
        assert_eq!(folder.tiletime(command).status, 2, "{command}");
    }
}

fn read(path: &Path) -> Result<Vec<Contents>, vendor::VendorError> {
    vendor::find(path)?.iter().map(|source| source.read(None, &Progress::default())).collect()
}

fn trace(path: &Path) -> Trace {
    let Ok([Contents::Trace(trace)]) = <[_; 1]>::try_from(read(path).unwrap()) else {
        panic!("it is one trace")
    };
    trace
}

#[test]
#[ignore = "needs the outside files in ../shared"]
fn every_vendor_file_opens_or_is_refused_with_its_reason() {
    let mut pending = vec![crate::outside("traces")];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.file_name().unwrap().to_string_lossy();
        let is_known =
            ["instr_", "trace", "PipeUtilization"].iter().any(|part| name.contains(part));
        match read(&path) {
            Ok(_) => assert!(is_known, "{name}"),
            Err(refusal) => assert!(!is_known && refusal.cause.starts_with("this "), "{refusal}"),
        }
    }
}

#[test]
#[ignore = "needs the outside files in ../shared"]
fn vendor_totals_agree_with_their_index() {
    let folder = crate::outside("traces");
    let index = std::fs::read_to_string(folder.join("INDEX.csv")).unwrap();
    for name in ["910b-gemv-2aiv", "950-triton-mask", "910b-dump2trace-4core"] {
        let (row, trace) =
            (index.lines().find(|row| row.starts_with(name)).unwrap(), trace(&folder.join(name)));
        let totals = format!(",{},{},", trace.instructions(), trace.cycles());
        assert!(
            row.contains(&totals) && trace.warnings.is_empty(),
            "{name}: {totals} {:?}",
            trace.warnings
        );
    }
}

#[test]
#[ignore = "needs the outside files in ../shared"]
fn vendor_traces_are_predicted_blind() {
    let folder = crate::outside("traces");
    let working: [(&str, &[&str], f64); 2] = [
        ("910b-gemv-2aiv", &["core0.veccore0", "core0.veccore1"], 0.05),
        ("950-triton-mask", &["core0.veccore0"], 0.15),
    ];
    for (name, cores, tolerance) in working {
        let mut trace = trace(&folder.join(name));
        let chip = Chip::load(trace.default_chip()).unwrap();
        let run = vendor::retimed(&trace, &chip, &Options::default()).unwrap();
        let rows = &run.comparison.as_ref().unwrap().cores;
        for core in cores {
            let row = rows.iter().find(|row| row.name == *core).unwrap();
            assert!(
                (row.cycles as f64 / row.recorded_cycles as f64 - 1.0).abs() < tolerance,
                "{name}: {row:?}"
            );
        }
        trace.change_times(|time| time.wrapping_mul(0x9e37_79b9) % 100_003);
        let scrambled = vendor::retimed(&trace, &chip, &Options::default()).unwrap();
        assert_ne!(scrambled.recorded_cycles, run.recorded_cycles);
        assert_eq!((scrambled.cycles, &scrambled.pipes), (run.cycles, &run.pipes));
    }
}
