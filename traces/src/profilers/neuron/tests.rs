//! Traces written here, record by record, in the layout that `ntff.rs` gives.

use proptest::prelude::*;
use tiletime_models::Chip;

use crate::profilers::{Contents, VendorError, find};
use crate::{Analyzer, Progress, Run};

const TENSOR: u8 = 0;
const VECTOR: u8 = 3;
const SYNC: u8 = 4;
const DMA: u8 = 5;
/// The chip's clock when the profiler's total begins, in nanoseconds.
const EPOCH: u64 = 7_000_000_000;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

fn integer(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn message(field: u64, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [varint(field << 3 | 2), varint(body.len() as u64), body].concat()
}

fn record(head: [u8; 8], ns: u64) -> Vec<u8> {
    [head, ((EPOCH + ns) * 1000).to_le_bytes()].concat()
}

/// A total of 20 us. From 10 us on: a trigger, a load of 3 us in two packets, and an addition of 1 us
/// that waits for it. Vector's clock is `skew` ns ahead.
fn trace(version: u8, skew: u64) -> Vec<u8> {
    // Each is an engine, an opcode, a semaphore to wait for, a start and an end.
    let program: [(u8, u8, u8, u64, u64); 7] = [
        (VECTOR, 0x41, 0, 0, 0),
        (SYNC, 0xa5, 0, 10_000, 10_100),
        (VECTOR, 0xa2, 0, 10_000, 10_010),
        (VECTOR, 0x41, 9, 14_000, 15_000),
        (TENSOR, 0xa6, 0, 19_990, 20_000),
        (VECTOR, 0xa6, 0, 19_990, 20_000),
        (SYNC, 0xa6, 0, 19_990, 20_000),
    ];
    let (mut code, mut instructions) = (<[Vec<u8>; 5]>::default(), Vec::new());
    for (engine, opcode, semaphore, start, end) in program {
        let words = &mut code[usize::from(engine)];
        let (position, mut word) = ((words.len() / 64) as u8, [0; 64]);
        (word[0], word[4], word[5], word[8]) = (opcode, semaphore.min(5), semaphore, 16);
        words.extend(word);
        let skew = if engine == VECTOR { skew } else { 0 };
        // The first instruction is never executed.
        for (kind, time) in [(0, start), (1, end)].into_iter().filter(|_| end > 0) {
            let head = [position, 1, 0, 0x80 + 4 * (engine + 1) + kind, 0, 0, 0, 0];
            instructions.extend(record(head, time + skew));
        }
    }
    let updates = record([9, 1, 0, 0x83 + 4 * (DMA + 1), 16, 0, 0, 0], 13_950);
    let packets = [(0, 5, 10_900), (0, 6, 12_900), (1, 5, 11_900), (1, 6, 13_900)]
        .map(|(engine, kind, time)| record([0, 16, 0, 0x80 + engine, 16 + kind, 0, 0, 0], time));

    let (mut core, mut records) = (integer(14, 20_000_000), Vec::new());
    for (engine, words) in (0..).zip(&code) {
        core.extend(message(
            4,
            &[&integer(1, engine), &integer(2, 256 * 64), &message(3, &[words])],
        ));
    }
    for (kind, section) in [(0, instructions), (1, updates), (4, packets.concat())] {
        let (offset, length) = (integer(5, records.len() as u64), integer(6, section.len() as u64));
        core.extend(message(6, &[&integer(1, kind), &offset, &length]));
        records.extend(section);
    }
    core.extend(message(7, &[&integer(2, 1), &message(4, &[b"qLoads"])]));
    let cores = message(4, &[&message(4, &[&message(1, &[&core])])]);
    let index = [cores, message(9, &[b"trn2.3xlarge"])].concat();
    let mut header = [0; 128];
    header[..8].copy_from_slice(&((index.len() as u64) << 8 | u64::from(version)).to_le_bytes());
    [&header[..], &index, &records].concat()
}

fn read(name: &str, bytes: &[u8], chip: &Chip) -> Result<(f64, Run), VendorError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let [source] = find(&folder.path().join(name))?.try_into().unwrap();
    let Contents::Neuron(profile) = source.read(None, &Progress::default())? else {
        panic!("this is from AWS's profiler")
    };
    let mut analyzer = Analyzer::with_timeline(1000);
    let mut run = Run::new(name, chip, profile.outcome(chip, &mut analyzer), Default::default());
    let timeline = analyzer.finish(&mut run, chip, None, &mut |_| None).unwrap();
    crate::write_trace(&mut std::io::sink(), &[(&run, &timeline)]).unwrap();
    Ok((profile.time_us, run))
}

