//! What each target does with an input. The main test suite compiles this folder too, and runs it
//! on the seeds and on every input that once failed.

mod damage;
mod launch;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use tiletime::ascendc::{DeviceCode, ParameterKind, Request};
use tiletime::isa::text::{self, RecordingReader};
use tiletime::isa::{CoreKind, DType, Region, Tensor, TensorRole};
use tiletime::vendor::{self, Contents};
use tiletime::{Chip, Kernel, Progress};

/// Seeded choices, by SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    /// Choices that follow from an input alone, so that a failure repeats.
    fn of(data: &[u8]) -> Dice {
        let mut hasher = DefaultHasher::new();
        data.hash(&mut hasher);
        Dice(hasher.finish())
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (bits >> 32) as usize % count.max(1)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }
}

/// A built-in chip, loaded once.
fn built_in(name: &str) -> Option<Arc<Chip>> {
    static CHIPS: Mutex<BTreeMap<&str, Arc<Chip>>> = Mutex::new(BTreeMap::new());
    let name = Chip::names().find(|known| known.eq_ignore_ascii_case(name))?;
    let load = || Arc::new(Chip::load(name).unwrap());
    Some(CHIPS.lock().unwrap().entry(name).or_insert_with(load).clone())
}

/// The `.tile` reader, on programs and recordings. What it accepts must survive printing.
pub fn tile(data: &[u8]) {
    if text::is_recording(data) {
        let Ok(mut reader) = RecordingReader::new(data, "fuzz.tile") else { return };
        while let Ok(Some(_)) = reader.next_launch() {}
    } else if let Ok(program) = text::parse(&String::from_utf8_lossy(data), "fuzz.tile") {
        text::parse(&text::print(&program), "fuzz.tile").expect("a printed program can be read");
    }
}

/// The MLIR reader and the HIVM front end.
pub fn hivm(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let name = if text.contains("dav-c310") { "ascend950pr" } else { "ascend910b1" };
    let chip = built_in(name).unwrap();
    launch::sometimes(Kernel::from_hivm(&text, "fuzz.mlir", &chip, None), &chip, data);
}

/// The reader of LLVM IR and the Ascend C front end. Each pointer parameter gets a tensor.
pub fn llvm(data: &[u8]) {
    let chip = built_in(["ascend910b1", "ascend950pr"][data.len() % 2]).unwrap();
    let text = String::from_utf8_lossy(data);
    let Ok(code) =
        DeviceCode::read([CoreKind::Cube, CoreKind::Vector].map(|core| (core, &*text)), "headers")
    else {
        return;
    };
    let shape = Some(vec![4096.into()]);
    let tensors =
        &[Tensor { name: "data".into(), dtype: DType::U8, shape, role: TensorRole::Argument }];
    for kernel in code.kernels() {
        let value =
            |kind| if kind == ParameterKind::Pointer { Region::Tensor(0).pointer() } else { 5 };
        let arguments = &Vec::from_iter(
            kernel.parameters.iter().map(|it| value(it.kind).to_le_bytes().to_vec()),
        );
        let program =
            code.lower(&Request { arguments, tensors, ..Request::new(&kernel.symbol) }, &chip);
        launch::sometimes(program.map_err(Into::into).and_then(Kernel::new), &chip, data);
    }
}

/// TileLang's hand-off.
pub fn tir(data: &[u8]) {
    let kernel = Kernel::from_tilelang(&String::from_utf8_lossy(data));
    launch::sometimes(kernel, &built_in("ascend950pr").unwrap(), data);
}

/// The recording of an NKI kernel, with its placement and scheduling.
pub fn nki(data: &[u8]) {
    let chip = built_in(["trn2", "trn3"][data.len() % 2]).unwrap();
    launch::sometimes(Kernel::from_nki(&String::from_utf8_lossy(data), &chip), &chip, data);
}

