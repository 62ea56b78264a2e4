//! The compiler, and the flags of each of its steps.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::Error;

/// The variable that names a clang of the user's own.
const CHOSEN: &str = "TILETIME_CLANG";

/// What every step gets. Address 0 is valid on chip, and kernels view their data as many types.
const COMMON: &str = "--driver-mode=g++ -target x86_64-linux-gnu -fno-strict-aliasing \
    -fno-delete-null-pointer-checks -fno-discard-value-names -ffp-contract=off -w -fno-color-diagnostics";

/// From C++ to IR that is not yet optimised. Precompiled headers are filed under all that they were made from, and
/// need no validation, which would keep the host and the cores from sharing one.
pub(super) const TO_IR: &str = "-x c++-cpp-output -S -emit-llvm -Xclang -disable-llvm-passes \
    -Xclang -fno-validate-pch -fno-math-errno -Wno-c++11-narrowing -Wno-enum-constexpr-conversion \
    -Wno-missing-template-arg-list-after-template-kw -Wno-invalid-constexpr \
    -ferror-limit=4 -ftemplate-backtrace-limit=0 -fno-caret-diagnostics -fno-spell-checking";
pub(super) const DEVICE_TO_IR: &str = "-O2 -gline-tables-only -fdebug-compilation-dir=. -fignore-exceptions \
    -fno-builtin-printf -fno-threadsafe-statics -fno-jump-tables \
    -Xclang -ffloat16-excess-precision=none -Xclang -fbfloat16-excess-precision=none";
/// A template that nothing uses is not even parsed, so a library may mention what our headers lack.
pub(super) const LAZY_TEMPLATES: &str = "-fdelayed-template-parsing";
/// A precompiled header holds its own text, as the file of that does not last.
pub(super) const TO_PRECOMPILED: &str =
    "-Xclang -emit-pch -fpch-instantiate-templates -Xclang -fmodules-embed-all-files";
pub(super) const OPTIMISE: &str = "-x ir -S -emit-llvm -O2 -fno-vectorize -fno-slp-vectorize \
    -mllvm -inline-threshold=1000000 -mllvm -unroll-runtime=false -mllvm -unroll-allow-partial=false \
    -mllvm -disable-vector-combine -mllvm -disable-loop-idiom-all";
pub(super) const HOST_TO_IR: &str = "-O1";
pub(super) const HOST_TO_OBJECT: &str = "-x ir -c -O1";

/// A clang, and the arguments that it always needs.
#[derive(Clone, Debug, Hash)]
pub struct Clang {
    program: PathBuf,
    arguments: Vec<OsString>,
}

impl Clang {
    /// The one that the user has named, if any.
    pub fn chosen() -> Option<Clang> {
        let program = std::env::var_os(CHOSEN).filter(|it| !it.is_empty())?.into();
        Some(Clang { program, arguments: Vec::new() })
    }

    /// The user's, or else the one in the Python package `ziglang`, if that has a folder.
    pub fn find(ziglang: Option<&Path>) -> Result<Clang, Error> {
        let of_wheel = |folder: &Path| Clang {
            program: folder.join("zig"),
            arguments: vec!["clang".into(), "-resource-dir".into(), folder.join("lib").into()],
        };
        Clang::chosen().or(ziglang.map(of_wheel)).ok_or_else(|| {
            Error::Argument(format!(
                "Ascend C needs a compiler; install it from tiletime's source folder with: python3 -m pip \
                 install '.[ascendc]', or name a clang in {CHOSEN}"
            ))
        })
    }

    /// Tells a compiler from the one that it replaced.
    pub(super) fn identity(&self) -> impl std::hash::Hash {
        let file = std::fs::metadata(&self.program).ok();
        (self, file.map(|it| (it.len(), it.modified().ok())), COMMON, TO_IR, DEVICE_TO_IR, OPTIMISE)
    }

    pub(super) fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .args([COMMON].iter().chain(flags).flat_map(|it| it.split_whitespace()));
        command
    }

    /// Runs a step, on `input` if it has any.
    pub(super) fn run(&self, command: &mut Command, input: Option<&str>) -> Result<Output, Error> {
        let mut attempt = || {
            if let Some(text) = input {
                let mut file = tempfile::tempfile()?;
                file.write_all(text.as_bytes()).and_then(|()| file.rewind())?;
                command.arg("-").stdin(file);
            }
            command.output()
        };
        attempt().map_err(|cause| Error::file("run", &self.program, cause))
    }
}

/// Makes a step start from a precompiled header, if there is one.
pub(super) fn after<'c>(command: &'c mut Command, header: Option<&Path>) -> &'c mut Command {
    match header {
        Some(header) => command.args(["-Xclang", "-include-pch", "-Xclang"]).arg(header),
        None => command,
    }
}

/// What the vendor's build of an operator derives from the types that `DTYPE_*` macros name.
pub(super) fn operator_macros(defined: &[String]) -> Vec<String> {
    let is_defined = |name: &str| defined.iter().any(|it| it.split('=').next() == Some(name));
    let types = defined.iter().filter_map(|it| it.strip_prefix("DTYPE_")?.split_once('='));
    let codes = types.map(|(tensor, name)| (format!("ORIG_DTYPE_{tensor}"), name));
    let missing = codes.filter(|(code, _)| !is_defined(code));
    let derived = missing.map(|(code, name)| format!("{code}=TILETIME_DT_{name}"));
    derived.chain(["TILETIME_OPERATOR".into()]).collect()
}
