//! The state of one lowering, and the tools that every family of ops uses.

use std::collections::BTreeMap;

use tiletime_isa::instr::{Issue, Reduce};
use tiletime_isa::{
    Action, Builder, Class, CoreKind, DType, Expr, Node, Site, SiteId, Stmt, Unsupported, VarId,
};
use tiletime_models::Chip;

use super::buffers::Buffers;
use super::fold::{fixed_pointer, fold};
use super::names::Uses;
use super::value::Value;
use super::{Result, ave, polling};
use crate::LowerError;
use crate::mlir::{Attribute, Module, Op, ValueId};

/// The state of one lowering. The other modules each add the methods for their subject.
pub(super) struct Lowerer<'m> {
    pub module: &'m Module,
    pub functions: BTreeMap<&'m str, &'m Op>,
    pub chip: &'m Chip,
    pub out: Builder,
    pub values: Vec<Option<Value>>,
    pub buffers: Buffers,
    pub uses: Uses<'m>,
    pub core: Core,
    /// The vector function that is open, if one is.
    pub function: Option<ave::Function>,
    /// Whether the cores poll counters in SS.
    pub polls: bool,
    /// What must hold of a launch, each with the message for when it does not.
    pub preconditions: Vec<(Expr, String)>,
    /// The op being lowered.
    pub op: &'m Op,
    /// How many regions and calls are open.
    pub depth: usize,
    /// How many ops were lowered, each as often as its function is called.
    pub lowered: usize,
    file: &'m str,
    /// Whether the kernel's locations are lines of Python.
    from_python: bool,
    site: SiteId,
}

/// The core whose code is being lowered.
pub(super) struct Core {
    pub kind: CoreKind,
    /// How many cores of a block run the code.
    pub count: u8,
    /// The bits of the control register, as the text last set them.
    pub control: u64,
    /// The atomic mode, as the text last set it.
    pub atomic: Reduce,
    /// The half of L0A and L0B that the last multiply used, where the library remembers it.
    pub last_half: Option<VarId>,
    /// How often it has written a counter in SS.
    pub counters_written: Option<VarId>,
    /// For each group of multiplies and fixpipes, whether its last result cannot use unit flags.
    pub unit_flag_groups: BTreeMap<i64, VarId>,
    /// Its variables for the pool of UB slots.
    pub pool: BTreeMap<Option<i64>, VarId>,
    /// The pointer to each lock, and the variable that holds this core's state of it.
    pub locks: Vec<(Expr, VarId)>,
}

impl Core {
    pub fn new(kind: CoreKind, count: u8) -> Core {
        let control = ave::DEFAULT_CONTROL;
        Core {
            kind,
            count,
            control,
            atomic: Reduce::None,
            last_half: None,
            counters_written: None,
            unit_flag_groups: BTreeMap::new(),
            pool: BTreeMap::new(),
            locks: Vec::new(),
        }
    }
}

