//! Small logs of our own, in each format.

use std::io::Write;
use std::path::Path;

use tiletime_isa::Pipe;
use tiletime_isa::instr::Opcode;
use tiletime_isa::recording::{Entry, Work};
use tiletime_models::Chip;

use super::*;
use crate::Progress;

/// Start, finish, address, pipe and text: a load, then a loop of two turns, a jump and a store.
const CALLS: [(u64, u64, u64, &str, &str); 12] = [
    (100, 101, 0x100, "SCALAR", "MOV_XD_IMM  XD:X1=0x40, IMM:0x40, "),
    (
        102,
        400,
        0x104,
        "MTE2",
        "MOV_OUT_TO_UB  Src:OUT, Dst:UB, XD:X1=0x40, XN:X2=0x5000, XM:X3=0x300080020,  id: 1",
    ),
    (103, 400, 0x108, "MTE2", "SET_FLAG  PIPE:MTE2, TRIGGER PIPE:VEC, FLAG ID:1, "),
    (104, 401, 0x10c, "VEC", "WAIT_FLAG  PIPE:MTE2, TRIGGER PIPE:VEC, FLAG ID:1, "),
    (105, 105, 0x110, "FC", "LOOP  Total Iter Num:2"),
    (
        402,
        430,
        0x114,
        "VEC",
        "VADD  XD:X1=0x40, XN:X1=0x40, XM:X4=0x400, XT:X5=0x200080808010101, Dtype:F16, Id:6",
    ),
    (106, 106, 0x118, "FC", "ENDLOOP  Iter:1"),
    (
        404,
        432,
        0x114,
        "VEC",
        "VADD  XD:X1=0x800, XN:X1=0x40, XM:X4=0x400, XT:X5=0x200080808010101, Dtype:F16, Id:8",
    ),
    (112, 112, 0x118, "FC", "ENDLOOP  Iter:2"),
    (113, 113, 0x11c, "FC", "JUMP  Target PC:0x80"),
    (119, 433, 0x80, "ALL", "BAR  PIPE:ALL"),
    (434, 434, 0x84, "FC", "END  "),
];

/// A log in the order of its times: those of the finishes, or else of the starts.
fn log(finishes: bool) -> String {
    let mut calls = CALLS.map(|(start, finish, pc, pipe, text)| {
        (if finishes { finish } else { start }, pc, pipe, text)
    });
    calls.sort_by_key(|call| call.0);
    let line = |(cycle, pc, pipe, text)| {
        format!("[info] [{cycle:08}] (PC: {pc:#010x}) {pipe:<8} : (Binary: 0x00000000) {text}\n")
    };
    calls.map(line).concat()
}

fn read_files(files: &[(&str, &[u8])], opened: &str) -> Result<Contents, VendorError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let [source] = find(&folder.path().join(opened))?.try_into().unwrap();
    source.read(None, &Progress::default())
}

fn trace(files: &[(&str, &[u8])]) -> Trace {
    match read_files(files, "").unwrap() {
        Contents::Trace(trace) => trace,
        _ => panic!("this is a trace"),
    }
}

fn pair(finishes: &[u8], starts: &[u8]) -> Trace {
    trace(&[
        ("dump/core3.veccore1.instr_log.dump", finishes),
        ("dump/core3.veccore1.instr_popped_log.dump", starts),
    ])
}

fn addresses(trace: &Trace) -> Vec<u64> {
    trace.cores[0].calls().map(|(index, _)| trace.cores[0].instructions[index].pc).collect()
}

