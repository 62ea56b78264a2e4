//! Builds a [`Program`] from Rust.

use std::collections::{BTreeMap, BTreeSet};

use super::program::SiteIndex;
use crate::instr::Issue;
use crate::{
    Action, Assumption, Buffer, Class, CoreKind, CoreProgram, DType, Expr, Finding, Place, Program,
    Region, Scalar, Site, SiteId, Stmt, Tensor, TensorRole, VarId, Variable,
};

/// Collects declarations and statements into a [`Program`].
///
/// ```
/// use tiletime_isa::instr::{BurstCopy, SetFlag, WaitFlag};
/// use tiletime_isa::{Builder, CoreKind, DType, Pipe, Region, Space};
///
/// let mut b = Builder::new("relay");
/// let x = b.tensor("x", DType::F32, [256]);
/// let y = b.tensor("y", DType::F32, [256]);
/// let ub = Region::Memory(Space::Ub);
/// b.core(CoreKind::Vector, 1, |b| {
///     b.issue(BurstCopy::issue().dst(ub).src(x).bytes(1024));
///     b.issue(SetFlag::issue().from(Pipe::Mte2).to(Pipe::Mte3).id(0));
///     b.issue(WaitFlag::issue().from(Pipe::Mte2).to(Pipe::Mte3).id(0));
///     b.issue(BurstCopy::issue().dst(y).src(ub).bytes(1024));
/// });
/// assert_eq!(b.finish().cores[0].body.len(), 4);
/// ```
#[derive(Debug)]
pub struct Builder {
    program: Program,
    known_sites: SiteIndex,
    site: SiteId,
    body: Vec<Stmt>,
}

impl Builder {
    /// Starts a kernel of one block.
    pub fn new(name: &str) -> Builder {
        let program = Program {
            name: name.to_owned(),
            blocks: 1.into(),
            tensors: Vec::new(),
            tables: BTreeMap::new(),
            scalars: Vec::new(),
            buffers: Vec::new(),
            unreserved: BTreeSet::new(),
            vetted: false,
            variables: Vec::new(),
            cores: Vec::new(),
            sites: Vec::new(),
            expressions: BTreeMap::new(),
            findings: Vec::new(),
            assumptions: Vec::new(),
        };
        Builder { program, known_sites: SiteIndex::default(), site: SiteId::NONE, body: Vec::new() }
    }

    /// What has been declared so far.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The program, not yet verified.
    pub fn finish(self) -> Program {
        self.program
    }

    /// Sets the number of blocks.
    pub fn blocks(&mut self, blocks: impl Into<Expr>) {
        self.program.blocks = blocks.into();
    }

    /// The id of a source line.
    pub fn site_id(&mut self, site: Site) -> SiteId {
        self.expression_id(site, None)
    }

    /// The same for one expression of a line, where its text is known.
    pub fn expression_id(&mut self, site: Site, expression: Option<String>) -> SiteId {
        self.known_sites.id(&mut self.program, site, expression)
    }

    /// Attributes the statements that follow to `site`, and returns the one in force before.
    pub fn set_site(&mut self, site: SiteId) -> SiteId {
        std::mem::replace(&mut self.site, site)
    }

    /// Attributes the statements that follow to a line of a file.
    pub fn at_line(&mut self, file: &str, line: u32) {
        self.site = self.site_id(Site { file: file.into(), line });
    }

    /// Records something that every launch is to report.
    pub fn report(&mut self, finding: Finding) {
        self.program.findings.push(finding);
    }

    /// Records that the current source line relies on an assumption, for every launch to list.
    pub fn assume(&mut self, message: &str) {
        self.add_assumption(Assumption::new(message, self.program.site(self.site).cloned()));
    }

    /// Records an assumption of any lines.
    pub fn add_assumption(&mut self, assumption: Assumption) {
        assumption.add_to(&mut self.program.assumptions);
    }

    /// Declares a tensor argument of known shape.
    pub fn tensor<D: Into<Expr>>(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl IntoIterator<Item = D>,
    ) -> Region {
        let shape = Some(shape.into_iter().map(Into::into).collect());
        self.add_tensor(Tensor { name: name.to_owned(), dtype, shape, role: TensorRole::Argument })
    }

    /// Declares any tensor. The verifier refuses more than a [`Region`] can number.
    pub fn add_tensor(&mut self, tensor: Tensor) -> Region {
        self.program.tensors.push(tensor);
        Region::Tensor((self.program.tensors.len() - 1) as u16)
    }

    /// Declares a tensor that the launch provides, which starts with `bytes`.
    pub fn add_table(&mut self, tensor: Tensor, bytes: Vec<u8>) -> Region {
        self.program.tables.insert(self.program.tensors.len() as u16, bytes);
        self.add_tensor(tensor)
    }

