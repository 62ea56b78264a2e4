//! Writes the text form.

/// Appends formatted text to a printer's output.
macro_rules! emit {
    ($printer:expr, $($format:tt)+) => {{
        // Writing to a `String` cannot fail.
        let _ = std::fmt::Write::write_fmt(&mut $printer.out, format_args!($($format)+));
    }};
}

mod expressions;
mod names;
mod recording;
mod statements;

pub use self::recording::RecordingWriter;

use self::expressions::Literals;
use self::names::{Names, local_variables, quoted, spelled};
use super::{FORMAT_VERSION, layout};
use crate::{Assumption, Buffer, Class, DType, Expr, Finding, Program, Site, SiteId, VarId};

/// The text of a program. [`parse`](super::parse()) reads it back as the same program, but for the
/// numbering of variables and sites.
///
/// # Panics
/// If the program names a variable, tensor or buffer that it does not declare.
pub fn print(program: &Program) -> String {
    let mut printer = Printer::new(program);
    printer.whole_program();
    printer.out
}

struct Printer<'a> {
    program: &'a Program,
    out: String,
    names: Names<'a>,
    /// The spellings of what has been declared.
    variables: Vec<Option<String>>,
    tensors: Vec<String>,
    buffers: Vec<String>,
    last_named_file: Option<&'a str>,
    indent: usize,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program) -> Self {
        Printer {
            program,
            out: String::new(),
            names: Names::default(),
            variables: vec![None; program.variables.len()],
            tensors: Vec::new(),
            buffers: Vec::new(),
            last_named_file: None,
            indent: 0,
        }
    }

    fn whole_program(&mut self) {
        emit!(self, "tile {FORMAT_VERSION}\nkernel {}\n\n", spelled(&self.program.name));
        self.declarations();
        for core in &self.program.cores {
            emit!(self, "\n{}", core.kind);
            if core.count != 1 {
                emit!(self, " x{}", core.count);
            }
            self.push(" {");
            self.body(&core.body);
            self.push("\n");
        }
    }

    fn push(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn string(&mut self, text: &str) {
        self.push(&quoted(text, '"'));
    }

    /// Writes each item, with commas between them.
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            write(self, item);
        }
    }

    fn site(&mut self, site: Option<&'a Site>) {
        let Some(Site { file, line }) = site else { return self.push(" @ none") };
        if self.last_named_file.replace(file) == Some(file) {
            emit!(self, " @ {line}");
        } else {
            emit!(self, " @ {}:{line}", quoted(file, '"'));
        }
    }

    fn site_id(&mut self, id: SiteId) {
        self.site(self.program.site(id));
        if let Some(expression) = self.program.expression(id) {
            emit!(self, " {}", quoted(expression, '"'));
        }
    }

    /// Gives a variable its spelling, and writes it.
    fn declare(&mut self, var: VarId) {
        let spelling = self.names.declare(&self.program.variable(var).name);
        self.push(&spelling);
        self.variables[var.0 as usize] = Some(spelling);
    }

    fn is_declared(&self, var: VarId) -> bool {
        self.variables[var.0 as usize].is_some()
    }

    fn declarations(&mut self) {
        let program = self.program;
        for scalar in &program.scalars {
            self.variable("param", scalar.var);
            if let Some(default) = &scalar.default {
                self.push(" = ");
                self.expression(default, Literals::Bare);
            }
            self.push("\n");
        }
        for (index, tensor) in (0..=u16::MAX).zip(&program.tensors) {
            let spelling = self.names.declare(&tensor.name);
            emit!(self, "{} {spelling}", tensor.role);
            self.array_type(tensor.dtype, tensor.shape.as_deref());
            if let Some(bytes) = program.tables.get(&index) {
                emit!(self, " = {bytes:?}");
            }
            self.push("\n");
            self.tensors.push(spelling);
        }
        program.buffers.iter().for_each(|buffer| self.buffer(buffer));
        program.unreserved.iter().for_each(|reserve| emit!(self, "unreserved {reserve}\n"));
        self.push(if program.vetted { "vetted\n" } else { "" });
        for (var, is_local) in (0..).map(VarId).zip(local_variables(program)) {
            if !is_local && !self.is_declared(var) {
                self.variable("var", var);
                self.push("\n");
            }
        }
        self.push("blocks ");
        self.expression(&program.blocks, Literals::Default);
        self.push("\n");
        program.findings.iter().for_each(|finding| self.finding(finding));
        program.assumptions.iter().for_each(|assumption| self.assumption(assumption));
    }

    fn variable(&mut self, keyword: &str, var: VarId) {
        emit!(self, "{keyword} ");
        self.declare(var);
        let variable = self.program.variable(var);
        match variable.class {
            Class::Scalar(dtype) => emit!(self, ": {dtype}"),
            Class::Vector => self.push(": vector"),
            Class::Mask => self.push(": mask"),
        }
        variable.len.iter().for_each(|len| emit!(self, "[{len}]"));
        if variable.undefined && matches!(variable.class, Class::Scalar(_)) {
            self.push(" undefined");
        }
    }

    fn array_type(&mut self, dtype: DType, shape: Option<&[Expr]>) {
        emit!(self, ": {dtype}");
        if let Some(shape) = shape {
            self.push("[");
            self.list(shape, |printer, dim| printer.expression(dim, Literals::Default));
            self.push("]");
        }
    }

    fn buffer(&mut self, buffer: &'a Buffer) {
        let spelling = self.names.declare(&buffer.name);
        emit!(self, "buffer {spelling}");
        self.buffers.push(spelling);
        self.array_type(buffer.dtype, Some(&buffer.shape));
        emit!(self, " in {} at ", buffer.space);
        self.expression(&buffer.address, Literals::Default);
        if buffer.copies != 1 {
            emit!(self, " copies {}", buffer.copies);
        }
        self.push(if buffer.apart { " apart" } else { "" });
        if layout::default_bytes(buffer).as_ref() != Some(&buffer.bytes) {
            self.push(" bytes ");
            self.expression(&buffer.bytes, Literals::Default);
        }
        self.push(if buffer.hidden { " hidden" } else { "" });
        if let Some(handle) = &buffer.scale_handle {
            self.push(" scales ");
            self.string(handle);
        }
        self.site_id(buffer.site);
        self.push("\n");
    }

    fn assumption(&mut self, assumption: &'a Assumption) {
        emit!(self, "assumption {}", quoted(&assumption.message, '"'));
        assumption.sites.iter().for_each(|site| self.site(Some(site)));
        self.push("\n");
    }

    fn finding(&mut self, finding: &'a Finding) {
        let Finding { code, severity, message, labels, notes, help, count } = finding;
        emit!(self, "\nfinding {severity} \"{code}\" {} {{\n", quoted(message, '"'));
        for label in labels {
            emit!(self, "    label {}", quoted(&label.text, '"'));
            self.site(Some(&label.site));
            self.push("\n");
        }
        notes.iter().for_each(|note| emit!(self, "    note {}\n", quoted(note, '"')));
        help.iter().for_each(|help| emit!(self, "    help {}\n", quoted(help, '"')));
        if *count != 1 {
            emit!(self, "    count {count}\n");
        }
        self.push("}\n");
    }
}