impl<'m> Lowerer<'m> {
    pub fn new(module: &'m Module, file: &'m str, chip: &'m Chip) -> Lowerer<'m> {
        let functions = module.root.children().filter(|op| op.name == "func.func");
        Lowerer {
            module,
            functions: functions.filter_map(|op| Some((op.text("sym_name")?, op))).collect(),
            chip,
            out: Builder::new(""),
            values: vec![None; module.types.len()],
            buffers: Buffers::default(),
            uses: Uses::default(),
            core: Core::new(CoreKind::Vector, 1),
            function: None,
            polls: module.root.walk().any(|op| polling::is_polling(module, op)),
            preconditions: Vec::new(),
            op: &module.root,
            depth: 0,
            lowered: 0,
            file,
            from_python: false,
            site: SiteId::NONE,
        }
    }

    pub fn enter_kernel(&mut self, function: &'m Op) {
        self.from_python = function.location.in_python().is_some();
        self.move_to(function);
    }

    /// Attributes what follows to `op`. An op that the compiler added keeps the line before it.
    pub fn move_to(&mut self, op: &'m Op) {
        self.op = op;
        let site = match op.location.in_python() {
            Some(frame) => frame.site.clone(),
            None if self.from_python => return,
            None => self.text_line(),
        };
        let expression = self.module.expression(&op.location).map(|it| it.text.clone());
        let site = self.out.expression_id(site, expression);
        self.move_to_site(site);
    }

    /// Attributes what follows to `site`.
    pub fn move_to_site(&mut self, site: SiteId) {
        self.site = site;
        self.out.set_site(site);
    }

    fn text_line(&self) -> Site {
        Site { file: self.file.into(), line: self.op.line }
    }

    pub fn site(&self) -> SiteId {
        self.site
    }

    /// The current op, for messages.
    pub fn subject(&self) -> String {
        format!("`{}`", self.op.name)
    }

    /// Refuses `what` at the current line.
    pub fn unsupported(&self, what: impl Into<String>) -> LowerError {
        let (mut what, text) = (what.into(), self.text_line());
        let site = self.out.program().site(self.site).cloned().unwrap_or_else(|| text.clone());
        if site != text {
            what = format!("{what} ({text})");
        }
        Unsupported { what, site: Some(site) }.into()
    }

    /// Rejects the current op; `complaint` follows its name.
    pub fn malformed(&self, complaint: impl std::fmt::Display) -> LowerError {
        self.rejected(format!("{} {complaint}", self.subject()))
    }

    /// Rejects the text at the current op.
    pub fn rejected(&self, cause: impl Into<String>) -> LowerError {
        LowerError::Malformed { cause: cause.into(), site: Some(self.text_line()) }
    }

    /// The value of the current op's attribute `name`, as `read` finds it.
    pub fn required<T>(&self, name: &str, read: impl Fn(&'m Op, &str) -> Option<T>) -> Result<T> {
        read(self.op, name).ok_or_else(|| self.malformed(format!("lacks a valid `{name}`")))
    }

    /// What an enumerated attribute's case stands for; `default` if it is absent.
    pub fn choice<T: Copy>(
        &self,
        name: &str,
        cases: &[(&str, T)],
        default: Option<T>,
    ) -> Result<T> {
        if let (None, Some(default)) = (self.op.attribute(name), default) {
            return Ok(default);
        }
        let case = self.required(name, Op::case)?;
        let found = cases.iter().find(|(known, _)| *known == case).map(|&(_, value)| value);
        found.ok_or_else(|| self.unsupported(format!("{} with `{name}` = {case}", self.subject())))
    }

    /// `ids`, of which the current op must have `N`.
    pub fn exactly<const N: usize>(&self, ids: &[ValueId]) -> Result<[ValueId; N]> {
        let found = ids.len();
        ids.try_into().map_err(|_| self.malformed(format!("has {found} values where it needs {N}")))
    }

    pub fn operands<const N: usize>(&self) -> Result<[ValueId; N]> {
        self.exactly(&self.op.operands)
    }

    /// The first `N` operands, and the others.
    pub fn leading<const N: usize>(&self) -> Result<([ValueId; N], &'m [ValueId])> {
        let split = self.op.operands.split_first_chunk().map(|(first, rest)| (*first, rest));
        split.ok_or_else(|| self.malformed("has too few operands"))
    }

    /// The operands, in the groups that `operandSegmentSizes` gives. Groups that an older compiler
    /// does not have are empty.
    pub fn segments<const N: usize>(&self) -> Result<[&'m [ValueId]; N]> {
        let sizes = self.required("operandSegmentSizes", Op::ints)?;
        let (mut groups, mut rest) = ([&[][..]; N], &self.op.operands[..]);
        for (group, size) in groups.iter_mut().zip(sizes) {
            let split = rest.split_at_checked(size as usize);
            (*group, rest) = split.ok_or_else(|| self.malformed("has too few operands"))?;
        }
        if rest.is_empty() { Ok(groups) } else { Err(self.malformed("has too many operands")) }
    }

    /// The static entries of a list, with the `dynamic` operands in the places left for them.
    pub fn mixed(&self, name: &str, dynamic: &[ValueId]) -> Result<Vec<Expr>> {
        let entries = self.required(name, Op::ints)?.into_iter();
        self.filled(entries.map(|entry| (entry != i64::MIN).then_some(entry)), dynamic)
    }

    /// `entries`, with the `dynamic` operands in place of the missing ones.
    pub fn filled(
        &self,
        entries: impl IntoIterator<Item = Option<i64>>,
        dynamic: &[ValueId],
    ) -> Result<Vec<Expr>> {
        let mut dynamic = dynamic.iter();
        let fill = |entry: Option<i64>| match entry {
            Some(value) => Ok(value.into()),
            None => {
                self.index(*dynamic.next().ok_or_else(|| self.malformed("has too few operands"))?)
            }
        };
        entries.into_iter().map(fill).collect()
    }

    /// The one result of the current op.
    pub fn result(&self) -> Result<ValueId> {
        self.exactly(&self.op.results).map(|[result]| result)
    }

    pub fn define(&mut self, ids: &[ValueId], values: Vec<Value>) -> Result<()> {
        if ids.len() != values.len() {
            return Err(self.malformed(format!("has {} values for {}", values.len(), ids.len())));
        }
        ids.iter().zip(values).for_each(|(id, value)| self.values[id.0] = Some(value));
        Ok(())
    }

    pub fn give(&mut self, value: Value) -> Result<()> {
        self.define(&self.op.results, vec![value])
    }

    /// Makes `value`, in the result's type, the current op's result.
    pub fn give_scalar(&mut self, value: impl Into<Expr>) -> Result<()> {
        let value = self.keep(value.into().cast(self.dtype_of(self.result()?)?));
        self.give(Value::Scalar(value))
    }

    /// `value` as an expression that is cheap to repeat.
    pub fn keep(&mut self, value: impl Into<Expr>) -> Expr {
        let value = fold(value.into());
        match value.node {
            Node::Const(_) | Node::Read(_) | Node::Builtin(_) => value,
            _ if fixed_pointer(&value).is_some() => value,
            _ => self.out.bind("t", value),
        }
    }

    pub fn issue(&mut self, instr: impl Into<Issue>) {
        let mut issue = instr.into();
        issue.operands.iter_mut().for_each(|operand| *operand = operand.take().map(fold));
        self.out.issue(issue);
    }

    /// Ends the launch with `message` unless `condition` holds.
    pub fn assert(&mut self, condition: Expr, message: impl Into<String>) {
        let condition = fold(condition);
        if condition.as_int() != Some(1) {
            self.out.push(Action::Assert(condition, message.into()));
        }
    }

    /// The statements that `fill` emits, as a nested body.
    pub fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        let (outer, site, op) = (self.out.open(), self.site, self.op);
        fill(self)?;
        (self.site, self.op) = (site, op);
        Ok(self.out.close(outer))
    }

    /// Emits `side(true)` for when `condition` holds and `side(false)` for when it does not.
    pub fn branch(
        &mut self,
        condition: Expr,
        mut side: impl FnMut(&mut Self, bool) -> Result<()>,
    ) -> Result<()> {
        let condition = fold(condition.cast(DType::Bool));
        if let Some(known) = condition.as_int() {
            return side(self, known != 0);
        }
        let then = self.nested(|lowerer| side(lowerer, true))?;
        let otherwise = self.nested(|lowerer| side(lowerer, false))?;
        self.out.push(Action::If(condition, then, otherwise));
        Ok(())
    }

    pub fn when(
        &mut self,
        condition: Expr,
        mut fill: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.branch(condition, |lowerer, holds| if holds { fill(lowerer) } else { Ok(()) })
    }

    /// Emits `fill` for each index of `sizes`, in row-major order.
    pub fn for_each(
        &mut self,
        sizes: &[Expr],
        mut fill: impl FnMut(&mut Self, &[Expr]) -> Result<()>,
    ) -> Result<()> {
        self.loops(sizes, &mut Vec::new(), &mut fill)
    }

    fn loops(
        &mut self,
        sizes: &[Expr],
        indices: &mut Vec<Expr>,
        fill: &mut impl FnMut(&mut Self, &[Expr]) -> Result<()>,
    ) -> Result<()> {
        let Some(size) = sizes.get(indices.len()) else { return fill(self, indices) };
        let end = fold(size.clone());
        if end.as_int() == Some(1) {
            indices.push(0.into());
            return self.loops(sizes, indices, fill);
        }
        let var = self.out.variable("i", Class::Scalar(DType::I64), None);
        indices.push(Expr::read(DType::I64, var));
        let body = self.nested(|lowerer| lowerer.loops(sizes, indices, fill))?;
        self.out.push(Action::For { var, start: 0.into(), end, step: 1.into(), body });
        Ok(())
    }

    /// A literal as a constant of `dtype`.
    pub fn literal(&self, attribute: &Attribute, dtype: DType) -> Result<Expr> {
        match *attribute {
            Attribute::Int(value) if dtype == DType::Bool => Ok((value != 0).into()),
            Attribute::Int(bits) => {
                Ok(Expr::constant(dtype, tiletime_isa::num::wrap(dtype, bits as u64)))
            }
            Attribute::Float(value) if dtype.is_float() => {
                Ok(Expr::constant(DType::F64, value.to_bits()).cast(dtype))
            }
            _ => Err(self.unsupported(format!("this form of {}", self.subject()))),
        }
    }
}
