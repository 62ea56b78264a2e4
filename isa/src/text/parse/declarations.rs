//! What stands outside the code of any core.

use super::Parser;
use super::pointers::overflow;
use super::scope::Symbol;
use super::syntax::Syntax;
use super::typing::Hint;
use crate::text::error::{Parsed, Span};
use crate::text::grammar::{DEFAULT_INTEGER, Value};
use crate::text::layout;
use crate::text::lexer::{Kind, Token};
use crate::{
    Assumption, BinaryOp, Buffer, Class, CoreKind, CoreProgram, DType, Expr, Finding, Named,
    PARTITION_PITCH, Space, Tensor, TensorRole, VarId, limits,
};

const KEYWORDS: [&str; 9] =
    ["param", "const", "var", "buffer", "unreserved", "vetted", "blocks", "finding", "assumption"];
const BUFFER_OPTIONS: [&str; 6] = ["copies", "apart", "at", "bytes", "hidden", "scales"];

/// Constants and shapes are copied to where they are used, which must not grow without bound.
const MAX_COPIED_NODES: usize = 2000;

/// Refuses an expression that is too large to copy.
fn copyable(value: &Expr, span: Span) -> Parsed {
    let mut level = vec![value];
    let mut nodes = 0;
    for _ in 0..limits::EXPRESSION_DEPTH {
        nodes += level.len();
        level = level.into_iter().flat_map(Expr::operands).collect();
        if level.is_empty() && nodes <= MAX_COPIED_NODES {
            return Ok(());
        }
    }
    Err(span.fault("this expression is too large once its constants are filled in"))
}

impl<'a> Parser<'a> {
    pub(super) fn declaration(&mut self) -> Parsed {
        let first = self.cursor.token;
        if let Some(role) = TensorRole::from_name(first.text) {
            return self.tensor(role);
        }
        if let Some(kind) = CoreKind::from_name(first.text) {
            return self.core(kind);
        }
        match first.text {
            "param" => self.parameter(),
            "const" => self.constant(),
            "var" => self.variable(),
            "buffer" => self.buffer(),
            "unreserved" => {
                self.cursor.take();
                self.cursor.named("a reserve").map(|reserve| self.builder.unreserve(reserve))
            }
            "vetted" => {
                self.cursor.take();
                self.builder.vet();
                Ok(())
            }
            "blocks" => self.blocks(),
            "finding" => self.finding().map(|finding| self.builder.report(finding)),
            "assumption" => self.assumption().map(|made| self.builder.add_assumption(made)),
            "recorded" => Err(first.span().fault("this is a recording").help("replay it")),
            "kernel" => Err(first.span().fault("`kernel` comes once, right after the version")),
            _ => {
                let known = [&KEYWORDS, TensorRole::NAMES, CoreKind::NAMES].concat();
                let fault = self.cursor.expected("a declaration");
                let fault = fault.help("statements go inside `cube { }` or `vector { }`");
                Err(fault.suggest(first.text, known))
            }
        }
    }

