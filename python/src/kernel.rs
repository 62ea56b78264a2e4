//! Kernels and their launches.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tiletime::isa::{Named, Region};
use tiletime::{DType, Number, Storage, Undefined, View};

use crate::annotations;
use crate::card::{Card, span};
use crate::memory::Lent;
use crate::options::Options;
use crate::signals::interruptibly;
use crate::{Chip, exception, printer};

/// A verified program.
#[pyclass(frozen, module = "tiletime._native")]
pub struct Kernel(pub tiletime::Kernel);

/// The fields of `tiletime._binding.Storage`.
#[derive(FromPyObject)]
struct StorageArgument {
    address: usize,
    length: usize,
    writable: bool,
    unknown: bool,
    undefined: Option<PyBackedBytes>,
    origin: (u64, u64),
}

/// For a storage: whether the launch wrote it, whether it is unknown, and which bytes are undefined.
type Fate = (bool, bool, Option<Vec<u8>>);

/// The fields of `tiletime._binding.View`.
#[derive(FromPyObject)]
struct ViewArgument {
    name: String,
    storage: usize,
    offset: u64,
    length: u64,
    dtype: String,
    shape: Vec<u64>,
    strides: Vec<u64>,
}

#[derive(FromPyObject)]
enum ScalarArgument {
    Integer(i128),
    Float(f64),
}

#[pymethods]
impl Kernel {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Kernel> {
        py.detach(|| tiletime::Kernel::open(path)).map(Kernel).map_err(exception)
    }

    #[staticmethod]
    fn parse(py: Python<'_>, format: &str, text: &str, file: &str) -> PyResult<Kernel> {
        let kernel = match format {
            "tile" => py.detach(|| tiletime::Kernel::from_tile(text, file)),
            "tilelang" => py.detach(|| tiletime::Kernel::from_tilelang(text)),
            _ => return Err(PyValueError::new_err(format!("unknown kernel format `{format}`"))),
        };
        kernel.map(Kernel).map_err(exception)
    }

    #[staticmethod]
    fn from_hivm(
        py: Python<'_>,
        text: &str,
        file: &str,
        chip: &Chip,
        arguments: Option<Vec<String>>,
    ) -> PyResult<Kernel> {
        let kernel = py.detach(|| tiletime::Kernel::from_hivm(text, file, &chip.0, arguments));
        kernel.map(Kernel).map_err(exception)
    }

    #[staticmethod]
    fn from_nki(py: Python<'_>, json: &str, chip: &Chip) -> PyResult<Kernel> {
        py.detach(|| tiletime::Kernel::from_nki(json, &chip.0)).map(Kernel).map_err(exception)
    }

    /// The chip for a file that must be compiled first, or `None` for one that `open` reads.
    #[staticmethod]
    fn chip_to_compile_for(path: PathBuf) -> PyResult<Option<String>> {
        let needed = tiletime::Kernel::needs_compiler(&path).map_err(exception)?;
        needed.then(|| tiletime::Kernel::default_chip_of(&path)).transpose().map_err(exception)
    }

    /// The same kernel with further assumptions, which every launch lists.
    fn assuming(&self, assumptions: Vec<annotations::AssumptionArgument>) -> Kernel {
        Kernel(self.0.clone().assuming(assumptions.into_iter().map(Into::into)))
    }

