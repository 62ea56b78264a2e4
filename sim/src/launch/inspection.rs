//! Looking inside launches: the programs that they run, and their buffers at chosen lines.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tiletime_isa::{Address, DType, Program, Site, text};

/// What to keep of the launches that are run with it.
#[derive(Debug, Default)]
pub struct Inspection {
    keeps_programs: bool,
    dumps: Vec<Dump>,
    kept: Mutex<Kept>,
}

/// A buffer to save, as it is when a line has first finished with it.
#[derive(Clone, Debug)]
pub struct Dump {
    /// The buffer's name.
    pub buffer: String,
    /// The end of the file's path.
    pub file: String,
    /// The line.
    pub line: u32,
}

/// One copy of a buffer, in row-major order.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The element type.
    pub dtype: DType,
    /// The shape.
    pub shape: Vec<u64>,
    /// The elements.
    pub bytes: Vec<u8>,
}

#[derive(Debug, Default)]
struct Kept {
    programs: Vec<String>,
    progress: Vec<Progress>,
}

/// How far one dump has got.
#[derive(Clone, Debug, Default)]
struct Progress {
    /// The block that first ran the line, and its first access there.
    first: Option<(u32, Address)>,
    is_due: bool,
    /// Whether another line has touched the buffer since, or the launch has ended.
    is_closed: bool,
    snapshot: Option<Snapshot>,
}

impl Inspection {
    /// Dumps need a run with values and checks.
    pub fn new(keeps_programs: bool, dumps: Vec<Dump>) -> Inspection {
        let kept = Kept { programs: Vec::new(), progress: vec![Progress::default(); dumps.len()] };
        Inspection { keeps_programs, dumps, kept: Mutex::new(kept) }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The text of each different program, in the order of their first launches.
    pub fn programs(&self) -> Vec<String> {
        self.kept().programs.clone()
    }

    /// Each dump, with its buffer unless its line never touched that.
    pub fn snapshots(&self) -> Vec<(&Dump, Option<Snapshot>)> {
        self.dumps
            .iter()
            .zip(&self.kept().progress)
            .map(|(dump, it)| (dump, it.snapshot.clone()))
            .collect()
    }

    pub(crate) fn begin_launch(&self, program: &Program) {
        let mut kept = self.kept();
        kept.progress.iter_mut().for_each(|it| it.is_closed = it.first.is_some());
        if let Some(text) = self.keeps_programs.then(|| text::print(program))
            && !kept.programs.contains(&text)
        {
            kept.programs.push(text);
        }
    }

    /// Notes an access that is about to be made to the buffer `name`.
    #[cold]
    pub(crate) fn note(&self, block: u32, (name, at): (&str, Address), site: Option<&Site>) {
        for (dump, progress) in self.dumps.iter().zip(&mut self.kept().progress) {
            let is_other = |(first, known): (u32, Address)| {
                (first, known.region, known.sub) != (block, at.region, at.sub)
            };
            if dump.buffer != name || progress.is_closed || progress.first.is_some_and(is_other) {
                continue;
            }
            if site.is_some_and(|site| {
                site.line == dump.line && Path::new(&*site.file).ends_with(&dump.file)
            }) {
                progress.first.get_or_insert((block, at));
                progress.is_due = true;
            } else {
                progress.is_closed = progress.first.is_some();
            }
        }
    }

    /// Takes the snapshots that the work just done has made due.
    #[cold]
    pub(crate) fn capture(&self, mut snapshot: impl FnMut(Address) -> Option<Snapshot>) {
        for progress in &mut self.kept().progress {
            if let Some((_, at)) = progress.first.filter(|_| std::mem::take(&mut progress.is_due)) {
                progress.snapshot = snapshot(at);
            }
        }
    }
}
