//! The native module of the `tiletime` Python package. `tiletime/_native.pyi` is its interface.
//!
//! Runs cross to Python as the text of a results file, so there is one definition of their fields.

mod annotations;
mod ascendc;
mod card;
mod command;
mod kernel;
mod math;
mod memory;
mod nki;
mod options;
mod signals;
mod triton;
mod undefined;
mod verdict;

use std::collections::BTreeMap;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use tiletime::isa::instr::neuron::{GPSIMD_PARTITIONS, PARTITIONS, QUADRANT};
use tiletime::{Error, Printer, Run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A chip's model.
#[pyclass(frozen, module = "tiletime._native")]
struct Chip(tiletime::Chip);

#[pymethods]
impl Chip {
    #[new]
    fn new(name_or_path: &str) -> PyResult<Chip> {
        tiletime::Chip::load(name_or_path).map(Chip).map_err(|error| exception(error.into()))
    }

    /// What an NKI kernel may ask about the chip: the fields of `Target` in `_nki/trace.py`.
    fn nki_target(&self) -> PyResult<BTreeMap<&str, u64>> {
        let refusal = || UnsupportedError::new_err((format!("NKI on {}", self.0.name),));
        self.0.nki_target().ok_or_else(refusal)
    }

    /// The chip as a benchmark sees it that does not profile.
    fn unprofiled(&self) -> Chip {
        Chip(self.0.unprofiled())
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn digest(&self) -> String {
        self.0.digest()
    }

    #[getter]
    fn compiler_target(&self) -> Option<&str> {
        self.0.compiler_target.as_deref()
    }

    #[getter]
    fn hbm_bytes(&self) -> u64 {
        self.0.global.hbm_capacity
    }

    #[getter]
    fn l2_bytes(&self) -> u64 {
        self.0.global.l2_capacity
    }

    #[getter]
    fn memory_bytes(&self) -> BTreeMap<String, u64> {
        self.0.memories.iter().map(|(space, memory)| (space.to_string(), memory.capacity)).collect()
    }

    #[getter]
    fn has_vector_registers(&self) -> bool {
        self.0.simd.is_some()
    }

    /// How many cores of each kind the whole chip has.
    #[getter]
    fn core_counts(&self) -> BTreeMap<String, u32> {
        let count = |per_group| self.0.groups * u32::from(per_group);
        self.0.cores.iter().map(|(kind, core)| (kind.to_string(), count(core.per_group))).collect()
    }

    /// The results of a launch that the framework's compiler refused.
    #[pyo3(signature = (kernel, message, overflow=None))]
    fn not_compiled(
        &self,
        kernel: &str,
        message: &str,
        overflow: Option<annotations::OverflowArgument>,
    ) -> PyResult<String> {
        let mut run = Run::not_compiled(kernel, &self.0, message);
        run.findings.extend(overflow.map(|it| it.finding()).transpose()?);
        Ok(tiletime::to_json(&[run]))
    }

    /// The results of a launch that was refused before it reached the engine.
    fn unsupported(&self, kernel: &str, what: String, site: Option<(String, u32)>) -> String {
        let site = site.map(|(file, line)| tiletime::isa::Site { file: file.into(), line });
        let refusal = tiletime::isa::Unsupported { what, site };
        tiletime::to_json(&[Run::unsupported(kernel, &self.0, refusal)])
    }
}

/// The summary of each run. `sources` holds the texts of files that are not on disk.
#[pyfunction]
fn summary(results: &str, sources: BTreeMap<String, String>, colour: bool) -> PyResult<String> {
    let mut printer = printer(&sources, colour);
    Ok(read_runs(results)?.iter().map(|run| printer.summary(run)).collect())
}

/// The page for a run, with the timeline that was kept of it.
#[pyfunction]
fn report(
    results: &str,
    sources: BTreeMap<String, String>,
    keeper: Option<&options::Keeper>,
) -> PyResult<String> {
    let (runs, timeline) = (read_runs(results)?, keeper.and_then(|keeper| keeper.0.timeline()));
    let launches = runs.iter().map(|run| (run, timeline.as_deref()));
    let mut page = Vec::new();
    printer(&sources, false).report(&mut page, &launches.collect::<Vec<_>>())?;
    Ok(String::from_utf8(page)?)
}

fn printer(sources: &BTreeMap<String, String>, colour: bool) -> Printer {
    let mut printer = Printer::new(colour);
    sources.iter().for_each(|(file, text)| printer.add_source(file, text));
    printer
}

fn read_runs(results: &str) -> PyResult<Vec<Run>> {
    tiletime::from_json(results).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn read_all_runs(results: &[String]) -> PyResult<Vec<Run>> {
    Ok(results.iter().map(|text| read_runs(text)).collect::<PyResult<Vec<_>>>()?.concat())
}

pyo3::import_exception!(tiletime._errors, UnsupportedError);

fn exception(error: Error) -> PyErr {
    match error {
        Error::Unsupported(refusal) => {
            let site = refusal.site.map(|site| (site.file.to_string(), site.line));
            UnsupportedError::new_err((refusal.what, site))
        }
        Error::File { ref cause, ref path, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.kind().to_string(), path.clone())),
            None => PyOSError::new_err(error.to_string()),
        },
        other => PyValueError::new_err(other.to_string()),
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("PARTITIONS", PARTITIONS)?;
    module.add("GPSIMD_PARTITIONS", GPSIMD_PARTITIONS)?;
    module.add("QUADRANT", QUADRANT)?;
    module.add_class::<ascendc::AscendC>()?;
    module.add_class::<Chip>()?;
    module.add_class::<options::Options>()?;
    module.add_class::<options::Keeper>()?;
    module.add_class::<card::Card>()?;
    module.add_function(wrap_pyfunction!(card::estimate_us, module)?)?;
    module.add_class::<command::Transcript>()?;
    module.add_class::<undefined::Garbage>()?;
    module.add_class::<verdict::Verdict>()?;
    module.add_function(wrap_pyfunction!(verdict::verdict, module)?)?;
    module.add_function(wrap_pyfunction!(report, module)?)?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<triton::Stages>()?;
    module.add_class::<nki::Recorder>()?;
    module.add_function(wrap_pyfunction!(nki::user_frame, module)?)?;
    module.add_function(wrap_pyfunction!(nki::sliced, module)?)?;
    module.add_function(wrap_pyfunction!(memory::locate, module)?)?;
    module.add_function(wrap_pyfunction!(summary, module)?)?;
    module.add_function(wrap_pyfunction!(math::exp, module)?)?;
    module.add_function(wrap_pyfunction!(math::ln, module)?)?;
    module.add_function(wrap_pyfunction!(command::main, module)?)
}