fn assert_whole(trace: &Trace) {
    assert_eq!((trace.instructions(), trace.cycles()), (12, 334));
    assert_eq!(addresses(trace), CALLS.map(|call| call.2));
    assert_eq!(
        (trace.cores[0].name.to_string().as_str(), &trace.warnings[..]),
        ("core3.veccore1", &[][..])
    );
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_gives_the_same_trace() {
    assert_whole(&pair(log(true).as_bytes(), &gzip(&log(false))));
    type Fields = fn(u64, u64, u64, &str, &str, &str) -> String;
    let events = |event: Fields| {
        let each = CALLS.map(|(start, finish, pc, pipe, text)| {
            let (name, detail) = text.split_once(' ').unwrap();
            format!(
                r#"{{"ph": "X", "name": "{name}", {}}}"#,
                event(start, finish - start, pc, pipe, detail, name)
            )
        });
        format!(r#"{{"traceEvents": [{}]}}"#, each.join(","))
    };
    let cycles = events(|ts, dur, pc, pipe, detail, _| {
        format!(
            r#""ts": {ts}, "dur": {dur}, "pid": "core3_veccore1", "tid": "{pipe}", "args": {{"addr": "{pc:#x}", "detail": "{detail}"}}"#
        )
    });
    assert_whole(&trace(&[("dump2trace_core3.json", cycles.as_bytes())]));
    let microseconds = events(|ts, dur, pc, pipe, detail, name| {
        let pid = [("SCALAR", 10), ("VEC", 30), ("MTE2", 60), ("FC", 90), ("ALL", 100)]
            .iter()
            .find(|it| it.0 == pipe)
            .unwrap()
            .1;
        // A set is one cycle long, here at 2000 MHz, which is not the clock that the reader assumes.
        let (ts, dur) = (ts as f64 / 2e3, if name == "SET_FLAG" { 1.0 } else { dur as f64 } / 2e3);
        let detail = detail.replace(' ', "");
        format!(
            r#""ts": {ts}, "dur": {dur}, "pid": {pid}, "tid": 1, "args": {{"pc_addr": "{pc:#x}", "detail": "{detail}"}}"#
        )
    });
    assert_whole(&trace(&[("simulator/core3.veccore1/trace.json", microseconds.as_bytes())]));
}

#[test]
fn operands_are_decoded() {
    let trace = pair(log(true).as_bytes(), log(false).as_bytes());
    let (recording, notes) = trace.recording(&Chip::load("ascend910b1").unwrap()).unwrap();
    let issued =
        recording.tapes.values().flat_map(|tape| tape.iter()).filter_map(|entry| match entry {
            Entry::Issue(issued) => Some(issued),
            _ => None,
        });
    let issued: Vec<_> = issued.collect();
    use Opcode::*;
    let opcodes: Vec<_> = issued.iter().map(|issued| issued.opcode).collect();
    assert_eq!(opcodes, [BurstCopy, SetFlag, WaitFlag, VectorBinary, VectorBinary, BarrierAll]);
    // Two bursts of 8 blocks, with 3 blocks between them at the source.
    assert_eq!(issued[0].operands[2..6], [256, 2, 256, 352]);
    assert_eq!(issued[2].operands[..], [Pipe::Mte2 as i64, Pipe::V as i64, 1]);
    assert_eq!(issued[4].operands[2] - issued[3].operands[2], 0x800 - 0x40);
    assert_eq!((recording.head.views[0].bytes, notes.len()), (0x5000 + 352 + 256, 0));
}

#[test]
fn scrambled_times_give_the_same_recording() {
    let (mut trace, chip) =
        (pair(log(true).as_bytes(), log(false).as_bytes()), Chip::load("ascend910b1").unwrap());
    let before = trace.recording(&chip).unwrap();
    trace.change_times(|time| time * 7919 % 1009);
    assert_ne!(trace.cycles(), 334);
    assert_eq!(trace.recording(&chip).unwrap(), before);
}

#[test]
fn recorded_times_add_up_by_pipe() {
    let (trace, mut tally) = (pair(log(true).as_bytes(), log(false).as_bytes()), Tally::default());
    trace.events(&mut [&mut tally]);
    let busy = |pipe| {
        trace.outcome(&tally).pipes.iter().find(|used| used.pipe == pipe).unwrap().busy_cycles
    };
    assert_eq!((busy(Pipe::Mte2), busy(Pipe::V)), (400 - 102, 432 - 402));
}

#[test]
fn a_log_cut_anywhere_gives_what_it_holds() {
    let (finishes, chip) = (log(true), Chip::load("ascend910b1").unwrap());
    for cut in (100..finishes.len() - 1).step_by(7) {
        let trace = pair(&finishes.as_bytes()[..cut], log(false).as_bytes());
        let whole = finishes[..cut].matches('\n').count() as u64;
        assert!((whole..=whole + 1).contains(&trace.instructions()), "at byte {cut}");
        assert_eq!(
            trace.warnings.iter().any(|warning| warning.contains("breaks off")),
            !finishes[..cut].ends_with('\n')
        );
        trace.events(&mut [&mut Tally::default()]);
        trace.recording(&chip).unwrap();
    }
    let packed = gzip(&finishes.repeat(50));
    let trace = pair(&packed[..packed.len() - 12], log(false).as_bytes());
    assert!(
        trace.instructions() >= 12 && trace.warnings[0].contains("breaks off"),
        "{:?}",
        trace.warnings
    );
}

#[test]
fn a_wait_for_a_missing_core_is_dropped_and_noted() {
    let text = log(true).replace("JUMP  Target PC:0x80", "WAIT_FLAG_DEVI  UIMM:0x1, ");
    let (_, notes) =
        pair(text.as_bytes(), b"").recording(&Chip::load("ascend910b1").unwrap()).unwrap();
    assert!(
        notes[0].starts_with("core3.veccore1 waits 1 time(s) for a partner core that is missing"),
        "{notes:?}"
    );
}

#[test]
fn an_unknown_instruction_is_refused_by_name_and_address() {
    let trace = pair(log(true).replace("VADD", "VNEW").as_bytes(), b"");
    let refusal = trace.recording(&Chip::load("ascend910b1").unwrap()).unwrap_err().to_string();
    assert!(refusal.starts_with("PC 0x114: the vendor's instruction `VNEW "), "{refusal}");
}

#[test]
fn the_950_is_ordered_by_id_and_sized_by_its_side_log() {
    let lines = [
        (9, "RVECEX", 0x204, 0x8420_0000_u32, 4, "RV_VEXP Dtype: F32"),
        (8, "RVECLD", 0x200, 0x0400_0000, 3, "RV_VLDI"),
        (5, "MTE2", 0x100, 0, 0, "MOV_SRC_TO_DST_ALIGNv2   id: 2"),
        (10, "RVECSU", 0x208, 0, 5, "RV_SEND"),
        (11, "PUSHQ", 0x104, 0, 1, "VF  , vf_execute_time: 6"),
    ];
    let text = lines.map(|(cycle, pipe, pc, word, id, text)| {
        format!("[info] [{cycle:08}] (PC: {pc:#x}) {pipe} : (Binary: {word:#010x}) (ID: {id:06}) {text}\n")
    });
    let sizes = "[info] 1: MTE2 instr_id: 2, isa_para->burst_num: 3,burst = 96, src_stride: 128, dst_stride: 96, pad: (0,0)\n";
    let trace = trace(&[
        ("core0.veccore0.instr_log.dump", text.concat().as_bytes()),
        ("core0.mte_log.dump", sizes.as_bytes()),
    ]);
    assert_eq!(
        (addresses(&trace), trace.default_chip()),
        (vec![0x100, 0x104, 0x200, 0x204, 0x208], "ascend950pr")
    );
    let (recording, _) = trace.recording(&Chip::load("ascend950pr").unwrap()).unwrap();
    assert_eq!(recording.head.views[0].bytes, 2 * 128 + 96);
    let [Work::Simd(path)] = &recording.works[..] else { panic!("there is one function") };
    let [load, exp] = &path.turns[0].steps[..] else { panic!("it has two steps") };
    assert_eq!((exp.op.to_string().as_str(), exp.reads[0]), ("vexp", load.writes[0]));
}

#[test]
fn profiles_are_summarised() {
    let profile = |files: &[(&str, &[u8])]| match read_files(files, "").unwrap() {
        Contents::Profile(profile) => profile,
        _ => panic!("this is a profile"),
    };
    let rows = b"instr,addr,pipe,call_count,cycles,running_time(us),detail\nMMAD,16,CUBE,2,90,0.1,\"a,b\"\nWAIT_FLAG,20,CUBE,3,500,0.3,\"\"\n";
    let sums = profile(&[("instr_exe.csv", rows)]);
    assert_eq!((sums.outcome.instructions, sums.outcome.pipes[0].busy_cycles), (5, 90));
    assert_eq!(sums.opcodes[0], ("WAIT_FLAG".into(), 3, 500));

    let cores = b"block_id,sub_block_id,aiv_time(us),aiv_total_cycles,aiv_mte2_time(us),\n0,vector0,2,3600,1,\n0,vector1,1,1800,0.5,\n";
    let counters = profile(&[
        ("PipeUtilization.csv", cores),
        ("OpBasicInfo.csv", b"Op Name,Task Duration(us),\nadd,4.5,\n"),
    ]);
    assert_eq!(
        (counters.name.as_str(), counters.time_us, counters.outcome.cycles),
        ("add", Some(4.5), Some(3600))
    );
    assert_eq!(counters.outcome.pipes[0].busy_cycles, (1800 + 900) / 2);
}

#[test]
fn a_core_that_lacks_its_file_is_named() {
    let log = b"[info] [00000007] (PC: 0x00000100) SCALAR   : (Binary: 0x00000000) NOP\n";
    let rows = b"instr,pipe,call_count,cycles\nNOP,SCALAR,1,1\n";
    let launches: [[(&str, &[u8]); 2]; 2] = [
        [("core0.veccore0.instr_log.dump", log), ("core0.veccore1.ccu_log.dump", b"")],
        [("core0.veccore0/instr_exe.csv", rows), ("core0.veccore1/code_exe.csv", b"")],
    ];
    for files in launches {
        let warnings = match read_files(&files, "").unwrap() {
            Contents::Trace(trace) => trace.warnings,
            Contents::Profile(profile) => profile.warnings,
            Contents::Neuron(_) => panic!("this is Ascend's"),
        };
        assert!(
            warnings.last().unwrap().starts_with("core0.veccore1 was left out"),
            "{warnings:?}"
        );
    }
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let files: [(&str, &[u8], &str); 4] = [
        ("core0.dcache_log.dump", b"[info] 12: lookup", "side log"),
        ("Memory.csv", b"block_id,sub_block_id,bw\n", "no times of pipes"),
        ("trace.json", b"{\"traceEvents\": 3}", "a list of trace events"),
        ("notes.txt", b"\xff\x00", "neither a recording"),
    ];
    for (name, bytes, reason) in files {
        let refusal = read_files(&[(name, bytes)], name).unwrap_err();
        assert!(
            refusal.path.ends_with(Path::new(name)) && refusal.cause.contains(reason),
            "{refusal}"
        );
    }
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
    const CLEAN: &str = "block_id,sub_block_id,aiv_time(us),aiv_total_cycles,aiv_mte2_time(us),\n\
        0,vector0,2.5,4500,1.250,\n1,vector0,1.25,2250,0.5,\n";
    let read = |bytes: &[u8]| match read_files(&[("saved.csv", bytes)], "saved.csv") {
        Ok(Contents::Profile(Profile { outcome, warnings, .. })) => {
            Ok((outcome.cycles, outcome.blocks, outcome.pipes[0].busy_cycles, warnings.len()))
        }
        other => Err(other.unwrap_err().cause),
    };
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let quoted = format!("\"{}", CLEAN.replace(',', "\",\"").replace("\"\n", "\"\"\n\""));
    let utf_16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let utf_16: Vec<u8> = utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace(",\n", "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("Profile of 加法,,\n,,\n{CLEAN},,,,,\n\n"),
        format!("sep=;\n{german}"),
        german.replace("4500", "4.500"),
        CLEAN.replace("4500", "\"4,500\"").replace("2250", "2.25E+03").to_uppercase(),
        quoted,
    ];
    // MTE2 works for half of the first core's cycles, and for two fifths of the second's.
    let expected = Ok((Some(4500), 2, (2250 + 900) / 2, 0));
    for form in forms.iter().map(String::as_bytes).chain([&utf_16[..]]) {
        assert_eq!(read(form), expected, "{}", String::from_utf8_lossy(form));
    }

    let unclear = german.replace("2,5", "2,500").replace("1,25;", "1;").replace("0,5", "1");
    for (text, cause) in [
        (unclear, "line 2: `aiv_time(us)` is `2,500`, which may be 2500 or 2.5"),
        (CLEAN.replace("0.5", "5-Jan"), "line 3: `aiv_mte2_time(us)` is `5-Jan`, which is no"),
        (CLEAN.replace("1,vector0", "1,vec?or0"), "line 3: `sub_block_id` is `vec?or0`"),
        (CLEAN.replace("1,vector0", "1,vector0x"), "line 3: `sub_block_id` is `vector0x`"),
        (CLEAN.replace("1,vector0", "1,"), "line 3: `sub_block_id` is ``"),
        (CLEAN.replace("1,vector0", "0,vector0"), "line 3: `vector0` of block 0 has a second row"),
        (CLEAN.replace("aiv_total", "total"), "has no column `aiv_total_cycles`"),
    ] {
        let refusal = read(text.as_bytes()).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(read(&CLEAN.as_bytes()[..CLEAN.len() - 8]), Ok((Some(4500), 1, 2250, 1)));
}
