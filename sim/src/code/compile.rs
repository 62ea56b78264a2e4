//! Compiles a verified program's statements to flat code.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tiletime_isa::simd::{SimdArg, SimdStmt};
use tiletime_isa::{
    Action, BinaryOp, Builtin, Class, CompareOp, DType, Expr, Named, Node, Place, PrintPart,
    Program, SiteId, Stmt, VarId, VectorFunction, num,
};

use super::lets::{assigned, lets};
use super::scopes::{Block, Pending, Scopes, Value, close_jumps};
use super::{
    AtomicCode, Code, Effect, Function, Op, Printed, Reg, SimdCode, SimdOperand, Slot, Unset,
    builtin_register,
};
use crate::lanes::taint::GARBAGE;

/// The code of each entry of `program.cores`.
pub(crate) fn compile(program: &Program) -> Vec<Code> {
    let mut functions = 0;
    let core = |body| {
        let unset = super::unset::find(program, body);
        let mut compiler = Compiler::new(program, body, &unset, functions);
        compiler.block(body);
        functions = compiler.functions;
        let read = |(index, var)| Some((compiler.homes.get(&var)?.register, index));
        let parameters = program.scalars.iter().map(|scalar| scalar.var).enumerate();
        compiler.code.parameters = parameters.filter_map(read).collect();
        let code = compiler.finish();
        Code { vectorised: super::vectorise::Loops::find(&code), ..code }
    };
    program.cores.iter().map(|core| core.body.as_slice()).map(core).collect()
}

struct Compiler<'p> {
    program: &'p Program,
    code: Code,
    scopes: Scopes,
    site: SiteId,
    functions: usize,
    versions: u32,
    constants: foldhash::HashMap<u64, Reg>,
    lets: BTreeSet<VarId>,
    unset: &'p BTreeMap<VarId, SiteId>,
    /// The values of the `lets` met so far.
    named: HashMap<VarId, Value>,
    /// The first register of every other variable met so far.
    homes: BTreeMap<VarId, Value>,
}

impl<'p> Compiler<'p> {
    fn new(
        program: &'p Program,
        body: &[Stmt],
        unset: &'p BTreeMap<VarId, SiteId>,
        functions: usize,
    ) -> Self {
        Compiler {
            program,
            code: Code { registers: vec![0; Builtin::ALL.len()], ..Code::default() },
            scopes: Scopes::new(),
            site: SiteId::NONE,
            functions,
            versions: 0,
            constants: Default::default(),
            lets: lets(body),
            unset,
            named: HashMap::new(),
            homes: BTreeMap::new(),
        }
    }

    fn finish(mut self) -> Code {
        for (pending, site) in self.scopes.close() {
            if let Pending::Op(op) = pending {
                self.code.ops.push(op);
                self.code.sites.push(site);
            }
        }
        self.code
    }

    fn fresh(&mut self) -> Reg {
        allocate(&mut self.code.registers, 1)
    }

    fn emit(&mut self, op: Op) {
        self.scopes.innermost().push((Pending::Op(op), self.site));
    }

    fn effect(&mut self, effect: Effect) {
        if let Effect::Simd(simd) = &effect {
            self.code.assumptions.extend(simd.op.assumption(simd.dtype).map(|it| (it, self.site)));
        }
        self.emit(Op::Effect(self.code.effects.len() as u32));
        self.code.effects.push(effect);
    }

    /// A value that only the op just emitted writes.
    fn local(&self, register: Reg) -> Value {
        Value { register, version: 0, depth: self.scopes.depth(), constant: None }
    }

    fn constant(&mut self, bits: u64) -> Value {
        let registers = &mut self.code.registers;
        let register = *self.constants.entry(bits).or_insert_with(|| {
            registers.push(bits);
            registers.len() as Reg - 1
        });
        Value { register, version: 0, depth: 0, constant: Some(bits) }
    }

