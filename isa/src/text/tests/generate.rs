//! Random valid programs that use every construct, under awkward names.

use crate::instr::{Argument, Field, Geometry, Issue, Opcode, OperandKind};
use crate::ir::verify::{binary_is_defined, unary_is_defined};
use crate::simd::{ArgClass, SimdArg, SimdOp, SimdStmt};
use crate::*;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "i", "i", "x", "", "a b", "i'2", "let", "for", "in", "else", "step", "copy", "print", "block",
    "UB", "M", "V", "none", "f32", "true", "nan", "bypass", "mask", "min", "a.b", "9", "`", "\"",
    "\\", "#", "}", "\n", "\r\0\t", "名前", "\u{feff}",
];

struct Generator {
    state: u64,
    builder: Builder,
    regions: Vec<Region>,
    simd_ops: Vec<SimdOp>,
    /// The variables that expressions may read.
    variables: Vec<VarId>,
    declaring: bool,
    function: Option<VectorKind>,
}

pub fn program(seed: u64) -> Program {
    static SIMD_OPS: std::sync::LazyLock<Vec<SimdOp>> = std::sync::LazyLock::new(SimdOp::all);
    let mut generator = Generator {
        state: seed,
        builder: Builder::new(NAMES[seed as usize % NAMES.len()]),
        regions: vec![Region::Memory(Space::Ub), Region::Memory(Space::L0aMx)],
        simd_ops: SIMD_OPS.clone(),
        variables: Vec::new(),
        declaring: true,
        function: None,
    };
    generator.declarations();
    generator.declaring = false;
    for &kind in CoreKind::ALL {
        let (count, body) = (1 + generator.below(2) as u8, generator.body(3, false));
        generator.builder.add_core(CoreProgram { kind, count, body });
    }
    generator.builder.finish()
}

impl Generator {
    /// SplitMix64.
    fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn pick_if<T: Named>(&mut self, keep: impl Fn(T) -> bool) -> T {
        self.pick(&T::ALL.iter().copied().filter(|item| keep(*item)).collect::<Vec<_>>())
    }

    fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn name(&mut self) -> String {
        self.pick(NAMES).to_owned()
    }

    fn dtype(&mut self) -> DType {
        if self.coin() { self.pick(&[DType::I64, DType::F32]) } else { self.pick(DType::ALL) }
    }

    fn integer_type(&mut self) -> DType {
        if self.coin() { DType::I64 } else { self.pick_if(DType::is_integer) }
    }

    fn source_line(&mut self) -> Option<Site> {
        let file = self.pick(&["a.py", "a.py", "C:\\b \"c\".py", ""]);
        (self.below(5) > 0).then(|| Site { file: file.into(), line: self.pick(&[0, 7, u32::MAX]) })
    }

    fn site(&mut self) -> SiteId {
        let expression = self.coin().then(|| NAMES[self.below(NAMES.len())].to_owned());
        self.source_line().map_or(SiteId::NONE, |site| self.builder.expression_id(site, expression))
    }

    fn declarations(&mut self) {
        let first = self.below(NAMES.len());
        let mut unique = NAMES[1..].iter().cycle().skip(first);
        for name in unique.by_ref().take(self.below(4)) {
            let dtype = self.dtype();
            let default = self.coin().then(|| self.value(dtype, 2));
            self.variables.push(self.builder.scalar(name, dtype, default));
        }
        for name in unique.take(self.below(4)) {
            let (dtype, role) = (self.dtype(), self.pick(TensorRole::ALL));
            let shape = (role != TensorRole::Argument || self.coin()).then(|| self.shape());
            let tensor = Tensor { name: (*name).to_owned(), dtype, shape, role };
            self.regions.push(self.builder.add_tensor(tensor));
        }
        self.several(3, Self::buffer);
        self.several(2, Self::finding);
        self.several(2, Self::assumption);
        self.several(2, |this| {
            let reserve = this.pick(Reserve::ALL);
            this.builder.unreserve(reserve);
        });
        let blocks = self.integer_from(0, 8);
        self.builder.blocks(blocks);
    }

    fn shape(&mut self) -> Vec<Expr> {
        self.several(3, |this| this.integer_from(0, 8))
    }

    fn buffer(&mut self) {
        let (name, space) = (self.name(), self.pick_if(|space: Space| space != Space::Gm));
        let mut shape = self.shape();
        shape.extend(space.is_partitioned().then(|| 4.into()));
        let mut buffer = Buffer::new(&name, space, self.integer_from(0, 8), self.dtype(), shape);
        if space.is_partitioned() {
            buffer.shape.insert(0, 128.into());
        }
        buffer.copies = 1 + self.below(3) as u32;
        buffer.apart = buffer.copies == 3;
        buffer.hidden = self.coin();
        buffer.scale_handle = self.coin().then(|| self.name());
        buffer.site = self.site();
        if self.coin() {
            buffer.bytes = text::layout::default_bytes(&buffer).unwrap();
        }
        self.regions.push(self.builder.add_buffer(buffer));
    }

