//! A launch's options, which Python carries from the command or a device to the launch unopened.

use std::num::NonZeroUsize;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiletime::Code;
use tiletime::isa::Named;

use crate::{exception, read_runs};

#[pyclass(frozen, module = "tiletime._native")]
pub struct Options(pub tiletime::Options);

/// The timeline and the recording of one launch.
#[pyclass(frozen, module = "tiletime._native")]
pub struct Keeper(pub tiletime::Keeper);

#[pymethods]
impl Keeper {
    fn export(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        Ok(py.detach(|| self.0.export())?)
    }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (**settings))]
    fn new(settings: Option<&Bound<'_, PyDict>>) -> PyResult<Options> {
        let mut options = tiletime::Options::default();
        options.shows_progress = true;
        Options(options).changed(settings)
    }

    /// These options, with each of `settings` that is not `None`. Codes add to those already named,
    /// and one that is denied on one side is not allowed by the other.
    #[pyo3(signature = (**settings))]
    fn changed(&self, settings: Option<&Bound<'_, PyDict>>) -> PyResult<Options> {
        let (mut options, mut allow, mut deny) = (self.0.clone(), Vec::new(), Vec::new());
        for (name, value) in settings.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            match &*name.extract::<String>()? {
                "values" => options.values = value.is_truthy()?,
                "checks" => options.checks = value.is_truthy()?,
                "allow" => allow = codes(&value.extract::<Vec<String>>()?)?,
                "deny" => deny = codes(&value.extract::<Vec<String>>()?)?,
                "needless_sync" => options.needless_sync = value.is_truthy()?,
                "trap_nan" => options.trap_nan = value.is_truthy()?,
                "numerics" => options.numerics = value.is_truthy()?,
                "why" => {
                    options.why =
                        Some(Arc::new(value.extract::<String>()?.parse().map_err(exception)?))
                }
                "threads" => options.threads = Some(value.extract::<NonZeroUsize>()?),
                "tune" => options.tune = Some(value.extract()?),
                "warm" => (options.warm, options.cold) = (value.is_truthy()?, !value.is_truthy()?),
                other => return Err(PyValueError::new_err(format!("`{other}` is no option"))),
            }
        }
        allow.retain(|code| !self.0.deny.contains(code));
        options.allow.retain(|code| !deny.contains(code));
        options.allow.append(&mut allow);
        options.deny.append(&mut deny);
        Ok(Options(options))
    }

    /// What another process gives to `Options` to compute the same.
    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (options, settings) = (&self.0, PyDict::new(py));
        let names = |codes: &[Code]| codes.iter().map(Code::to_string).collect::<Vec<_>>();
        settings.set_item("values", options.values)?;
        settings.set_item("checks", options.checks)?;
        settings.set_item("allow", names(&options.allow))?;
        settings.set_item("deny", names(&options.deny))?;
        settings.set_item("needless_sync", options.needless_sync)?;
        settings.set_item("trap_nan", options.trap_nan)?;
        settings.set_item("numerics", options.numerics)?;
        settings.set_item("why", options.why.as_ref().map(ToString::to_string))?;
        settings.set_item("threads", options.threads)?;
        settings.set_item("warm", (options.warm || options.cold).then_some(options.warm))?;
        settings.set_item("tune", &options.tune)?;
        Ok(settings)
    }

    /// These options for a launch that opens its advice with this, which is given as JSON.
    fn with_advice(&self, advice: &str) -> PyResult<Options> {
        let mut options = self.0.clone();
        options.tuned =
            serde_json::from_str(advice).map_err(|it| PyValueError::new_err(it.to_string()))?;
        Ok(Options(options))
    }

    /// Whether the command's files want each launch's timeline, and whether its recording.
    #[getter]
    fn wants(&self) -> (bool, bool) {
        let timelines = self.0.capture.as_ref().is_some_and(|capture| capture.keeps_timelines());
        (timelines, self.0.record.is_some())
    }

    /// These options for one launch, which feeds the returned keeper in place of the command's files.
    fn keeping(&self, timeline: bool, recording: bool) -> (Options, Keeper) {
        let mut options = self.0.clone();
        let keeper = tiletime::Keeper::attach(&mut options, timeline, recording);
        (Options(options), Keeper(keeper))
    }

    /// Feeds the command's files with a run, and with what a keeper exported of it.
    fn adopt(&self, py: Python<'_>, results: &str, exported: &[u8]) -> PyResult<()> {
        let runs = read_runs(results)?;
        Ok(py.detach(|| runs.iter().try_for_each(|run| self.0.adopt(run, exported)))?)
    }

    #[getter]
    fn values(&self) -> bool {
        self.0.values
    }

    #[getter]
    fn tune(&self) -> Option<Vec<String>> {
        self.0.tune.clone()
    }

    #[getter]
    fn checks(&self) -> bool {
        self.0.checks
    }
}

fn codes(names: &[String]) -> PyResult<Vec<Code>> {
    let unknown = |name| {
        PyValueError::new_err(format!(
            "`{name}` is no finding code; they are {}",
            Code::NAMES.join(", ")
        ))
    };
    names.iter().map(|name| Code::from_name(name).ok_or_else(|| unknown(name))).collect()
}
