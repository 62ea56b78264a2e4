//! Skipping a steady state must change no result. A run with checks takes the long way.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tiletime::isa::WhatIf;
use tiletime::isa::event::{Event, EventId, Sink, Stage, Touch};
use tiletime::{Chip, Code, Kernel, Options, Run};
use tiletime_sim::{Inputs, Storage, TensorView};

/// A loop of loads, arithmetic and stores, through rotating buffers.
#[derive(Clone, Debug)]
struct Pipeline {
    blocks: u64,
    rounds: u64,
    turns: u64,
    copies: u64,
    elements: u64,
    /// The elements from one turn's tile to the next, and from one block's to the next.
    stride: i64,
    apart: u64,
    loads: bool,
    stores: bool,
    /// A turn that does more than the others.
    odd_turn: u64,
}

impl Pipeline {
    fn text(&self) -> String {
        let Pipeline { blocks, rounds, turns, copies, elements, stride, apart, odd_turn, .. } =
            self;
        let reach = turns * stride.unsigned_abs();
        let (first, bytes) = (if *stride < 0 { reach } else { 0 }, 4 * elements);
        let load = format!("copy a[s], x[{first} + block * {apart} + i * {stride}], {bytes}");
        let store = format!("copy y[block * {reach} + {first} + i * {stride}], b[s], {bytes}");
        let [load, store] = [(load, self.loads), (store, self.stores)]
            .map(|(line, on)| if on { line } else { String::new() });
        format!(
            "tile 1
            tensor x: f32[{reach} + {blocks} * {apart} + {elements}]
            tensor y: f32[({blocks} + 1) * {reach} + {elements}]
            buffer a: f32[{elements}] in UB copies {copies}
            buffer b: f32[{elements}] in UB copies {copies}
            blocks {blocks}
            vector {{
                for s in 0..{copies} {{ set_flag V, MTE2, s; set_flag MTE3, V, s }}
                for round in 0..{rounds} {{
                    for i in 0..{turns} {{
                        let s = i % {copies}
                        wait_flag V, MTE2, s
                        {load}
                        set_flag MTE2, V, s; wait_flag MTE2, V, s; wait_flag MTE3, V, s
                        vec_scalar vmuls, f32, b[s], a[s], f32(2.0), count={elements}
                        if i == {odd_turn} {{ barrier_all }}
                        set_flag V, MTE2, s; set_flag V, MTE3, s; wait_flag V, MTE3, s
                        {store}
                        set_flag MTE3, V, s
                    }}
                }}
                for s in 0..{copies} {{ wait_flag V, MTE2, s; wait_flag MTE3, V, s }}
            }}"
        )
    }
}

prop_compose! {
    fn pipeline()(
        (blocks, rounds, turns, copies) in (1..4u64, 1..3u64, 20..500u64, 1..4u64),
        elements in prop::sample::select(vec![8, 256, 6144]),
        stride in prop::sample::select(vec![0, 8, 128, -128, 6144]),
        apart in prop::sample::select(vec![0, 24, 1 << 16]),
        (loads, stores, odd_turn) in (any::<bool>(), any::<bool>(), 0..1500u64),
    ) -> Pipeline {
        Pipeline { blocks, rounds, turns, copies, elements, stride, apart, loads, stores, odd_turn }
    }
}

fn timed(kernel: &Kernel, chip: &Chip, scalars: &[(&str, i64)], options: &Options) -> Run {
    let mut launch = kernel.launch();
    scalars.iter().for_each(|&(name, value)| launch.scalar(name, value).unwrap());
    launch.randomize_missing().unwrap();
    let mut run = launch.run(chip, options).unwrap();
    run.host_seconds = 0.0;
    run
}

fn assert_same_both_ways(kernel: &Kernel, chip: &Chip, scalars: &[(&str, i64)], warm: bool) {
    let [long, short] = [true, false].map(|checks| {
        let mut options = Options::default();
        (options.values, options.checks, options.warm) = (false, checks, warm);
        options.allow = vec![Code::Race, Code::Uninit];
        timed(kernel, chip, scalars, &options)
    });
    assert!(long.cycles.is_some() && long.analysis.is_some(), "{long:?}");
    assert_eq!(long, short);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn pipelines_take_the_cycles_of_the_long_way(
        pipeline in pipeline(),
        (warm, groups) in (any::<bool>(), 1..3u32),
        l2_capacity in prop::sample::select(vec![64 << 10, 1 << 20, 64 << 20]),
    ) {
        let mut chip = Chip { groups, ..Chip::load("ascend910b1").unwrap() };
        chip.global.l2_capacity = l2_capacity;
        assert_same_both_ways(&Kernel::from_tile(&pipeline.text(), "").unwrap(), &chip, &[], warm);
    }
}