fn trn2() -> Chip {
    Chip::load("trn2").unwrap()
}

#[test]
fn a_trace_gives_the_kernels_part_and_its_critical_path() {
    // 2,400 cycles are 1 us.
    for name in ["run.ntff", "renamed"] {
        let (time_us, run) = read(name, &trace(5, 0), &trn2()).unwrap();
        assert_eq!((time_us, run.cycles, run.instructions), (20.0, Some(12_000), 3));
        assert_eq!(["dma", "vector"].map(|pipe| run.pipes[pipe].busy_cycles), [7200, 2400]);
        assert_eq!(run.pipes["vector"].waiting_cycles["dma"], 9576);
        let path = run.analysis.unwrap().critical_path;
        let path: Vec<_> = path.iter().map(|part| (&*part.instruction, part.cycles)).collect();
        let expected = [("qLoads", 9120), ("tensor_tensor", 2400)];
        assert_eq!(path[..2], expected);
        assert_eq!(path[2..].iter().map(|part| part.1).collect::<Vec<_>>(), [240, 240]);
    }
}

#[test]
fn the_fuzzers_seed_is_this_trace() {
    assert!(trace(5, 0) == include_bytes!("../../../../fuzz/inputs/neuron_trace/seed.ntff"));
}

#[test]
fn an_engine_with_its_own_clock_is_brought_in_line() {
    let (_, run) = read("run.ntff", &trace(4, 1_500_000), &trn2()).unwrap();
    assert_eq!((run.cycles, run.pipes["vector"].busy_cycles), (Some(12_000), 2400));
}

#[test]
fn a_trace_that_is_cut_anywhere_is_refused() {
    let (whole, chip) = (trace(5, 0), trn2());
    for length in (0..whole.len()).step_by(13).chain([whole.len() - 1]) {
        let refusal = read("run.ntff", &whole[..length], &chip).unwrap_err();
        assert!(refusal.cause.contains("breaks off"), "{length}: {refusal}");
    }
    assert!(read("run.ntff", &trace(9, 0), &chip).unwrap_err().cause.contains("version 4 or 5"));
}

#[test]
fn damage_never_panics() {
    let (whole, chip) = (trace(5, 0), trn2());
    let changes = prop::collection::vec((0..whole.len(), any::<u8>()), 1..12);
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let outcome = runner.run(&changes, |changes| {
        let mut bytes = whole.clone();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        if let Ok((time_us, run)) = read("run.ntff", &bytes, &chip) {
            prop_assert!(run.cycles.unwrap() as f64 <= time_us * chip.clock_mhz + 1.0);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_summary_reads_the_same_in_each_form() {
    let text = "$ neuron-profile view\r\nn_6a9f\r\n    dma_active_time    5e-06\r\n    total_time   2.6e-05\r\n    \
        instance_type  trn2.3xlarge\r\n    vector_engine_active_time  2e-06\r\n    sync_engine_instruction_count 54";
    let fields = r#"{"total_time": 2.6e-5, "dma_active_time": 5e-6, "vector_engine_active_time": 2e-6,
        "sync_engine_instruction_count": 54, "instance_type": "trn2.3xlarge"}"#;
    let chip = trn2();
    let own_cycles = ((26.0 - chip.launch_us) * 2400.0).round() as u64;
    for form in
        [text, &format!(r#"{{"n_6a9f": {fields}}}"#), &format!(r#"{{"summary": [{fields}]}}"#)]
    {
        let (time_us, run) = read("saved", form.as_bytes(), &chip).unwrap();
        assert_eq!((time_us.round(), run.cycles, run.instructions), (26.0, Some(own_cycles), 54));
        assert_eq!(["dma", "vector"].map(|pipe| run.pipes[pipe].busy_cycles), [12_000, 4800]);
    }
    for (form, cause) in [
        (text.replace("2.6e-05", "soon"), "`total_time` is `soon`"),
        (text.replace("total_time", "total"), "has no `total_time`"),
        (format!("{text}\n{text}"), "holds 2 summaries"),
    ] {
        let refusal = read("saved", form.as_bytes(), &chip).unwrap_err();
        assert!(refusal.cause.contains(cause), "{refusal}");
    }
}
