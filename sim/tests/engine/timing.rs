//! One timing rule a test. Expected times are worked out from the model's constants.

use tiletime_isa::{CoreKind, Pipe, Space};
use tiletime_models::Chip;

use crate::{Rig, ascend950};

fn cycles(chip: &Chip, source: &str) -> f64 {
    Rig::new(source).run_clean(chip, false).cycles.unwrap() as f64
}

fn warm_cycles(chip: &Chip, source: &str) -> f64 {
    Rig { warm: true, ..Rig::new(source) }.run_clean(chip, false).cycles.unwrap() as f64
}

fn busy_cycles(chip: &Chip, source: &str, pipe: Pipe) -> f64 {
    let outcome = Rig::new(source).run_clean(chip, false);
    outcome.pipes.iter().find(|used| used.pipe == pipe).unwrap().busy_cycles as f64
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// Each of `blocks` cores loads its own `tiles` of 32 KiB, `passes` times over.
fn streaming(blocks: u64, tiles: u64, passes: u64, bypass: bool) -> String {
    format!(
        "tensor x: u8[{blocks}, {tiles}, 32KiB]
         buffer staged: u8[32KiB] in UB copies 4
         blocks {blocks}
         vector {{
             for pass in 0..{passes} {{ for t in 0..{tiles} {{
                 get_buf MTE2, t % 4
                 copy staged[t % 4], x[block, t], 32KiB, bypass_l2={bypass}
                 rls_buf MTE2, t % 4
                 get_buf V, t % 4
                 rls_buf V, t % 4
             }} }}
         }}"
    )
}

fn gb_per_s(chip: &Chip, bytes: u64, cycles: f64) -> f64 {
    bytes as f64 / cycles * chip.clock_mhz / 1000.0
}

#[test]
fn one_core_reaches_the_rate_of_its_path() {
    let chip = ascend950();
    let rate = chip.path(Space::Gm, Space::Ub).unwrap().bytes_per_cycle;
    assert_near(
        f64::from(256 << 15) / warm_cycles(&chip, &streaming(1, 256, 1, false)),
        rate,
        0.01,
    );
}

#[test]
fn one_core_that_misses_is_bound_by_its_requests() {
    let chip = ascend950();
    let interval = chip.path(Space::Gm, Space::Ub).unwrap().miss_interval;
    let requests = f64::from((256 << 15) / 256);
    assert_near(cycles(&chip, &streaming(1, 256, 1, false)), requests * interval, 0.01);
}

#[test]
fn unaligned_rows_take_the_smallest_requests_on_the_910b() {
    let chip = Chip::load("ascend910b1").unwrap();
    let path = *chip.path(Space::Gm, Space::L1).unwrap();
    // A row of 512 bytes is one whole line, parts of two, or parts of five sectors.
    for (offset, requests) in [(0, 1.0), (128, 2.0), (32, 5.0)] {
        let source = format!(
            "tensor x: u8[512, 1024]
             cube {{ nd2nz L1, x + {offset}, u8, 512, 512, 1024, 512 }}"
        );
        let conversion = requests * path.nd2nz_interval + 16.0 * path.nd2nz_block_interval;
        let expected = path.latency + 512.0 * conversion.max(requests * path.hit_interval);
        assert_near(warm_cycles(&chip, &source), expected, 0.01);
    }
}

#[test]
fn each_load_into_l1_adds_to_its_requests_on_the_910b() {
    let chip = Chip::load("ascend910b1").unwrap();
    let loads = |count: u32| {
        let load = "nd2nz L1 + 8192 * i, x + 65536 * i, u8, 64, 128, 1024, 64";
        let source =
            format!("tensor x: u8[4096, 1024]; cube {{ for i in 0..{count} {{ {load} }} }}");
        warm_cycles(&chip, &source)
    };
    let path = chip.path(Space::Gm, Space::L1).unwrap();
    assert!(path.overhead > 0.0);
    assert_near((loads(48) - loads(16)) / 32.0, 64.0 * path.hit_interval + path.overhead, 0.01);
}

#[test]
fn a_read_past_l2_waits_for_no_line_on_the_910b() {
    let chip = Chip::load("ascend910b1").unwrap();
    let path = chip.path(Space::Gm, Space::L1).unwrap();
    for (bypasses, row) in [(false, path.miss_interval), (true, path.bypass_interval.unwrap())] {
        let source = format!(
            "tensor x: u8[2048, 1024]
             cube {{ nd2nz L1, x, u8, 2048, 128, 1024, 2048, bypass_l2={bypasses} }}"
        );
        let expected = path.latency + chip.global.hbm_latency + 2048.0 * row;
        assert_near(cycles(&chip, &source), expected, 0.01);
    }
}

#[test]
fn requests_of_one_move_to_the_same_line_take_turns_on_the_910b() {
    let chip = Chip::load("ascend910b1").unwrap();
    let path = chip.path(Space::Gm, Space::Ub).unwrap();
    let (apart, in_turn) = (path.hit_interval, path.same_line_interval);
    let rows = [(0, 384, 1024, apart), (4, 384, 1024, 4.0 * in_turn), (4, 32, 1024, apart)];
    for (offset, bytes, stride, row) in rows.into_iter().chain([(0, 32, 256, in_turn)]) {
        let source = format!(
            "tensor x: u8[512, 1024]
             vector {{ copy UB, x + {offset}, {bytes}, rows=256, src_stride={stride}, dst_stride=384 }}"
        );
        assert_near(warm_cycles(&chip, &source), path.latency + 256.0 * row, 0.01);
    }
}

#[test]
fn each_short_row_of_a_store_is_a_request() {
    let chip = Chip::load("ascend910b1").unwrap();
    let path = chip.path(Space::Ub, Space::Gm).unwrap();
    let source = "tensor y: u8[512, 1024]
                  vector { copy y, UB, 128, rows=512, src_stride=128, dst_stride=1024 }";
    assert_near(warm_cycles(&chip, source), path.latency + 512.0 * path.hit_interval, 0.01);
}

#[test]
fn double_buffers_in_one_bank_of_l1_slow_its_reads() {
    let chip = ascend950();
    let reads = |second: u32| {
        let source = format!(
            "tensor x: u8[64KiB]
             cube {{ for i in 0..256 {{
                 let tile = L1 + i % 2 * {second}
                 copy tile, x, 64KiB
                 barrier_all
                 load_tile L0A, tile, u8, down=8, across=16, src_pitch=8, dst_pitch=8
                 barrier_all
             }} }}"
        );
        busy_cycles(&chip, &source, Pipe::Mte1) / 256.0
    };
    let path = chip.path(Space::L1, Space::L0a).unwrap();
    let (alone, banks) = (65536.0 / path.bytes_per_cycle, chip.cube().unwrap().l1_banks.unwrap());
    assert_near(reads(0), path.latency + alone, 0.01);
    assert_near(reads(256 << 10), path.latency + alone, 0.01);
    assert_near(reads(64 << 10), path.latency + alone * banks.shared_slowdown, 0.01);
}

#[test]
fn a_scalar_load_costs_least_beside_a_cached_line_and_most_from_hbm() {
    let chip = Chip::load("ascend910b1").unwrap();
    let walk = |step: u32| {
        format!(
            "tensor x: u8[256, 512]
             vector {{ for i in 0..256 {{ store UB + i, load(x + i * {step}, u8) }} }}"
        )
    };
    let (l2, neighbour) = (chip.scalar.l2_hit.unwrap(), chip.scalar.neighbour_hit.unwrap());
    assert_near(cycles(&chip, &walk(512)), 256.0 * chip.scalar.miss, 0.06);
    assert_near(warm_cycles(&chip, &walk(512)), 256.0 * l2, 0.06);
    assert_near(warm_cycles(&chip, &walk(64)), 32.0 * (l2 + 7.0 * neighbour), 0.1);
}

/// Four cube cores load 64 tiles of 128 rows of 512 bytes: the same ones in step, or each its own.
fn loads_of_four(shared: bool, bypass: bool) -> String {
    format!(
        "tensor x: u8[4, 64, 64KiB]
         blocks 4
         cube {{ for t in 0..64 {{
             nd2nz L1, x[{shared} ? 0 : block, t], u8, 128, 512, 512, 128, bypass_l2={bypass}
             barrier MTE2
         }} }}"
    )
}

#[test]
fn cores_that_read_the_same_lines_take_turns() {
    for (name, on_hits) in [("ascend910b1", 1.0), ("ascend950pr", 0.0)] {
        let mut chip = Chip::load(name).unwrap();
        (chip.global.hbm_tail_latency, chip.global.l2_shares_lines) = (0.0, on_hits == 0.0);
        let lost = |bypass| {
            let time = |shared| warm_cycles(&chip, &loads_of_four(shared, bypass));
            (time(true) - time(false)) / (3.0 * 64.0 * 512.0)
        };
        let wait = chip.path(Space::Gm, Space::L1).unwrap().same_line_wait;
        assert_near(lost(true), wait, 0.05);
        assert_near(lost(false) + wait, (1.0 + on_hits) * wait, 0.05);
    }
}

#[test]
fn a_hit_waits_for_the_core_that_is_fetching_its_line() {
    let mut chip = ascend950();
    chip.global.hbm_tail_latency = 0.0;
    let path = chip.path(Space::Gm, Space::L1).unwrap();
    let each = 256.0 * path.miss_interval + path.latency + chip.global.hbm_latency;
    assert_near(cycles(&chip, &loads_of_four(true, false)), 64.0 * each, 0.01);
}

#[test]
fn a_loaded_hbm_answers_later() {
    let time = |tail, blocks| {
        let mut chip = ascend950();
        chip.global.hbm_tail_latency = tail;
        let source = format!(
            "tensor x: u8[64, 64, 8KiB]
             blocks {blocks}
             vector {{ for t in 0..64 {{ copy UB, x[block, t], 8KiB; barrier MTE2 }} }}"
        );
        cycles(&chip, &source)
    };
    assert_near(time(1000.0, 1), time(0.0, 1), 0.01);
    assert!(time(1000.0, 64) > 1.2 * time(0.0, 64));
}

#[test]
fn writes_to_l2_have_their_own_channel_on_the_910b() {
    let mut chip = Chip::load("ascend910b1").unwrap();
    chip.global.l2_write_slowdown = Some(110.0 / 86.0);
    let source = "tensor x: u8[48, 32, 32KiB]
        tensor y: u8[48, 32, 32KiB]
        blocks 48
        vector { for t in 0..32 {
            copy UB, x[block, t], 32KiB; barrier MTE2
            copy y[block, t], UB + 32KiB, 32KiB
        } }";
    // The vendor's rate for writes is 86 bytes a cycle for each of 24 groups.
    assert_near(f64::from((48 * 32) << 15) / warm_cycles(&chip, source), 24.0 * 86.0, 0.02);
}

#[test]
fn writes_slow_hbm_only_between_reads() {
    let chip = ascend950();
    let time = |load| {
        let source = format!(
            "tensor x: u8[64, 32, 32KiB]
             tensor y: u8[64, 32, 32KiB]
             blocks 64
             vector {{ for t in 0..32 {{
                 if {load} {{ copy UB, x[block, t], 32KiB, bypass_l2=true; barrier MTE2 }}
                 copy y[block, t], UB + 32KiB, 32KiB, bypass_l2=true
             }} }}"
        );
        cycles(&chip, &source) / chip.clock_mhz * chip.global.hbm_gb_per_s * 1000.0
    };
    let bytes = f64::from((64 * 32) << 15);
    assert_near(time(false), bytes, 0.02);
    assert_near(time(true), bytes * (1.0 + chip.global.mixed_write_slowdown.unwrap()), 0.03);
}

#[test]
fn a_saturating_copy_reaches_the_bandwidth_of_hbm() {
    let chip = ascend950();
    let time = cycles(&chip, &streaming(64, 32, 1, false));
    assert_near(gb_per_s(&chip, (64 * 32) << 15, time), chip.global.hbm_gb_per_s, 0.02);
}

#[test]
fn data_that_fits_l2_is_read_again_at_its_bandwidth() {
    let chip = ascend950();
    let again =
        cycles(&chip, &streaming(64, 8, 8, false)) - cycles(&chip, &streaming(64, 8, 4, false));
    assert_near(gb_per_s(&chip, (4 * 64 * 8) << 15, again), chip.global.l2_gb_per_s, 0.03);
}

#[test]
fn cycling_through_more_than_l2_or_bypassing_it_never_hits() {
    let mut chip = ascend950();
    let at_hbm_rate = |chip: &Chip, bypass| {
        let time = cycles(chip, &streaming(64, 8, 4, bypass));
        assert_near(gb_per_s(chip, (4 * 64 * 8) << 15, time), chip.global.hbm_gb_per_s, 0.02);
    };
    at_hbm_rate(&chip, true);
    chip.global.l2_capacity = 12 << 20;
    at_hbm_rate(&chip, false);
}

#[test]
fn short_rows_cost_whole_requests() {
    let chip = ascend950();
    let rows = |bytes| {
        format!(
            "tensor x: u8[4096, 1024]\nvector {{ copy UB, x, {bytes}, rows=1024, dst_stride=128, src_stride=1024 }}"
        )
    };
    assert_eq!(cycles(&chip, &rows(32)), cycles(&chip, &rows(128)));
}

fn mmads(count: u32, dtype: &str, [m, k, n]: [u32; 3]) -> String {
    format!(
        "cube {{ for i in 0..{count} {{ mmad L0C, L0A, L0B, {m}, {k}, {n}, {dtype}, {dtype}, clear=true }} }}"
    )
}

#[test]
fn an_mmad_costs_its_formula() {
    let chip = ascend950();
    // The vendor's formula: 25 + ceil(m / 16) * ceil(n / 16) * ceil(k / C0) * f.
    for (dtype, shape, expected) in [
        ("f16", [128, 64, 256], 25 + 8 * 16 * 4),
        ("bf16", [17, 17, 17], 25 + 2 * 2 * 2),
        ("e4m3", [64, 128, 64], 25 + 4 * 4 * 4),
        ("f32", [32, 32, 32], 25 + 2 * 2 * 4 * 8),
    ] {
        let outcome = Rig::new(&mmads(1, dtype, shape)).run_clean(&chip, false);
        let cube =
            outcome.pipes.iter().find(|used| (used.core, used.pipe) == (CoreKind::Cube, Pipe::M));
        assert_eq!(cube.unwrap().busy_cycles, expected, "{dtype} {shape:?}");
    }
}

#[test]
fn mmads_back_to_back_hide_their_latency() {
    let chip = ascend950();
    assert_near(cycles(&chip, &mmads(100, "f16", [64, 64, 64])), 25.0 + 100.0 * 64.3, 0.005);
}

/// Loads and multiplies in turn through `copies` buffers; each takes 256 cycles.
fn buffered(copies: u32) -> String {
    format!(
        "buffer a: f16[128, 128] in L0A copies 2
         cube {{ for i in 0..100 {{
             let h = i % {copies}
             get_buf MTE1, h
             load_tile a[h], L1, f16, down=8, across=8, src_pitch=8, dst_pitch=8
             rls_buf MTE1, h
             get_buf M, h
             mmad L0C, a[h], L0B, 128, 128, 64, f16, f16, clear=true
             rls_buf M, h
         }} }}"
    )
}

#[test]
fn double_buffering_overlaps_and_single_buffering_does_not() {
    let chip = ascend950();
    let (load, multiply, flags) =
        (30.0 + 32768.0 / 256.0, 25.0 + 256.0, 2.0 * chip.sync.flag_latency);
    assert_near(cycles(&chip, &buffered(1)), 100.0 * (load + multiply + flags), 0.01);
    assert_near(cycles(&chip, &buffered(2)), load + 100.0 * 256.3, 0.01);
}

/// The cube core may be two tiles ahead of a vector core that takes `bytes / 256` cycles for each.
fn hand_off(bytes: u32) -> String {
    format!(
        "cube {{ for i in 0..50 {{
             if i >= 2 {{ wait_cross direct, M, 1 }}
             mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, clear=true
             set_cross direct, M, 0
         }} }}
         vector {{ for i in 0..50 {{
             wait_cross direct, V, 0
             copy UB, UB + 120KiB, {bytes}, planes=10, dst_plane_stride=12KiB, src_plane_stride=12KiB
             copy UB, UB + 120KiB, {bytes}, planes=10, dst_plane_stride=12KiB, src_plane_stride=12KiB
             if i < 48 {{ set_cross direct, V, 1 }}
         }} }}"
    )
}

