//! A launch's options, which Python carries from the command or a device to the launch unopened.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiletime::Code;
use tiletime::isa::Named;

#[pyclass(frozen, module = "tiletime._native")]
pub struct Options(pub tiletime::Options);

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (values=true, checks=true, allow=vec![], deny=vec![], needless_sync=false))]
    fn new(
        values: bool,
        checks: bool,
        allow: Vec<String>,
        deny: Vec<String>,
        needless_sync: bool,
    ) -> PyResult<Options> {
        let mut options = tiletime::Options::default();
        (options.values, options.checks, options.needless_sync) = (values, checks, needless_sync);
        (options.allow, options.deny) = (codes(&allow)?, codes(&deny)?);
        Ok(Options(options))
    }

    #[getter]
    fn values(&self) -> bool {
        self.0.values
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
