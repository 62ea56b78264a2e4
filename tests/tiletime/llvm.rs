//! The reader of LLVM IR and its lowering, without a compiler. `python/tests/ascendc` has the rest.

use tiletime::ascendc::{DeviceCode, Request};
use tiletime::isa::{CoreKind, Region, Tensor, TensorRole};
use tiletime::{Array, Chip, DType, Error, Kernel, Options};

const SEED: &str = include_str!("../../fuzz/inputs/llvm/seed.ll");

fn lower(text: &str, chip: &Chip) -> Result<Kernel, Error> {
    let out =
        Tensor { name: "out".into(), dtype: DType::U8, shape: None, role: TensorRole::Argument };
    let arguments =
        [Region::Tensor(0).pointer().to_le_bytes().to_vec(), vec![0; 24], vec![5, 0, 0, 0]];
    let request = Request { arguments: &arguments, tensors: &[out], ..Request::new("kernel") };
    Kernel::new(DeviceCode::read([(CoreKind::Vector, text)], "headers")?.lower(&request, chip)?)
}

#[test]
fn a_loop_with_a_switch_and_a_call_runs() {
    let chip = Chip::load("ascend910b1").unwrap();
    let kernel = lower(SEED, &chip).unwrap();
    let mut launch = kernel.launch();
    launch.tensor("out", Array::new(DType::U8, &[4], vec![0; 4]).unwrap()).unwrap();
    let run = launch.run(&chip, &Options::default()).unwrap();
    let sum = 7 + 2 + 5 + 9 + 2 + 5;
    assert_eq!(launch.output("out").unwrap().bytes(), [sum, 0, 0, 0]);
    assert_eq!(run.printed, [format!("sum {sum}")]);
}

#[test]
fn every_cut_is_malformed() {
    let chip = Chip::load("ascend910b1").unwrap();
    for end in (0..SEED.trim_end().len()).step_by(7) {
        let error = lower(&SEED[..end], &chip).expect_err("a module that is cut has no kernel");
        assert!(matches!(error, Error::Malformed(_)), "at byte {end}: {error}");
    }
}

#[test]
fn garbling_is_malformed_and_a_loop_with_two_entries_is_refused() {
    let chip = Chip::load("ascend910b1").unwrap();
    let garbled = [
        ("urem i32", "uram i32"),
        ("label %done", "label %gone"),
        ("%a, %larger", "%a, %missing"),
        ("[3 x i16]", "%struct.Shape"),
        ("zext nneg i32 %index", "zext nneg float %index"),
        ("@__tt_issue_barrier_all()", "@__tt_issue_barrier_all(i64 1)"),
    ];
    for (from, to) in garbled {
        let result = lower(&SEED.replace(from, to), &chip);
        assert!(matches!(result, Err(Error::Malformed(_))), "{to}: {result:?}");
    }
    let two_entries = SEED.replacen("br label %loop", "br i1 true, label %loop, label %keep", 1);
    assert!(matches!(lower(&two_entries, &chip), Err(Error::Unsupported(_))));
}
