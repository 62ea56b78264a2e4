//! What follows the head of a recorded launch: works, the entries of cores, and the ending.

use super::Parser;
use super::operations::simd_name;
use super::recording::Assembly;
use crate::instr::{AccessKind, Opcode};
use crate::recording::{
    CoreId, Entry, Function, FunctionAccess, Issued, Register, ScalarAccess, ScalarWork, SimdPath,
    SimdStep, SimtCounts, SimtStep, Turn, Work,
};
use crate::simd::{Arrange, MaskOp, SimdOp};
use crate::text::error::Parsed;
use crate::text::grammar::access_word;
use crate::text::lexer::Kind;
use crate::{Caching, DType, Named, Pattern, SiteId, Unsupported, limits};

/// The most operations in a SIMD function's path, and the most runs in one access.
const REPEAT_LIMIT: u64 = 1 << 32;
/// The most scalar operations in one entry.
const OPERATION_LIMIT: u64 = 1 << 48;

fn access_kind(word: &str) -> Option<AccessKind> {
    AccessKind::ALL.iter().copied().find(|&kind| access_word(kind) == word)
}

impl Parser<'_> {
    pub(super) fn sections(&mut self, assembly: &mut Assembly) -> Parsed {
        while self.cursor.skip_separators().kind != Kind::End {
            if self.cursor.eat("block") {
                self.section(assembly)?;
            } else if self.cursor.eat("work") {
                let works = &mut assembly.recording.works;
                self.number_in("the next work's number", works.len() as u64, works.len() as u64)?;
                works.push(self.work()?);
            } else if self.cursor.eat("ended") {
                self.lines(|parser| parser.ending(assembly))?;
                assembly.has_ended = true;
            } else {
                return Err(self.cursor.expected("`block`, `work` or `ended`"));
            }
        }
        Ok(())
    }

    /// Calls `read` for each statement between braces.
    fn lines(&mut self, read: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        self.cursor.expect("{")?;
        self.rest_of_lines(read)
    }

    fn rest_of_lines(&mut self, mut read: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        while self.cursor.skip_separators().text != "}" {
            if self.cursor.token.kind == Kind::End {
                return Err(self.cursor.expected("`}`"));
            }
            read(self)?;
            self.cursor.end_of_statement()?;
        }
        self.cursor.expect("}")
    }

    fn number_in(&mut self, what: &str, least: u64, most: u64) -> Parsed<u64> {
        let number = self.cursor.whole_number(what)?;
        if !(least..=most).contains(&number) {
            return Err(self.cursor.last.fault(format!("{what} must be from {least} to {most}")));
        }
        Ok(number)
    }

    pub(super) fn fixed_integer(&mut self) -> Parsed<i64> {
        let syntax = self.cursor.expression()?;
        self.typed(&syntax, DType::I64)?
            .fold()
            .ok_or_else(|| syntax.span.fault("a recording holds only constants"))
    }

    fn recorded_site(&mut self, line: u32, assembly: &mut Assembly) -> Parsed<SiteId> {
        let Some(site) = self.site(line)? else { return Ok(SiteId::NONE) };
        Ok(assembly.site_id(site, self.source_expression()?))
    }

    fn ending(&mut self, assembly: &mut Assembly) -> Parsed {
        let (ending, first) = (&mut assembly.recording.ending, self.cursor.token);
        if self.cursor.eat("cycles") {
            ending.cycles = Some(self.cursor.whole_number("a number of cycles")?);
        } else if self.cursor.eat("warm") {
            ending.warm = true;
        } else if self.cursor.eat("warm_code") {
            ending.warmth.code = true;
        } else if self.cursor.eat("cached") {
            let storage = self.cursor.whole_number("a storage")?;
            let offset = self.cursor.whole_number("an offset")?;
            let bytes = self.cursor.whole_number("a number of bytes")?;
            ending.warmth.cached.push(crate::TensorView { storage, offset, bytes });
        } else if self.cursor.eat("unsupported") {
            let what = self.cursor.string()?;
            ending.unsupported = Some(Unsupported { what, site: self.site(first.line)? });
        } else if self.cursor.next.text == "finding" && self.cursor.eat("inside") {
            ending.inside.push(self.finding()?);
        } else if first.text == "finding" {
            ending.faults.push(self.finding()?);
        } else {
            return Err(self
                .cursor
                .expected("`cycles`, `warm`, `warm_code`, `cached`, `unsupported` or `finding`"));
        }
        Ok(())
    }

    fn section(&mut self, assembly: &mut Assembly) -> Parsed {
        let start = self.cursor.last;
        let core = CoreId {
            block: self.cursor.whole_number("the number of a block")?,
            kind: self.cursor.named("a kind of core")?,
            sub: self.cursor.whole_number("the number of a core")?,
        };
        let program = &assembly.recording.head.program;
        let has_block = program.blocks.fold().is_some_and(|count| count > core.block.into());
        if !has_block || !program.cores.iter().any(|of| of.kind == core.kind && core.sub < of.count)
        {
            return Err(start.to(self.cursor.last).fault("the launch has no such core"));
        }
        let mut tape = assembly.recording.tapes.remove(&core).unwrap_or_default();
        let read = self.lines(|parser| parser.entry(assembly).map(|entry| tape.push(&entry)));
        assembly.recording.tapes.insert(core, tape);
        read
    }

    fn entry(&mut self, assembly: &mut Assembly) -> Parsed<Entry> {
        let first = self.cursor.take();
        if let Some(&opcode) = Opcode::ALL.iter().find(|op| op.schema().mnemonic == first.text) {
            let issue = self.issue(opcode, first)?;
            let span = first.span().to(self.cursor.last);
            let issued = Issued::new(issue, self.recorded_site(first.line, assembly)?);
            let fault = || span.fault("the operands in a recording are constants");
            return issued.map(Entry::Issue).ok_or_else(fault);
        }
        Ok(match (first.text, access_kind(first.text)) {
            ("compute", _) => Entry::Compute(self.scalar_work()?),
            ("yield", _) => Entry::Yield,
            ("end", _) => Entry::End,
            ("indices", _) => {
                let (queue, mut indices) = (self.cursor.named("a queue")?, Vec::new());
                while self.cursor.comma() {
                    indices.push(self.fixed_integer()?);
                }
                Entry::Indices(queue, indices)
            }
            ("function", _) => Entry::Function(self.recorded_function(first.line, assembly)?),
            (_, Some(kind)) => {
                let pointer = self.fixed_integer()?;
                self.cursor.expect(",")?;
                let dtype = self.cursor.named("a type")?;
                let caching = self.cursor.comma().then(|| self.cursor.named("`bypass`"));
                let caching = caching.transpose()?.unwrap_or(Caching::Cached);
                let site = self.recorded_site(first.line, assembly)?;
                Entry::Access(ScalarAccess { kind, dtype, pointer, caching, site })
            }
            _ => {
                let known = Opcode::ALL.iter().map(|opcode| opcode.schema().mnemonic);
                let fault = first.span().fault(format!("a recording has no entry {first}"));
                return Err(fault.suggest(first.text, known.chain(["compute", "function"])));
            }
        })
    }

    fn scalar_work(&mut self) -> Parsed<ScalarWork> {
        let operations = self.number_in("a count", 0, OPERATION_LIMIT)?;
        let mut work = ScalarWork { operations, ..ScalarWork::default() };
        while self.cursor.comma() {
            let count = match () {
                () if self.cursor.eat("turns") => &mut work.turns,
                () if self.cursor.eat("divisions") => &mut work.divisions,
                () => return Err(self.cursor.expected("`turns` or `divisions`")),
            };
            self.cursor.expect("=")?;
            *count = self.number_in("a count", 0, OPERATION_LIMIT)?;
        }
        Ok(work)
    }

    fn recorded_function(&mut self, line: u32, assembly: &mut Assembly) -> Parsed<Function> {
        let finished = !self.cursor.eat("unfinished");
        let work = finished.then(|| self.cursor.whole_number("a work's number")).transpose()?;
        if work.is_some_and(|work: u32| work as usize >= assembly.recording.works.len()) {
            return Err(self.cursor.last.fault("no work with this number comes before it"));
        }
        self.cursor.expect("{")?;
        let (site, mut accesses) = (self.recorded_site(line, assembly)?, Vec::new());
        self.rest_of_lines(|parser| parser.function_access(assembly).map(|it| accesses.push(it)))?;
        Ok(Function { work, accesses, site })
    }

    fn function_access(&mut self, assembly: &mut Assembly) -> Parsed<FunctionAccess> {
        let first = self.cursor.token;
        let kind = access_kind(first.text).ok_or_else(|| self.cursor.expected("an access"))?;
        self.cursor.take();
        let pointer = self.fixed_integer()?;
        self.cursor.expect(",")?;
        let mut pattern = Pattern::run(self.cursor.whole_number("a number of bytes")?);
        let (mut alignment, mut levels) = (1, 0);
        while self.cursor.comma() {
            if self.cursor.token.text == "align" {
                alignment = self.key("align")?.number_in("an alignment", 1, REPEAT_LIMIT)?;
                break;
            }
            let count = self.cursor.whole_number("a count")?;
            self.cursor.expect("by")?;
            let stride = self.cursor.whole_number("a stride")?;
            levels += 1;
            if levels > Pattern::MAX_DIMS || pattern.runs().saturating_mul(count) > REPEAT_LIMIT {
                return Err(first.span().to(self.cursor.last).fault("this repeats too much"));
            }
            pattern = pattern.repeat(count, stride);
        }
        let site = self.recorded_site(first.line, assembly)?;
        Ok(FunctionAccess { kind, pointer, pattern, alignment, site })
    }

    fn work(&mut self) -> Parsed<Work> {
        if self.cursor.eat("simd") {
            let (mut path, mut room) = (SimdPath::default(), REPEAT_LIMIT);
            self.lines(|parser| parser.turn(&mut room).map(|turn| path.turns.push(turn)))?;
            return Ok(Work::Simd(path));
        }
        self.cursor.expect("simt")?;
        self.cursor.expect("(")?;
        let threads = self.number_in("a number of threads", 0, limits::THREADS)? as u32;
        self.cursor.expect(")")?;
        let mut counts = SimtCounts { threads, ..SimtCounts::default() };
        self.lines(|parser| {
            let op = parser.cursor.named("a kind of operation")?;
            let count = parser.number_in("a count", 0, OPERATION_LIMIT)?;
            let warps = parser.next_key("warps")?.cursor.whole_number("a number of warps")?;
            let moves = parser.cursor.comma();
            let bytes =
                if moves { parser.key("bytes")?.cursor.whole_number("a size")? } else { 0 };
            let total = counts.steps.entry(SimtStep { op, bytes, warps }).or_default();
            *total = total.saturating_add(count);
            Ok(())
        })?;
        Ok(Work::Simt(counts))
    }

    /// `room` is how many more operations the path may have.
    fn turn(&mut self, room: &mut u64) -> Parsed<Turn> {
        let start = self.cursor.token.span();
        self.cursor.expect("turns")?;
        let (count, mut steps) = (self.number_in("a count", 1, REPEAT_LIMIT)?, Vec::new());
        self.lines(|parser| parser.simd_step().map(|step| steps.push(step)))?;
        let left = room.checked_sub(count.saturating_mul(steps.len().max(1) as u64));
        *room = left.ok_or_else(|| start.fault("this function runs too many operations"))?;
        Ok(Turn { count, steps })
    }

    fn simd_step(&mut self) -> Parsed<SimdStep> {
        let mut writes = Vec::new();
        while self.cursor.token.kind != Kind::Dotted {
            writes.push(self.recorded_register()?);
            if !self.cursor.comma() {
                self.cursor.expect("=")?;
            }
        }
        let name = self.cursor.take();
        let (op, dtype) = simd_name(name)?;
        let (mut reads, mut masked, mut from_scalar, mut stride) = (Vec::new(), false, false, 0);
        let mut more = !self.cursor.at_end();
        while more {
            match self.cursor.token.text {
                "masked" => masked = self.cursor.eat("masked"),
                "scalar" => from_scalar = self.cursor.eat("scalar"),
                "stride" => stride = self.key("stride")?.cursor.whole_number("a stride")?,
                _ => reads.push(self.recorded_register()?),
            }
            more = self.cursor.comma();
        }
        let moves = matches!(op, SimdOp::Arrange(Arrange::Move) | SimdOp::Mask(MaskOp::Move));
        match (writes[..].try_into(), reads[..].try_into()) {
            (Ok(to), Ok(from)) if !moves || !(writes.is_empty() || reads.is_empty()) => {
                Ok(SimdStep { op, dtype, writes: to, reads: from, masked, from_scalar, stride })
            }
            _ => Err(name.span().fault(format!("{name} cannot have these registers"))),
        }
    }

    fn recorded_register(&mut self) -> Parsed<Register> {
        let register = self.cursor.token.text.split_at_checked(1).and_then(|(class, digits)| {
            let number = digits.parse().ok().filter(|&n| u64::from(n) < limits::VARIABLE_ELEMENTS);
            match class {
                "v" => number.map(Register::Vector),
                "p" => number.map(Register::Mask),
                _ => None,
            }
        });
        let register = register.ok_or_else(|| self.cursor.expected("a register such as `v0`"))?;
        self.cursor.take();
        Ok(register)
    }
}
