//! Writes recordings, a part at a time.

use std::collections::HashMap;
use std::io::{self, Write};

use super::Printer;
use super::expressions::Literals;
use super::names::quoted;
use crate::instr::{Argument, Issue, OperandKind, Real};
use crate::recording::{
    CoreId, Ending, Entry, Function, Head, Issued, Register, ScalarAccess, SimdStep, Work,
};
use crate::text::grammar::access_word;
use crate::{Caching, Expr, Region};

/// Past this many, works are forgotten, and written again when they next come.
const REMEMBERED_WORKS: usize = 1 << 12;

/// Writes the text of any number of launches. Each is a [`Self::begin`], its works and sections, and
/// an [`Self::end`]. The first failure to write is kept for [`Self::finish`].
pub struct RecordingWriter {
    out: Box<dyn Write + Send + Sync>,
    failure: Option<io::Error>,
    launch: Option<Launch>,
    launches: u64,
}

struct Launch {
    head: Head,
    /// The spellings of its tensors and of its buffers.
    regions: (Vec<String>, Vec<String>),
    works: HashMap<Work, u32>,
    work_count: u32,
}

impl std::fmt::Debug for RecordingWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RecordingWriter").field("launches", &self.launches).finish_non_exhaustive()
    }
}

impl RecordingWriter {
    /// A writer that has written nothing.
    pub fn new(out: impl Write + Send + Sync + 'static) -> RecordingWriter {
        RecordingWriter { out: Box::new(out), failure: None, launch: None, launches: 0 }
    }

    /// Starts a launch.
    pub fn begin(&mut self, head: Head) {
        let mut printer = Printer::new(&head.program);
        printer.head_of_recording(&head);
        let Printer { out, tensors, buffers, .. } = printer;
        self.write(&out);
        let regions = (tensors, buffers);
        self.launch = Some(Launch { head, regions, works: HashMap::new(), work_count: 0 });
        self.launches += 1;
    }

    /// The number by which functions name `work`. It is written the first time only.
    pub fn work(&mut self, work: &Work) -> u32 {
        let launch = self.launch.as_mut().expect("a launch has begun");
        if let Some(&number) = launch.works.get(work) {
            return number;
        }
        if launch.works.len() == REMEMBERED_WORKS {
            launch.works.clear();
        }
        let number = launch.work_count;
        launch.work_count += 1;
        launch.works.insert(work.clone(), number);
        self.print(|printer| printer.work(number, work));
        number
    }

    /// Writes the next entries of one core.
    pub fn section(&mut self, core: CoreId, entries: impl IntoIterator<Item = Entry>) {
        self.print(|printer| {
            emit!(printer, "block {} {} {} {{\n", core.block, core.kind, core.sub);
            entries.into_iter().for_each(|entry| printer.entry(&entry));
            printer.push("}\n");
        });
    }

    /// Ends a launch.
    pub fn end(&mut self, ending: &Ending) {
        let Some(Launch { head, .. }) = self.launch.take() else { return };
        let mut printer = Printer::new(&head.program);
        printer.ending(ending);
        self.write(&printer.out);
    }

    /// Adds the text of a launch that another writer has written.
    pub fn append_launch(&mut self, text: &str) {
        self.write(text);
        self.launches += 1;
    }

    /// Flushes, and returns the number of launches written.
    pub fn finish(&mut self) -> io::Result<u64> {
        self.failure.take().map_or_else(|| self.out.flush(), Err).map(|()| self.launches)
    }

    fn print(&mut self, fill: impl FnOnce(&mut Printer<'_>)) {
        let Launch { head, regions, .. } = self.launch.as_mut().expect("a launch has begun");
        let mut printer = Printer::new(&head.program);
        (printer.tensors, printer.buffers) = std::mem::take(regions);
        fill(&mut printer);
        let Printer { out, tensors, buffers, .. } = printer;
        *regions = (tensors, buffers);
        self.write(&out);
    }

    fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            self.failure = self.out.write_all(text.as_bytes()).err();
        }
    }
}

impl<'a> Printer<'a> {
    fn head_of_recording(&mut self, head: &Head) {
        self.whole_program();
        let [chip, model, version] =
            [&head.chip, &head.model, &head.version].map(|text| quoted(text, '"'));
        emit!(self, "\nrecorded chip={chip}, model={model}, version={version}");
        self.push(if head.has_threads { ", simt\n" } else { "\n" });
        for (name, view) in self.tensors.clone().iter().zip(&head.views) {
            let crate::TensorView { storage, offset, bytes } = view;
            emit!(self, "place {name}, storage={storage}, offset={offset}, bytes={bytes}\n");
        }
        self.push("\n");
    }

    fn ending(&mut self, ending: &'a Ending) {
        self.push("ended {\n");
        ending.cycles.iter().for_each(|cycles| emit!(self, "    cycles {cycles}\n"));
        if ending.warm {
            self.push("    warm\n");
        }
        if ending.warmth.code {
            self.push("    warm_code\n");
        }
        for part in &ending.warmth.cached {
            emit!(self, "    cached {} {} {}\n", part.storage, part.offset, part.bytes);
        }
        if let Some(unsupported) = &ending.unsupported {
            emit!(self, "    unsupported {}", quoted(&unsupported.what, '"'));
            self.site(unsupported.site.as_ref());
            self.push("\n");
        }
        let inside = ending.inside.iter().map(|fault| ("inside ", fault));
        for (prefix, fault) in ending.faults.iter().map(|fault| ("", fault)).chain(inside) {
            let start = self.out.len();
            self.finding(fault);
            let indented = self.out.split_off(start).trim().replace('\n', "\n    ");
            emit!(self, "    {prefix}{indented}\n");
        }
        self.push("}\n\n");
    }

