//! Writes placed code as a program: schedules each basic block, and adds its semaphores.
//!
//! Semaphore n counts stream n. The engines meet at both ends of each turn of a run-time loop, so a
//! run starts with nothing in flight, and counts from the values that its semaphores have then.

use std::collections::{HashMap, HashSet};

use tiletime_isa::instr::neuron::{SemInc, SemWait, TRANSFER_INCREMENT};
use tiletime_isa::instr::{Argument, Issue, OperandKind, Real};
use tiletime_isa::{
    Action as Statement, BinaryOp, Buffer, Builder, Builtin, Caching, Class, CompareOp, CoreKind,
    DType, Expr, Finding, OuterBody, PARTITION_PITCH, Pipe, Program, Region, SiteId, Space, Tensor,
    TensorRole, VarId, limits,
};
use tiletime_models::{Chip, Ticks};

use super::depend::Analysis;
use super::engines::{Choice, Engines, Stream};
use super::place::Slots;
use super::recording::{Core, Op, Operand, Recording, TensorId};
use super::schedule::{Entry, schedule};
use super::template::{Action, Loop, Operator, Prototype, Term, ViewField};
use super::{prefetch, semaphores};

/// A run-time loop whose body is being written.
struct OpenLoop {
    header: Loop,
    outer: OuterBody,
    /// Holds during the first turn.
    is_first: VarId,
}

pub(super) struct Emitter<'a> {
    recording: &'a Recording,
    slots: &'a Slots,
    engines: Engines<'a>,
    /// What the semaphores before and after a transfer take.
    signalling: Ticks,
    builder: Builder,
    sites: Vec<SiteId>,
    hbm: HashMap<TensorId, Region>,
    spills: Option<Region>,
    names: HashSet<String>,
    /// The value that each semaphore had at the start of the run, once a loop makes that a variable.
    bases: [Option<VarId>; Stream::COUNT],
    loops: Vec<OpenLoop>,
    /// The PSUM tensors that a matmul has written.
    started: HashSet<TensorId>,
}

/// Register n is variable n.
fn term(term: Term) -> Expr {
    match term {
        Term::Constant(value) => value.into(),
        Term::Register([register]) => Expr::read(DType::I64, VarId(register)),
    }
}

impl<'a> Emitter<'a> {
    pub fn new(recording: &'a Recording, chip: &'a Chip, slots: &'a Slots) -> Self {
        let mut builder = Builder::new(&recording.name);
        let sites = recording.sites.iter().map(|site| builder.site_id(site.clone())).collect();
        for _ in 0..recording.registers {
            let register = builder.variable("r", Class::Scalar(DType::I64), None);
            builder.leave_undefined(register);
        }
        let engines = Engines::new(recording, chip);
        let (hbm, spills, names, bases, loops, started) = Default::default();
        Emitter {
            signalling: chip
                .nanoseconds(chip.neuron.as_ref().map_or(0.0, |it| 2.0 * it.semaphore_ns)),
            recording,
            slots,
            engines,
            builder,
            sites,
            hbm,
            spills,
            names,
            bases,
            loops,
            started,
        }
    }

    pub fn program(mut self, cores: &[Core], findings: Vec<Finding>) -> Program {
        self.declare();
        let mut body = Vec::new();
        for (block, core) in cores.iter().enumerate().rev() {
            let outer = self.builder.open();
            self.core(core);
            let code = self.builder.close(outer);
            let is_ours = Expr::from(Builtin::Block).compare(CompareOp::Eq, block);
            let is_last = block + 1 == cores.len();
            body = if is_last {
                code
            } else {
                self.builder.body(|builder| builder.push(Statement::If(is_ours, code, body)))
            };
        }
        self.builder.blocks(cores.len());
        self.builder.add_core(tiletime_isa::CoreProgram { kind: CoreKind::Neuron, count: 1, body });
        for (at, finding) in findings.iter().enumerate() {
            if !findings[..at].contains(finding) {
                self.builder.report(finding.clone());
            }
        }
        self.recording.assumptions.iter().for_each(|it| self.builder.add_assumption(it.clone()));
        self.builder.finish()
    }