    #[getter]
    fn default_chip(&self) -> &str {
        self.0.default_chip()
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The program in the `.tile` language.
    fn text(&self) -> String {
        tiletime::isa::text::print(self.0.program())
    }

    /// Each tensor parameter's name, and whether it has a shape.
    #[getter]
    fn tensors(&self) -> Vec<(&str, bool)> {
        self.0.tensors().map(|tensor| (&*tensor.name, tensor.shape.is_some())).collect()
    }

    /// The number that the kernel takes for the address of a tensor's first byte.
    fn pointer_to(&self, tensor: &str) -> PyResult<i64> {
        let index = self.0.program().tensors.iter().position(|known| known.name == tensor);
        let index = index.ok_or_else(|| PyValueError::new_err(format!("no tensor `{tensor}`")))?;
        Ok(Region::Tensor(index as u16).pointer())
    }

    /// The same kernel with further tensors of bytes, which it reaches through addresses in its data.
    fn with_tensors(&self, names: Vec<String>) -> PyResult<Kernel> {
        self.0.clone().with_tensors(names).map(Kernel).map_err(exception)
    }

    #[getter]
    fn scalars(&self) -> Vec<&str> {
        self.0.scalars().map(|scalar| &*scalar.name).collect()
    }

    /// Returns the results, and the fate of each storage.
    /// `spent_seconds` is our own earlier work on this launch, which counts in its `host_seconds`.
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn launch(
        &self,
        py: Python<'_>,
        chip: &Chip,
        storages: Vec<StorageArgument>,
        views: Vec<ViewArgument>,
        scalars: Vec<(String, ScalarArgument)>,
        blocks: Option<u64>,
        options: &Options,
        card: &Card,
        spent_seconds: f64,
    ) -> PyResult<(String, Vec<Fate>)> {
        let Binding { mut launch, written, origins } =
            self.bind(storages, views, scalars, blocks)?;
        let run = interruptibly(py, options.0.clone(), |options| {
            launch.run_on(&card.0, &origins, &chip.0, options)
        })?;
        let fates = written.iter().zip(launch.storages());
        let fates = fates.map(|(written, of)| {
            (
                written.load(Ordering::Relaxed),
                of.unknown,
                of.undefined.as_ref().map(Undefined::mask),
            )
        });
        let mut run = run.map_err(exception)?;
        run.host_seconds += spent_seconds;
        Ok((tiletime::to_json(&[run]), fates.collect()))
    }

    /// Where an element gets its value from in a launch, as JSON and as text. It changes no storage.
    #[expect(clippy::too_many_arguments, reason = "they are those of a launch")]
    fn why(
        &self,
        py: Python<'_>,
        chip: &Chip,
        storages: Vec<StorageArgument>,
        views: Vec<ViewArgument>,
        scalars: Vec<(String, ScalarArgument)>,
        blocks: Option<u64>,
        element: &str,
        sources: BTreeMap<String, String>,
    ) -> PyResult<(String, String)> {
        let question = element.parse().map_err(exception)?;
        let mut launch = self.bind(storages, views, scalars, blocks)?.launch;
        let why = interruptibly(py, Default::default(), |options| {
            launch.why(&chip.0, options, &question)
        })?;
        let why = why.map_err(exception)?;
        Ok((why.to_json(), printer(&sources, false).why(&why)))
    }
}

/// A launch with its arguments.
struct Binding<'k> {
    launch: tiletime::Launch<'k>,
    /// For each storage: whether the launch has written it, and where it lies on the card.
    written: Vec<Arc<AtomicBool>>,
    origins: Vec<tiletime::Span>,
}

impl Kernel {
    fn bind(
        &self,
        storages: Vec<StorageArgument>,
        views: Vec<ViewArgument>,
        scalars: Vec<(String, ScalarArgument)>,
        blocks: Option<u64>,
    ) -> PyResult<Binding<'_>> {
        let mut launch = self.0.launch();
        let (mut written, mut origins) = (Vec::new(), Vec::new());
        for StorageArgument { address, length, writable, unknown, undefined, origin } in storages {
            let (memory, flag) = Lent::new(address, length, writable);
            let mut storage = Storage::new(memory);
            storage.unknown = unknown;
            storage.undefined = undefined.and_then(|mask| Undefined::of_mask(&mask, length as u64));
            origins.push(span((origin.0, origin.1, length as u64)));
            launch.add_storage(storage);
            written.push(flag);
        }
        for ViewArgument { name, storage, offset, length, dtype, shape, strides } in views {
            let unknown = || PyValueError::new_err(format!("unknown element type `{dtype}`"));
            let dtype = DType::from_name(&dtype).ok_or_else(unknown)?;
            let view = View { storage, offset, bytes: length, dtype, shape, strides };
            launch.view(&name, view).map_err(exception)?;
        }
        for (name, value) in scalars {
            let value = match value {
                ScalarArgument::Integer(value) => Number::Integer(value),
                ScalarArgument::Float(value) => Number::Float(value),
            };
            launch.scalar(&name, value).map_err(exception)?;
        }
        if let Some(blocks) = blocks {
            launch.blocks(blocks);
        }
        Ok(Binding { launch, written, origins })
    }
}
