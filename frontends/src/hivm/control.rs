//! Regions, loops, branches and calls, and the variables that carry values through them.

use tiletime_isa::limits::HIVM_DEPTH;
use tiletime_isa::simd::{Arrange, MaskOp, SimdOp, SimdStmt};
use tiletime_isa::{Action, BinaryOp, Class, DType, Expr, Node, Place, UnaryOp};

use super::Result;
use super::fold::{all, equal};
use super::library::Tile;
use super::lowerer::Lowerer;
use super::polling::is_polling;
use super::value::{Value, View};
use crate::mlir::{Block, Op, Type, ValueId};

const TERMINATORS: [&str; 4] = ["scf.yield", "scf.condition", "func.return", "scope.return"];

/// The expressions that make up a descriptor.
fn fields(view: &View) -> impl Iterator<Item = &Expr> {
    let Tile { pointer, sizes, strides, .. } = &view.tile;
    [pointer, &view.base].into_iter().chain(sizes).chain(strides)
}

impl View {
    /// The same kind of view, from what `field` makes of each of this one's expressions.
    fn map(&self, mut field: impl FnMut(&Expr) -> Expr) -> View {
        let (pointer, base) = (field(&self.tile.pointer), field(&self.base));
        let sizes = self.tile.sizes.iter().map(&mut field).collect();
        let strides = self.tile.strides.iter().map(&mut field).collect();
        let tile = Tile { pointer, sizes, strides, ..self.tile.clone() };
        View { tile, base, regions: self.regions.clone() }
    }
}

