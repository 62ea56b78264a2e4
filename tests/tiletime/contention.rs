//! What Ascend's scalar unit charges for each kind of work, and what cores cost one another.

use tiletime::{Chip, Kernel, Options};

fn cycles(chip: &Chip, warm: bool, text: &str) -> f64 {
    let kernel = Kernel::from_tile(&format!("tile 1; {text}"), "timed.tile").unwrap();
    let (mut launch, mut options) = (kernel.launch(), Options::default());
    (options.warm, options.checks) = (warm, false);
    launch.randomize_missing().unwrap();
    launch.run(chip, &options).unwrap().cycles.unwrap() as f64
}

/// The cycles of one turn of a loop over `i`.
fn turn(chip: &Chip, warm: bool, body: &str) -> f64 {
    let declarations = "param n = 7; tensor x: i32[65536]; buffer ub: i32[64] in UB";
    cycles(chip, warm, &format!("{declarations}; vector {{ for i in 0..512 {{ {body} }} }}"))
        / 512.0
}

#[test]
fn a_program_pays_for_turns_and_divisions_by_variables() {
    let mut chip = Chip::load("ascend910b1").unwrap();
    let machine = chip.machine.as_mut().unwrap();
    (machine.taken_branch, machine.division_stall) = (100, 1000.0);
    assert!((100.0..106.0).contains(&turn(&chip, false, "store ub[0], i32(i / 7)")));
    assert!((1100.0..1106.0).contains(&turn(&chip, false, "store ub[0], i32(7 / (i + 1))")));
    chip.scalar.operation = Some(1.0);
    assert!(turn(&chip, false, "store ub[0], i32(7 / (i + 1))") < 20.0);
}

#[test]
fn a_scalar_miss_goes_to_hbm_once_for_each_line_of_l2() {
    let mut chip = Chip::load("ascend910b1").unwrap();
    (chip.scalar.l2_hit, chip.scalar.miss) = (Some(1000.0), 9000.0);
    chip.scalar.neighbour_hit = None;
    // Eight lines of the data cache make one of L2.
    for (warm, stride, each) in [(false, 16, 2000.0), (false, 128, 9000.0), (true, 128, 1000.0)] {
        let found = turn(&chip, warm, &format!("store ub[0], load(x[{stride} * i])"));
        assert!((each..each + 15.0).contains(&found), "{found} for a stride of {stride}");
    }
}

#[test]
fn small_stores_to_one_line_take_turns() {
    let mut chip = Chip::load("ascend910b1").unwrap();
    chip.global.partial_write_interval = 1000.0;
    let stores = |stride: u32| {
        let text =
            format!("tensor x: u8[32768]; blocks 40; vector {{ copy x[{stride} * block], UB, 2 }}");
        cycles(&chip, true, &text)
    };
    assert!((40_000.0..40_500.0).contains(&stores(2)));
    assert!((1000.0..1500.0).contains(&stores(512)));
}

#[test]
fn atomic_stores_to_one_line_take_a_turn_for_each_request() {
    let mut chip = Chip::load("ascend910b1").unwrap();
    chip.global.partial_write_interval = 1000.0;
    let stores = |stride: u32, options: &str| {
        let copy = format!("copy x[{stride} * block], UB, 2048{options}");
        cycles(&chip, true, &format!("tensor x: f32[32768]; blocks 40; vector {{ {copy} }}"))
    };
    // Four requests fill a line, and a store's lines are changed side by side.
    assert!((160_000.0..160_500.0).contains(&stores(0, ", dtype = f32, atomic = add")));
    assert!((4000.0..4500.0).contains(&stores(512, ", dtype = f32, atomic = add")));
    assert!(stores(512, "") < 500.0);
}

#[test]
fn an_atomic_store_fetches_what_it_adds_to() {
    let chip = Chip::load("ascend910b1").unwrap();
    let cold = |copy: &str| {
        let body = format!("for i in 0..16 {{ let at = 16384 * (16 * block + i); {copy} }}");
        cycles(&chip, false, &format!("tensor x: f32[640 * 16384]; blocks 40; vector {{ {body} }}"))
    };
    let load = cold("copy UB, x[at], 65536");
    assert!(cold("copy x[at], UB, 65536, dtype = f32, atomic = add") > 0.95 * load);
    assert!(cold("copy x[at], UB, 65536") < 0.8 * load);
}