/// The vendor's logs, timelines and tables. A line `====` parts a log of finishes from its starts.
pub fn ascend_trace(data: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let (name, parts) = match data.windows(5).position(|line| line == b"====\n") {
        Some(at) => ("core0.veccore0.instr_log.dump", [&data[..at], &data[at + 5..]]),
        None => ("renamed", [data, &[]]),
    };
    for (name, part) in [name, "core0.veccore0.instr_popped_log.dump"].into_iter().zip(parts) {
        std::fs::write(folder.path().join(name), part).unwrap();
    }
    for source in vendor::find(&folder.path().join(name)).unwrap_or_default() {
        match source.read(None, &Progress::default()) {
            Ok(Contents::Trace(trace)) => {
                let chip = built_in(trace.default_chip()).unwrap();
                launch::watched(data, |options| Ok(vendor::recorded(&trace, &chip, options)));
                launch::watched(data, |options| vendor::retimed(&trace, &chip, options));
            }
            Ok(Contents::Profile(profile)) => {
                let chip = built_in(profile.default_chip()).unwrap();
                launch::watched(data, |options| Ok(vendor::summarised(&profile, &chip, options)));
                drop(profile.to_string());
            }
            Ok(Contents::Neuron(_)) | Err(_) => {}
        }
    }
}

/// The traces and summaries of AWS's profiler.
pub fn neuron_trace(data: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    for source in vendor::find(file.path()).unwrap_or_default() {
        if let Ok(contents @ Contents::Neuron(_)) = source.read(None, &Progress::default()) {
            let chip = built_in(contents.default_chip()).unwrap();
            launch::watched(data, |options| Ok(vendor::measured(&contents, &chip, options)));
        }
    }
}

/// Model files. A chip that loads must be safe to launch on.
pub fn model(data: &[u8]) {
    const KERNELS: [&str; 5] = [
        include_str!("../../../tests/files/ascend910b/zz_through_gm.tile"),
        include_str!("../../../tests/files/uninit/simd_sum_over_padding_repaired.tile"),
        include_str!("../../../tests/files/race/threads_of_a_warp_repaired.tile"),
        include_str!("../../../tests/files/uninit/neuron_sum_over_padding_repaired.tile"),
        include_str!("../../../tests/files/ascend910b/reductions.tile"),
    ];
    // `extends` must not lead out of the folder.
    let leaves = |line: &str| line.contains("extends") && line.contains(['/', '\\']);
    if String::from_utf8_lossy(data).lines().any(leaves) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fuzz.toml");
    std::fs::write(&path, data).unwrap();
    let Ok(chip) = Chip::load(path.to_str().unwrap()) else { return };
    for text in KERNELS {
        launch::once(&Kernel::from_tile(text, "fuzz.tile").unwrap(), &chip, data);
    }
}

/// Tensor files and files of results, which only the command reads.
pub fn data(data: &[u8]) {
    const KERNEL: &str = "tile 1\ntensor x: u8\nvector {}";
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    let command =
        |words: &[&str]| tiletime::cli::main(words.iter().map(Into::into).collect(), None);
    if data.starts_with(b"{") {
        let other = write("a.json", include_bytes!("../../../tests/stored/v1/results.json"));
        let results = write("b.json", data);
        command(&["tiletime", "diff", &other, &results]);
        command(&["tiletime", "diff", &results, &other]);
    } else {
        let name = if data.starts_with(b"\x93") { "x.npy" } else { "x.safetensors" };
        let (kernel, tensor) = (write("k.tile", KERNEL.as_bytes()), write(name, data));
        command(&["tiletime", "run", &kernel, "--arg", &format!("x={tensor}")]);
    }
}

/// From the verifier to the engine: programs, some damaged in ways that no text can state, and
/// recordings.
pub fn engine(data: &[u8]) {
    if text::is_recording(data) {
        let Ok(mut reader) = RecordingReader::new(data, "fuzz.tile") else { return };
        let Ok(Some(recording)) = reader.next_launch() else { return };
        let Some(chip) = built_in(&recording.head.chip) else { return };
        return launch::watched(data, |options| tiletime::replay(recording.into(), &chip, options));
    }
    let (text, mut dice) = (String::from_utf8_lossy(data), Dice::of(data));
    let Ok(mut program) = text::parse(&text, "fuzz.tile") else { return };
    if dice.below(4) == 0 {
        damage::program(&mut program, &mut dice);
    }
    let named = text.lines().find_map(|line| built_in(line.strip_prefix("#~ chip ")?.trim()));
    let chip = named.or_else(|| built_in("ascend950pr")).unwrap();
    Kernel::new(program).iter().for_each(|kernel| launch::once(kernel, &chip, data));
}