    fn site(&self, site: u32) -> SiteId {
        self.sites.get(site as usize).copied().unwrap_or(SiteId::NONE)
    }

    fn declare(&mut self) {
        let recording = self.recording;
        for (name, tensor) in &recording.arguments {
            let kind = recording.kind(*tensor);
            let is_output = recording.outputs.contains(tensor);
            let role = if is_output { TensorRole::Output } else { TensorRole::Argument };
            let region = self.add_tensor(name, kind.dtype, &kind.shape, role);
            self.hbm.insert(*tensor, region);
        }
        if recording.spill_bytes > 0 {
            self.spills = Some(self.add_tensor(
                "spills",
                DType::U8,
                &[recording.spill_bytes],
                TensorRole::Workspace,
            ));
        }
        for slot in self.slots.all.iter().take(limits::REGIONS) {
            let (kind, (partition, byte)) = (&recording.kinds[slot.kind as usize], slot.address);
            let (address, shape) = (
                partition * PARTITION_PITCH as i64 + byte,
                kind.shape.iter().map(|&dim| dim.into()),
            );
            let buffer =
                Buffer::new(&kind.name, kind.space, address.into(), kind.dtype, shape.collect());
            self.builder.add_buffer(Buffer {
                site: self.site(kind.site),
                bytes: kind.bytes.into(),
                ..buffer
            });
        }
    }

    fn add_tensor(&mut self, name: &str, dtype: DType, shape: &[u64], role: TensorRole) -> Region {
        let name = if self.names.contains(name) {
            format!("{name}.{}'", self.names.len())
        } else {
            name.to_owned()
        };
        self.names.insert(name.clone());
        let shape = Some(shape.iter().map(|&dim| dim.into()).collect());
        self.builder.add_tensor(Tensor { name, dtype, shape, role })
    }

    fn core(&mut self, core: &Core) {
        let (recording, analysis) =
            (self.recording, Analysis::new(self.recording, self.slots, core));
        let has_loops = core.ops.iter().any(|op| recording.is_boundary(op));
        self.bases = std::array::from_fn(|_| {
            has_loops.then(|| self.builder.variable("count", Class::Scalar(DType::I64), None))
        });
        self.bases.into_iter().flatten().for_each(|base| self.builder.assign(base, 0));
        for run in core.ops.split_inclusive(|op| recording.is_boundary(op)) {
            match run.split_last().filter(|(last, _)| recording.is_boundary(last)) {
                Some((boundary, ops)) => {
                    self.run(&analysis, ops, true);
                    self.boundary(boundary);
                }
                None => self.run(&analysis, run, false),
            }
        }
    }

    fn boundary(&mut self, op: &Op) {
        self.builder.set_site(self.site(op.site));
        match self.recording.template(op).action {
            Action::Loop(header) => {
                let is_first = self.builder.variable("first", Class::Scalar(DType::Bool), None);
                self.builder.assign(is_first, true);
                if header.counting.is_none() {
                    self.builder.assign(VarId(header.counter), term(header.start));
                }
                self.loops.push(OpenLoop { header, outer: self.builder.open(), is_first });
            }
            Action::End { next } => {
                let OpenLoop { header: Loop { counter, start, counting }, outer, is_first } =
                    self.loops.pop().expect("loops are balanced");
                self.builder.assign(is_first, false);
                if counting.is_none() {
                    self.builder.assign(VarId(counter), term(next.unwrap_or(Term::Constant(0))));
                }
                let body = self.builder.close(outer);
                self.builder.push(match counting {
                    Some((stop, step)) => Statement::For {
                        var: VarId(counter),
                        start: term(start),
                        end: term(stop),
                        step: term(step),
                        body,
                    },
                    None => Statement::While(
                        term(Term::Register([counter])).compare(CompareOp::Ne, 0),
                        body,
                    ),
                });
            }
            _ => unreachable!("a run ends at one end of a loop"),
        }
    }