    fn entry(&mut self, entry: &Entry) {
        self.push("    ");
        match entry {
            Entry::Compute(work) => {
                emit!(self, "compute {}", work.operations);
                for (name, count) in [("turns", work.turns), ("divisions", work.divisions)] {
                    if count > 0 {
                        emit!(self, ", {name}={count}");
                    }
                }
            }
            Entry::Yield => self.push("yield"),
            Entry::End => self.push("end"),
            Entry::Indices(queue, indices) => {
                emit!(self, "indices {queue}");
                indices.iter().for_each(|index| emit!(self, ", {index}"));
            }
            Entry::Issue(issued) => {
                let issue = self.statement_of(issued);
                self.issue(&issue);
                self.site_id(issued.site);
            }
            &Entry::Access(ScalarAccess { kind, dtype, pointer, caching, site }) => {
                emit!(self, "{} ", access_word(kind));
                self.expression(&self.pointer(pointer), Literals::Bare);
                emit!(self, ", {dtype}");
                if caching != Caching::Cached {
                    emit!(self, ", {caching}");
                }
                self.site_id(site);
            }
            Entry::Function(function) => self.function(function),
        }
        self.push("\n");
    }

    /// A pointer by the name of its region, if it has one.
    fn pointer(&self, raw: i64) -> Expr {
        let is_declared = |(region, _): &(Region, i64)| match *region {
            Region::Memory(_) => true,
            Region::Tensor(index) => usize::from(index) < self.tensors.len(),
            Region::Buffer(index) => usize::from(index) < self.buffers.len(),
        };
        Region::split(raw).filter(is_declared).map_or(raw.into(), |(region, at)| region.at(at))
    }

    fn statement_of(&self, issued: &Issued) -> Issue {
        let operands = issued.opcode.schema().fields.iter().zip(&issued.operands).zip(0..);
        let arguments = operands.map(|((field, &raw), position)| -> Option<Argument> {
            let geometry = issued.geometries.iter().find(|(at, _)| *at == position);
            Some(match (field.kind, geometry) {
                (OperandKind::Ramp, Some((_, geometry))) => geometry.at(raw),
                (_, Some((_, geometry))) => geometry.at(self.pointer(raw)),
                _ if field.default == Some(raw) => return None,
                (OperandKind::Pointer, _) => self.pointer(raw).into(),
                (OperandKind::Real | OperandKind::Source, _) => {
                    Real(f64::from_bits(raw as u64)).into()
                }
                (OperandKind::Switch, _) => (raw != 0).into(),
                _ => raw.into(),
            })
        });
        Issue::new(issued.opcode, arguments)
    }

    fn function(&mut self, Function { work, accesses, site }: &Function) {
        match work {
            Some(work) => emit!(self, "function {work} {{"),
            None => self.push("function unfinished {"),
        }
        self.site_id(*site);
        for access in accesses {
            emit!(self, "\n        {} ", access_word(access.kind));
            self.expression(&self.pointer(access.pointer), Literals::Bare);
            emit!(self, ", {}", access.pattern.run_bytes());
            for dim in access.pattern.dims() {
                emit!(self, ", {} by {}", dim.count, dim.stride);
            }
            if access.alignment != 1 {
                emit!(self, ", align={}", access.alignment);
            }
            self.site_id(access.site);
        }
        self.push("\n    }");
    }

    fn work(&mut self, number: u32, work: &Work) {
        match work {
            Work::Simd(path) => {
                emit!(self, "work {number} simd {{\n");
                for turn in &path.turns {
                    emit!(self, "    turns {} {{\n", turn.count);
                    turn.steps.iter().for_each(|step| self.simd_step(step));
                    self.push("    }\n");
                }
            }
            Work::Simt(counts) => {
                emit!(self, "work {number} simt({}) {{\n", counts.threads);
                for (step, count) in &counts.steps {
                    emit!(self, "    {} {count}, warps={}", step.op, step.warps);
                    if step.bytes > 0 {
                        emit!(self, ", bytes={}", step.bytes);
                    }
                    self.push("\n");
                }
            }
        }
        self.push("}\n");
    }

    fn simd_step(&mut self, step: &SimdStep) {
        let name = |register: &Register| match register {
            Register::Vector(number) => format!("v{number}"),
            Register::Mask(number) => format!("p{number}"),
        };
        let writes: Vec<String> = step.writes.iter().map(name).collect();
        let mut rest: Vec<String> = step.reads.iter().map(name).collect();
        rest.extend(step.masked.then(|| "masked".into()));
        rest.extend(step.from_scalar.then(|| "scalar".into()));
        rest.extend((step.stride != 0).then(|| format!("stride={}", step.stride)));
        let equals = if writes.is_empty() { "" } else { " = " };
        let line =
            format!("{}{equals}{}.{} {}", writes.join(", "), step.op, step.dtype, rest.join(", "));
        emit!(self, "        {}\n", line.trim_end());
    }
}