    /// Declares a buffer. The verifier refuses more than a [`Region`] can number.
    pub fn add_buffer(&mut self, buffer: Buffer) -> Region {
        self.program.buffers.push(buffer);
        Region::Buffer((self.program.buffers.len() - 1) as u16)
    }

    /// Lets buffers take a part of a memory that is usually reserved.
    pub fn unreserve(&mut self, reserve: crate::Reserve) {
        self.program.unreserved.insert(reserve);
    }

    /// Marks the code as the output of the vendor's back end: see [`Program::vetted`].
    pub fn vet(&mut self) {
        self.program.vetted = true;
    }

    /// Declares a scalar parameter and returns its variable.
    pub fn scalar(&mut self, name: &str, dtype: DType, default: Option<Expr>) -> VarId {
        let var = self.variable(name, Class::Scalar(dtype), None);
        self.program.scalars.push(Scalar { var, default: default.map(|value| value.cast(dtype)) });
        var
    }

    /// Declares a variable, or an array of `len` of them.
    pub fn variable(&mut self, name: &str, class: Class, len: Option<u32>) -> VarId {
        let undefined = !matches!(class, Class::Scalar(_));
        self.program.variables.push(Variable { name: name.to_owned(), class, len, undefined });
        VarId(self.program.variables.len() as u32 - 1)
    }

    /// Lets a scalar variable start undefined, rather than at zero.
    pub fn leave_undefined(&mut self, var: VarId) {
        self.program.variables[var.0 as usize].undefined = true;
    }

    /// Appends a statement to the open body.
    pub fn push(&mut self, action: Action) {
        self.body.push(Stmt { site: self.site, action });
    }

    /// Appends an instruction.
    pub fn issue(&mut self, instr: impl Into<Issue>) {
        self.push(Action::Issue(instr.into()));
    }

    /// Appends an assignment, converting the value to the variable's type.
    pub fn assign(&mut self, place: impl Into<Place>, value: impl Into<Expr>) {
        let place = place.into();
        let value = match self.program.variable(place.var).class {
            Class::Scalar(dtype) => value.into().cast(dtype),
            Class::Vector | Class::Mask => value.into(),
        };
        self.push(Action::Assign(place, value));
    }

    /// Computes `value` once, into a new variable, and returns a read of it.
    pub fn bind(&mut self, name: &str, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        let dtype = value.dtype;
        let var = self.variable(name, Class::Scalar(dtype), None);
        self.assign(var, value);
        Expr::read(dtype, var)
    }

    /// Opens a nested body, and returns the outer one for [`Self::close`].
    pub fn open(&mut self) -> OuterBody {
        OuterBody { body: std::mem::take(&mut self.body), site: self.site }
    }

    /// Goes back to the outer body and its source line, and returns the nested one.
    pub fn close(&mut self, outer: OuterBody) -> Vec<Stmt> {
        self.site = outer.site;
        std::mem::replace(&mut self.body, outer.body)
    }

    /// The statements that `fill` appends, as a nested body.
    pub fn body(&mut self, fill: impl FnOnce(&mut Builder)) -> Vec<Stmt> {
        let outer = self.open();
        fill(self);
        self.close(outer)
    }

    /// Appends a loop that counts an `i64` from 0 to below `count`.
    pub fn repeat(
        &mut self,
        name: &str,
        count: impl Into<Expr>,
        fill: impl FnOnce(&mut Builder, Expr),
    ) {
        let var = self.variable(name, Class::Scalar(DType::I64), None);
        let body = self.body(|builder| fill(builder, Expr::read(DType::I64, var)));
        let end = count.into().cast(DType::I64);
        self.push(Action::For { var, start: 0.into(), end, step: 1.into(), body });
    }

    /// Appends statements that run only if `condition` holds.
    pub fn when(&mut self, condition: Expr, fill: impl FnOnce(&mut Builder)) {
        let then = self.body(fill);
        self.push(Action::If(condition.cast(DType::Bool), then, Vec::new()));
    }

    /// Adds the code that `count` cores of one kind run in each block.
    pub fn core(&mut self, kind: CoreKind, count: u8, fill: impl FnOnce(&mut Builder)) {
        let body = self.body(fill);
        self.add_core(CoreProgram { kind, count, body });
    }

    /// Adds code that is already built.
    pub fn add_core(&mut self, core: CoreProgram) {
        self.program.cores.push(core);
    }
}

/// The statements around a nested body, set aside while it is built.
#[derive(Debug)]
#[must_use]
pub struct OuterBody {
    body: Vec<Stmt>,
    site: SiteId,
}
