//! A verified program, from any of the forms that hold one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tiletime_frontends::{hivm, triton};
use tiletime_isa::limits::FILE_BYTES;
use tiletime_isa::{DType, Program, Tensor, TensorRole, Variable};
use tiletime_sim::PlanCache;
use tiletime_traces::Language;

use crate::named::NamedBuffers;
use crate::{Chip, Error, Launch, Run, files};

const DEFAULT_CHIP: &str = "ascend950pr";

/// A verified program. It can be launched any number of times.
#[derive(Clone, Debug)]
pub struct Kernel {
    program: Program,
    default_chip: String,
    pub(crate) language: Language,
    named: NamedBuffers,
    hints: Vec<triton::Hint>,
    code_id: Arc<OnceLock<u64>>,
    pub(crate) cache: Arc<PlanCache>,
}

impl Kernel {
    /// Verifies a program.
    pub fn new(program: Program) -> Result<Kernel, Error> {
        tiletime_isa::verify(&program).map_err(|errors| Error::malformed(&errors))?;
        let (named, hints, code_id, cache) = Default::default();
        Ok(Kernel {
            program,
            default_chip: DEFAULT_CHIP.into(),
            language: Language::Tile,
            named,
            hints,
            code_id,
            cache,
        })
    }

    /// Reads a `.tile` file, a TileLang hand-off (`.json`), or final HIVM (`.mlir`).
    pub fn open(path: impl AsRef<Path>) -> Result<Kernel, Error> {
        Kernel::open_for(&path, &Chip::load(&Kernel::default_chip_of(&path)?)?)
    }

    /// The same for a given chip, which matters to how HIVM's library calls expand.
    pub fn open_for(path: impl AsRef<Path>, chip: &Chip) -> Result<Kernel, Error> {
        let path = path.as_ref();
        let file = path.to_string_lossy();
        match files::extension(path).as_str() {
            "tile" => Kernel::from_tile(&read_text(path)?, &file),
            "json" => Kernel::from_tilelang(&read_text(path)?).map_err(|error| match error {
                Error::Malformed(cause) => Error::Malformed(format!("{file}: {cause}")),
                other => other,
            }),
            "mlir" => Kernel::from_hivm(&read_text(path)?, &file, chip, None),
            _ => Err(Error::Argument(format!("{file}: a kernel is a .tile, .json or .mlir file"))),
        }
    }

    /// Parses the `.tile` language. Errors and findings name `file` as the source.
    pub fn from_tile(text: &str, file: &str) -> Result<Kernel, Error> {
        let program = tiletime_isa::text::parse(text, file);
        Kernel::new(program.map_err(|error| Error::malformed(&[error]))?)
    }

    /// Lowers the JSON that the Python package exports from TileLang's compiler.
    pub fn from_tilelang(json: &str) -> Result<Kernel, Error> {
        let program = tiletime_frontends::tir::lower(json.trim_start_matches('\u{feff}'))?;
        Ok(Kernel::new(program)?.written_in(Language::TileLang))
    }

    /// Lowers final HIVM in MLIR's generic form. `arguments` names the kernel's run-time arguments,
    /// which are otherwise `arg0`, `arg1` and so on. [`Launch::grid`] gives it its grid.
    pub fn from_hivm(
        text: &str,
        file: &str,
        chip: &Chip,
        arguments: Option<Vec<String>>,
    ) -> Result<Kernel, Error> {
        let mut options = hivm::Options::default();
        options.arguments = arguments;
        let kernel =
            Kernel::new(hivm::lower(text, file, chip, &options)?)?.written_in(Language::Triton);
        Ok(Kernel { default_chip: chip.name.clone(), ..kernel })
    }

    /// Compiles the JSON that the Python package records from an NKI kernel: places its tiles in
    /// this chip's memories, and schedules it for this chip's engines.
    #[doc(hidden)]
    pub fn from_nki(json: &str, chip: &Chip) -> Result<Kernel, Error> {
        let kernel =
            Kernel::new(tiletime_frontends::nki::lower(json, chip)?)?.written_in(Language::Nki);
        Ok(Kernel { default_chip: chip.name.clone(), ..kernel })
    }

    /// The same kernel, with its advice in the terms of `language`.
    pub(crate) fn written_in(self, language: Language) -> Kernel {
        Kernel { language, ..self }
    }

