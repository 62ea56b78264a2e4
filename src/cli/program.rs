//! `tiletime run` on an Ascend C program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tiletime_traces::Transcript;

use super::{Exit, colour, print, print_error};
use crate::ascendc::{Built, Clang, Ending, Host, Sources};
use crate::{Chip, Error, Options, Printer, Run, Verdict};

const PATIENCE_SECONDS: u64 = 60;

#[derive(clap::Args)]
#[group(id = "program")]
#[command(next_help_heading = "Ascend C")]
pub(super) struct Arguments {
    /// Further source files of an Ascend C program. A header is included in each of the others
    #[arg(value_name = "MORE")]
    sources: Vec<PathBuf>,
    /// Search this folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// The C++ standard [default: c++17]
    #[arg(long = "std", value_name = "STANDARD", value_parser = ["c++17", "c++20", "c++23"])]
    standard: Option<String>,
    /// Build every kernel for one kind of core, as with the vendor's --cce-aicore-arch
    #[arg(long, value_name = "KIND", value_parser = ["cube", "vector"])]
    cores: Option<String>,
    /// Order nothing that the kernel does not, as with the vendor's --cce-auto-sync=off
    #[arg(long)]
    no_auto_sync: bool,
    /// End a main() that makes no call of the runtime for so long; 0 for never [default: 60]
    #[arg(long, value_name = "SECONDS")]
    host_timeout: Option<u64>,
}

impl Arguments {
    /// The further source files.
    pub fn files(&self) -> &[PathBuf] {
        &self.sources
    }

    /// Refuses these options for any other kind of file.
    pub fn refuse(&self) -> Result<(), Error> {
        let lists =
            self.sources.len() + self.include.len() + self.define.len() + self.cores.iter().len();
        match lists > 0 || self.standard.is_some() || self.no_auto_sync || self.host_timeout.is_some() {
            true => Err(Error::Argument(
                "further files, -I, -D and their kin are for Ascend C; a script's arguments come after `--`".into(),
            )),
            false => Ok(()),
        }
    }

    /// Compiles and runs the program. Returns its runs, and the exit status.
    pub fn execute(
        &self,
        file: &Path,
        arguments: &[OsString],
        clang: &Clang,
        chip: &Chip,
        options: &Options,
    ) -> Result<(Vec<Run>, Exit), Error> {
        let files = [file.to_owned()].into_iter().chain(self.sources.clone()).collect();
        let sources = Sources {
            files,
            include: self.include.clone(),
            define: self
                .define
                .iter()
                .cloned()
                .chain(self.cores.iter().map(|it| format!("TILETIME_CORES=__{it}__")))
                .collect(),
            standard: self.standard.clone(),
            instance: None,
        };
        let (mut runs, mut transcript) = (Vec::new(), Transcript::default());
        let mut on_run = |run: Run| {
            print(&transcript.launch(&mut Printer::new(colour()), run.clone()));
            runs.push(run);
        };
        let seconds = self.host_timeout.unwrap_or(PATIENCE_SECONDS);
        let patience = (seconds > 0).then(|| Duration::from_secs(seconds));
        let ending = match Built::new(&sources, chip, clang, true) {
            Ok(built) => Host { chip, options, auto_sync: !self.no_auto_sync, patience }.run(
                &built,
                file,
                arguments,
                &mut on_run,
            ),
            Err(error @ Error::Unsupported(_)) => Ending::Refused(error),
            Err(error) => return Err(error),
        };
        let own = match ending {
            Ending::Returned | Ending::Stopped => Verdict::Passed,
            Ending::Failed(cause) => {
                print_error(&format!("error: {cause}"));
                Verdict::Failed
            }
            Ending::Refused(Error::Unsupported(what)) => {
                on_run(Run::unsupported(
                    &file.file_stem().unwrap_or_default().to_string_lossy(),
                    chip,
                    what,
                ));
                Verdict::Unsupported
            }
            Ending::Refused(error) => {
                error.to_string().lines().for_each(|line| print_error(&format!("error: {line}")));
                print(&transcript.close(&Printer::new(colour()), &[]));
                return Ok((runs, Exit::Usage));
            }
        };
        print(&transcript.close(&Printer::new(colour()), &[]));
        let exit = Exit::of(&runs, own);
        Ok((runs, exit))
    }
}
