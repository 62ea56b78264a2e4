//! The options that look inside launches.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiletime_sim::{Dump, Inspection, Miss, Snapshot};

use super::print_error;
use crate::array::FileKind;
use crate::files::Output;
use crate::{Array, Error, Options, Question, Run};

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
#[group(id = "inspect")]
pub(super) struct Arguments {
    /// Write the lowered program; further kernels of a script go to OUT.2.tile and so on
    #[arg(long, value_name = "OUT.tile")]
    pub emit: Option<PathBuf>,
    /// Save an on-chip buffer, untiled, as BUFFER.npy when that line has finished with it; add ,block=N or ,turn=N to choose which time
    #[arg(long, value_name = "BUFFER@FILE:LINE", value_parser = dump, conflicts_with_all = ["timing_only", "no_checks"])]
    dump: Vec<Dump>,
    /// Trace one element of an output back to its inputs, such as 'y[2,99]'
    #[arg(long, value_name = "TENSOR[I,J]", value_parser = question, conflicts_with = "timing_only")]
    why: Option<Arc<Question>>,
    /// For each source line: results that overflowed or fell to zero, and terms that a sum absorbed
    #[arg(long, conflicts_with_all = ["timing_only", "no_checks"])]
    numerics: bool,
    /// Report the first instruction that makes a NaN or an infinity in defined lanes
    #[arg(long, conflicts_with_all = ["timing_only", "no_checks"])]
    trap_nan: bool,
}

fn question(text: &str) -> Result<Arc<Question>, Error> {
    text.parse().map(Arc::new)
}

fn dump(text: &str) -> Result<Dump, &'static str> {
    const FORM: &str = "it takes the form BUFFER@FILE:LINE, and then ,block=N or ,turn=N";
    let (buffer, place) = text.rsplit_once('@').ok_or(FORM)?;
    let (file, rest) = place.rsplit_once(':').ok_or(FORM)?;
    let mut parts = rest.split(',').map(str::trim);
    let line = parts.next().and_then(|line| line.parse().ok()).ok_or("the line is no number")?;
    let mut dump = Dump { buffer: buffer.into(), file: file.into(), line, block: None, turn: None };
    for part in parts {
        match part.split_once('=').ok_or(FORM)? {
            ("block", block) => {
                dump.block = Some(block.parse().map_err(|_| "the block is no number")?)
            }
            ("turn", turn) => dump.turn = Some(turn.parse().map_err(|_| "the turn is no number")?),
            _ => return Err(FORM),
        }
    }
    Ok(dump)
}

fn explain_miss(Dump { buffer, file, line, block, .. }: &Dump, miss: Miss) -> String {
    let block =
        block.map_or("the first block to reach it".into(), |block| format!("block {block}"));
    match miss {
        Miss::Name(names) if names.is_empty() => "no launch used a buffer".into(),
        Miss::Name(names) => {
            format!("no buffer is called `{buffer}`; try `{}`", names.join("`, `"))
        }
        Miss::Line(lines) if lines.is_empty() => format!("no line of {file} uses `{buffer}`"),
        Miss::Line(lines) => {
            let lines: Vec<_> = lines.iter().map(u32::to_string).collect();
            format!("{file}:{line} does not use `{buffer}`; these lines do: {}", lines.join(", "))
        }
        Miss::Turn(0) => format!("{file}:{line} never uses `{buffer}` in {block}"),
        Miss::Turn(turns) => {
            format!("{file}:{line} has only the turns 0 to {} in {block}", turns - 1)
        }
        Miss::Extent => format!("`{buffer}` does not fit its memory"),
    }
}

/// The files that were asked for.
pub(super) struct Files {
    inspection: Arc<Inspection>,
    emit: Option<PathBuf>,
    dumps: Vec<Output>,
    why: Option<Arc<Question>>,
}

impl Arguments {
    pub fn is_empty(&self) -> bool {
        let watches = self.trap_nan || self.numerics || self.why.is_some();
        self.emit.is_none() && self.dump.is_empty() && !watches
    }

    /// Checks that each file can be written, and has launches with `options` feed them.
    pub fn open(&self, options: &mut Options) -> Result<Files, Error> {
        let inspection = Arc::new(Inspection::new(self.emit.is_some(), self.dump.clone()));
        (options.trap_nan, options.numerics) = (self.trap_nan, self.numerics);
        options.why = self.why.clone();
        options.inspection =
            (self.emit.is_some() || !self.dump.is_empty()).then(|| inspection.clone());
        let file = |dump: &Dump| {
            let name = dump.buffer.replace(|it: char| !it.is_alphanumeric(), "_");
            let is_alone =
                self.dump.iter().filter(|other| other.buffer == dump.buffer).count() == 1;
            let numbers = [
                dump.block.map(|it| format!(".block{it}")),
                dump.turn.map(|it| format!(".turn{it}")),
            ];
            let place =
                format!(".{}{}", dump.line, numbers.into_iter().flatten().collect::<String>());
            Output::new(Path::new(&format!("{name}{}.npy", if is_alone { "" } else { &place })))
        };
        // A script may change the working folder.
        let absolute = |path: &PathBuf| {
            Output::new(path)?;
            std::path::absolute(path).map_err(|cause| Error::file("write", path, cause))
        };
        let emit = self.emit.as_ref().map(absolute).transpose()?;
        let dumps = self.dump.iter().map(file).collect::<Result<_, _>>()?;
        Ok(Files { inspection, emit, dumps, why: self.why.clone() })
    }
}

impl Files {
    /// Writes the files, and refuses a question that none of `runs` has answered.
    pub fn write(&self, runs: &[Run]) -> Result<(), Error> {
        for (path, (number, text)) in
            self.emit.iter().cycle().zip((1..).zip(self.inspection.programs()))
        {
            let path = if number == 1 {
                path.clone()
            } else {
                path.with_extension(format!("{number}.tile"))
            };
            Output::new(&path)?.write(|to| to.write_all(text.as_bytes()))?;
        }
        for (output, (dump, snapshot)) in self.dumps.iter().zip(self.inspection.snapshots()) {
            match snapshot {
                Ok(Snapshot { dtype, shape, bytes }) => {
                    FileKind::Npy
                        .write(output, &[(&dump.buffer, Array::new(dtype, &shape, bytes)?)])?;
                }
                Err(miss) => print_error(&format!(
                    "note: nothing is dumped, as {}",
                    explain_miss(dump, miss)
                )),
            }
        }
        // A kernel that never started has said why.
        let is_answered = runs.iter().any(|run| run.why.is_some() || run.blocks == 0);
        self.why.as_ref().filter(|_| !is_answered).map_or(Ok(()), |why| Err(why.unanswered()))
    }
}
