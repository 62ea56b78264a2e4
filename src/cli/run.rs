//! `tiletime run`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::script::{self, Compiled, Script, ScriptHost};
use super::{Exit, checks, colour, note_output, print, print_error, results, tensors};
use crate::ascendc::{self, Clang};
use crate::{Chip, Error, Kernel, Options, Printer, Run, Verdict, files};

#[derive(clap::Args)]
#[group(id = "run")]
pub(super) struct Arguments {
    /// A Python script (.py), an Ascend C program (.asc, .cpp), a kernel (.tile), or one compiled by TileLang (.json) or Triton (.mlir)
    file: PathBuf,
    /// A built-in chip or a model file [default: what the kernel is for, else ascend950pr]
    #[arg(long)]
    chip: Option<String>,
    /// Compute only the values on which addresses or branches depend
    #[arg(long, conflicts_with = "save")]
    timing_only: bool,
    /// Time each launch as a repeat, with its code and tensors in L2
    #[arg(long)]
    warm: bool,
    /// Time each launch as the first, with L2 empty [default: each follows those before it]
    #[arg(long, conflicts_with = "warm")]
    cold: bool,
    /// Compile and time nearby values of Triton's constexprs and of a TileLang jit's arguments, and quote the best [default: all that are integers]
    #[arg(long, value_name = "NAMES", num_args = 0.., require_equals = true, value_delimiter = ',')]
    tune: Option<Vec<String>>,
    /// Use at most N threads; results never depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    checks: checks::Arguments,
    #[command(flatten)]
    tensors: tensors::Arguments,
    #[command(flatten)]
    results: results::Arguments,
    #[command(flatten)]
    inspect: super::inspect::Arguments,
    #[command(flatten)]
    program: super::program::Arguments,
    /// Arguments for the script or the program
    #[arg(last = true, value_name = "ARGUMENTS", help_heading = None::<&str>)]
    script_arguments: Vec<OsString>,
}

impl Arguments {
    /// `command_line` is what a Python process needs to do the same.
    pub fn execute(
        &self,
        host: Option<&mut dyn ScriptHost>,
        command_line: &[OsString],
    ) -> Result<Exit, Error> {
        files::keep_apart(&self.file, self.results.paths().chain(&self.inspect.emit))?;
        if self.tune.is_some() && files::extension(&self.file) != "py" {
            let cause = "--tune compiles a kernel again, so it needs a Triton or TileLang script";
            return Err(Error::Argument(cause.into()));
        }
        if ascendc::is_source(&self.file) {
            return match host {
                None if Clang::chosen().is_none() => {
                    script::hand_to_python(command_line, "Ascend C programs", "ascendc")
                }
                _ => self.run_program(&Clang::find(
                    host.and_then(|host| host.package("ziglang")).as_deref(),
                )?),
            };
        }
        self.program.refuse()?;
        if files::extension(&self.file) != "py" && crate::recording::is_recording(&self.file) {
            if !self.tensors.is_empty() {
                return Err(Error::Argument("a recording takes no --arg, --save or --grid".into()));
            }
            if !self.inspect.is_empty() {
                return Err(Error::Argument(
                    "a recording has no values to look at, and no program to emit".into(),
                ));
            }
            let chip = self.chip.as_deref().map(Chip::load).transpose()?;
            let mut options = self.checks.options();
            options.warm = self.warm;
            return super::replay::recording(&self.file, chip.as_ref(), options, &self.results);
        }
        let chip = Chip::load(
            &self.chip.clone().map_or_else(|| Kernel::default_chip_of(&self.file), Ok)?,
        )?;
        if files::extension(&self.file) != "py" {
            return match (Kernel::needs_compiler(&self.file), host) {
                (Ok(true), None) => script::hand_to_python(
                    command_line,
                    "TTIR, linalg and custom-form HIVM",
                    "triton",
                ),
                (Ok(true), host) => self.run_kernel(&chip, host),
                _ => self.run_kernel(&chip, None),
            };
        }
        if !self.tensors.is_empty() {
            let cause =
                "--arg, --save and --grid are for kernel files; a script makes its own tensors";
            return Err(Error::Argument(cause.into()));
        }
        std::fs::File::open(&self.file).map_err(|cause| Error::file("read", &self.file, cause))?;
        match host {
            Some(host) => self.run_script(host),
            None => script::hand_to_python(command_line, "scripts", "tilelang"),
        }
    }

