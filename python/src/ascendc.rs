//! Ascend C kernels that have no `main()`.

use std::path::PathBuf;

use pyo3::prelude::*;
use tiletime::DType;
use tiletime::ascendc::{Argument, Built, Clang, ParameterKind, Request, Sources, bind};
use tiletime::isa::{Named, Region, Tensor, TensorRole};

use crate::kernel::Kernel;
use crate::{Chip, exception};

/// The folder of an installed package, which is not imported.
pub fn package(py: Python<'_>, name: &str) -> Option<PathBuf> {
    let spec = py.import("importlib.util").and_then(|util| util.call_method1("find_spec", (name,)));
    let origin: PathBuf = spec.and_then(|spec| spec.getattr("origin")?.extract()).ok()?;
    Some(origin.parent()?.to_owned())
}

/// Source files, compiled for one architecture.
#[pyclass(frozen, module = "tiletime._native")]
pub struct AscendC(Built);

/// An argument, as `tiletime._ascendc` prepares it.
#[derive(FromPyObject)]
enum Given {
    Integer(i128),
    Float(f64),
    /// The name and element type of a tensor, and its bytes if it is small enough to be tiling data.
    Tensor(String, String, Option<Vec<u8>>),
    Bytes(Vec<u8>),
}

/// The symbol and name of a kernel, and each parameter's name and whether it is a pointer.
type Described<'a> = (&'a str, &'a str, Vec<(&'a str, bool)>);

#[pymethods]
impl AscendC {
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<PathBuf>,
        include: Vec<PathBuf>,
        define: Vec<String>,
        standard: Option<String>,
        instance: Option<String>,
        chip: &Chip,
    ) -> PyResult<AscendC> {
        let clang = Clang::find(package(py, "ziglang").as_deref()).map_err(exception)?;
        let sources = Sources { files, include, define, standard, instance };
        py.detach(|| Built::new(&sources, &chip.0, &clang, false)).map(AscendC).map_err(exception)
    }

    fn signature(&self, name: Option<&str>) -> PyResult<Described<'_>> {
        let kernel = self.0.kernel(name).map_err(exception)?;
        let parameters =
            kernel.declared().map(|it| (&*it[0].name, it[0].kind == ParameterKind::Pointer));
        Ok((&kernel.symbol, &kernel.name, parameters.collect()))
    }

    /// The program of one launch.
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn lower(
        &self,
        symbol: &str,
        given: Vec<Given>,
        blocks: u32,
        threads: Option<[u32; 3]>,
        tiling_key: u64,
        auto_sync: bool,
        chip: &Chip,
    ) -> PyResult<Kernel> {
        let (mut tensors, mut contents) = (Vec::new(), Vec::new());
        let arguments = given.iter().map(|given| match given {
            Given::Integer(value) => Argument::Integer(*value),
            Given::Float(value) => Argument::Float(*value),
            Given::Bytes(bytes) => Argument::Bytes(bytes.clone()),
            Given::Tensor(name, dtype, bytes) => {
                let dtype = DType::from_name(dtype).unwrap_or(DType::U8);
                tensors.push(Tensor {
                    name: name.clone(),
                    dtype,
                    shape: None,
                    role: TensorRole::Argument,
                });
                contents.push(bytes.as_deref());
                Argument::Integer(Region::Tensor(tensors.len() as u16 - 1).pointer().into())
            }
        });
        let arguments =
            self.0.kernel(Some(symbol)).and_then(|it| bind(it, &arguments.collect::<Vec<_>>()));
        let (arguments, tensors, contents) = (&arguments.map_err(exception)?, &tensors, &contents);
        let grid = [blocks, 1, 1];
        let request = Request {
            grid,
            threads,
            arguments,
            tensors,
            contents,
            tiling_key,
            auto_sync,
            ..Request::new(symbol)
        };
        self.0.lower(&request, &chip.0).map(Kernel).map_err(exception)
    }

    /// Whether a file's name says that it is Ascend C.
    #[staticmethod]
    fn is_source(path: PathBuf) -> bool {
        tiletime::ascendc::is_source(&path)
    }

    #[classattr]
    const DEFAULT_CHIP: &'static str = tiletime::ascendc::DEFAULT_CHIP;
}