    /// Takes a keyword, and the name that it declares.
    fn declared_name(&mut self) -> Parsed<Token<'a>> {
        self.cursor.take();
        self.cursor.name()
    }

    fn declare(&mut self, name: Token<'a>, symbol: Symbol) -> Parsed {
        self.scope.declare(name, symbol, self.open_bodies > 0)
    }

    pub(super) fn new_variable(
        &mut self,
        name: Token<'a>,
        class: Class,
        len: Option<u32>,
    ) -> Parsed<VarId> {
        let var = self.builder.variable(&name.name()?.0, class, len);
        self.spans.variables.push(name.span());
        self.declare(name, Symbol::Variable(var))?;
        Ok(var)
    }

    /// The type after a colon, if there is one.
    pub(super) fn annotation(&mut self) -> Parsed<Option<DType>> {
        self.cursor.eat(":").then(|| self.cursor.named("a type")).transpose()
    }

    fn parameter(&mut self) -> Parsed {
        let name = self.declared_name()?;
        let dtype = self.annotation()?;
        let default = self.cursor.eat("=").then(|| self.cursor.expression()).transpose()?;
        let default = default.map(|syntax| self.annotated(&syntax, dtype)).transpose()?;
        let dtype = dtype.or(default.as_ref().map(|value| value.dtype)).unwrap_or(DEFAULT_INTEGER);
        let var = self.builder.scalar(&name.name()?.0, dtype, default);
        self.spans.variables.push(name.span().to(self.cursor.last));
        self.declare(name, Symbol::Variable(var))
    }

    /// An expression of type `dtype`, or of any type without one.
    pub(super) fn annotated(&self, syntax: &Syntax<'a>, dtype: Option<DType>) -> Parsed<Expr> {
        dtype.map_or_else(|| self.any(syntax, None), |dtype| self.typed(syntax, dtype))
    }

    pub(super) fn constant(&mut self) -> Parsed {
        let name = self.declared_name()?;
        let dtype = self.annotation()?;
        self.cursor.expect("=")?;
        let syntax = self.cursor.expression()?;
        let value = match dtype {
            Some(dtype) => Value::Typed(self.typed(&syntax, dtype)?),
            None => self.value(&syntax, Hint::default())?,
        };
        if let Value::Typed(value) = &value {
            copyable(value, syntax.span)?;
            if !self.is_fixed(value) {
                let fault = syntax.span.fault("a constant cannot read variables or memory");
                return Err(fault.help("use `let`"));
            }
        }
        self.declare(name, Symbol::Constant(value))
    }

    /// Whether a value is the same wherever it is evaluated.
    fn is_fixed(&self, value: &Expr) -> bool {
        let parameters = &self.builder.program().scalars;
        let fixed = match &value.node {
            crate::Node::Read(place) => {
                parameters.binary_search_by_key(&place.var, |scalar| scalar.var).is_ok()
            }
            node => !matches!(node, crate::Node::Load(..)),
        };
        fixed && value.operands().iter().all(|operand| self.is_fixed(operand))
    }

    pub(super) fn variable(&mut self) -> Parsed {
        let name = self.declared_name()?;
        self.cursor.expect(":")?;
        let class = if self.cursor.eat("vector") {
            Class::Vector
        } else if self.cursor.eat("mask") {
            Class::Mask
        } else {
            Class::Scalar(self.cursor.named("a type, `vector` or `mask`")?)
        };
        let mut len = None;
        if self.cursor.eat("[") {
            len = Some(self.next_count()?);
            self.cursor.expect("]")?;
        }
        if self.cursor.token.text == "=" {
            let fault = self.cursor.token.span().fault("a `var` starts at zero");
            return Err(fault.help("`let` declares a variable and gives it a value"));
        }
        let var = self.new_variable(name, class, len)?;
        if self.cursor.eat("undefined") {
            self.builder.leave_undefined(var);
        }
        Ok(())
    }

    fn next_count(&mut self) -> Parsed<u32> {
        let syntax = self.cursor.expression()?;
        self.count(&syntax)
    }

    fn extent(&self, syntax: &Syntax<'a>) -> Parsed<Expr> {
        let value = self.integer(syntax)?;
        copyable(&value, syntax.span).map(|()| value)
    }

    fn next_extent(&mut self) -> Parsed<Expr> {
        let syntax = self.cursor.expression()?;
        self.extent(&syntax)
    }

    /// `: TYPE`, and the shape if one follows.
    fn array_type(&mut self) -> Parsed<(DType, Option<Vec<Expr>>)> {
        self.cursor.expect(":")?;
        let dtype = self.cursor.named("a type")?;
        if !self.cursor.eat("[") {
            return Ok((dtype, None));
        }
        let dims = self.cursor.list("]", 0)?;
        if let Some(extra) = dims.get(limits::RANK) {
            return Err(extra
                .span
                .fault(format!("a shape has at most {} dimensions", limits::RANK)));
        }
        Ok((dtype, Some(dims.iter().map(|dim| self.extent(dim)).collect::<Parsed<_>>()?)))
    }

    fn tensor(&mut self, role: TensorRole) -> Parsed {
        let name = self.declared_name()?;
        let (dtype, shape) = self.array_type()?;
        let tensor = Tensor { name: name.name()?.0.into_owned(), dtype, shape, role };
        let region = if role == TensorRole::Zeroed && self.cursor.eat("=") {
            let mut bytes = Vec::new();
            self.cursor.expect("[")?;
            while !self.cursor.eat("]") {
                if !bytes.is_empty() && !self.cursor.comma() {
                    return Err(self.cursor.expected("`,` or `]`"));
                }
                bytes.push(self.cursor.whole_number("a byte")?);
            }
            self.builder.add_table(tensor, bytes)
        } else {
            self.builder.add_tensor(tensor)
        };
        self.spans.tensors.push(name.span().to(self.cursor.last));
        self.declare(name, Symbol::Region(region))
    }

    fn buffer(&mut self) -> Parsed {
        let name = self.declared_name()?;
        let (dtype, shape) = self.array_type()?;
        let shape = shape.ok_or_else(|| self.cursor.expected("a shape such as `[128, 64]`"))?;
        if !self.cursor.eat("in") {
            return Err(self.cursor.expected("a memory, as in `in UB`"));
        }
        let space: Space = self.cursor.named("a memory")?;
        let mut buffer = Buffer::new(&name.name()?.0, space, 0.into(), dtype, shape);
        let mut partition = 0;
        let (mut address, mut bytes, mut given) = (None, None, Vec::new());
        while self.cursor.token.kind == Kind::Word {
            let option = self.cursor.take();
            match option.text {
                text if given.contains(&text) => {
                    return Err(option.span().fault(format!("{option} is given twice")));
                }
                "copies" => buffer.copies = self.next_count()?,
                "apart" => buffer.apart = true,
                "at" => address = Some(self.next_extent()?),
                "partition" if space.is_partitioned() => partition = self.next_count()?,
                "bytes" => bytes = Some(self.next_extent()?),
                "hidden" => buffer.hidden = true,
                "scales" => buffer.scale_handle = Some(self.cursor.string()?),
                text => {
                    let fault = option.span().fault(format!("a buffer has no option {option}"));
                    return Err(fault.among(text, &BUFFER_OPTIONS));
                }
            }
            given.push(option.text);
        }
        let span = name.span().to(self.cursor.last);
        buffer.site = self.site_id(name.line)?;
        buffer.bytes =
            bytes.or_else(|| layout::default_bytes(&buffer)).ok_or_else(|| overflow(span))?;
        self.allocate(&mut buffer, address, span)?;
        if partition > 0 {
            let first = Expr::from(u64::from(partition) * PARTITION_PITCH);
            buffer.address =
                layout::fold(BinaryOp::Add, buffer.address, first).ok_or_else(|| overflow(span))?;
        }
        let region = self.builder.add_buffer(buffer);
        self.spans.buffers.push(span);
        self.declare(name, Symbol::Region(region))
    }

    /// Puts a buffer at `address`, or else after all earlier ones of its memory.
    fn allocate(&mut self, buffer: &mut Buffer, address: Option<Expr>, span: Span) -> Parsed {
        let mut free_from = self.free_from.remove(&buffer.space).unwrap_or(Some(0.into()));
        buffer.address = match address {
            Some(address) => address,
            None => {
                let after = free_from.replace(0.into());
                after.and_then(|end| layout::aligned(buffer.space, end)).ok_or_else(|| {
                    let fault = span.fault("the end of the earlier buffers is too hard to compute");
                    fault.help("give this one an address with `at`")
                })?
            }
        };
        let start = match buffer.address.as_int() {
            Some(at) if buffer.space.is_partitioned() => (at % PARTITION_PITCH as i64).into(),
            _ => buffer.address.clone(),
        };
        let end = layout::fold(BinaryOp::Add, start, buffer.bytes.clone());
        let end = end.and_then(|end| layout::fold(BinaryOp::Max, free_from?, end));
        self.free_from.insert(buffer.space, end.filter(|end| copyable(end, span).is_ok()));
        Ok(())
    }

    fn blocks(&mut self) -> Parsed {
        let keyword = self.cursor.take().span();
        let blocks = self.next_extent()?;
        self.builder.blocks(blocks);
        match self.spans.blocks.replace(keyword.to(self.cursor.last)) {
            Some(_) => Err(keyword.fault("the number of blocks is given twice")),
            None => Ok(()),
        }
    }

    fn core(&mut self, kind: CoreKind) -> Parsed {
        let keyword = self.cursor.take().span();
        let mut count = 1;
        if self.cursor.token.text != "{" {
            let given = self.cursor.token.text.strip_prefix('x').and_then(|n| n.parse().ok());
            count = given.ok_or_else(|| self.cursor.expected("`{`, or a count such as `x2`"))?;
            self.cursor.take();
        }
        self.spans.cores.push(keyword.to(self.cursor.last));
        self.cursor.expect("{")?;
        let body = self.body(keyword)?;
        self.builder.add_core(CoreProgram { kind, count, body });
        Ok(())
    }

    /// `assumption "MESSAGE"`, and an `@` for each line that relies on it.
    pub(super) fn assumption(&mut self) -> Parsed<Assumption> {
        let line = self.cursor.take().line;
        let mut assumption = Assumption::new(self.cursor.string()?, None);
        while self.cursor.token.text == "@" {
            assumption.sites.extend(self.site(line)?);
        }
        Ok(assumption)
    }

    pub(super) fn finding(&mut self) -> Parsed<Finding> {
        self.cursor.take();
        let severity = self.cursor.named("a severity")?;
        let code = self.cursor.named("a finding's code")?;
        let mut finding = Finding::new(code, severity, self.cursor.string()?);
        if self.cursor.eat("{") {
            while self.cursor.skip_separators().text != "}" {
                finding = self.finding_detail(finding)?;
                self.cursor.end_of_statement()?;
            }
            self.cursor.take();
        }
        Ok(finding)
    }

    fn finding_detail(&mut self, mut finding: Finding) -> Parsed<Finding> {
        let line = self.cursor.token.line;
        if self.cursor.eat("label") {
            let text = self.cursor.string()?;
            Ok(finding.at(self.site(line)?.as_ref(), text))
        } else if self.cursor.eat("note") {
            Ok(finding.note(self.cursor.string()?))
        } else if self.cursor.eat("help") {
            Ok(finding.help(self.cursor.string()?))
        } else if self.cursor.eat("count") {
            finding.count = self.cursor.whole_number("a count")?;
            Ok(finding)
        } else {
            Err(self.cursor.expected("`label`, `note`, `help`, `count` or `}`"))
        }
    }
}
