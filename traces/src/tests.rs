use std::time::Duration;

use serde_json::json;
use tiletime_isa::{
    Code, CoreKind, Finding, MemoryUse, Outcome, Pipe, PipeUse, Site, Space, Status, Unsupported,
};
use tiletime_models::Chip;

use crate::*;

fn site(line: u32) -> Site {
    Site { file: "<cell>".into(), line }
}

fn racy_run() -> Run {
    let race = Finding::error(Code::Race, "V reads `x` while MTE2 writes it")
        .at(Some(&site(3)), "the read")
        .at(Some(&site(2)), "the write")
        .help("add a flag");
    let pipe = |pipe, busy_cycles| PipeUse { core: CoreKind::Vector, pipe, busy_cycles };
    let outcome = Outcome {
        status: Status::Fault,
        cycles: Some(3300),
        blocks: 8,
        warm: false,
        instructions: 56,
        pipes: vec![pipe(Pipe::Mte2, 330), pipe(Pipe::Mte3, 0), pipe(Pipe::V, 1650)],
        memories: vec![MemoryUse { space: Space::Ub, peak_bytes: 63488, capacity_bytes: 253952 }],
        findings: vec![race],
        assumptions: vec![],
        numerics: None,
        printed: vec![],
        unsupported: None,
    };
    let chip =
        Chip { launch_us: 0.75, cold_us_per_group: 0.0, ..Chip::load("ascend950pr").unwrap() };
    Run::new("vadd", &chip, outcome, Duration::from_millis(4))
}

#[test]
fn assumptions_are_stored_and_summarised() {
    let assumption = tiletime_isa::Assumption::new("sums are rounded once", [2, 3, 5, 8].map(site));
    let run = Run { assumptions: vec![assumption], ..racy_run() };
    let text = to_json(std::slice::from_ref(&run));
    let file: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(file["runs"][0]["assumptions"][0]["sites"][1], json!({"file": "<cell>", "line": 3}));
    assert_eq!(from_json(&text).unwrap()[0], run);
    let summary = Printer::new(false).summary(&run);
    assert!(summary.contains("1 error, 1 assumption\n"), "{summary}");
    let line = "  assumed: sums are rounded once (<cell>:2, <cell>:3, <cell>:5 and 1 more)\n";
    assert!(summary.contains(line), "{summary}");
}

#[test]
fn json_has_the_published_fields() {
    let file: serde_json::Value = serde_json::from_str(&to_json(&[racy_run()])).unwrap();
    let expected = json!({"format": 1, "runs": [{
        "kernel": "vadd", "chip": "ascend950pr", "status": "fault",
        "cycles": 3300, "time_us": 2.75, "time_us_range": null, "launch_us": 0.75,
        "model": racy_run().model, "version": env!("CARGO_PKG_VERSION"),
        "blocks": 8, "instructions": 56, "host_seconds": 0.004,
        "pipes": {
            "vector.MTE2": {"busy_cycles": 330},
            "vector.MTE3": {"busy_cycles": 0},
            "vector.V": {"busy_cycles": 1650},
        },
        "memories": {"UB": {"peak_bytes": 63488, "capacity_bytes": 253952}},
        "findings": [{
            "code": "race", "severity": "error", "message": "V reads `x` while MTE2 writes it",
            "sites": [
                {"file": "<cell>", "line": 3, "label": "the read"},
                {"file": "<cell>", "line": 2, "label": "the write"},
            ],
            "notes": [], "help": "add a flag", "count": 1,
        }],
        "assumptions": [],
    }]});
    assert_eq!(file, expected);
}

#[test]
fn json_reads_back() {
    let chip = Chip::load("ascend910b1").unwrap();
    let refused = Unsupported { what: "`call_extern`".into(), site: Some(site(7)) };
    let runs =
        [racy_run(), Run::unsupported("k", &chip, refused), Run::not_compiled("\"", &chip, "no")];
    assert_eq!(from_json(&to_json(&runs)).unwrap(), runs);
    assert!(to_json(&runs[1..]).contains("\"cycles\": null"));
}

#[test]
fn other_files_are_refused() {
    assert!(matches!(from_json(r#"{"format": 2, "runs": 5}"#), Err(ResultsError::Format(2))));
    let error = from_json("{\"format\": 1,\n\"runs\": [{}]}").unwrap_err().to_string();
    assert!(error.contains("missing field `kernel` at line 2"), "{error}");
}

#[test]
fn the_summary_shows_time_use_and_source_lines() {
    let mut printer = Printer::new(false);
    printer.add_source("<cell>", "def k():\r\n    load(x)\r\n    add(x)\r\n");
    let expected = "\
vadd on ascend950pr: 3,300 cycles, 2.75 us with launch, 8 blocks, 1 error
  vector.V     ##########..........  50%  1,650 cycles busy
  vector.MTE2  ##..................  10%  330 cycles busy
  UB           #####...............  25%  62 KiB of 248 KiB

error[race]: V reads `x` while MTE2 writes it
 --> <cell>:3:5
  |
2 |     load(x)
  |     ------- the write
3 |     add(x)
  |     ^^^^^^ the read
  |
  = help: add a flag
";
    assert_eq!(printer.summary(&racy_run()), expected);
}

#[test]
fn a_missing_source_loses_no_line_or_label() {
    let text = Printer::new(false).summary(&racy_run());
    assert!(text.contains("<cell>:3: the read") && text.contains("<cell>:2: the write"), "{text}");
}

#[test]
fn only_the_printer_emits_escape_codes() {
    let mut run = racy_run();
    run.kernel.push_str("\x1b[2J");
    run.printed.push("\x1b[2J".into());
    run.findings[0].message.push('\x1b');
    run.findings[0].notes.push("\x1b[2J".into());
    assert!(!Printer::new(false).summary(&run).contains('\x1b'));
    assert!(Printer::new(true).summary(&racy_run()).contains("\x1b[1;31m1 error"));
}

#[test]
fn figures_are_formatted_for_people() {
    assert_eq!([0, 999, 1_002_030].map(format_count), ["0", "999", "1,002,030"]);
    assert_eq!([32, 1536, 3 << 30].map(format_bytes), ["32 B", "1.5 KiB", "3 GiB"]);
}