    fn assumption(&mut self) {
        let sites = self.several(3, Self::source_line).into_iter().flatten();
        let assumption = Assumption::new(self.name(), sites);
        self.builder.add_assumption(assumption);
    }

    fn finding(&mut self) {
        let mut finding = Finding::new(self.pick(Code::ALL), self.pick(Severity::ALL), self.name());
        for _ in 0..self.below(3) {
            finding = finding.at(self.source_line().as_ref(), self.name());
        }
        finding.notes = self.several(2, Self::name);
        finding.help = self.coin().then(|| self.name());
        finding.count = self.pick(&[1, 1, 2, u64::MAX]);
        self.builder.report(finding);
    }

    /// An integer that lies in `least..limit` if it is a constant.
    fn integer_from(&mut self, least: usize, limit: usize) -> Expr {
        let dtype = self.integer_type();
        self.bounded(dtype, least, limit)
    }

    fn bounded(&mut self, dtype: DType, least: usize, limit: usize) -> Expr {
        match self.value(dtype, 2) {
            Expr { node: Node::Const(_), .. } => {
                Expr::constant(dtype, (least + self.below(limit.min(8) - least)) as u64)
            }
            computed => computed,
        }
    }

    fn variable(&mut self, class: Class, arrays: bool) -> VarId {
        let fits = |var: &VarId| {
            let variable = self.builder.program().variable(*var);
            variable.class == class && (arrays || variable.len.is_none())
        };
        let known: Vec<_> = self.variables.iter().copied().filter(fits).collect();
        if !known.is_empty() && self.coin() {
            return self.pick(&known);
        }
        let (name, len) = (self.name(), (arrays && self.below(5) == 0).then_some(4));
        self.variables.push(self.builder.variable(&name, class, len));
        self.variables[self.variables.len() - 1]
    }

    fn place(&mut self, class: Class) -> Place {
        let var = self.variable(class, true);
        match self.builder.program().variable(var).len {
            Some(len) => var.element(self.integer_from(0, len as usize)),
            None => var.into(),
        }
    }

    fn leaf(&mut self, dtype: DType) -> Expr {
        let is_it =
            |var: &&VarId| self.builder.program().variable(**var).class == Class::Scalar(dtype);
        let parameter = self.variables.iter().find(is_it).copied();
        match (self.below(6), self.declaring, parameter) {
            (0 | 1, true, Some(var)) => Expr::read(dtype, var),
            (0 | 1, false, _) => Expr::read(dtype, self.place(Class::Scalar(dtype))),
            (2, false, _) if dtype == DType::I64 => self.pick(&self.regions.clone()).into(),
            (3, false, _) if dtype == DType::I64 => {
                let in_simt = matches!(self.function, Some(VectorKind::Simt(_)));
                self.pick_if(|builtin: Builtin| in_simt || builtin < Builtin::ThreadX).into()
            }
            _ => {
                let random = self.bits();
                let bits = self.pick(&[0, 1, 3, u64::MAX, 1 << (dtype.bits() - 1), random, random]);
                Expr::constant(dtype, num::wrap(dtype, bits))
            }
        }
    }

    fn values<const N: usize>(&mut self, dtypes: [DType; N], depth: usize) -> Box<[Expr; N]> {
        Box::new(dtypes.map(|dtype| self.value(dtype, depth)))
    }

