//! Launches that are small and short, and all that is made of their results.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tiletime::isa::text::RecordingWriter;
use tiletime::{Array, Capture, Chip, Error, Kernel, Options, Printer, Retiming, Run};

use super::Dice;

/// Larger tensors are as valid, but cost the fuzzer its time.
const TENSOR_BYTES: u64 = 1 << 20;
/// A launch that then ignores its cancellation counts as a hang.
const PATIENCE: Duration = Duration::from_millis(100);

/// Launches one in four of the kernels that a front end accepts, which leaves most time to that.
pub fn sometimes(kernel: Result<Kernel, Error>, chip: &Chip, data: &[u8]) {
    if let Ok(kernel) = kernel
        && Dice::of(data).below(4) == 0
    {
        once(&kernel, chip, data);
    }
}

pub fn once(kernel: &Kernel, chip: &Chip, data: &[u8]) {
    watched(data, |options| {
        let (program, mut launch) = (kernel.program(), kernel.launch());
        let mut scalars = Vec::new();
        for (scalar, variable) in program.scalars.iter().zip(kernel.scalars()) {
            let default = scalar.default.as_ref();
            let default =
                default.and_then(|it| program.evaluate(it, &|at| scalars.get(at).copied()));
            if default.is_none() {
                launch.scalar(&variable.name, 64)?;
            }
            scalars.push(default.unwrap_or(64));
        }
        let number = |expr| program.evaluate(expr, &|at| scalars.get(at).copied()).unwrap_or(0);
        for tensor in &program.tensors {
            let count = tensor.shape.iter().flatten().map(number).fold(1, u64::saturating_mul);
            if tensor.dtype.bytes_for(count) > TENSOR_BYTES {
                return Err(Error::Cancelled);
            }
        }
        for tensor in kernel.tensors().filter(|tensor| tensor.shape.is_none()) {
            let zeros = vec![0; tensor.dtype.bytes_for(1 << 14) as usize];
            launch.tensor(&tensor.name, Array::new(tensor.dtype, &[1 << 14], zeros)?)?;
        }
        launch.blocks(number(&program.blocks).min(3));
        launch.randomize_missing()?;
        let mut options = options.clone();
        if let Some(last) = kernel.tensors().last().filter(|_| data.len() % 12 == 7) {
            options.why = format!("{}[{}]", last.name, data.len() % 5).parse().ok().map(Arc::new);
        }
        launch.run(chip, &options)
    });
}

/// Runs with options that `data` chooses, cancels a long run, and writes the result in every form.
pub fn watched(data: &[u8], run: impl FnOnce(&Options) -> Result<Run, Error>) {
    let (mut options, cancel) = (Options::default(), Arc::new(AtomicBool::new(false)));
    let capture = Arc::new(Capture::new(Default::default(), true));
    options.cancel = Some(cancel.clone());
    match data.len() % 12 {
        0 => (options.values, options.capture) = (false, Some(capture.clone())),
        1 => options.checks = false,
        2 => options.advice = Retiming::Always,
        3 => options.needless_sync = true,
        4 => options.trap_nan = true,
        5 => options.record = Some(Arc::new(Mutex::new(Some(RecordingWriter::new(Vec::new()))))),
        6 => options.numerics = true,
        _ => {}
    }
    let (running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        let _ = ended.recv_timeout(PATIENCE);
        cancel.store(true, Ordering::Relaxed);
    });
    let Ok(run) = run(&options) else { return };
    drop(running);

    let mut printer = Printer::new(false);
    printer.add_source("fuzz.tile", &String::from_utf8_lossy(data));
    printer.summary(&run);
    run.comparison.iter().for_each(|comparison| drop(comparison.to_string()));
    tiletime::from_json(&tiletime::to_json(&[run])).expect("written results can be read");
    for (run, timeline) in capture.launches() {
        tiletime::write_trace(&mut Vec::new(), &[(&run, &timeline)]).unwrap();
        printer.report(&mut Vec::new(), &[(&run, Some(&timeline))]).unwrap();
    }
}
