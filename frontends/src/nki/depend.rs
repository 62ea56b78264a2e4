//! What must follow what within a basic block.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use smallvec::smallvec;
use tiletime_isa::instr::neuron::ReduceCmd;
use tiletime_isa::instr::{Geometry, Opcode};
use tiletime_isa::{Code, Finding, Pipe, Space};

use super::place::Slots;
use super::recording::{Core, Edge, Op, Operand, Recording, TensorId};
use super::template::{Action, Coverage, Template};
use super::tracker::{Rect, Tracker};

/// One end of a dependency, by its position in the basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Dependence {
    pub op: u32,
    /// Whether the earlier one must be complete, rather than only issued.
    pub waits: bool,
}

/// Dependences for each operation of a basic block.
pub(super) struct Graph {
    starts: Vec<usize>,
    dependences: Vec<Dependence>,
}

impl Graph {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn of(&self, op: u32) -> &[Dependence] {
        &self.dependences[self.starts[op as usize]..self.starts[op as usize + 1]]
    }

    /// Makes the first operation of each pair wait for the second.
    pub fn add_waits(&mut self, mut pairs: Vec<(u32, u32)>) {
        pairs.sort_unstable();
        let mut pairs = pairs.into_iter().peekable();
        let mut grown = Graph { starts: vec![0], dependences: Vec::new() };
        for at in 0..self.len() as u32 {
            grown.dependences.extend_from_slice(self.of(at));
            while let Some((_, op)) = pairs.next_if(|&(waiter, _)| waiter == at) {
                grown.dependences.push(Dependence { op, waits: true });
            }
            grown.starts.push(grown.dependences.len());
        }
        *self = grown;
    }

    pub fn reversed(&self) -> Graph {
        let mut starts = vec![0; self.starts.len()];
        self.dependences.iter().for_each(|dependence| starts[dependence.op as usize + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (mut dependences, mut next) = (self.dependences.clone(), starts.clone());
        for op in 0..self.len() as u32 {
            for dependence in self.of(op) {
                dependences[next[dependence.op as usize]] = Dependence { op, ..*dependence };
                next[dependence.op as usize] += 1;
            }
        }
        Graph { starts, dependences }
    }
}

/// Something that operations read and write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    /// All the tensors there that have an address.
    Memory(Space),
    Tensor(TensorId),
    Register(u32),
    Accumulator(Pipe),
    Generators,
    /// Both cores must reach their barriers and swaps in one order.
    OtherCore,
}

const POINT: Rect = Rect { along: (0, 1), across: (0, 1) };

/// Finds the dependencies of one core's basic blocks.
pub(super) struct Analysis<'a> {
    recording: &'a Recording,
    slots: &'a Slots,
    /// The tensors in HBM that the core writes. The others order nothing.
    written: HashMap<TensorId, Rows>,
    /// The engines whose accumulator carries a value from one instruction to another.
    chained: HashSet<Pipe>,
    edges: HashMap<u32, Vec<Edge>>,
}

