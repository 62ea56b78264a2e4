//! Compiles a program's files, or finds what an earlier run made of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tiletime_frontends::ascendc::DeviceCode;
use tiletime_isa::CoreKind;
use tiletime_isa::limits::FILE_BYTES;

use super::architecture::Architecture;
use super::cache::{Cache, digest, digest_of};
use super::clang::{self, Clang};
use super::rewrite::{Rewritten, rewrite};
use super::{
    Request, Signature, Sources, assignments, diagnostics, edit, headers, preamble, tiling,
};
use crate::{Chip, Error, Kernel, files};

/// A compiled program.
#[derive(Debug)]
pub struct Built {
    device: DeviceCode,
    /// Its `__global__` functions.
    pub kernels: Vec<Signature>,
    /// The native program, if one was asked for.
    pub(super) executable: Option<PathBuf>,
    _cache: Cache,
}

struct Build<'a> {
    sources: &'a Sources,
    architecture: Architecture,
    clang: &'a Clang,
    cache: &'a Cache,
    headers: &'a Path,
    /// Whether the sources are kernels alone, which the vendor's build would make an operator of.
    is_operator: bool,
}

/// One file, for the host or for one kind of core.
struct Pass {
    /// The start of its text, which is not yet rewritten: the C++ library's headers, and then ours.
    preambles: [String; 2],
    /// The rest.
    text: Rewritten,
    has_api: bool,
    /// The files that were read, and those that would have been read in their place, with digests.
    inputs: BTreeMap<PathBuf, String>,
}

impl Built {
    /// Compiles the kernels for a chip's architecture, and with `wants_main` the host's code too.
    pub fn new(
        sources: &Sources,
        chip: &Chip,
        clang: &Clang,
        wants_main: bool,
    ) -> Result<Built, Error> {
        let texts = sources.files.iter().map(|file| files::read(file, FILE_BYTES));
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let cache = Cache::open()?;
        let headers = headers::install(&cache, &texts)?;
        let setting =
            (std::env::current_dir().ok(), ["CPATH", "CPLUS_INCLUDE_PATH"].map(std::env::var_os));
        let architecture = Architecture::of(chip)?;
        let key = (sources, architecture, clang.identity(), &headers, wants_main, setting);
        let manifest = format!("{}.manifest", digest(key));
        let build = Build {
            sources,
            architecture,
            clang,
            cache: &cache,
            headers: &headers,
            is_operator: !wants_main,
        };
        let products =
            cache.recall(&manifest).map_or_else(|| build.products(&manifest, wants_main), Ok)?;

        let (mut modules, mut executable) = (Vec::new(), None);
        for product in products {
            match [CoreKind::Cube, CoreKind::Vector]
                .into_iter()
                .find(|it| files::extension(&product) == it.to_string())
            {
                Some(core) => modules.push((core, text(&files::read(&product, FILE_BYTES)?))),
                None => executable = Some(product),
            }
        }
        let device = DeviceCode::read(
            modules.iter().map(|(core, text)| (*core, &**text)),
            &headers.to_string_lossy(),
        )?;
        Ok(Built { kernels: device.kernels(), device, executable, _cache: cache })
    }

