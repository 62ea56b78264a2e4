//! Results do not depend on the host's threads or vector instructions.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tiletime::isa::num::simd::{self, Level};
use tiletime::{Array, Bytes, Chip, DType, Kernel, Options, Run, Storage, View, Watcher};

/// Each block sums tiles for a long time, with no order among its pipes. Then it prints, and stores
/// where the others do too.
const FAULTY: &str = "tile 1
tensor x: f32[16, 8192]
tensor y: f32[64]
buffer xs: f32[8192] in UB
buffer sums: f32[64] in UB
blocks 16
vector {
    for turn in 0..40 + block * 7 % 16 {
        copy xs, x[(block + turn) % 16, 0], 32768
        simd {
            for i in 0..8192 step 64 {
                let a = vld.f32 xs[i]
                let b = vadd.f32 a, a
                vst.f32 sums[0], b
            }
        }
    }
    print block
    set_flag V, MTE3, 0
    wait_flag V, MTE3, 0
    copy y, sums, 256
}
";

fn on_threads(count: usize) -> Options {
    let mut options = Options::default();
    options.threads = NonZeroUsize::new(count);
    options
}

fn outcome(kernel: &Kernel, arguments: &[(&str, i64)], threads: usize) -> (Run, Vec<Array>) {
    let mut launch = kernel.launch();
    arguments.iter().for_each(|&(name, value)| launch.scalar(name, value).unwrap());
    launch.randomize_missing().unwrap();
    let mut run = launch.run(&Chip::load("ascend950pr").unwrap(), &on_threads(threads)).unwrap();
    run.host_seconds = 0.0;
    (run, kernel.tensors().map(|tensor| launch.output(&tensor.name).unwrap()).collect())
}

/// Holds every way to run a kernel to one result, and returns it.
fn same_on_every_host(source: &str, arguments: &[(&str, i64)]) -> Run {
    let kernel = Kernel::from_tile(source, "k.tile").unwrap();
    let (run, tensors) = outcome(&kernel, arguments, 1);
    let levels = Level::available().map(|level| (level, 2));
    for (level, threads) in levels.chain([(Level::current(), 7)]) {
        let other = simd::with_level(level, || outcome(&kernel, arguments, threads));
        assert_eq!(other.0, run, "{level:?} on {threads} threads");
        assert!(other.1 == tensors, "{level:?} on {threads} threads gives other values");
    }
    run
}

#[test]
fn the_examples_give_the_same_bits_on_every_host() {
    let sizes = &[("M", 384), ("N", 512), ("K", 256)];
    for (source, arguments) in [
        (include_str!("../../examples/tile/gemm.tile"), &sizes[..]),
        (include_str!("../../examples/tile/mx_gemm.tile"), &[("M", 256), ("K", 256)]),
        (include_str!("../../examples/tile/softmax.tile"), &[("ROWS", 256)]),
        (include_str!("../../examples/tile/cube_to_vector.tile"), &[]),
    ] {
        assert_eq!(same_on_every_host(source, arguments).errors().count(), 0);
    }
}

#[test]
fn so_does_a_kernel_whose_result_depends_on_the_order() {
    let run = same_on_every_host(FAULTY, &[]);
    // Each block's loads but the first race with the one before, and so do the blocks' stores.
    let loads: u64 = (0..16).map(|block| 40 + block * 7 % 16).sum();
    let counts: Vec<u64> = run.errors().map(|finding| finding.count).collect();
    assert!(counts.ends_with(&[loads - 16, 15]), "{counts:?}");
    assert_eq!(run.printed.len(), 16);
}

/// Zeros that know which threads have read them.
struct Witness(Vec<u8>, Arc<Mutex<HashSet<ThreadId>>>);

impl Bytes for Witness {
    fn as_bytes(&self) -> &[u8] {
        let mut readers = self.1.lock().unwrap();
        readers.insert(thread::current().id());
        if readers.len() == 1 {
            drop(readers);
            // On a busy host, another thread needs a moment to start.
            thread::sleep(Duration::from_micros(500));
        }
        &self.0
    }

    fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

#[test]
fn a_launch_uses_as_many_threads_as_it_may() {
    let kernel = Kernel::from_tile(FAULTY, "k.tile").unwrap();
    for threads in [1, 2] {
        let (mut launch, readers, bytes) = (kernel.launch(), Arc::default(), 16 * 8192 * 4);
        let zeros = Witness(vec![0; bytes as usize], Arc::clone(&readers));
        let storage = launch.add_storage(Storage::new(zeros));
        let view = View {
            storage,
            offset: 0,
            bytes,
            dtype: DType::F32,
            shape: vec![16, 8192],
            strides: vec![],
        };
        launch.view("x", view).unwrap();
        launch.randomize_missing().unwrap();
        launch.run(&Chip::load("ascend950pr").unwrap(), &on_threads(threads)).unwrap();
        assert_eq!(readers.lock().unwrap().len(), threads);
    }
}

#[derive(Debug, Default)]
struct Reports(Mutex<Vec<[u64; 3]>>);

impl Watcher for Reports {
    fn progress(&self, ended: u64, blocks: u64, instructions: u64) {
        self.0.lock().unwrap().push([ended, blocks, instructions]);
    }
}

#[derive(Debug, Default)]
struct Shares(Mutex<Vec<f64>>);

impl Watcher for Shares {
    fn progress(&self, _: u64, _: u64, _: u64) {}

    fn estimate(&self, share: &dyn Fn() -> f64) {
        self.0.lock().unwrap().push(share());
    }
}

#[test]
fn a_watcher_sees_a_single_block_get_on() {
    let source = "tile 1; vector { for i in 0..40000 { barrier V } }";
    let (shares, mut options) = (Arc::new(Shares::default()), Options::default());
    options.watcher = Some(shares.clone());
    let kernel = Kernel::from_tile(source, "k.tile").unwrap();
    kernel.launch().run(&Chip::load("ascend950pr").unwrap(), &options).unwrap();
    let shares = shares.0.lock().unwrap();
    assert!(shares.is_sorted() && shares.last() == Some(&1.0), "{shares:?}");
    assert!((shares[shares.len() / 2] - 0.5).abs() < 0.15, "{shares:?}");
}

#[test]
fn a_watcher_sees_the_blocks_end() {
    let kernel = Kernel::from_tile(crate::command::RELAY, "k.tile").unwrap();
    let (mut launch, mut options) = (kernel.launch(), Options::default());
    let reports = Arc::new(Reports::default());
    options.watcher = Some(reports.clone());
    launch.scalar("n", 64 * 500).unwrap();
    launch.randomize_missing().unwrap();
    launch.run(&Chip::load("ascend950pr").unwrap(), &options).unwrap();
    let reports = reports.0.lock().unwrap();
    assert!(reports.len() > 2 && reports.is_sorted(), "{reports:?}");
    assert_eq!(reports.last(), Some(&[500, 500, 4 * 500]));
}