    /// The same kernel with further tensors of bytes, which it reaches through addresses in its data.
    #[doc(hidden)]
    pub fn with_tensors(mut self, names: Vec<String>) -> Result<Kernel, Error> {
        if !names.is_empty() {
            let role = TensorRole::Argument;
            let tensor = |name| Tensor { name, dtype: DType::U8, shape: None, role };
            self.cache = Arc::default();
            self.program.tensors.extend(names.into_iter().map(tensor));
            tiletime_isa::verify(&self.program).map_err(|errors| Error::malformed(&errors))?;
        }
        Ok(self)
    }

    /// Adds what the earlier stages of a Triton kernel show.
    #[doc(hidden)]
    pub fn reviewed(mut self, chip: &Chip, review: triton::Review) -> Result<Kernel, Error> {
        let (named, overflows) = NamedBuffers::new(&review.buffers, chip)?;
        self.program.findings.extend(review.findings.into_iter().chain(overflows));
        Ok(Kernel { named, hints: review.hints, ..self }.assuming(review.assumptions))
    }

    /// Adds to a run what only the kernel's source knows.
    pub(crate) fn annotate(&self, run: &mut Run) {
        self.named.add_to(run);
        for finding in &mut run.findings {
            self.hints.iter().for_each(|hint| hint.apply(finding));
        }
    }

    /// Adds what a framework's hook assumed, for every launch to list.
    #[doc(hidden)]
    #[must_use]
    pub fn assuming(mut self, assumptions: impl IntoIterator<Item = crate::Assumption>) -> Kernel {
        assumptions.into_iter().for_each(|made| made.add_to(&mut self.program.assumptions));
        self
    }

    /// Whether a file is MLIR that must go through Triton-Ascend's compiler before it can be read.
    #[doc(hidden)]
    pub fn needs_compiler(path: impl AsRef<Path>) -> Result<bool, Error> {
        let path = path.as_ref();
        Ok(files::extension(path) == "mlir" && hivm::needs_compiler(&read_text(path)?))
    }

    /// The name of the built-in chip that suits a file, for when the user names none.
    #[doc(hidden)]
    pub fn default_chip_of(path: impl AsRef<Path>) -> Result<String, Error> {
        let path = path.as_ref();
        let is_hivm = files::extension(path) == "mlir";
        Ok(if is_hivm { hivm::default_chip(&read_text(path)?) } else { DEFAULT_CHIP.into() })
    }

    /// The name of the chip that it runs on where none is chosen.
    pub fn default_chip(&self) -> &str {
        &self.default_chip
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.program.name
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The tensors that a caller provides, in order.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.program.tensors.iter().filter(|tensor| tensor.role.is_callers())
    }

    /// The scalar parameters, in order.
    pub fn scalars(&self) -> impl Iterator<Item = &Variable> {
        self.program.scalars.iter().map(|scalar| self.program.variable(scalar.var))
    }

    /// Begins a launch, which has no arguments yet.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(self)
    }

    /// A number that kernels with the same code share, within one process.
    pub(crate) fn code_id(&self) -> u64 {
        *self.code_id.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            tiletime_isa::text::print(&self.program).hash(&mut hasher);
            hasher.finish()
        })
    }

    /// The position of a tensor argument among all of the program's tensors.
    pub(crate) fn tensor_index(&self, name: &str) -> Result<usize, Error> {
        let wanted = |tensor: &Tensor| tensor.name == name && tensor.role.is_callers();
        self.program.tensors.iter().position(wanted).ok_or_else(|| self.lacks("tensor", name))
    }

    /// The error for a name that is not among the parameters of some kind.
    pub(crate) fn lacks(&self, kind: &str, name: &str) -> Error {
        let tensors = self.tensors().map(|tensor| format!("tensor `{}`", tensor.name));
        let scalars = self.scalars().map(|scalar| format!("scalar `{}`", scalar.name));
        let known = tensors.chain(scalars).collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "no parameters" } else { &known };
        Error::Argument(format!("`{}` has no {kind} `{name}`; it takes {known}", self.name()))
    }
}

fn read_text(path: &Path) -> Result<String, Error> {
    String::from_utf8(files::read(path, FILE_BYTES)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        Error::Malformed(format!("{}:{line}: the text is not UTF-8", path.display()))
    })
}