#[test]
fn a_slow_consumer_stalls_its_producer_across_cores() {
    let chip = ascend950();
    assert_near(cycles(&chip, &hand_off(32)), 50.0 * 512.0, 0.02);
    assert_near(cycles(&chip, &hand_off(12288)), 50.0 * 960.0, 0.06);
}

#[test]
fn a_full_queue_stalls_the_other_pipes() {
    let mut chip = ascend950();
    let source = "cube {
        for i in 0..40 { mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, clear=true }
        for i in 0..40 { fill L1, 60KiB, u16; barrier MTE2 }
    }";
    let set_depth = |chip: &mut Chip, depth| {
        chip.cores.get_mut(&CoreKind::Cube).unwrap().pipes.get_mut(&Pipe::M).unwrap().queue_depth =
            depth;
    };
    set_depth(&mut chip, 64);
    let overlapped = cycles(&chip, source);
    set_depth(&mut chip, 8);
    // The last mmad is queued when the 32nd starts.
    assert_near(cycles(&chip, source) - overlapped, 31.0 * 512.0, 0.02);
}

#[test]
fn blocks_beyond_the_cores_wait_for_one() {
    let chip = ascend950();
    let launch =
        |blocks| cycles(&chip, &format!("blocks {blocks}\n{}", mmads(10, "f16", [128, 128, 128])));
    assert_eq!(launch(32), launch(1));
    let next = chip.scalar.block_start + launch(1);
    assert_near(launch(33), launch(1) + next, 0.001);
    assert_near(launch(96), launch(1) + 2.0 * next, 0.001);
}