    fn home(&mut self, var: VarId) -> Value {
        let (declared, code, unset) = (self.program.variable(var), &mut self.code, self.unset);
        *self.homes.entry(var).or_insert_with(|| {
            let len = declared.len.unwrap_or(1);
            let bump = |count: &mut u32| std::mem::replace(count, *count + len);
            let register = match declared.class {
                Class::Scalar(_) => allocate(&mut code.registers, len),
                Class::Vector => bump(&mut code.vector_registers),
                Class::Mask => bump(&mut code.mask_registers),
            };
            if let Some(&site) = unset.get(&var) {
                let (class, registers) = (declared.class, register..register + len);
                if let Class::Scalar(dtype) = class {
                    let garbage = num::wrap(dtype, u64::from_le_bytes([GARBAGE; 8]));
                    code.registers[register as usize..][..len as usize].fill(garbage);
                }
                code.unset.push(Unset { var, class, registers, site });
            }
            Value { register, version: 1, depth: 0, constant: None }
        })
    }

    /// Notes that `var` holds a new value from here on, and returns its first register.
    fn changed(&mut self, var: VarId) -> Reg {
        self.versions += 1;
        let home =
            Value { version: self.versions + 1, depth: self.scopes.depth(), ..self.home(var) };
        self.homes.insert(var, home);
        home.register
    }

    fn changed_in(&mut self, bodies: [&[Stmt]; 2]) {
        let mut vars = BTreeSet::new();
        bodies.into_iter().for_each(|body| assigned(body, &mut vars));
        vars.retain(|var| !self.lets.contains(var));
        for var in vars {
            self.changed(var);
        }
    }

    fn compute(&mut self, make: impl Fn(Reg) -> Op, operands: &[Value], can_trap: bool) -> Value {
        let registers = &mut self.code.registers;
        self.scopes.compute(make, operands, can_trap, self.site, || allocate(registers, 1))
    }

    /// `value` in a register that no assignment changes.
    fn frozen(&mut self, value: Value) -> Value {
        if value.version == 0 {
            return value;
        }
        self.compute(|dst| Op::Move { dst, a: value.register }, &[value], false)
    }

    fn register(&mut self, expr: &Expr) -> Reg {
        self.value(expr).register
    }

    fn value(&mut self, expr: &Expr) -> Value {
        match &expr.node {
            &Node::Const(bits) => return self.constant(bits),
            Node::Read(place) => return self.read(place),
            Node::Builtin(builtin) => {
                return Value { depth: 0, ..self.local(builtin_register(*builtin)) };
            }
            Node::Load(pointer, caching) => {
                let (pointer, dst) = (self.register(pointer), self.fresh());
                self.effect(Effect::Load { dtype: expr.dtype, dst, pointer, caching: *caching });
                return self.local(dst);
            }
            Node::Select(operands) if operands[1..].iter().any(needs_guard) => {
                return self.guarded_select(operands);
            }
            _ => {}
        }
        let operands: Vec<Value> = expr.operands().iter().map(|each| self.value(each)).collect();
        let constants =
            std::array::from_fn(|i| operands.get(i).and_then(|v| v.constant).unwrap_or(0));
        if operands.iter().all(|operand| operand.constant.is_some())
            && let Some(bits) = expr.apply(constants)
        {
            return self.constant(bits);
        }
        let [a, b, c] = std::array::from_fn(|i| operands.get(i).map_or(0, |value| value.register));
        let (dtype, from) = (expr.dtype, expr.operands()[0].dtype);
        if matches!(expr.node, Node::Cast(_)) && keeps_bits(from, dtype) {
            return operands[0];
        }
        let make = |dst| match expr.node {
            Node::Unary(op, _) => Op::Unary { op, dtype, dst, a },
            Node::Binary(op, _) => Op::Binary { op, dtype, dst, a, b },
            Node::Compare(op, _) => Op::Compare { op, dtype: from, dst, a, b },
            Node::Fma(_) => Op::Fma { dtype, dst, a, b, c },
            Node::Select(_) => Op::Select { dst, condition: a, then: b, otherwise: c },
            Node::Cast(_) => Op::Cast { from, to: dtype, dst, a },
            _ => Op::Bitcast { to: dtype, dst, a },
        };
        let can_trap = divides_integers(expr) && operands[1].constant.unwrap_or(0) == 0;
        self.compute(make, &operands, can_trap)
    }