impl<'a> Analysis<'a> {
    pub fn new(recording: &'a Recording, slots: &'a Slots, core: &Core) -> Analysis<'a> {
        let (mut written, mut edges) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (operand, _) in
            core.ops.iter().flat_map(|op| recording.accesses(op)).filter(|(_, writes)| *writes)
        {
            let kind = recording.kind(operand.tensor);
            if kind.space == Space::Gm {
                written
                    .entry(operand.tensor)
                    .or_insert_with(|| Rows::like(recording.layout(operand), kind.bytes));
            }
        }
        core.edges.iter().for_each(|edge| edges.entry(edge.later).or_default().push(*edge));
        let uses = recording.templates.iter().filter_map(accumulator_use);
        let carried =
            uses.filter(|(_, command)| matches!(command, ReduceCmd::Reduce | ReduceCmd::Idle));
        Analysis {
            recording,
            slots,
            written,
            chained: carried.map(|(engine, _)| engine).collect(),
            edges,
        }
    }

    /// What each operation follows. `restarts` says which matmuls may begin their PSUM tensor anew.
    pub fn graph(&self, ops: &[Op], restarts: impl Fn(usize) -> bool) -> Graph {
        let mut trackers: HashMap<Resource, Tracker> = HashMap::new();
        let ids = ops.iter().zip(0..).filter(|_| !self.edges.is_empty());
        let positions: HashMap<u32, u32> = ids.map(|(op, at)| (op.id, at)).collect();
        let (mut graph, mut found) =
            (Graph { starts: vec![0], dependences: Vec::new() }, Vec::new());
        for (op, at) in ops.iter().zip(0..) {
            self.resources(op, restarts(at as usize), |resource, rect, writes| {
                // Registers are read and written as an operation is issued.
                let waits = !matches!(resource, Resource::Register(_));
                trackers.entry(resource).or_default().access(rect, at, writes, |op| {
                    found.extend((op != at).then_some(Dependence { op, waits }));
                });
            });
            for edge in self.edges.get(&op.id).into_iter().flatten() {
                found.extend(
                    positions.get(&edge.earlier).map(|&op| Dependence { op, waits: edge.waits }),
                );
            }
            found.sort_unstable();
            found.dedup();
            graph.dependences.append(&mut found);
            graph.starts.push(graph.dependences.len());
        }
        graph
    }

    fn resources(&self, op: &Op, restarts: bool, mut touch: impl FnMut(Resource, Rect, bool)) {
        let template = self.recording.template(op);
        for (operand, view) in op.operands.iter().zip(&template.views) {
            let coverage = if restarts && view.writes { Coverage::Anywhere } else { view.coverage };
            self.locate(operand, coverage, |resource, rect| touch(resource, rect, view.writes));
        }
        template
            .registers_read()
            .for_each(|register| touch(Resource::Register(register), POINT, false));
        match &template.action {
            Action::Compute { result, .. } | Action::Load { result } => {
                touch(Resource::Register(*result), POINT, true)
            }
            Action::Issue(prototype) => match prototype.opcode {
                Opcode::SendRecv | Opcode::CoreBarrier => touch(Resource::OtherCore, POINT, true),
                Opcode::Random
                | Opcode::Dropout
                | Opcode::SetRandomState
                | Opcode::GetRandomState => {
                    touch(Resource::Generators, POINT, true);
                }
                _ => {}
            },
            _ => {}
        }
        if self.chained.is_empty()
            || template.prototype().is_none_or(|it| it.opcode == Opcode::DmaCopy)
        {
            return;
        }
        match accumulator_use(template) {
            Some((engine, _)) if self.chained.contains(&engine) => {
                touch(Resource::Accumulator(engine), POINT, true)
            }
            // Other work on Vector may destroy its accumulator, and so must not move into a chain.
            _ if !template.is_matmul() => touch(Resource::Accumulator(Pipe::Vector), POINT, false),
            _ => {}
        }
    }

    /// Accesses on chip are followed run by run, so that those which interleave do not depend on one another.
    fn locate(&self, operand: &Operand, coverage: Coverage, mut touch: impl FnMut(Resource, Rect)) {
        let (recording, is_exact) = (self.recording, coverage == Coverage::Pattern);
        let kind = recording.kind(operand.tensor);
        if kind.space == Space::Gm {
            if let Some(rows) = self.written.get(&operand.tensor) {
                let rect = if is_exact {
                    rows.rect(recording.layout(operand), operand.byte)
                } else {
                    rows.whole()
                };
                touch(Resource::Tensor(operand.tensor), rect);
            }
            return;
        }
        let runs = is_exact.then(|| recording.runs(operand)).flatten();
        for rect in runs.unwrap_or_else(|| smallvec![recording.coverage(operand, coverage)]) {
            match operand.slot.map(|slot| self.slots[slot].address).or(kind.address) {
                Some(address) => touch(Resource::Memory(kind.space), rect.moved(address)),
                None => touch(Resource::Tensor(operand.tensor), rect),
            }
        }
    }
}

fn accumulator_use(template: &Template) -> Option<(Pipe, ReduceCmd)> {
    let prototype = template.prototype()?;
    Some((prototype.choice("engine").unwrap_or(Pipe::Vector), prototype.choice("reduce")?))
}

/// A tensor in HBM as a matrix, whatever its shape: the one in which its first write is a tile.
pub(super) struct Rows {
    pitch: i64,
    count: i64,
    /// Whether more such tiles lie side by side than one above another.
    wide: bool,
}

impl Rows {
    pub fn like(layout: &Geometry, bytes: u64) -> Rows {
        let size = layout.element_bytes() as i64;
        let strides = layout.axes().iter().filter(|axis| axis.count > 1 && axis.stride > 1);
        let pitch =
            strides.map(|axis| i64::from(axis.stride) * size).next().unwrap_or(bytes as i64);
        let rows = Rows { pitch, count: (bytes as i64 + pitch - 1) / pitch, wide: false };
        let Rect { along, across } = rows.rect(layout, 0);
        Rows { wide: pitch / (across.1 - across.0) > rows.count / (along.1 - along.0), ..rows }
    }

