//! Deletes each set, wait and barrier of correct kernels in turn. The checks must object, unless the
//! oracle confirms that it ordered nothing.
//!
//! The kernels are the recordings in the folder `$TILETIME_RECORDINGS`, or else some file tests.
//!
//! To fill that folder, run scripts with `--record FOLDER/NAME.tile`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiletime::isa::CoreKind;
use tiletime::isa::instr::Opcode;
use tiletime::isa::recording::{Entry, Issued, Recording, Tape};
use tiletime::{Chip, Kernel, Options, Progress, Recorder, Recordings, Run, Status};

use super::oracle::Verdict;
use super::{judge, straight};

const SYNC: [Opcode; 11] = [
    Opcode::SemInc,
    Opcode::SemWait,
    Opcode::CoreBarrier,
    Opcode::SetFlag,
    Opcode::WaitFlag,
    Opcode::SetCross,
    Opcode::WaitCross,
    Opcode::GetBuffer,
    Opcode::ReleaseBuffer,
    Opcode::Barrier,
    Opcode::BarrierAll,
];

fn files(folder: impl AsRef<Path>) -> BTreeSet<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|kind| kind == "tile")).collect()
}

fn read(path: PathBuf) -> Vec<Recording> {
    Recordings::open(path, &Progress::default()).unwrap().map(Result::unwrap).collect()
}

fn record(path: PathBuf) -> Vec<Recording> {
    let (kernel, folder) = (Kernel::open(path).unwrap(), tempfile::tempdir().unwrap());
    let out = folder.path().join("recording.tile");
    let (recorder, mut options, mut launch) =
        (Recorder::create(&out).unwrap(), Options::default(), kernel.launch());
    recorder.attach(&mut options);
    launch.randomize_missing().unwrap();
    launch.run(&Chip::load("ascend950pr").unwrap(), &options).unwrap();
    recorder.finish().unwrap();
    read(out)
}

fn replay(recording: &Recording, chip: &Chip) -> Run {
    tiletime::replay(Arc::new(recording.clone()), chip, &Options::default()).unwrap()
}

/// Each distinct sync instruction: those with one line and the same operands count as one.
fn victims(recording: &Recording) -> Vec<(CoreKind, Issued)> {
    let mut found = Vec::new();
    for (core, tape) in &recording.tapes {
        for entry in tape.iter() {
            if let Entry::Issue(issued) = entry
                && SYNC.contains(&issued.opcode)
                && !found.contains(&(core.kind, issued.clone()))
            {
                found.push((core.kind, issued));
            }
        }
    }
    found
}

fn without(recording: &Recording, kind: CoreKind, victim: &Issued) -> Recording {
    let (mut mutant, victim) = (recording.clone(), Entry::Issue(victim.clone()));
    for (_, tape) in mutant.tapes.iter_mut().filter(|(core, _)| core.kind == kind) {
        let mut rest = Tape::default();
        tape.iter().filter(|entry| *entry != victim).for_each(|entry| rest.push(&entry));
        *tape = rest;
    }
    mutant
}

#[test]
fn every_deleted_sync_is_flagged_or_was_redundant() {
    let recordings: Vec<Recording> = match std::env::var_os("TILETIME_RECORDINGS") {
        Some(folder) => files(folder).into_iter().flat_map(read).collect(),
        None => {
            let folders = ["barriers", "cross_core", "flags", "locks"];
            folders
                .iter()
                .flat_map(|folder| files(format!("tests/files/{folder}")))
                .flat_map(record)
                .collect()
        }
    };
    let [mut kernels, mut flagged, mut redundant] = [0; 3];
    for recording in &recordings {
        let chip = Chip::load(&recording.head.chip).unwrap();
        if replay(recording, &chip).status != Status::Ok {
            continue;
        }
        kernels += 1;
        for (kind, victim) in victims(recording) {
            let mutant = without(recording, kind, &victim);
            if replay(&mutant, &chip).errors().next().is_some() {
                flagged += 1;
                continue;
            }
            let verdict = judge(&straight::recorded_cores(&mutant, &chip), &chip);
            assert_eq!(
                verdict,
                Verdict::Races(BTreeSet::new()),
                "`{}` without {victim:?}",
                recording.head.program.name
            );
            redundant += 1;
        }
    }
    println!("{kernels} kernels: {flagged} mutants flagged, {redundant} confirmed redundant");
    assert!(flagged > 20 && (redundant > 0 || std::env::var_os("TILETIME_RECORDINGS").is_some()));
}