#[test]
fn a_gemm_with_locks_takes_the_cycles_of_the_long_way() {
    let kernel = Kernel::open("examples/tile/gemm.tile").unwrap();
    let scalars = [("M", 256), ("N", 512), ("K", 1 << 15), ("CORES", 2)];
    for warm in [false, true] {
        assert_same_both_ways(&kernel, &Chip::load("ascend950pr").unwrap(), &scalars, warm);
    }
}

/// Room for both tensors of a pipeline.
fn zeros() -> Inputs {
    let bytes = 1 << 24;
    let storages = (0..2).map(|_| Storage::new(vec![0; bytes as usize])).collect();
    let tensors = (0..2).map(|storage| Some(TensorView { storage, offset: 0, bytes })).collect();
    Inputs { storages, tensors, ..Inputs::default() }
}

const LONG: Pipeline = Pipeline {
    blocks: 2,
    rounds: 1,
    turns: 10_000,
    copies: 2,
    elements: 64,
    stride: 128,
    apart: 0,
    loads: true,
    stores: false,
    odd_turn: 5_000,
};

#[test]
fn a_launch_that_is_timed_again_for_advice_takes_the_cycles_of_the_long_way() {
    let chip = Chip::load("ascend910b1").unwrap();
    let text = Pipeline { copies: 1, turns: 300, elements: 4096, stores: true, ..LONG }.text();
    // A kernel that can print is never folded.
    let [long, short] = ["print \"never\"", "barrier V"].map(|unreached| {
        let text = text.replace("vector {", &format!("vector {{ if block > 9 {{ {unreached} }}"));
        let (kernel, options) = (Kernel::from_tile(&text, "").unwrap(), Options::default());
        tiletime_sim::retime(
            (kernel.program(), &Default::default()),
            &chip,
            &mut zeros(),
            &options,
            WhatIf::TwiceTheBuffers,
        )
    });
    assert!(long.is_some() && long == short, "{long:?} and {short:?}");
}

#[test]
fn a_fault_in_a_late_turn_is_not_skipped() {
    let text = LONG.text().replace("x: f32[1280000", "x: f32[640000");
    let mut options = Options::default();
    (options.values, options.checks) = (false, false);
    let run = timed(
        &Kernel::from_tile(&text, "").unwrap(),
        &Chip::load("ascend910b1").unwrap(),
        &[],
        &options,
    );
    let found: Vec<_> = run.findings.iter().map(|it| (it.code, it.count)).collect();
    assert_eq!(found, [(Code::OutOfBounds, 2 * 4_999)]);
}

/// Counts the events that it is given one by one.
#[derive(Debug, Default)]
struct Counter(usize);

impl Sink for Counter {
    fn stage(&mut self, _: &Stage) {}

    fn wants_touches(&self) -> bool {
        false
    }

    fn events(&mut self, events: &[Event], _: &[Touch]) {
        self.0 += events.len();
    }

    fn keep_only(&mut self, _: &[EventId]) {}

    fn takes_repeats(&self) -> bool {
        true
    }
}

#[test]
fn most_of_a_long_loop_is_never_timed() {
    for loads in [false, true] {
        let kernel = Kernel::from_tile(&Pipeline { loads, ..LONG }.text(), "").unwrap();
        let (counter, mut options) = (Arc::new(Mutex::new(Counter::default())), Options::default());
        (options.values, options.checks) = (false, false);
        options.sink = Some(counter.clone());
        let chip = Chip::load("ascend910b1").unwrap();
        let outcome =
            tiletime_sim::simulate(kernel.program(), &chip, &mut zeros(), &options).unwrap();
        let events = counter.lock().unwrap().0 as u64;
        assert!(outcome.cycles.is_some() && events < outcome.instructions / 2, "{events} events");
    }
}
