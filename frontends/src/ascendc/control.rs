//! Jumps between blocks become nested statements.
//!
//! Blocks are emitted in reverse postorder, and a loop's blocks inside one `while`. A block with one
//! way in goes inside the branch that leads to it. Any other jump notes its target in the variable
//! `next` and falls through, past the blocks that are guarded by other values of `next`. No block is
//! copied, so the program grows as the function does.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use tiletime_isa::{Action, Class, CompareOp, DType, Expr, Node, Stmt, VarId};

use super::lowerer::{Frame, Leaf, Lowered, Lowerer, Value};
use super::polls::restarts;
use crate::llvm::{Graph, Operand, Terminator, Type};

/// The target of a `ret`.
const RETURN: usize = u32::MAX as usize;
/// What the result of a function is filed under, beside those of its phis.
const RESULT: u32 = u32::MAX;
/// Past this depth a block is guarded rather than nested, which leaves room for loops.
const NESTED_BRANCHES: usize = 24;
/// Loops and calls inside one another.
const DEEPEST: usize = 80;

/// The blocks that control may be on its way to, at some point of the statements.
type Targets = BTreeSet<usize>;
/// Blocks that wait to be emitted, by rank.
type Queue = BTreeMap<usize, usize>;

/// The variables that the jumps to a block assign for one of its phis.
struct Merge {
    variables: Vec<(VarId, DType)>,
    /// The constant that every jump so far has brought, if they agree.
    agreed: Option<Value>,
}

struct Loop {
    header: usize,
    /// Where its `break`s lead.
    exits: Targets,
    /// Blocks after it that one of its own blocks dominates.
    after: Vec<usize>,
}

struct Flow<'f, 'a> {
    frame: &'f mut Frame<'a>,
    graph: Graph,
    next: VarId,
    loops: Vec<Loop>,
    merges: HashMap<u32, Merge>,
}

impl Flow<'_, '_> {
    fn goes_to(&self, block: usize) -> Expr {
        Expr::read(DType::I64, self.next).compare(CompareOp::Eq, block)
    }

    fn innermost(&self) -> Option<usize> {
        self.loops.last().map(|open| open.header)
    }

    /// Files a block with those that are emitted in the innermost loop, or else after it.
    fn enqueue(&mut self, block: usize, queue: &mut Queue) {
        match self.loops.last_mut() {
            Some(open) if self.graph.level(block) != Some(open.header) => open.after.push(block),
            _ => _ = queue.insert(self.graph.rank[block], block),
        }
    }
}