    fn guarded_select(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Value {
        let (condition, dst) = (self.register(condition), self.fresh());
        let [then, otherwise] = [then, otherwise].map(|side| {
            self.scopes.open(false);
            let a = self.register(side);
            self.emit(Op::Chosen { dst, condition, a });
            self.scopes.close()
        });
        self.branch(condition, then, otherwise);
        self.local(dst)
    }

    fn branch(&mut self, condition: Reg, mut then: Block, otherwise: Block) {
        if !otherwise.is_empty() {
            then.push((Pending::Op(Op::Jump { by: otherwise.len() as i32 }), self.site));
        }
        self.emit(Op::JumpUnless { condition, by: then.len() as i32 });
        self.scopes.innermost().extend(then.into_iter().chain(otherwise));
    }

    /// The element that `place` names, leaving the index in where it is not a valid constant.
    fn slot(&mut self, place: &Place) -> Slot {
        let len = self.program.variable(place.var).len.unwrap_or(1);
        let first = self.home(place.var).register;
        match place.index.as_deref().map(|index| self.value(index)) {
            None => Slot { first, index: None },
            Some(Value { constant: Some(index), .. }) if index < len.into() => {
                Slot { first: first + index as u32, index: None }
            }
            Some(index) => Slot { first, index: Some((index.register, len)) },
        }
    }

    fn read(&mut self, place: &Place) -> Value {
        if let Some(&value) = self.named.get(&place.var) {
            return value;
        }
        match self.slot(place) {
            Slot { first, index: None } => Value { register: first, ..self.home(place.var) },
            Slot { first, index: Some((index, len)) } => {
                let dst = self.fresh();
                self.emit(Op::GetElement { dst, first, len, index });
                self.local(dst)
            }
        }
    }

    fn write(&mut self, place: &Place, value: Value) {
        if self.lets.contains(&place.var) {
            let value = self.frozen(value);
            self.named.insert(place.var, value);
            return;
        }
        let a = value.register;
        match self.slot(place) {
            Slot { first, index: None } => self.emit(Op::Move { dst: first, a }),
            Slot { first, index: Some((index, len)) } => {
                self.emit(Op::SetElement { first, len, index, a });
            }
        }
        self.changed(place.var);
    }

    fn block(&mut self, stmts: &[Stmt]) {
        let outer = self.site;
        for stmt in stmts {
            self.site = stmt.site;
            self.statement(stmt);
        }
        self.site = outer;
    }

    fn statement(&mut self, stmt: &Stmt) {
        match &stmt.action {
            Action::Assign(place, value) => {
                let value = self.value(value);
                self.write(place, value);
            }
            Action::For { var, start, end, step, body } => {
                self.counted_loop(*var, [start, end, step], body)
            }
            Action::While(condition, body) => self.while_loop(condition, body),
            Action::If(condition, ..) => {
                let condition = self.register(condition);
                let [then, otherwise] = stmt.bodies().map(|body| {
                    self.scopes.open(false);
                    self.block(body);
                    self.scopes.close()
                });
                self.branch(condition, then, otherwise);
                self.changed_in(stmt.bodies());
            }
            Action::Break => self.scopes.innermost().push((Pending::Break, self.site)),
            Action::Continue => self.scopes.innermost().push((Pending::Continue, self.site)),
            Action::Store { pointer, value, caching } => {
                let (dtype, caching) = (value.dtype, *caching);
                let (pointer, value) = (self.register(pointer), self.register(value));
                self.effect(Effect::Store { dtype, pointer, value, caching });
            }
            Action::Assert(condition, message) => {
                let condition = self.register(condition);
                self.effect(Effect::Assert { condition, message: message.clone() });
            }
            Action::Report(report) => {
                let pointer = self.register(&report.pointer);
                self.effect(Effect::Report { report: Box::new(report.clone()), pointer });
            }
            Action::Refuse(what) => self.effect(Effect::Refuse(what.clone())),
            Action::Spend(operations) => {
                self.code.states_its_work = true;
                self.effect(Effect::Spend(*operations));
            }
            Action::Print(parts) => {
                let parts = parts.iter().map(|part| match part {
                    PrintPart::Text(text) => Printed::Text(text.clone()),
                    PrintPart::Value(value) => Printed::Value(value.dtype, self.register(value)),
                    PrintPart::Hex(value) => Printed::Hex(value.dtype, self.register(value)),
                });
                let parts = parts.collect();
                self.effect(Effect::Print(parts));
            }
            Action::Issue(issue) => {
                let operands = issue.operands.iter().zip(issue.opcode.schema().fields);
                let operands = operands.map(|(operand, field)| match operand {
                    Some(operand) => self.register(operand),
                    None => self.constant(field.default.unwrap_or(0) as u64).register,
                });
                let operands = operands.collect();
                let geometries = issue.geometries.clone();
                self.effect(Effect::Issue { opcode: issue.opcode, operands, geometries });
            }
            Action::Vector(function) => self.vector_function(function),
            Action::Simd(simd) => self.simd(simd),
            Action::Atomic(atomic) => {
                let code = AtomicCode {
                    op: atomic.op,
                    dtype: atomic.value.dtype,
                    pointer: self.register(&atomic.pointer),
                    value: self.register(&atomic.value),
                    expected: atomic.expected.as_ref().map(|expected| self.register(expected)),
                    dst: self.fresh(),
                };
                self.effect(Effect::Atomic(code));
                atomic.result.iter().for_each(|result| self.write(result, self.local(code.dst)));
            }
            Action::Warp(warp) => {
                let (value, dst) = (self.register(&warp.value), self.fresh());
                let lane = warp.lane.as_ref().map(|lane| self.register(lane));
                self.effect(Effect::Warp {
                    op: warp.op,
                    dtype: warp.value.dtype,
                    dst,
                    value,
                    lane,
                });
                self.write(&warp.result, self.local(dst));
            }
            Action::Fence(fence) => self.effect(Effect::Fence(*fence)),
        }
    }

    fn counted_loop(&mut self, var: VarId, bounds: [&Expr; 3], body: &[Stmt]) {
        let [start, end, step] = bounds.map(|bound| {
            let value = self.value(bound);
            self.frozen(value)
        });
        let (a, b) = (start.register, end.register);
        let below = |dst| Op::Compare { op: CompareOp::Lt, dtype: DType::I64, dst, a, b };
        let enters = self.compute(below, &[start, end], false).register;
        let counter = self.home(var).register;
        self.emit(Op::Move { dst: counter, a });
        self.scopes.open(true);
        self.changed(var);
        self.changed_in([body, &[]]);
        self.block(body);
        let latch = self.scopes.innermost().len();
        self.emit(Op::LoopNext { counter, step: step.register, end: b, by: -(latch as i32) - 1 });
        let mut ops = self.scopes.close();
        close_jumps(&mut ops, latch);
        self.branch(enters, ops, Vec::new());
        self.changed(var);
        self.changed_in([body, &[]]);
    }

    fn while_loop(&mut self, condition: &Expr, body: &[Stmt]) {
        self.scopes.open(true);
        self.changed_in([body, &[]]);
        let condition = self.register(condition);
        let test = self.scopes.innermost().len();
        self.emit(Op::JumpUnless { condition, by: 0 });
        self.block(body);
        let latch = self.scopes.innermost().len();
        self.emit(Op::Jump { by: -(latch as i32) - 1 });
        let mut ops = self.scopes.close();
        ops[test].0 = Pending::Op(Op::JumpUnless { condition, by: (latch - test) as i32 });
        close_jumps(&mut ops, latch);
        self.scopes.innermost().extend(ops);
        self.changed_in([body, &[]]);
    }

    fn vector_function(&mut self, function: &VectorFunction) {
        let mut inner = Compiler::new(self.program, &function.body, self.unset, 0);
        inner.site = self.site;
        inner.block(&function.body);
        let launch = [Builtin::Block, Builtin::Blocks, Builtin::SubBlock].map(builtin_register);
        let mut captures: Vec<(Reg, Reg)> = launch.map(|register| (register, register)).into();
        for (&var, home) in &inner.homes {
            let declared = self.program.variable(var);
            let is_parameter = || self.program.scalars.iter().any(|scalar| scalar.var == var);
            let is_ours = self.named.contains_key(&var) || self.homes.contains_key(&var);
            if matches!(declared.class, Class::Scalar(_)) && (is_ours || is_parameter()) {
                inner.code.unset.retain(|unset| unset.var != var);
                let first =
                    self.named.get(&var).copied().unwrap_or_else(|| self.home(var)).register;
                captures
                    .extend((0..declared.len.unwrap_or(1)).map(|i| (first + i, home.register + i)));
            }
        }
        let (index, kind) = (self.functions, function.kind);
        self.functions += 1;
        self.effect(Effect::Vector(Arc::new(Function {
            index,
            kind,
            auto_sync: function.auto_sync,
            code: inner.finish(),
            captures,
        })));
    }

    fn simd(&mut self, simd: &SimdStmt) {
        let args = simd.args.iter().map(|arg| match arg {
            SimdArg::Register(place) => self.simd_register(place),
            SimdArg::Scalar(value) => SimdOperand::Scalar(value.dtype, self.register(value)),
        });
        let args = args.collect();
        let results = simd.results.iter().map(|place| self.simd_register(place)).collect();
        let mask = simd.mask.as_ref().map(|mask| self.slot(mask));
        let (op, dtype, merge) = (simd.op, simd.dtype, simd.merge);
        self.effect(Effect::Simd(SimdCode { op, dtype, results, args, mask, merge }));
    }

    fn simd_register(&mut self, place: &Place) -> SimdOperand {
        let slot = self.slot(place);
        match self.program.variable(place.var).class {
            Class::Mask => SimdOperand::Mask(slot),
            Class::Vector | Class::Scalar(_) => SimdOperand::Vector(slot),
        }
    }
}

fn allocate(registers: &mut Vec<u64>, count: u32) -> Reg {
    let first = registers.len();
    registers.resize(first + count as usize, 0);
    first as Reg
}

/// Whether a cast leaves every value's 64 bits as they are.
fn keeps_bits(from: DType, to: DType) -> bool {
    let widens = to.bits() > from.bits() && (to.is_signed_integer() || !from.is_signed_integer());
    !from.is_float() && to.is_integer() && (to.bits() == 64 || widens)
}

pub(crate) fn divides_integers(expr: &Expr) -> bool {
    use BinaryOp::{Div, FloorDiv, FloorMod, Rem};
    !expr.dtype.is_float() && matches!(expr.node, Node::Binary(Div | Rem | FloorDiv | FloorMod, _))
}

/// Whether evaluating `expr` where the program would not could fault or touch memory.
pub(crate) fn needs_guard(expr: &Expr) -> bool {
    let own = match &expr.node {
        Node::Load(..) => true,
        Node::Read(place) => place.index.is_some(),
        _ => divides_integers(expr) && expr.operands()[1].as_int().unwrap_or(0) == 0,
    };
    own || expr.operands().iter().any(needs_guard)
}
