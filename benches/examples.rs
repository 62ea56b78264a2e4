//! The simulated cycles of every example kernel that needs no framework, and the host time to run it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use tiletime::{Chip, Kernel, Options};

fn kernel_files() -> Vec<PathBuf> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let folders =
        ["compiled", "tile"].map(|folder| std::fs::read_dir(examples.join(folder)).unwrap());
    let mut files: Vec<PathBuf> =
        folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|kind| kind == "tile" || kind == "json"));
    files.sort();
    files
}

fn examples(criterion: &mut Criterion) {
    let chip = Chip::load("ascend950pr").unwrap();
    let mut timing_only = Options::default();
    (timing_only.values, timing_only.checks) = (false, false);
    let mut unchecked = Options::default();
    unchecked.checks = false;
    for file in kernel_files() {
        let name = file.file_name().unwrap().to_string_lossy();
        let kernel = Kernel::open(&file).unwrap();
        let mut launch = kernel.launch();
        launch.randomize_missing().unwrap();
        let cycles = launch.run(&chip, &Options::default()).unwrap().cycles.unwrap();
        println!("{name}: {cycles} simulated cycles on {}", chip.name);

        let mut group = criterion.benchmark_group(name);
        group
            .sample_size(10)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(3));
        for (mode, options) in [
            ("values, checks and time", &Options::default()),
            ("values and time", &unchecked),
            ("time only", &timing_only),
        ] {
            group.bench_function(mode, |bencher| {
                bencher.iter(|| launch.run(&chip, options).unwrap())
            });
        }
        group.finish();
    }
}

criterion_group!(benches, examples);
criterion_main!(benches);
