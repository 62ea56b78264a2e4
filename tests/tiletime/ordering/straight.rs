//! Turns a program without control flow, or a recording, into the oracle's lists of ops.

use tiletime::Chip;
use tiletime::isa::instr::{Access, AccessKind, Footprint, Instr, Issue};
use tiletime::isa::recording::{Entry, Recording};
use tiletime::isa::{
    Action, Address, Builtin, Expr, Node, Pattern, Pipe, Program, Region, Resolver, Space, Stmt,
};

use super::oracle::{Core, Op};

struct OnCore<'a> {
    program: &'a Program,
    chip: &'a Chip,
    block: u32,
    sub: u8,
}

impl Resolver for OnCore<'_> {
    fn resolve(&self, pointer: i64) -> Option<Address> {
        let (region, offset) = Region::split(pointer)?;
        let (space, start) = match region {
            Region::Memory(space) => (space, 0),
            Region::Tensor(_) => (Space::Gm, 0),
            Region::Buffer(index) => {
                let buffer = &self.program.buffers[usize::from(index)];
                (buffer.space, self.value(&buffer.address))
            }
        };
        Some(Address {
            space,
            sub: if space == Space::Ub { self.sub } else { 0 },
            region,
            at: start + offset,
        })
    }
}

impl OnCore<'_> {
    fn value(&self, expr: &Expr) -> i64 {
        match expr.node {
            Node::Builtin(Builtin::Block) => self.block.into(),
            Node::Builtin(Builtin::SubBlock) => self.sub.into(),
            _ => {
                let operand = |at: usize| {
                    expr.operands().get(at).map_or(0, |operand| self.value(operand) as u64)
                };
                expr.apply(std::array::from_fn(operand)).unwrap() as i64
            }
        }
    }

    fn scalar_access(&self, kind: AccessKind, pointer: &Expr, value: &Expr) -> Vec<Access> {
        let address = self.resolve(self.value(pointer)).unwrap();
        vec![Access { kind, address, pattern: Pattern::run(value.dtype.bytes_for(1)) }]
    }

    fn instruction(&self, issue: &Issue, line: u32) -> Op {
        let mut operands = issue.operands.iter().zip(issue.opcode.schema().fields);
        let raw = || {
            let (operand, field) = operands.next().unwrap();
            operand.as_ref().map_or_else(|| field.default.unwrap(), |operand| self.value(operand))
        };
        self.placed(Instr::decode(issue.opcode, raw, &issue.geometries, self).unwrap(), line)
    }

    fn entry(&self, entry: Entry) -> Option<Op> {
        let line = |site| self.program.site(site).map_or(0, |site| site.line);
        let access = |kind, pointer, pattern| Access {
            kind,
            address: self.resolve(pointer).unwrap(),
            pattern,
        };
        Some(match entry {
            Entry::Issue(issued) => {
                let mut operands = issued.operands.iter();
                let instr = Instr::decode(
                    issued.opcode,
                    || *operands.next().unwrap(),
                    &issued.geometries,
                    self,
                );
                self.placed(instr.unwrap(), line(issued.site))
            }
            Entry::Access(made) => {
                let accesses =
                    vec![access(made.kind, made.pointer, Pattern::run(made.dtype.bytes_for(1)))];
                Op { pipe: Pipe::S, instr: None, accesses, line: line(made.site) }
            }
            Entry::Function(function) => {
                let accesses = function
                    .accesses
                    .into_iter()
                    .map(|made| access(made.kind, made.pointer, made.pattern));
                Op {
                    pipe: Pipe::V,
                    instr: None,
                    accesses: accesses.collect(),
                    line: line(function.site),
                }
            }
            _ => return None,
        })
    }

    fn placed(&self, instr: Instr, line: u32) -> Op {
        let mut footprint = Footprint::default();
        instr.footprint(&mut footprint);
        let pipe = match &instr {
            Instr::SetFlag(op) => op.from,
            Instr::WaitFlag(op) => op.to,
            Instr::Barrier(op) => op.pipe,
            Instr::GetBuffer(op) => op.pipe,
            Instr::ReleaseBuffer(op) => op.pipe,
            Instr::SemInc(op) => op.engine,
            Instr::SemWait(op) => op.engine,
            Instr::CoreBarrier(op) => op.engine,
            Instr::DmaCopy(op) => match op.engine {
                Pipe::Scalar => Pipe::DmaScalar,
                Pipe::GpSimd => Pipe::DmaGpSimd,
                _ => Pipe::Dma,
            },
            Instr::SetCross(op) => op.pipe,
            Instr::WaitCross(op) if !self.chip.sync.cross_wait_stops_dispatch => op.pipe,
            _ => self.chip.place(&instr, &footprint).map_or(Pipe::S, |placement| placement.pipe),
        };
        Op { pipe, instr: Some(instr), accesses: footprint.to_vec(), line }
    }

    fn ops(&self, body: &[Stmt], ops: &mut Vec<Op>) {
        for stmt in body {
            let line = self.program.site(stmt.site).map_or(0, |site| site.line);
            let on_scalar_unit = |accesses| Op { pipe: Pipe::S, instr: None, accesses, line };
            match &stmt.action {
                Action::Issue(issue) => ops.push(self.instruction(issue, line)),
                Action::Store { pointer, value, .. } => {
                    ops.push(on_scalar_unit(self.scalar_access(AccessKind::Write, pointer, value)))
                }
                Action::Assign(_, value @ Expr { node: Node::Load(pointer, _), .. }) => {
                    ops.push(on_scalar_unit(self.scalar_access(AccessKind::Read, pointer, value)));
                }
                other => panic!("the oracle does not read {other:?}"),
            }
        }
    }
}

/// Every core of every block.
pub fn cores(program: &Program, chip: &Chip) -> Vec<Core> {
    let mut cores = Vec::new();
    for block in 0..program.evaluate(&program.blocks, &|_| None).unwrap() as u32 {
        for code in &program.cores {
            for sub in 0..code.count {
                let mut ops = Vec::new();
                OnCore { program, chip, block, sub }.ops(&code.body, &mut ops);
                cores.push(Core { block, kind: code.kind, sub, ops });
            }
        }
    }
    cores
}

/// Every core that has a tape.
pub fn recorded_cores(recording: &Recording, chip: &Chip) -> Vec<Core> {
    let cores = recording.tapes.iter().map(|(id, tape)| {
        let core = OnCore { program: &recording.head.program, chip, block: id.block, sub: id.sub };
        let ops = tape.iter().filter_map(|entry| core.entry(entry)).collect();
        Core { block: id.block, kind: id.kind, sub: id.sub, ops }
    });
    cores.collect()
}