impl<'m> Lowerer<'m> {
    pub fn only_block(&self, op: &'m Op, region: usize) -> Result<&'m Block> {
        match op.regions.get(region).map(Vec::as_slice) {
            Some([block]) => Ok(block),
            Some([]) if op.name == "func.func" => {
                let name = op.text("sym_name").unwrap_or_default();
                Err(self.unsupported(format!("the external function `{name}`")))
            }
            Some([_, ..]) => Err(self.unsupported("a region of several blocks")),
            _ => Err(self.malformed("lacks a region")),
        }
    }

    /// Lowers a region of `op` in place, and returns the values that it yields.
    pub fn inline(
        &mut self,
        op: &'m Op,
        region: usize,
        arguments: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let (block, outer) = (self.only_block(op, region)?, self.op);
        if self.depth == HIVM_DEPTH {
            return Err(self.unsupported(format!("code that nests more than {HIVM_DEPTH} deep")));
        }
        self.define(&block.arguments, arguments)?;
        let parts = block.ops.split_last().filter(|(end, _)| TERMINATORS.contains(&&*end.name));
        let (end, body) = parts.ok_or_else(|| self.malformed("has a region with no terminator"))?;
        self.depth += 1;
        body.iter().try_for_each(|op| self.lower_op(op))?;
        (self.depth, self.op) = (self.depth - 1, outer);
        self.all_values(&end.operands)
    }

    pub fn all_values(&self, ids: &[ValueId]) -> Result<Vec<Value>> {
        ids.iter().map(|&id| self.value(id).cloned()).collect()
    }

    pub fn scope(&mut self) -> Result<()> {
        let results = self.inline(self.op, 0, Vec::new())?;
        self.define(&self.op.results, results)
    }

    pub fn call(&mut self) -> Result<()> {
        let name = self.required("callee", Op::text)?;
        let callee = *self.functions.get(name).ok_or_else(|| self.malformed("has no callee"))?;
        let arguments = self.all_values(&self.op.operands)?;
        if callee.has("hivm.vector_function") && self.function.is_none() {
            return self.vector_function(callee, arguments);
        }
        // The callee's variables are new at each call, so its results outlive the next.
        let results = self.inline(callee, 0, arguments)?;
        self.define(&self.op.results, results)
    }

    pub fn counted_loop(&mut self) -> Result<()> {
        let (op, (bounds, initial)) = (self.op, self.leading::<3>()?);
        let dtype = self.dtype_of(bounds[0])?;
        let [start, end, step] = bounds.map(|bound| Ok(self.scalar(bound)?.cast(dtype)));
        let (start, end, step): (_, _, Result<Expr>) = (start?, end?, step);
        let step = step?;
        if op.has("autoblockify.subloop") {
            // The kernel strides over the grid itself, so each core is launched only once.
            let cores =
                step.as_int().ok_or_else(|| self.malformed("has no fixed number of cores"))?;
            self.out.blocks(self.out.program().blocks.clone().binary(BinaryOp::Min, cores));
        }
        let carried = self.carriers(&op.results)?;
        self.carry(&carried, &self.all_values(initial)?)?;
        let var = self.out.variable("i", Class::Scalar(dtype), None);
        let arguments = [&[Value::Scalar(Expr::read(dtype, var))], &carried[..]].concat();
        let body = self.nested(|lowerer| lowerer.yield_into(&carried, 0, arguments))?;
        self.out.push(Action::For { var, start, end, step, body });
        self.define(&op.results, carried)
    }

    pub fn while_loop(&mut self) -> Result<()> {
        let op = self.op;
        let (tested, results) = (self.carriers(&op.operands)?, self.carriers(&op.results)?);
        self.carry(&tested, &self.all_values(&op.operands)?)?;
        let body = self.nested(|lowerer| {
            let passed = lowerer.inline(op, 0, tested.clone())?;
            let [Value::Scalar(condition), passed @ ..] = &passed[..] else {
                return Err(lowerer.malformed("has no condition"));
            };
            lowerer.carry(&results, passed)?;
            let is_done = condition.clone().cast(DType::Bool).unary(UnaryOp::Not);
            lowerer.out.when(is_done, |out| out.push(Action::Break));
            if !is_polling(lowerer.module, op) {
                return lowerer.yield_into(&tested, 1, results.clone());
            }
            let stamp = lowerer.read_stamp();
            let yielded = lowerer.inline(op, 1, results.clone())?;
            let unchanged = tested.iter().zip(&yielded).filter_map(|pair| match pair {
                (Value::Scalar(old), Value::Scalar(new)) if old.dtype.is_integer() => {
                    Some(equal(old, new))
                }
                _ => None,
            });
            lowerer.wait_if_idle(all(unchanged), stamp)?;
            lowerer.carry(&tested, &yielded)
        })?;
        self.out.push(Action::While(true.into(), body));
        self.define(&op.results, results)
    }

    pub fn conditional(&mut self) -> Result<()> {
        let (op, [condition]) = (self.op, self.operands()?);
        let results = self.carriers(&op.results)?;
        self.branch(self.scalar(condition)?, |lowerer, holds| {
            if !holds && results.is_empty() && op.regions.get(1).is_none_or(Vec::is_empty) {
                return Ok(());
            }
            lowerer.yield_into(&results, usize::from(!holds), Vec::new())
        })?;
        self.define(&op.results, results)
    }

    /// The first region is the default, and the others go with the cases.
    pub fn switch(&mut self) -> Result<()> {
        let (op, [chosen]) = (self.op, self.operands()?);
        let (chosen, results) = (self.index(chosen)?, self.carriers(&op.results)?);
        let mut is_default = Expr::from(true);
        for (at, case) in self.required("cases", Op::ints)?.into_iter().enumerate() {
            let matches = equal(&chosen, case);
            is_default = self.keep(matches.clone().select(false, is_default));
            self.when(matches, |lowerer| lowerer.yield_into(&results, at + 1, Vec::new()))?;
        }
        self.when(is_default, |lowerer| lowerer.yield_into(&results, 0, Vec::new()))?;
        self.define(&op.results, results)
    }

    /// `arith.select` of two memrefs, which is how the compiler rotates the copies of a buffer.
    pub fn select_view(&mut self, condition: &Expr, then: &View, otherwise: &View) -> Result<()> {
        let mut others = fields(otherwise);
        let mut view = then.map(|field| {
            self.keep(condition.clone().select(field, others.next().unwrap_or(field)))
        });
        view.regions.extend(&otherwise.regions);
        view.regions.sort();
        view.regions.dedup();
        self.give(Value::View(view))
    }

    fn yield_into(
        &mut self,
        carriers: &[Value],
        region: usize,
        arguments: Vec<Value>,
    ) -> Result<()> {
        let yielded = self.inline(self.op, region, arguments)?;
        self.carry(carriers, &yielded)
    }

    /// Variables that can hold any value of the types of `ids`.
    fn carriers(&mut self, ids: &[ValueId]) -> Result<Vec<Value>> {
        ids.iter().map(|&id| self.carrier(id)).collect()
    }

    fn carrier(&mut self, id: ValueId) -> Result<Value> {
        let dtype = self.dtype_of(id)?;
        Ok(match self.ty(id) {
            Type::Vector(..) => {
                let class = if dtype == DType::Bool { Class::Mask } else { Class::Vector };
                let mut fresh = || Place::from(self.out.variable("carried", class, None));
                let register = fresh();
                Value::Register(match dtype.bits() {
                    64 => {
                        let upper = fresh();
                        self.pair([register, upper])
                    }
                    _ => register,
                })
            }
            Type::MemRef(_) => {
                let memref = self.memref_type(id)?;
                let [pointer, base] = [(); 2].map(|()| self.carried_scalar(DType::I64));
                let mut fresh =
                    || memref.shape.iter().map(|_| self.carried_scalar(DType::I64)).collect();
                let (sizes, strides) = (fresh(), fresh());
                let tile = Tile { pointer, space: self.space(memref)?, dtype, sizes, strides };
                Value::View(View { tile, base, regions: Vec::new() }.with_type(memref))
            }
            _ => Value::Scalar(self.carried_scalar(dtype)),
        })
    }

    fn carried_scalar(&mut self, dtype: DType) -> Expr {
        Expr::read(dtype, self.out.variable("carried", Class::Scalar(dtype), None))
    }

    /// Assigns all `values` at once, as one of them may be another's carrier.
    fn carry(&mut self, carriers: &[Value], values: &[Value]) -> Result<()> {
        if carriers.len() != values.len() {
            return Err(self.malformed("yields the wrong number of values"));
        }
        let (mut scalars, mut registers) = (Vec::new(), Vec::new());
        for pair in carriers.iter().zip(values) {
            match pair {
                (Value::Scalar(to), Value::Scalar(from)) => scalars.push((to, from)),
                (Value::View(to), Value::View(from)) => {
                    scalars.extend(fields(to).zip(fields(from)))
                }
                (Value::Register(to), from) => {
                    let from = self.register_of(from)?;
                    let [to, from] = [to, &from].map(|register| self.halves(register));
                    let count = if to[0] == to[1] { 1 } else { 2 };
                    for (to, from) in to.into_iter().zip(from).take(count) {
                        registers.push((to, self.move_register(None, from)));
                    }
                }
                _ => {
                    return Err(
                        self.unsupported(format!("this kind of value in {}", self.subject()))
                    );
                }
            }
        }
        scalars.retain(|(to, from)| to != from && matches!(to.node, Node::Read(_)));
        let held: Vec<Expr> = scalars.iter().map(|&(_, from)| self.out.bind("t", from)).collect();
        for ((to, _), value) in scalars.into_iter().zip(held) {
            if let Node::Read(place) = &to.node {
                self.out.assign(place.clone(), value);
            }
        }
        registers.into_iter().for_each(|(to, from)| drop(self.move_register(Some(&to), from)));
        Ok(())
    }

    /// Copies a register into `to`, or into a new one.
    fn move_register(&mut self, to: Option<&Place>, from: Place) -> Place {
        let class = self.out.program().variable(from.var).class;
        let op = match class {
            Class::Mask => SimdOp::Mask(MaskOp::Move),
            _ => SimdOp::Arrange(Arrange::Move),
        };
        let to = to.cloned().unwrap_or_else(|| self.out.variable("t", class, None).into());
        let (results, args) = (vec![to.clone()], vec![from.into()]);
        let copy = SimdStmt { op, dtype: DType::U32, results, args, mask: None, merge: false };
        self.out.push(Action::Simd(copy));
        to
    }
}
