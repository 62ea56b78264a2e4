//! Random programs of strided moves and synchronisation.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tiletime::isa::{Program, text};
use tiletime::{Chip, Code, Run, Status};

use super::oracle::Verdict;
use super::{judge, run, straight};

const PIPES: [&str; 4] = ["S", "V", "MTE2", "MTE3"];

fn access() -> impl Strategy<Value = String> {
    let ub = || (0..12).prop_map(|block| format!("UB + {}", block * 32));
    let shared = prop_oneof![5 => Just("(block * 2 + sub_block) * 1024"), 1 => Just("block * 32"), 1 => Just("sub_block * 32")];
    let gm = (shared, 0..12).prop_map(|(part, block)| format!("x + {part} + {}", block * 32));
    let shape = || {
        (1..4, 1..4, 1..4).prop_map(|(rows, a, b)| {
            format!("32, rows={rows}, dst_stride={}, src_stride={}", a * 32, b * 32)
        })
    };
    let atomic = select(&["none", "add"][..]);
    prop_oneof![
        (ub(), gm.clone(), shape())
            .prop_map(|(dst, src, shape)| format!("copy {dst}, {src}, {shape}")),
        (gm, ub(), shape(), atomic).prop_map(|(dst, src, shape, how)| format!(
            "copy {dst}, {src}, {shape}, dtype=i32, atomic={how}"
        )),
        (ub(), ub(), shape()).prop_map(|(dst, src, shape)| format!("copy {dst}, {src}, {shape}")),
        ub().prop_map(|at| format!("store {at}, i32(1)")),
        ub().prop_map(|at| format!("let loaded = load({at}, i32)")),
    ]
}

fn sync() -> impl Strategy<Value = String> {
    let (pipe, queued) = (|| select(&PIPES[..]), || select(&PIPES[1..]));
    let pair = (pipe(), pipe()).prop_filter("two pipes", |(from, to)| from != to);
    let mode = select(&["vectors", "launch"][..]);
    prop_oneof![
        30 => pair.clone().prop_map(|(from, to)| format!("set_flag {from}, {to}, 0\nwait_flag {from}, {to}, 0")),
        1 => pair.clone().prop_map(|(from, to)| format!("wait_flag {from}, {to}, 1\nset_flag {from}, {to}, 1")),
        8 => queued().prop_map(|pipe| format!("barrier {pipe}")),
        8 => Just("barrier_all".to_owned()),
        10 => (queued(), 0..2, any::<bool>()).prop_map(|(pipe, id, deferred)| format!("get_buf {pipe}, {id}, {deferred}\nrls_buf {pipe}, {id}, {deferred}")),
        8 => (mode, queued(), pipe()).prop_map(|(mode, from, to)| format!("set_cross {mode}, {from}, ID\nwait_cross {mode}, {to}, ID")),
    ]
}

/// Seeded programs, each with a chip. The 910B has no buffer locks, so it gets none.
fn cases(count: usize) -> Vec<(String, Program, Chip)> {
    let chips = ["ascend950pr", "ascend910b1"].map(|name| Chip::load(name).unwrap());
    let step = (access(), prop::collection::vec(sync(), 0..4))
        .prop_map(|(access, sync)| [vec![access], sync].concat());
    let (steps, mut runner) = (prop::collection::vec(step, 2..7), TestRunner::deterministic());
    let case = |index: usize| {
        let (mut lines, chip) =
            (steps.new_tree(&mut runner).unwrap().current().concat(), &chips[index % 2]);
        lines.retain(|line| chip.sync.buffer_locks > 0 || !line.contains("_buf"));
        // Which of two pipes that wait on one counter gets a count is left open by the hardware.
        for (id, line) in lines.iter_mut().filter(|line| line.contains("ID")).enumerate() {
            *line = line.replace("ID", &id.to_string());
        }
        let source =
            format!("tile 1\ntensor x: u8[5000]\nblocks 2\nvector x2 {{\n{}\n}}", lines.join("\n"));
        let program = text::parse(&source, "random.tile").unwrap();
        (source, program, chip.clone())
    };
    (0..count).map(case).collect()
}

fn racing_lines(run: &Run) -> BTreeSet<(u32, u32)> {
    let races = run.findings.iter().filter(|finding| finding.code == Code::Race);
    let lines = races.map(|race| (race.labels[0].site.line, race.labels[1].site.line));
    lines.map(|(a, b)| (a.min(b), a.max(b))).collect()
}

#[test]
fn the_checks_agree_with_the_oracle_both_ways() {
    let [mut clean, mut racy, mut stuck] = [0; 3];
    for (source, program, chip) in cases(1000) {
        let (run, context) = (run(&program, &chip), format!("on {}:\n{source}", chip.name));
        match judge(&straight::cores(&program, &chip), &chip) {
            Verdict::Deadlock => {
                assert_eq!(run.status, Status::Deadlock, "{context}");
                stuck += 1;
            }
            Verdict::Races(races) => {
                // A write hides the accesses that it covers, so some races show only once others are fixed.
                let found = racing_lines(&run);
                assert!(
                    run.cycles.is_some() && found.is_subset(&races),
                    "{found:?} against {races:?} {context}"
                );
                assert_eq!(found.is_empty(), races.is_empty(), "{races:?} {context}");
                *(if races.is_empty() { &mut clean } else { &mut racy }) += 1;
            }
        }
    }
    assert!(clean > 200 && racy > 200 && stuck > 10, "{clean} clean, {racy} racy, {stuck} stuck");
}

#[test]
fn no_latency_changes_a_finding() {
    let mut retimed = 0;
    for (index, (source, program, chip)) in cases(200).into_iter().enumerate() {
        let mut other = chip.clone();
        for (nth, path) in other.paths.values_mut().flat_map(|paths| paths.values_mut()).enumerate()
        {
            path.latency *= [0.0, 1.0, 50.0][(index + nth) % 3];
        }
        (other.sync.flag_latency, other.scalar.dispatch) =
            ((index % 7 * 100) as f64, (index % 5 * 40) as f64);
        let (before, after) = (run(&program, &chip), run(&program, &other));
        assert_eq!(before.findings, after.findings, "{source}");
        retimed += usize::from(before.cycles != after.cycles);
    }
    assert!(retimed > 150);
}