    /// Writes a basic block. If it `drains`, the sequencers then wait for all of it.
    fn run(&mut self, analysis: &Analysis, ops: &[Op], drains: bool) {
        let recording = self.recording;
        let starts = |op: &Op| {
            recording.template(op).is_matmul() && self.started.insert(op.operands[0].tensor)
        };
        let starts: Vec<bool> = ops.iter().map(starts).collect();
        let mut graph = analysis.graph(ops, |at| starts[at]);
        let choices: Vec<_> = ops.iter().map(|op| self.engines.choices(op)).collect();
        let slack = recording.policies.transfer_slack;
        let eager = schedule(&graph, &choices, slack);
        graph.add_waits(prefetch::delays(recording, ops, &graph, &eager, self.signalling));
        let order = schedule(&graph, &choices, slack);
        let waits = semaphores::waits(&graph, &order);

        let (mut signals, mut lasts) = (vec![false; order.len()], [None; Stream::COUNT]);
        waits.iter().flatten().for_each(|&entry| signals[entry as usize] = true);
        for (entry, &Entry { op: at, choice, .. }) in order.iter().enumerate() {
            let is_arithmetic =
                matches!(recording.template(&ops[at as usize]).action, Action::Compute { .. });
            if drains && !is_arithmetic {
                lasts[choice.stream as usize] = Some(entry);
            }
        }
        lasts.iter().flatten().for_each(|&entry| signals[entry] = true);

        let (mut counts, mut values) = ([0u64; Stream::COUNT], Vec::with_capacity(order.len()));
        for (entry, &Entry { op: at, choice, .. }) in order.iter().enumerate() {
            let (op, stream) = (&ops[at as usize], choice.stream);
            self.builder.set_site(self.site(op.site));
            for &earlier in &waits[entry] {
                self.wait(
                    choice.engine,
                    order[earlier as usize].choice.stream,
                    values[earlier as usize],
                );
            }
            self.operation(op, choice, starts[at as usize]);
            if stream.transfers() {
                counts[stream as usize] += TRANSFER_INCREMENT;
            } else if signals[entry] {
                counts[stream as usize] += 1;
                self.builder.issue(SemInc::issue().engine(choice.engine).id(stream as u8));
            }
            values.push(counts[stream as usize]);
        }
        for entry in lasts.into_iter().flatten() {
            let stream = order[entry].choice.stream;
            self.wait(Pipe::S, stream, values[entry]);
            let base = self.bases[stream as usize].expect("code with loops counts in variables");
            self.builder.assign(base, Expr::read(DType::I64, base) + values[entry]);
        }
    }

    fn wait(&mut self, engine: Pipe, stream: Stream, value: u64) {
        let value = self.bases[stream as usize]
            .map_or(value.into(), |base| Expr::read(DType::I64, base) + value);
        self.builder.issue(SemWait::issue().engine(engine).id(stream as u8).value(value));
    }

    fn operation(&mut self, op: &Op, choice: Choice, starts_sum: bool) {
        let template = self.recording.template(op);
        let element = |this: &mut Self| {
            (
                this.pointer(&op.operands[0], &template.views[0]),
                this.recording.layout(&op.operands[0]).dtype(),
            )
        };
        match template.action {
            Action::Issue(ref prototype) => {
                let issue = self.instruction(op, prototype, choice, starts_sum);
                self.builder.issue(issue);
            }
            Action::Compute { result, op, left, right, wraps } => {
                let value = match op {
                    Operator::Binary(op) => term(left).binary(op, term(right)),
                    Operator::Compare(op) => term(left).compare(op, term(right)),
                };
                let value = if wraps { value.cast(DType::I32) } else { value };
                self.builder.assign(VarId(result), value);
            }
            Action::Load { result } => {
                let (pointer, dtype) = element(self);
                self.builder.assign(VarId(result), Expr::load(dtype, pointer, Caching::Bypass));
            }
            Action::Store { value } => {
                let (pointer, dtype) = element(self);
                self.builder.push(Statement::Store {
                    pointer,
                    value: term(value).cast(dtype),
                    caching: Caching::Bypass,
                });
            }
            Action::Nothing | Action::Loop(_) | Action::End { .. } => {
                unreachable!("runs hold none of these")
            }
        }
    }