#[test]
fn unit_flags_let_the_fixpipe_trail_its_mmad() {
    let chip = ascend950();
    let kernel = |flag, sync| {
        format!(
            "cube {{
                 mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, clear=true, unit_flag={flag}
                 {sync}
                 fixpipe L1, L0C, 128, 128, src_pitch=128, dst_stride=4096, dst_type=f16, layout=nz, unit_flag={flag}
             }}"
        )
    };
    let serial = cycles(&chip, &kernel("off", "set_flag M, FIX, 0; wait_flag M, FIX, 0"));
    assert_near(serial, (25.0 + 512.0) + (26.0 + 256.0), 0.02);
    assert_near(cycles(&chip, &kernel("flip", "")), 25.0 + 512.0 + 26.0, 0.02);
    // The stall counts as work.
    assert_near(busy_cycles(&chip, &kernel("flip", ""), Pipe::Fix), 25.0 + 512.0 + 26.0, 0.02);
}

#[test]
fn a_barrier_across_cores_waits_for_the_slowest() {
    let chip = ascend950();
    let source = "blocks 8
        cube {
            for i in 0..block + 1 { mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, clear=true }
            set_cross launch, M, 0
            wait_cross launch, M, 0
            for i in 0..8 - block { mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, clear=true }
        }";
    assert_near(cycles(&chip, source), 2.0 * (25.0 + 8.0 * 512.0) + chip.sync.launch_latency, 0.01);
}

#[test]
fn blocks_longer_than_a_turn_are_timed_whole() {
    let chip = ascend950();
    let time = cycles(&chip, &format!("blocks 2\n{}", mmads(20_000, "f16", [32, 32, 32])));
    assert_near(time, 20_000.0 * 8.3, 0.001);
}

#[test]
fn one_long_row_needs_no_alignment() {
    let chip = Chip::load("ascend910b1").unwrap();
    let load = |offset| format!("tensor x: u8[131072]\nvector {{ copy UB, x + {offset}, 65536 }}");
    assert_near(warm_cycles(&chip, &load(32)), warm_cycles(&chip, &load(0)), 0.01);
}