impl<'a> Lowerer<'a, '_> {
    /// Emits the body of a function whose parameters have their values, and returns its result.
    pub(super) fn body(&mut self, frame: &mut Frame<'a>) -> Lowered<Value> {
        let graph = Graph::new(frame.function);
        let graph = graph.ok_or_else(|| self.unsupported("a `goto` into a loop"))?;
        let next = self.out.variable("next", Class::Scalar(DType::I64), None);
        let mut flow = Flow { frame, graph, next, loops: Vec::new(), merges: HashMap::new() };
        self.deeper(|lowerer| lowerer.dominated(&mut flow, 0, false))?;
        Ok(self.merged(&flow, RESULT, "result", true))
    }

    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        if self.depth == DEEPEST {
            return Err(self.unsupported(format!("recursion, or nesting over {DEEPEST} deep,")));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// The statements that `fill` appends, as a nested body, with what it returns.
    pub fn nested<T>(
        &mut self,
        fill: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(Vec<Stmt>, T)> {
        self.settle();
        let (outer, site) = (self.out.open(), self.site);
        let result = self.deeper(fill);
        self.settle();
        self.site = site;
        let body = self.out.close(outer);
        result.map(|result| (body, result))
    }

    /// Emits `first` and the blocks of the innermost loop that it dominates. With `is_open`, that
    /// loop is the one that `first` heads.
    fn dominated(
        &mut self,
        flow: &mut Flow<'_, 'a>,
        first: usize,
        is_open: bool,
    ) -> Lowered<Targets> {
        let (mut queue, mut targets) = (Queue::from([(0, first)]), Targets::from([first]));
        while let Some((_, block)) = queue.pop_first() {
            if !targets.remove(&block) {
                continue;
            }
            let opens = flow.graph.is_header(block) && !(is_open && block == first);
            let mut emit = |lowerer: &mut Self, flow: &mut Flow<'_, 'a>| match opens {
                true => lowerer.repeat(flow, block, &mut queue),
                false => lowerer.block(flow, block, &mut queue),
            };
            if targets.is_empty() {
                targets = emit(self, flow)?;
            } else {
                let (body, further) = self.nested(|lowerer| emit(lowerer, flow))?;
                self.out.push(Action::If(flow.goes_to(block), body, Vec::new()));
                targets.extend(further);
            }
        }
        Ok(targets)
    }

    fn repeat(
        &mut self,
        flow: &mut Flow<'_, 'a>,
        header: usize,
        queue: &mut Queue,
    ) -> Lowered<Targets> {
        flow.loops.push(Loop { header, exits: Targets::new(), after: Vec::new() });
        self.refuse_threads_poll(flow.frame, header)?;
        // A loop inside one that spins takes part in it, as when each of several flags is read in turn.
        let own = self.spin_of(flow.frame.function, &flow.graph, header);
        let outer = own.map(|own| self.spin.replace(own));
        let (body, mut exits) = self.nested(|lowerer| {
            let mut targets = lowerer.dominated(flow, header, true)?;
            targets.remove(&header);
            if !targets.is_empty() {
                let leaves = flow.goes_to(header).unary(tiletime_isa::UnaryOp::Not);
                lowerer.out.when(leaves, |out| out.push(Action::Break));
            }
            Ok(targets)
        })?;
        if let Some(outer) = outer {
            self.spin = outer;
        }
        let latch = flow.frame.function.blocks[header].location;
        self.locate(flow.frame, latch);
        self.out.push(Action::While(true.into(), body));
        if let Some(closed) = flow.loops.pop() {
            exits.extend(closed.exits);
            closed.after.into_iter().for_each(|block| flow.enqueue(block, queue));
        }
        Ok(exits)
    }

    fn block(
        &mut self,
        flow: &mut Flow<'_, 'a>,
        number: usize,
        queue: &mut Queue,
    ) -> Lowered<Targets> {
        let function = flow.frame.function;
        let block = &function.blocks[number];
        for phi in &block.phis {
            let name = function.locals[phi.result as usize].split('.').next().unwrap_or_default();
            let value = self.merged(flow, phi.result, name, !flow.graph.is_header(number));
            flow.frame.values.insert(phi.result, value);
        }
        block.instructions.iter().try_for_each(|it| self.instruction(flow.frame, it))?;
        let is_own = self.locate(flow.frame, block.location);

        // Each way out with its condition, and last the one that is taken otherwise.
        let (mut ways, mut otherwise) = (Vec::new(), RETURN);
        match &block.terminator {
            Terminator::Unreachable => {
                let message = "the kernel reaches code whose behaviour is undefined";
                self.out.push(Action::Assert(false.into(), message.into()));
                return Ok(Targets::new());
            }
            Terminator::Return(None) => {}
            Terminator::Return(Some(it)) => {
                let value = self.value(flow.frame, &it.ty, &it.operand)?;
                self.merge(flow, RESULT, &it.ty, value)?;
            }
            Terminator::Jump(to) => otherwise = *to,
            Terminator::Branch(condition, [then, other]) => {
                ways.push((self.scalar(flow.frame, condition)?.cast(DType::Bool), *then));
                otherwise = *other;
            }
            Terminator::Switch(value, default, cases) => {
                let (chooser, ty) = (self.scalar(flow.frame, value)?, &value.ty);
                for &(bits, to) in cases {
                    let matches = chooser.clone().compare(CompareOp::Eq, self.constant(ty, bits)?);
                    ways.push((self.atom("case", matches), to));
                }
                otherwise = *default;
            }
        }
        self.work += u64::from(is_own && !ways.is_empty());
        if let Some(&(_, to)) = ways.iter().find(|(it, _)| it.as_int() == Some(1)) {
            (ways, otherwise) = (Vec::new(), to);
        }
        ways.retain(|(condition, _)| condition.as_int().is_none());

        let mut inside = Vec::new();
        for child in flow.graph.children[number].clone() {
            let is_arm = matches!(ways[..], [(_, then)] if then != otherwise)
                && flow.graph.entries[child] == 1
                && flow.graph.level(child) == flow.innermost();
            match is_arm && self.depth < NESTED_BRANCHES {
                true => inside.push(child),
                false => flow.enqueue(child, queue),
            }
        }
        let mut targets = Targets::new();
        let mut jump = |lowerer: &mut Self, to| {
            targets.extend(lowerer.jump(flow, number, to, inside.contains(&to))?);
            Ok(())
        };
        let Some((last, to)) = ways.pop() else {
            return jump(self, otherwise).map(|()| targets);
        };
        // The cases of a switch exclude each other, so they stand side by side and do not nest.
        let mut none = Expr::from(true);
        for (condition, to) in ways {
            let (body, ()) = self.nested(|lowerer| jump(lowerer, to))?;
            none = self.out.bind("default", condition.clone().select(false, none));
            self.out.push(Action::If(condition, body, Vec::new()));
        }
        let (then, ()) = self.nested(|lowerer| jump(lowerer, to))?;
        let (mut other, ()) = self.nested(|lowerer| jump(lowerer, otherwise))?;
        if none.as_int().is_none() {
            other = vec![Stmt { site: self.site, action: Action::If(none, other, Vec::new()) }];
        }
        self.out.push(Action::If(last, then, other));
        Ok(targets)
    }

    fn jump(
        &mut self,
        flow: &mut Flow<'_, 'a>,
        from: usize,
        to: usize,
        is_arm: bool,
    ) -> Lowered<Targets> {
        let function = flow.frame.function;
        for phi in function.blocks.get(to).into_iter().flat_map(|block| &block.phis) {
            let brought = phi.incoming.iter().find(|(block, _)| *block == from);
            let value =
                self.value(flow.frame, &phi.ty, brought.map_or(&Operand::Zero, |it| &it.1))?;
            self.merge(flow, phi.result, &phi.ty, value)?;
        }
        if is_arm {
            return self.dominated(flow, to, false);
        }
        self.settle();
        let header = flow.innermost();
        if flow.loops.iter().any(|open| open.header == to) && restarts(function, to, from) {
            self.await_change();
        }
        if header == Some(to) {
            self.out.push(Action::Continue);
            return Ok(Targets::new());
        }
        self.out.assign(flow.next, to);
        let stays = to != RETURN && flow.graph.level(to) == header;
        match flow.loops.last_mut().filter(|_| !stays) {
            Some(open) => {
                open.exits.insert(to);
                self.out.push(Action::Break);
                Ok(Targets::new())
            }
            None => Ok(Targets::from([to])),
        }
    }

    /// Hands a value to a phi.
    fn merge(&mut self, flow: &mut Flow<'_, 'a>, phi: u32, ty: &Type, value: Value) -> Lowered<()> {
        let is_constant =
            |leaf: &Leaf| matches!(leaf, Leaf::Scalar(Expr { node: Node::Const(_), .. }));
        if let Entry::Vacant(new) = flow.merges.entry(phi) {
            let mut variables = Vec::new();
            for (_, ty) in self.leaves(ty)? {
                let dtype = self.dtype(ty)?;
                variables.push((self.out.variable("phi", Class::Scalar(dtype), None), dtype));
            }
            let agreed = value.iter().all(is_constant).then(|| value.clone());
            new.insert(Merge { variables, agreed });
        }
        if let Some(merge) = flow.merges.get_mut(&phi) {
            merge.agreed.take_if(|agreed| *agreed != value);
            for (&(variable, _), leaf) in merge.variables.iter().zip(value) {
                let value = self.number(leaf);
                self.out.assign(variable, value);
            }
        }
        Ok(())
    }

    /// The value of a phi at the start of its block. It is a copy, since a jump back may assign one
    /// phi of a loop before it reads another. `is_complete` says that no further jump leads here.
    fn merged(&mut self, flow: &Flow<'_, 'a>, phi: u32, name: &str, is_complete: bool) -> Value {
        match flow.merges.get(&phi) {
            None => Vec::new(),
            Some(Merge { agreed: Some(constant), .. }) if is_complete => constant.clone(),
            Some(Merge { variables, .. }) => {
                let copy =
                    |&(var, dtype)| Leaf::Scalar(self.out.bind(name, Expr::read(dtype, var)));
                variables.iter().map(copy).collect()
            }
        }
    }
}
