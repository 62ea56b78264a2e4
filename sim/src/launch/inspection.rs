//! Looking inside launches: the programs that they run, and their buffers at chosen lines.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, DType, Pattern, Program, SiteId, text};

/// What to keep of the launches that are run with it.
#[derive(Debug, Default)]
pub struct Inspection {
    keeps_programs: bool,
    dumps: Vec<Dump>,
    kept: Mutex<Kept>,
}

/// A buffer to save, as it is when a line has finished with it.
#[derive(Clone, Debug)]
pub struct Dump {
    /// The buffer's name.
    pub buffer: String,
    /// The end of the file's path.
    pub file: String,
    /// The line.
    pub line: u32,
    /// The block; by default, the first to run the line.
    pub block: Option<u32>,
    /// Which of the times that the block runs the line, from 0. By default it is the last one before
    /// another line uses the buffer.
    pub turn: Option<u64>,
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
    /// The name of every buffer that has been touched.
    names: BTreeSet<String>,
}

/// Why a dump has no snapshot.
#[derive(Clone, Debug)]
pub enum Miss {
    /// No buffer has its name. These are the ones that its line uses, or if it uses none, all.
    Name(Vec<String>),
    /// Only these lines of its file use the buffer.
    Line(Vec<u32>),
    /// Its block never ran the line, or ran it only so many times.
    Turn(u64),
    /// The buffer does not lie whole in its memory.
    Extent,
}

/// One access to a buffer.
pub(crate) struct Use<'a> {
    pub name: &'a str,
    pub block: u32,
    pub site: SiteId,
    pub access: &'a Access,
    /// Which of the buffer's rotating copies it starts in, and how far in.
    pub place: (u64, u64),
}

/// How far one dump has got.
#[derive(Clone, Debug, Default)]
struct Progress {
    /// The block that runs the line, and its first access in the current turn, with the copy.
    current: Option<(u32, Address, u64)>,
    /// What the line does first. When it does that again, another turn has begun.
    opening: Option<(SiteId, bool, u64, Pattern)>,
    turns: u64,
    /// Whether another line has touched the buffer in this turn.
    has_moved_on: bool,
    is_due: bool,
    is_closed: bool,
    snapshot: Option<Snapshot>,
    names_on_line: BTreeSet<String>,
    lines_with_name: BTreeSet<u32>,
}

impl Progress {
    fn note(
        &mut self,
        dump: &Dump,
        &Use { block, site, access, place, .. }: &Use<'_>,
        is_line: bool,
    ) {
        let at = access.address;
        let is_elsewhere =
            |(own, known, _): (u32, Address, u64)| (own, known.sub) != (block, at.sub);
        if self.is_closed
            || dump.block.is_some_and(|it| it != block)
            || self.current.is_some_and(is_elsewhere)
        {
            return;
        }
        let is_same_copy =
            self.current.is_some_and(|it| (it.1.region, it.2) == (at.region, place.0));
        if !is_line {
            self.has_moved_on |= is_same_copy;
            self.is_closed = self.has_moved_on && dump.turn.is_none_or(|turn| self.turns > turn);
            return;
        }
        let opening = (site, access.kind.writes(), place.1, access.pattern.clone());
        let starts_over = *self.opening.get_or_insert_with(|| opening.clone()) == opening;
        let is_next = dump.turn.is_some() && !self.is_due && (starts_over || self.has_moved_on);
        if is_next || self.current.is_none() {
            self.is_closed = dump.turn.is_some_and(|turn| self.turns > turn);
            (self.current, self.has_moved_on) = (Some((block, at, place.0)), false);
            self.turns += u64::from(!self.is_closed);
        } else if !is_same_copy {
            return;
        }
        self.is_due = !self.is_closed;
    }

    fn result(&self, dump: &Dump, names: &BTreeSet<String>) -> Result<Snapshot, Miss> {
        let names = match &self.names_on_line {
            _ if names.contains(&dump.buffer) => None,
            own => Some(if own.is_empty() { names } else { own }),
        };
        self.snapshot.clone().ok_or_else(|| match names {
            Some(names) => Miss::Name(names.iter().cloned().collect()),
            None if !self.lines_with_name.contains(&dump.line) => {
                Miss::Line(self.lines_with_name.iter().copied().collect())
            }
            None if self.turns <= dump.turn.unwrap_or(0) => Miss::Turn(self.turns),
            None => Miss::Extent,
        })
    }
}

impl Inspection {
    /// Dumps need a run with values and checks.
    pub fn new(keeps_programs: bool, dumps: Vec<Dump>) -> Inspection {
        let kept = Kept { progress: vec![Progress::default(); dumps.len()], ..Kept::default() };
        Inspection { keeps_programs, dumps, kept: Mutex::new(kept) }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The text of each different program, in the order of their first launches.
    pub fn programs(&self) -> Vec<String> {
        self.kept().programs.clone()
    }

    /// Each dump, with its buffer.
    pub fn snapshots(&self) -> Vec<(&Dump, Result<Snapshot, Miss>)> {
        let kept = self.kept();
        self.dumps
            .iter()
            .zip(&kept.progress)
            .map(|(dump, it)| (dump, it.result(dump, &kept.names)))
            .collect()
    }

    pub(crate) fn begin_launch(&self, program: &Program) {
        let mut kept = self.kept();
        kept.progress.iter_mut().for_each(|it| it.is_closed = it.current.is_some());
        if let Some(text) = self.keeps_programs.then(|| text::print(program))
            && !kept.programs.contains(&text)
        {
            kept.programs.push(text);
        }
    }

    /// Notes an access that is about to be made.
    #[cold]
    pub(crate) fn note(&self, program: &Program, used: &Use<'_>) {
        let Kept { progress, names, .. } = &mut *self.kept();
        let note_name = |names: &mut BTreeSet<String>| {
            if !names.contains(used.name) {
                names.insert(used.name.to_owned());
            }
        };
        note_name(names);
        for (dump, progress) in self.dumps.iter().zip(progress) {
            let site =
                program.site(used.site).filter(|it| Path::new(&*it.file).ends_with(&dump.file));
            let is_line = site.is_some_and(|site| site.line == dump.line);
            if is_line {
                note_name(&mut progress.names_on_line);
            }
            if dump.buffer == used.name {
                progress.lines_with_name.extend(site.map(|site| site.line));
                progress.note(dump, used, is_line);
            }
        }
    }

    /// Takes the snapshots that the work just done has made due.
    #[cold]
    pub(crate) fn capture(&self, mut snapshot: impl FnMut(Address) -> Option<Snapshot>) {
        for (dump, progress) in self.dumps.iter().zip(&mut self.kept().progress) {
            let is_wanted =
                std::mem::take(&mut progress.is_due) && progress.turns > dump.turn.unwrap_or(0);
            if let Some((_, at, _)) = progress.current.filter(|_| is_wanted) {
                progress.snapshot = snapshot(at);
            }
        }
    }
}