    fn options(&self, files: &results::Files) -> Options {
        let mut options = self.checks.options();
        files.attach(&mut options);
        (options.values, options.threads) = (!self.timing_only, self.threads);
        (options.warm, options.cold) = (self.warm, self.cold);
        options.tune.clone_from(&self.tune);
        options
    }

    fn run_script(&self, host: &mut dyn ScriptHost) -> Result<Exit, Error> {
        let files = self.results.open()?;
        let mut options = self.options(&files);
        let inside = self.inspect.open(&mut options)?;
        let end = host.run(Script {
            path: self.file.clone(),
            arguments: self.script_arguments.clone(),
            chip: self.chip.clone(),
            options,
            colour: colour(),
        });
        note_output(end.output_failure.map_or(Ok(()), Err));
        let returned = end.ending == Some(Verdict::Passed);
        if !end.runs.is_empty() || returned {
            files.write_program(&end.runs, &end.calls)?;
            inside.write(&end.runs)?;
        }
        if end.runs.is_empty() && returned {
            print_error(&format!("note: {} launched no kernel", self.file.display()));
        }
        Ok(end.ending.map_or(Exit::Interrupted, |ending| Exit::of(&end.runs, ending)))
    }

    fn run_program(&self, clang: &Clang) -> Result<Exit, Error> {
        if !self.tensors.is_empty() {
            let cause =
                "--arg, --save and --grid are for kernel files; a program makes its own tensors";
            return Err(Error::Argument(cause.into()));
        }
        let outputs = || self.results.paths().chain(&self.inspect.emit);
        self.program.files().iter().try_for_each(|file| files::keep_apart(file, outputs()))?;
        let chip = Chip::load(self.chip.as_deref().unwrap_or(ascendc::DEFAULT_CHIP))?;
        let files = self.results.open()?;
        let mut options = self.options(&files);
        let inside = self.inspect.open(&mut options)?;
        let (runs, exit) =
            self.program.execute(&self.file, &self.script_arguments, clang, &chip, &options)?;
        if !runs.is_empty() || exit == Exit::Success {
            files.write(&runs)?;
            inside.write(&runs)?;
        }
        if runs.is_empty() && exit == Exit::Success {
            print_error(&format!("note: {} launched no kernel", self.file.display()));
        }
        Ok(exit)
    }

    fn run_kernel(
        &self,
        chip: &Chip,
        compiler: Option<&mut dyn ScriptHost>,
    ) -> Result<Exit, Error> {
        if !self.script_arguments.is_empty() {
            return Err(Error::Argument("arguments after `--` are for scripts; use --arg".into()));
        }
        let files = self.results.open()?;
        let mut options = self.options(&files);
        let inside = self.inspect.open(&mut options)?;
        let report = |run: Run| {
            print(&Printer::new(colour()).summary(&run));
            let runs = [run];
            files.write(&runs).map(|()| results::exit_status(&runs))
        };
        let opened = match compiler {
            Some(host) => host.compile(&self.file, chip),
            None => Kernel::open_for(&self.file, chip).map(Compiled::Kernel),
        };
        let kernel = match opened {
            Ok(Compiled::Kernel(kernel)) => kernel,
            Ok(Compiled::Rejected(run)) if run.unsupported.is_some() => return report(run),
            Ok(Compiled::Rejected(run)) => return report(run).map(|_| Exit::Fault),
            Err(Error::Unsupported(what)) => {
                let name = self.file.file_stem().unwrap_or_default().to_string_lossy();
                return report(Run::unsupported(&name, chip, what));
            }
            Err(error) => return Err(error),
        };
        let saves = self.tensors.open_saves(&kernel)?;
        let mut launch = self.tensors.bind(&kernel)?;
        let run = launch.run(chip, &options)?;
        let finished = run.cycles.is_some();
        let exit = report(run.clone())?;
        inside.write(&[run])?;
        if finished {
            saves.iter().try_for_each(|save| save.write(&launch))?;
        } else if !saves.is_empty() {
            print_error("note: no tensor was saved, as the launch did not finish");
        }
        Ok(exit)
    }
}
