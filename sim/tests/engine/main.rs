//! The engine's rules, each shown by a small kernel.

mod layers;
mod neuron;
mod scalar_code;
mod simt;
mod timing;
mod timing_only;
mod vectorised;

use tiletime_isa::{DType, Outcome, Program, Status, num, text, verify};
use tiletime_models::Chip;
use tiletime_sim::{Inputs, Options, Storage, TensorView, simulate};

fn ascend950() -> Chip {
    Chip::load("ascend950pr").unwrap()
}

/// A kernel with zeroed tensors, ready to run any number of times.
struct Rig {
    program: Program,
    inputs: Inputs,
    warm: bool,
}

impl Rig {
    fn new(source: &str) -> Rig {
        let program = text::parse(&format!("tile 1\n{source}"), "test.tile")
            .unwrap_or_else(|error| panic!("{error}"));
        Rig::of(program)
    }

    fn of(program: Program) -> Rig {
        verify(&program).unwrap();
        let mut inputs = Inputs::default();
        for (storage, tensor) in program.tensors.iter().enumerate() {
            let dims =
                tensor.shape.iter().flatten().map(|dim| program.evaluate(dim, &|_| None).unwrap());
            let bytes = tensor.dtype.bytes_for(dims.product());
            inputs.storages.push(Storage::new(vec![0; bytes as usize]));
            inputs.tensors.push(Some(TensorView { storage, offset: 0, bytes }));
        }
        Rig { program, inputs, warm: false }
    }

    fn set(&mut self, tensor: usize, values: impl IntoIterator<Item = i64>) {
        let (dtype, bytes) =
            (self.program.tensors[tensor].dtype, self.inputs.storages[tensor].bytes.as_bytes_mut());
        for (index, value) in values.into_iter().enumerate() {
            num::store(
                dtype,
                bytes,
                index,
                tiletime_isa::eval::cast(DType::I64, dtype, value as u64),
            );
        }
    }

    fn get(&self, tensor: usize) -> Vec<i64> {
        let (dtype, bytes) =
            (self.program.tensors[tensor].dtype, self.inputs.storages[tensor].bytes.as_bytes());
        let element = |index| {
            tiletime_isa::eval::cast(dtype, DType::I64, num::load(dtype, bytes, index)) as i64
        };
        (0..bytes.len() * 8 / dtype.bits() as usize).map(element).collect()
    }

    fn run(&mut self, chip: &Chip, values: bool) -> Outcome {
        let mut options = Options::default();
        (options.values, options.warm) = (values, self.warm);
        simulate(&self.program, chip, &mut self.inputs, &options).unwrap()
    }

    /// Runs a kernel that must have no fault.
    fn run_clean(&mut self, chip: &Chip, values: bool) -> Outcome {
        let outcome = self.run(chip, values);
        assert_eq!(outcome.status, Status::Ok, "{:#?}", outcome.findings);
        outcome
    }
}
