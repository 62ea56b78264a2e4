//! The race and deadlock checks against an oracle.

mod mutation;
mod oracle;
mod random;
mod straight;

use tiletime::isa::Program;
use tiletime::{Chip, Kernel, Options, Run};

fn run(program: &Program, chip: &Chip) -> Run {
    let kernel = Kernel::new(program.clone()).unwrap();
    let mut launch = kernel.launch();
    launch.randomize_missing().unwrap();
    let mut options = Options::default();
    options.values = false;
    launch.run(chip, &options).unwrap()
}

fn judge(cores: &[oracle::Core], chip: &Chip) -> oracle::Verdict {
    oracle::judge(cores, |kind, pipe| chip.cores[&kind].pipes[&pipe].ordered)
}