    fn value(&mut self, dtype: DType, depth: usize) -> Expr {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(dtype) };
        let other = self.dtype();
        let node = match self.below(14) {
            0 => {
                let op = self.pick_if(|op| unary_is_defined(op, dtype));
                let prefix = if dtype.is_float() { UnaryOp::Neg } else { UnaryOp::Not };
                Node::Unary(self.pick(&[op, prefix]), self.value(dtype, depth).into())
            }
            1..=3 => {
                let op = self.pick_if(|op| binary_is_defined(op, dtype));
                Node::Binary(op, self.values([dtype; 2], depth))
            }
            4 | 5 if dtype == DType::Bool => {
                let other = self.pick(&[other, DType::Bool]);
                Node::Compare(self.pick(CompareOp::ALL), self.values([other; 2], depth))
            }
            4 if dtype != DType::Bool => Node::Fma(self.values([dtype; 3], depth)),
            6 => Node::Select(self.values([DType::Bool, dtype, dtype], depth)),
            7 => Node::Cast(self.value(other, depth).into()),
            8 => {
                let source = self.pick_if(|source: DType| source.bits() == dtype.bits());
                Node::Bitcast(self.value(source, depth).into())
            }
            9 if !self.declaring => {
                Node::Load(self.value(DType::I64, depth).into(), self.pick(Caching::ALL))
            }
            _ => return self.leaf(dtype),
        };
        Expr { dtype, node }
    }

    fn body(&mut self, depth: usize, in_loop: bool) -> Vec<Stmt> {
        self.several(2 * depth + 1, |this| Stmt {
            site: this.site(),
            action: this.action(depth, in_loop),
        })
    }

    fn action(&mut self, depth: usize, in_loop: bool) -> Action {
        let dtype = self.dtype();
        let (value, pointer) = (self.value(dtype, 4), self.value(DType::I64, 1));
        let condition = self.value(DType::Bool, 3);
        match (self.below(16), self.function) {
            (0, _) => Action::Store { pointer, value, caching: self.pick(Caching::ALL) },
            (1, _) if depth > 0 => {
                let dtype = self.integer_type();
                let ([start, end], step) = (*self.values([dtype; 2], 2), self.bounded(dtype, 1, 3));
                let var = self.variable(Class::Scalar(dtype), false);
                Action::For { var, start, end, step, body: self.body(depth - 1, true) }
            }
            (2, _) if depth > 0 => Action::While(condition, self.body(depth - 1, true)),
            (3, _) if depth > 0 => {
                Action::If(condition, self.body(depth - 1, in_loop), self.body(depth - 1, in_loop))
            }
            (4, _) if in_loop => {
                if self.coin() {
                    Action::Break
                } else {
                    Action::Continue
                }
            }
            (5, _) => Action::Assert(condition, self.name()),
            (6, _) => Action::Print(self.several(3, |this| match this.coin() {
                true => PrintPart::Text(this.name()),
                false => PrintPart::Value(value.clone()),
            })),
            (7, _) => {
                let op = self.pick_if(|op| !dtype.is_float() || op <= AtomicOp::Min);
                let expected = self.coin().then(|| self.value(dtype, 1));
                let result = self.coin().then(|| self.place(Class::Scalar(dtype)));
                Action::Atomic(Atomic { op, pointer, value, expected, result })
            }
            (8..=10, None) => {
                let opcode = self.pick(Opcode::ALL);
                let operands = opcode.schema().fields.iter().map(|field| self.operand(field));
                Action::Issue(Issue::new(opcode, operands))
            }
            (11 | 12, None) if depth > 0 => {
                let kinds =
                    [VectorKind::Simd, VectorKind::Simt([64, 1, 1]), VectorKind::Simt([8, 1, 2])];
                let kind = self.pick(&kinds);
                self.function = Some(kind);
                let body = self.body(depth - 1, false);
                self.function = None;
                let auto_sync = kind == VectorKind::Simd && self.coin();
                Action::Vector(VectorFunction { kind, auto_sync, body })
            }
            (8..=13, Some(VectorKind::Simd)) => Action::Simd(self.register_operation()),
            (8, Some(_)) => Action::Fence(self.pick(Fence::ALL)),
            (9..=12, Some(_)) => {
                let op = self.pick(WarpOp::ALL);
                let lane = (op >= WarpOp::Shuffle).then(|| self.integer_from(0, 8));
                let (value, dtype) =
                    if op == WarpOp::Ballot { (condition, DType::U32) } else { (value, dtype) };
                Action::Warp(Warp { op, value, lane, result: self.place(Class::Scalar(dtype)) })
            }
            _ => Action::Assign(self.place(Class::Scalar(dtype)), value),
        }
    }

    fn operand(&mut self, field: &Field) -> Option<Argument> {
        let dtype = self.dtype();
        let kind = match field.kind {
            OperandKind::Source => self.pick(&[OperandKind::View, OperandKind::Real]),
            kind => kind,
        };
        let axes: Vec<_> =
            (0..=self.below(5)).map(|_| (self.below(9) as u64, self.below(9) as i64 - 4)).collect();
        let element = if kind == OperandKind::Ramp { DType::I32 } else { DType::Bf16 };
        let geometry = Geometry::new(element, &axes).ok().filter(|_| kind.is_shaped());
        let value = (field.default.is_none() || self.coin()).then(|| match kind {
            OperandKind::Real | OperandKind::Source => self.value(DType::F64, 1),
            OperandKind::Ramp => self.value(DType::I64, 1),
            OperandKind::Pointer | OperandKind::View => {
                self.pick(&self.regions.clone()).at(self.integer_from(0, 8))
            }
            OperandKind::Number(_) => self.integer_from(0, 8),
            OperandKind::Choice(names) => self.integer_from(0, names.len()),
            OperandKind::Switch => self.value(DType::Bool, 1),
            OperandKind::Bits => self.value(dtype, 1),
        });
        value.map(|value| Argument { value, geometry })
    }

    fn register_operation(&mut self) -> SimdStmt {
        // Conversions, which come last, outnumber the rest.
        let index = if self.coin() { self.below(150) } else { self.below(self.simd_ops.len()) };
        let op = self.simd_ops[index];
        let signature = op.signature();
        let dtype = self.pick_if(|dtype| signature.takes(dtype));
        let argument = |class: &ArgClass| match class.scalar_type(dtype) {
            Some(dtype) if *class != ArgClass::VectorOrLane || self.coin() => {
                SimdArg::Scalar(self.value(dtype, 1))
            }
            _ if *class == ArgClass::Mask => SimdArg::Register(self.place(Class::Mask)),
            _ => SimdArg::Register(self.place(Class::Vector)),
        };
        let args = signature.args.iter().map(argument).collect();
        let results = signature.results.iter().map(|class| self.place(*class)).collect();
        let mask = (signature.masked && self.coin()).then(|| self.place(Class::Mask));
        SimdStmt { op, dtype, results, args, mask, merge: signature.merges && self.coin() }
    }
}