    fn oriented(&self, rows: (i64, i64), columns: (i64, i64)) -> Rect {
        if self.wide {
            Rect { along: columns, across: rows }
        } else {
            Rect { along: rows, across: columns }
        }
    }

    fn whole(&self) -> Rect {
        self.oriented((0, self.count), (0, self.pitch))
    }

    pub fn rect(&self, layout: &Geometry, byte: i64) -> Rect {
        let (size, pitch) = (layout.element_bytes() as i64, self.pitch);
        let (row, column) = (byte.div_euclid(pitch), byte.rem_euclid(pitch));
        let (mut rows, mut columns) = ((row, row + 1), (column, column + size));
        for axis in layout.axes() {
            let (stride, steps) = (i64::from(axis.stride) * size, i64::from(axis.count) - 1);
            let (run, span) = if stride % pitch == 0 {
                (&mut rows, stride / pitch * steps)
            } else {
                (&mut columns, stride * steps)
            };
            *if span < 0 { &mut run.0 } else { &mut run.1 } += span;
        }
        if columns.0 < 0 || columns.1 > pitch {
            rows =
                (rows.0 + columns.0.div_euclid(pitch), rows.1 + (columns.1 - 1).div_euclid(pitch));
            columns = (0, pitch);
        }
        self.oriented(rows, columns)
    }
}

/// Moves operations behind the later ones that the kernel makes them wait for.
///
/// Placement follows the order of the operations, and must not give two a shared address in one
/// order when they are to run in the other.
pub(super) fn honour_waits(recording: &Recording, core: &mut Core) -> Result<(), Box<Finding>> {
    if core.edges.iter().all(|edge| edge.earlier < edge.later) {
        return Ok(());
    }
    let (unplaced, mut sorted) = (Slots::default(), Vec::with_capacity(core.ops.len()));
    let analysis = Analysis::new(recording, &unplaced, core);
    for run in core.ops.split_inclusive(|op| recording.is_boundary(op)) {
        let (ops, boundary) =
            run.split_at(run.len() - usize::from(recording.is_boundary(&run[run.len() - 1])));
        let graph = analysis.graph(ops, |_| false);
        let (followers, all) = (graph.reversed(), 0..ops.len() as u32);
        let mut pending: Vec<usize> = all.clone().map(|op| graph.of(op).len()).collect();
        let mut ready: BinaryHeap<_> =
            all.filter(|&op| pending[op as usize] == 0).map(Reverse).collect();
        while let Some(Reverse(op)) = ready.pop() {
            sorted.push(ops[op as usize].clone());
            for dependence in followers.of(op) {
                pending[dependence.op as usize] -= 1;
                ready.extend(
                    (pending[dependence.op as usize] == 0).then_some(Reverse(dependence.op)),
                );
            }
        }
        if let Some(stuck) = pending.iter().position(|&count| count > 0) {
            let blocker = graph
                .of(stuck as u32)
                .iter()
                .find(|dependence| pending[dependence.op as usize] > 0);
            return Err(impossible(
                recording,
                &ops[stuck],
                &ops[blocker.map_or(stuck, |dependence| dependence.op as usize)],
            ));
        }
        sorted.extend_from_slice(boundary);
    }
    let positions: HashMap<u32, usize> =
        sorted.iter().zip(0..).map(|(op, at)| (op.id, at)).collect();
    for edge in &core.edges {
        if let (Some(&later), Some(&earlier)) =
            (positions.get(&edge.later), positions.get(&edge.earlier))
            && later < earlier
        {
            return Err(impossible(recording, &sorted[later], &sorted[earlier]));
        }
    }
    core.ops = sorted;
    Ok(())
}

fn impossible(recording: &Recording, waiter: &Op, awaited: &Op) -> Box<Finding> {
    let finding = Finding::error(
        Code::Deadlock,
        "an instruction is made to wait for one that cannot come before it",
    )
    .at(recording.site(waiter.site), "this waits")
    .at(recording.site(awaited.site), "for this")
    .help("remove the edge from `with_schedule` or `depends_on` that closes the cycle");
    Box::new(finding)
}