    /// The kernel of this symbol, or else the only one of this name, or without a name the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<&Signature, Error> {
        let is_named = |it: &&Signature| name.is_none() || it.name.split('<').next() == name;
        let named: Vec<_> = self.kernels.iter().filter(is_named).collect();
        match (self.kernels.iter().find(|it| Some(&*it.symbol) == name), &named[..]) {
            (Some(kernel), _) | (None, &[kernel]) => Ok(kernel),
            _ if self.kernels.is_empty() => {
                let cause = "the sources have no `__global__` function. If it is a template, give its \
                             arguments in the name, as in `name=\"scale<half, 2>\"`";
                Err(Error::Argument(cause.into()))
            }
            _ => {
                let is_unique = |one: &Signature| {
                    self.kernels.iter().filter(|it| it.name == one.name).count() == 1
                };
                let names = self
                    .kernels
                    .iter()
                    .map(|it| format!("`{}`", if is_unique(it) { &it.name } else { &it.symbol }));
                Err(Error::Argument(format!(
                    "name one of the kernels {}",
                    Vec::from_iter(names).join(", ")
                )))
            }
        }
    }

    /// The program of one launch.
    pub fn lower(&self, launch: &Request<'_>, chip: &Chip) -> Result<Kernel, Error> {
        Ok(Kernel::new(self.device.lower(launch, chip)?)?
            .written_in(tiletime_traces::Language::AscendC))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Build<'_> {
    fn products(&self, manifest: &str, wants_main: bool) -> Result<Vec<PathBuf>, Error> {
        let (mut products, mut objects, mut inputs) = (Vec::new(), Vec::new(), BTreeMap::new());
        for file in self.sources.files.iter().filter(|file| !is_header(file)) {
            let names_api = text(&files::read(file, FILE_BYTES)?)
                .contains(&format!("\n#include \"{}\"", preamble::API));
            let mut host = self.preprocess(file, None, names_api)?;
            let has_api = host.has_api;
            if has_api && !names_api && wants_main {
                host = self.preprocess(file, None, true)?;
            }
            let Rewritten { has_kernels, needs: [needs_cube, needs_vector], .. } = host.text;
            let is_library = !has_kernels && files::extension(file) == "asc";
            let cores = [(CoreKind::Vector, needs_vector), (CoreKind::Cube, needs_cube)];
            let cores = cores.into_iter().filter(|&(_, needed)| needed || is_library);
            let (modules, object) = std::thread::scope(|scope| {
                let passes = cores.map(|(core, _)| {
                    scope.spawn(move || self.device(file, core, has_kernels, has_api))
                });
                let passes: Vec<_> = passes.collect();
                let object = wants_main.then(|| self.object(&host)).transpose();
                let joined = passes
                    .into_iter()
                    .map(|pass| pass.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
                (joined.collect::<Vec<_>>(), object)
            });
            for made in modules {
                let (module, read) = made?;
                products.push(module);
                inputs.extend(read);
            }
            objects.extend(object?);
            inputs.extend(host.inputs);
        }
        if wants_main {
            products.push(self.cache.product(&format!("{}.main", digest(&objects)), |to| {
                self.step(self.clang.command(&["-pthread"]).args(&objects).arg("-o").arg(to), None)
                    .map(drop)
            })?);
        }
        self.cache.remember(manifest, &products, inputs.into_iter().collect());
        Ok(products)
    }

    /// Runs clang, and returns what it prints.
    fn step(&self, command: &mut Command, input: Option<&str>) -> Result<String, Error> {
        self.printed(&self.attempt(command, input)?)
    }

    fn attempt(&self, command: &mut Command, input: Option<&str>) -> Result<Output, Error> {
        let standard = self.sources.standard.as_deref().unwrap_or("c++17").replace("c++", "gnu++");
        self.clang.run(command.arg(format!("-std={standard}")), input)
    }

    fn printed(&self, output: &Output) -> Result<String, Error> {
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(diagnostics::explain(
                &text(&output.stderr),
                output.status,
                &self.headers.to_string_lossy(),
            )),
        }
    }

    fn preprocess(
        &self,
        file: &Path,
        core: Option<CoreKind>,
        with_api: bool,
    ) -> Result<Pass, Error> {
        let Sources { files, include, define, instance, .. } = self.sources;
        let mut command = self.clang.command(&["-x c++ -E -fno-caret-diagnostics"]);
        // An operator's host pass only finds its kernels, so it must see those that `#if` keeps from a host.
        let seen_as = core.or(self.is_operator.then_some(CoreKind::Vector));
        let mut macros = [self.architecture.macros(seen_as), define.clone()].concat();
        macros.extend(core.is_none().then(|| "TILETIME_STUBS".into()));
        macros.extend(with_api.then(|| preamble::WITH_API.into()));
        macros.extend((!self.is_operator).then(|| preamble::WITH_HOST.into()));
        let derived = self.is_operator.then(|| clang::operator_macros(define));
        command.args(macros.iter().chain(derived.iter().flatten()).map(|it| format!("-D{it}")));
        for folder in [self.headers].into_iter().chain(include.iter().map(|it| &**it)) {
            command.arg("-I").arg(folder);
        }
        command.arg("-I").arg(self.headers.join(headers::STAND_INS));
        for header in preamble::HEADERS {
            command.arg("-include").arg(self.headers.join(header));
        }
        for header in files.iter().filter(|it| is_header(it)) {
            let part = self.is_operator.then(|| tiling::kernels_part(header)).flatten();
            let part = part.map(|text| self.cache.write(&self.name(&text, "h"), &text));
            command.arg("-include").arg(part.transpose()?.as_ref().unwrap_or(header));
        }
        let own = digest_of(file);
        let file_name = if file.to_string_lossy().starts_with('-') {
            Path::new(".").join(file)
        } else {
            file.into()
        };
        command.arg(file_name);
        let mut text = loop {
            let output = self.attempt(&mut command, None)?;
            match diagnostics::missing_header(&text(&output.stderr)) {
                Some(name) if headers::stand_in(self.cache, self.headers, name)? => {}
                _ => break self.printed(&output)?,
            }
        };
        if let Some(instance) =
            instance.as_ref().filter(|_| files.first().is_some_and(|it| it == file))
        {
            text +=
                &format!("\n[[gnu::used]] static auto* const tiletime_instance = &{instance};\n");
        }

        let marked = text.lines().filter_map(|line| {
            Some(line.strip_prefix("# ")?.split_once('"')?.1.rsplit_once('"')?.0)
        });
        let mut read: BTreeSet<_> =
            BTreeSet::from_iter(marked).into_iter().map(unescaped).collect();
        let has_api = read.contains(&self.headers.join(preamble::API));
        read.retain(|it| !it.starts_with(self.headers));
        let folders: Vec<&Path> =
            file.parent().into_iter().chain(include.iter().map(|it| &**it)).collect();
        let mut inputs = BTreeMap::from([(file.to_owned(), own)]);
        for path in read {
            let suffixes = folders
                .iter()
                .filter_map(|folder| path.strip_prefix(folder).ok())
                .chain(path.file_name().map(Path::new));
            let rivals =
                suffixes.flat_map(|suffix| folders.iter().map(move |folder| folder.join(suffix)));
            for input in rivals.filter(|_| !path.starts_with("/usr")).chain([path.clone()]) {
                inputs.entry(input).or_insert_with_key(|input| digest_of(input));
            }
        }
        let preambles = preamble::HEADERS.map(|header| preamble::take(&mut text, header));
        Ok(Pass { preambles, text: rewrite(&text, core.is_none()), has_api, inputs })
    }

    fn name(&self, text: impl std::hash::Hash, kind: impl std::fmt::Display) -> String {
        format!("{}.{kind}", digest((text, self.clang.identity(), &self.sources.standard)))
    }

    /// Makes the product of a pass. `finish` takes the IR that is not yet optimised.
    fn compile(
        &self,
        pass: &Pass,
        kind: impl std::fmt::Display,
        flags: &str,
        finish: impl FnOnce(&str, &Path) -> Result<String, Error>,
    ) -> Result<PathBuf, Error> {
        let Pass { preambles: [library, ours], text, .. } = pass;
        self.cache.product(&self.name((library, ours, flags, &text.text), kind), |to| {
            let library = self.precompile(library, clang::DEVICE_TO_IR, None)?;
            let header = self.precompile(ours, flags, Some(&library))?;
            let parse = |templates| self.parse(&text.text, &[flags, templates], &header);
            // A template that is parsed late also sees the overloads that follow it, which can break a right program.
            let plain = parse(clang::LAZY_TEMPLATES).or_else(|error| match error {
                Error::Malformed(_) => parse("").map_err(|_| error),
                _ => Err(error),
            })?;
            finish(&plain, to).map(drop)
        })
    }

    /// From the text that follows a precompiled header to IR.
    fn parse(&self, source: &str, flags: &[&str], header: &Path) -> Result<String, Error> {
        let mut command = self.clang.command(&[&[clang::TO_IR, "-o -"], flags].concat());
        let output = self.attempt(clang::after(&mut command, Some(header)), Some(source))?;
        match assignments::mended(source, &text(&output.stderr)) {
            Some(mended) => self.parse(&mended, flags, header),
            None => self.printed(&output),
        }
    }

    /// The precompiled header of a preamble, which follows that in the file `earlier`.
    fn precompile(
        &self,
        text: &str,
        flags: &str,
        earlier: Option<&Path>,
    ) -> Result<PathBuf, Error> {
        let name = self.name((text, flags, clang::TO_PRECOMPILED, earlier.map(digest_of)), "pch");
        self.cache.product(&name, |to| {
            // Clang tells the texts of headers apart by their names, so they cannot all be its standard input.
            let source = to.with_file_name(&name).with_extension("ii");
            std::fs::write(&source, rewrite(text, false).text)
                .map_err(|cause| Error::file("write", &source, cause))?;
            let mut command = self.clang.command(&[clang::TO_IR, flags, clang::TO_PRECOMPILED]);
            self.step(clang::after(&mut command, earlier).arg(source).arg("-o").arg(to), None)
                .map(drop)
        })
    }

    fn device(
        &self,
        file: &Path,
        core: CoreKind,
        has_kernels: bool,
        has_api: bool,
    ) -> Result<(PathBuf, BTreeMap<PathBuf, String>), Error> {
        let pass = self.preprocess(file, Some(core), has_api)?;
        let module = self.compile(&pass, core, clang::DEVICE_TO_IR, |plain, to| {
            let edited = edit::for_device(plain, has_kernels);
            self.step(self.clang.command(&[clang::OPTIMISE, "-o"]).arg(to), Some(&edited))
        })?;
        Ok((module, pass.inputs))
    }

    fn object(&self, pass: &Pass) -> Result<PathBuf, Error> {
        self.compile(pass, "o", clang::HOST_TO_IR, |plain, to| {
            self.step(
                self.clang.command(&[clang::HOST_TO_OBJECT, "-o"]).arg(to),
                Some(&edit::for_host(plain)),
            )
        })
    }
}

fn is_header(file: &Path) -> bool {
    ["h", "hpp"].contains(&files::extension(file).as_str())
}

/// The path in a line marker, where a byte that is not plain ASCII is three octal digits.
fn unescaped(marked: &str) -> PathBuf {
    let (mut bytes, mut rest) = (Vec::new(), marked);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let octal = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let itself = escaped.bytes().next().map(|it| if it == b't' { b'\t' } else { it });
        bytes.extend(plain.bytes().chain(octal.or(itself)));
        rest = escaped.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}