    fn instruction(
        &mut self,
        op: &Op,
        prototype: &Prototype,
        choice: Choice,
        starts_sum: bool,
    ) -> Issue {
        let fields = prototype.opcode.schema().fields.iter().zip(&prototype.constants);
        let arguments = fields.map(|(field, constant)| match (field.name, field.kind, *constant) {
            ("engine", ..) => Some(choice.engine.into()),
            ("dge", ..) => choice.dge.map(Argument::from),
            ("semaphore", ..) => Some((choice.stream as u8).into()),
            ("fresh", ..) => starts_sum.then(|| self.is_first_turn(op.operands[0].tensor).into()),
            (_, OperandKind::Real | OperandKind::Source, Some(bits)) => {
                Some(Real(f64::from_bits(bits as u64)).into())
            }
            (_, OperandKind::Switch, Some(value)) => Some((value != 0).into()),
            (_, OperandKind::Ramp, Some(offset)) => prototype.ramp.map(|ramp| ramp.at(offset)),
            (.., constant) => constant.map(Argument::from),
        });
        let mut arguments: Vec<Option<Argument>> = arguments.collect();
        for (operand, view) in op.operands.iter().zip(&self.recording.template(op).views) {
            if let Some(position) = view.position {
                arguments[position] =
                    Some(self.recording.layout(operand).at(self.pointer(operand, view)));
            }
        }
        Issue::new(prototype.opcode, arguments)
    }

    /// Whether every loop that `tensor` lives through is in its first turn.
    fn is_first_turn(&self, tensor: TensorId) -> Expr {
        let flags = self
            .loops
            .iter()
            .skip(self.recording.kind(tensor).depth)
            .map(|it| Expr::read(DType::Bool, it.is_first));
        flags.reduce(|all, flag| all.binary(BinaryOp::And, flag)).unwrap_or(true.into())
    }

    fn pointer(&mut self, operand: &Operand, view: &ViewField) -> Expr {
        let kind = self.recording.kind(operand.tensor);
        let within =
            operand.partition.clamp(-1 << 16, 1 << 16) * PARTITION_PITCH as i64 + operand.byte;
        let (region, base) = match (operand.slot, kind.spilled_at.zip(self.spills)) {
            (Some(slot), _) if (slot as usize) < limits::REGIONS => {
                (Region::Buffer(slot as u16), 0)
            }
            (Some(slot), _) => {
                let (partition, byte) = self.slots[slot].address;
                (Region::Memory(kind.space), partition * PARTITION_PITCH as i64 + byte)
            }
            (None, Some((at, spills))) => (spills, at as i64),
            (None, None) => (self.workspace(operand.tensor), 0),
        };
        let pointer = region.at(base + within);
        view.offset
            .into_iter()
            .fold(pointer, |pointer, register| pointer + term(Term::Register([register])))
    }

    /// A tensor in HBM that is no argument is declared when it is first used.
    fn workspace(&mut self, tensor: TensorId) -> Region {
        let kind = self.recording.kind(tensor);
        debug_assert_eq!(kind.space, Space::Gm, "every tensor on chip has a slot");
        self.hbm.get(&tensor).copied().unwrap_or_else(|| {
            let region =
                self.add_tensor(&kind.name, kind.dtype, &kind.shape, TensorRole::Workspace);
            self.hbm.insert(tensor, region);
            region
        })
    }
}
