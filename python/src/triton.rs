//! The stages of one compilation by Triton-Ascend.

use pyo3::prelude::*;
use tiletime::{Error, Run, triton};

use crate::kernel::Kernel;
use crate::{Chip, exception};

#[pyclass(frozen, module = "tiletime._native")]
pub struct Stages(triton::Stages);

#[pymethods]
impl Stages {
    #[new]
    #[pyo3(signature = (log = String::new(), source = None, linalg = None, unplaced = None))]
    fn new(
        log: String,
        source: Option<String>,
        linalg: Option<String>,
        unplaced: Option<String>,
    ) -> Stages {
        Stages(triton::Stages { source, linalg, unplaced, log })
    }

    /// The kernel that they ended in. `tensors` names further tensors of bytes, which it reaches
    /// through addresses in its data. `emulated` says whether its buffers had to be rewritten.
    fn kernel(
        &self,
        hivm: &str,
        file: &str,
        chip: &Chip,
        arguments: Option<Vec<String>>,
        tensors: Vec<String>,
        emulated: bool,
    ) -> PyResult<Kernel> {
        let make = || -> Result<_, Error> {
            let kernel = tiletime::Kernel::from_hivm(hivm, file, &chip.0, arguments)?;
            let mut review = triton::review(&self.0, hivm, file)?;
            if emulated {
                review.note_emulated_buffers();
            }
            kernel.with_tensors(tensors)?.reviewed(&chip.0, review)
        };
        make().map(Kernel).map_err(exception)
    }

    /// The message and the results of a kernel that the compiler failed on.
    fn rejection(&self, headline: &str, kernel: &str, chip: &Chip) -> PyResult<(String, String)> {
        let explained = triton::rejection(&self.0, kernel).map_err(Error::from);
        let (causes, findings) = explained.map_err(exception)?;
        let message = [vec![headline.to_owned()], causes].concat().join("\n");
        let mut run = Run::not_compiled(kernel, &chip.0, &message);
        run.findings = findings;
        Ok((message, tiletime::to_json(&[run])))
    }
}
