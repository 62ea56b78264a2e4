//! Which regions a program writes, and which hold data that *controls* it: data on which an address
//! or a branch depends. A run without values computes only that data.
//!
//! The analysis ignores the order of statements, so it can only err toward too much: a region that
//! it leaves out is certainly unwritten, or certainly does not control.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::instr::{Issue, Opcode, OperandKind, Role};
use tiletime_isa::recording::{Entry, Recording, Tape};
use tiletime_isa::simd::{ArgClass, Load, SimdArg, SimdOp, SimdStmt, Store};
use tiletime_isa::{Action, Caching, Expr, Named, Node, Program, Region, Space, Stmt, VarId};

use super::Regions;
use crate::code::{divides_integers, needs_guard};
use crate::launch::Storage;

/// The results of the analysis.
#[derive(Clone, Debug)]
pub(crate) struct Dataflow {
    read: BTreeSet<Region>,
    written: BTreeSet<Region>,
    controlling: BTreeSet<Holder>,
    controlling_unknown: BTreeSet<Region>,
    /// For each tensor, whether any bytes of its storage are written.
    shared: Vec<bool>,
    /// For each vector function, whether it can touch such a tensor.
    sharing_functions: Vec<bool>,
    /// Whether any load is a poll.
    pub polls: bool,
}

/// Something that holds data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Region(Region),
    Var(VarId),
    /// The values that a vector function loads or stores, by its index.
    Function(usize),
    /// What a core keeps between instructions: accumulators, generators, tiles in flight.
    Engines,
}

impl Dataflow {
    pub fn new(program: &Program, regions: &Regions, storages: &[Storage]) -> Dataflow {
        let mut graph = Graph::new(program, regions);
        program.cores.iter().for_each(|core| graph.block(&core.body, None));
        let controlling = graph.controlling();
        let unknown =
            regions.views.iter().enumerate().filter(|(_, view)| storages[view.storage].unknown);
        let unknown = unknown.map(|(index, _)| Region::Tensor(index as u16));
        let controlling_unknown =
            unknown.filter(|&tensor| controlling.contains(&Holder::Region(tensor))).collect();
        let is_written = |tensor| graph.aliases(tensor).any(|it| graph.written.contains(&it));
        let shared = (0..).map(Region::Tensor).take(regions.views.len()).map(is_written).collect();
        let Graph { read, written, reached, polls, .. } = graph;
        let sharing_functions = Vec::new();
        let flow = Dataflow {
            read,
            written,
            controlling,
            controlling_unknown,
            shared,
            sharing_functions,
            polls,
        };
        let shares = |reached: &BTreeSet<Region>| reached.iter().any(|&it| flow.is_shared(it));
        Dataflow { sharing_functions: reached.iter().map(shares).collect(), ..flow }
    }

    /// Adds what a recording writes. Nothing controls a recording.
    pub fn with(mut self, recording: Option<&Recording>) -> Dataflow {
        let tapes = recording.into_iter().flat_map(|recording| recording.tapes.values());
        for entry in tapes.flat_map(Tape::iter) {
            entry.for_each_destination(|region| _ = self.written.insert(region));
            self.polls |= matches!(entry, Entry::Access(it) if it.caching == Caching::Poll);
        }
        self
    }

    pub fn is_read(&self, region: Region) -> bool {
        self.read.contains(&region)
    }

    pub fn is_written(&self, region: Region) -> bool {
        self.written.contains(&region)
    }

    /// Whether `region` is a tensor through which one block could see what another does.
    #[inline]
    pub fn is_shared(&self, region: Region) -> bool {
        matches!(region, Region::Tensor(index) if self.shared.get(usize::from(index)) == Some(&true))
    }

    /// Whether a vector function can touch such a tensor.
    #[inline]
    pub fn function_shares(&self, index: usize) -> bool {
        self.sharing_functions[index]
    }

    /// Whether the contents of `region` can decide an address or a branch.
    pub fn controls(&self, region: Region) -> bool {
        self.controlling.contains(&Holder::Region(region))
    }

    /// Whether the values that a vector function loads or stores can.
    pub fn function_controls(&self, index: usize) -> bool {
        self.controlling.contains(&Holder::Function(index))
    }

    /// Whether what a core's engines keep between instructions can.
    pub fn engine_state_controls(&self) -> bool {
        self.controlling.contains(&Holder::Engines)
    }

    #[inline]
    pub fn controls_with_unknown_data(&self, region: Region) -> bool {
        !self.controlling_unknown.is_empty() && self.controlling_unknown.contains(&region)
    }
}

struct Graph<'a> {
    regions: &'a Regions,
    everything: BTreeSet<Region>,
    points_to: BTreeMap<VarId, BTreeSet<Region>>,
    /// What each holder's data is computed from.
    sources: BTreeMap<Holder, BTreeSet<Holder>>,
    /// The holders that decide an address or a branch directly.
    roots: Vec<Holder>,
    read: BTreeSet<Region>,
    written: BTreeSet<Region>,
    /// The regions that each vector function can touch.
    reached: Vec<BTreeSet<Region>>,
    polls: bool,
}

impl<'a> Graph<'a> {
    fn new(program: &Program, regions: &'a Regions) -> Self {
        let tensors = (0..regions.tensors.len()).map(|index| Region::Tensor(index as u16));
        let buffers = (0..regions.buffers.len()).map(|index| Region::Buffer(index as u16));
        let memories = Space::ALL.iter().copied().map(Region::Memory);
        let mut graph = Graph {
            regions,
            everything: tensors.chain(buffers).chain(memories).collect(),
            points_to: BTreeMap::new(),
            sources: BTreeMap::new(),
            roots: Vec::new(),
            read: BTreeSet::new(),
            written: BTreeSet::new(),
            reached: Vec::new(),
            polls: false,
        };
        while graph.spread_pointers(program) {}
        graph
    }

    /// The roots, and all that their data is computed from.
    fn controlling(&self) -> BTreeSet<Holder> {
        let (mut controlling, mut read, mut pending) =
            (BTreeSet::new(), BTreeSet::new(), self.roots.clone());
        while let Some(holder) = pending.pop() {
            if !read.insert(holder) {
                continue;
            }
            // Any write to a region's bytes counts, under whatever name it is made.
            let written: Vec<Holder> = match holder {
                Holder::Region(region) => self.aliases(region).map(Holder::Region).collect(),
                _ => vec![holder],
            };
            for holder in written.into_iter().filter(|&holder| controlling.insert(holder)) {
                pending.extend(self.sources.get(&holder).into_iter().flatten());
            }
        }
        controlling
    }

    /// One pass over the assignments; true if some variable gained a region.
    fn spread_pointers(&mut self, program: &Program) -> bool {
        let mut grew = false;
        for core in &program.cores {
            Stmt::walk(&core.body, &mut |stmt| {
                let (var, value) = match &stmt.action {
                    Action::Assign(place, value) => (place.var, value),
                    Action::For { var, start, .. } => (*var, start),
                    _ => return,
                };
                for region in self.bases(value) {
                    grew |= self.points_to.entry(var).or_default().insert(region);
                }
            });
        }
        grew
    }

    fn bases(&self, expr: &Expr) -> BTreeSet<Region> {
        match &expr.node {
            Node::Base(region) => [*region].into(),
            Node::Read(place) => self.points_to.get(&place.var).cloned().unwrap_or_default(),
            Node::Load(..) => BTreeSet::new(),
            _ => expr.operands().iter().flat_map(|operand| self.bases(operand)).collect(),
        }
    }

    /// The regions that `pointer` may point into: any, if it came out of memory.
    fn targets(&self, pointer: &Expr) -> BTreeSet<Region> {
        let bases = self.bases(pointer);
        if bases.is_empty() && pointer.as_int() != Some(0) {
            self.everything.clone()
        } else {
            bases
        }
    }

    /// The regions that share bytes with `region`.
    fn aliases(&self, region: Region) -> impl Iterator<Item = Region> {
        let regions = self.regions;
        let space = move |region| match region {
            Region::Memory(space) => Some(space),
            _ => regions.extent(region).map(|extent| extent.space),
        };
        self.everything.iter().copied().filter(move |&other| match (region, other) {
            (Region::Tensor(a), Region::Tensor(b)) => {
                regions.views[usize::from(a)].storage == regions.views[usize::from(b)].storage
            }
            _ => {
                let both = regions.extent(region).zip(regions.extent(other));
                let meet = both.is_none_or(|(a, b)| {
                    let (a, b) = (a.columns(), b.columns());
                    a.start < b.end && b.start < a.end
                });
                meet && space(region) == space(other) && space(region) != Some(Space::Gm)
            }
        })
    }

    /// Notes an access through `pointer`, and returns the regions that it may touch.
    fn reach(&mut self, pointer: &Expr, function: Option<Holder>) -> BTreeSet<Region> {
        self.control(pointer, function);
        let targets = self.targets(pointer);
        if let Some(Holder::Function(index)) = function {
            self.reached[index].extend(&targets);
        }
        targets
    }

    fn read_through(&mut self, pointer: &Expr, function: Option<Holder>) -> Vec<Holder> {
        let targets = self.reach(pointer, function);
        self.read.extend(&targets);
        targets.into_iter().map(Holder::Region).chain(function).collect()
    }

    fn write_through(&mut self, pointer: &Expr, mut inputs: Vec<Holder>, function: Option<Holder>) {
        inputs.extend(function);
        for region in self.reach(pointer, function) {
            self.written.insert(region);
            self.flow(Holder::Region(region), &inputs);
        }
    }

    fn flow(&mut self, into: Holder, inputs: &[Holder]) {
        self.sources.entry(into).or_default().extend(inputs);
    }

    fn control(&mut self, expr: &Expr, function: Option<Holder>) {
        let inputs = self.inputs(expr, function);
        self.roots.extend(inputs);
    }

    /// What the value of `expr` is computed from.
    fn inputs(&mut self, expr: &Expr, function: Option<Holder>) -> Vec<Holder> {
        let operands = expr.operands();
        match &expr.node {
            Node::Load(pointer, caching) => {
                self.polls |= *caching == Caching::Poll;
                return self.read_through(pointer, function);
            }
            Node::Read(place) => {
                operands.iter().for_each(|index| self.control(index, function));
                return vec![Holder::Var(place.var)];
            }
            _ => {}
        }
        let mut inputs: Vec<_> = operands.iter().map(|each| self.inputs(each, function)).collect();
        if matches!(expr.node, Node::Select(_)) && operands[1..].iter().any(needs_guard) {
            self.roots.append(&mut inputs[0]);
        } else if divides_integers(expr) {
            self.roots.append(&mut inputs[1]);
        }
        inputs.concat()
    }

    fn all_inputs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        function: Option<Holder>,
    ) -> Vec<Holder> {
        exprs.into_iter().flat_map(|expr| self.inputs(expr, function)).collect()
    }

    fn block(&mut self, stmts: &[Stmt], function: Option<Holder>) {
        for stmt in stmts {
            let inputs = self.statement(stmt, function);
            for place in stmt.results() {
                place.index.iter().for_each(|index| self.control(index, function));
                self.flow(Holder::Var(place.var), &inputs);
            }
        }
    }

    /// Adds the statement's flows into memory, and returns what its results are computed from.
    fn statement(&mut self, stmt: &Stmt, function: Option<Holder>) -> Vec<Holder> {
        match &stmt.action {
            Action::Assign(..) | Action::Warp(_) => {
                return self.all_inputs(stmt.expressions(), function);
            }
            Action::Simd(simd) => return self.simd(simd, function),
            Action::Atomic(atomic) => {
                let inputs = self.all_inputs(stmt.expressions(), function);
                self.write_through(&atomic.pointer, inputs, function);
                return self.read_through(&atomic.pointer, function);
            }
            Action::Store { pointer, value, .. } => {
                let inputs = self.inputs(value, function);
                self.write_through(pointer, inputs, function);
            }
            Action::Issue(issue) => self.issue(issue),
            Action::Vector(vector) => {
                self.reached.push(BTreeSet::new());
                self.block(&vector.body, Some(Holder::Function(self.reached.len() - 1)));
            }
            _ => {
                stmt.expressions().into_iter().for_each(|expr| self.control(expr, function));
                stmt.bodies().into_iter().for_each(|body| self.block(body, function));
            }
        }
        Vec::new()
    }

    fn issue(&mut self, issue: &Issue) {
        let (mut inputs, mut destinations) = (Vec::new(), Vec::new());
        let schema = issue.opcode.schema();
        for (position, operand) in issue.operands.iter().enumerate() {
            let Some(operand) = operand else { continue };
            let kind = match (schema.fields[position].kind, issue.geometry(position)) {
                (OperandKind::View | OperandKind::Source, Some(_)) => OperandKind::Pointer,
                (OperandKind::Real | OperandKind::Source | OperandKind::Ramp, _) => {
                    OperandKind::Bits
                }
                (kind, _) => kind,
            };
            match kind {
                OperandKind::Pointer if schema.fields[position].role == Some(Role::Index) => {
                    let indices = self.read_through(operand, None);
                    self.roots.extend(indices);
                }
                OperandKind::Pointer if schema.fields[position].is_written() => {
                    destinations.push(operand)
                }
                OperandKind::Pointer => inputs.extend(self.read_through(operand, None)),
                OperandKind::Bits => inputs.extend(self.inputs(operand, None)),
                _ => self.control(operand, None),
            }
        }
        // A wait is a loop that branches on its word and its value.
        if issue.opcode == Opcode::WaitWord {
            self.roots.extend(&inputs);
        }
        if schema.uses_state(|position| issue.operands[position].is_some()) {
            self.flow(Holder::Engines, &inputs);
            inputs.push(Holder::Engines);
        }
        for pointer in destinations {
            self.write_through(pointer, inputs.clone(), None);
        }
    }

    fn simd(&mut self, simd: &SimdStmt, function: Option<Holder>) -> Vec<Holder> {
        let mut inputs: Vec<Holder> = simd.mask.iter().map(|mask| Holder::Var(mask.var)).collect();
        let mut pointers = Vec::new();
        for (arg, class) in simd.args.iter().zip(simd.op.signature().args) {
            match (arg, class) {
                (SimdArg::Register(place), _) => inputs.push(Holder::Var(place.var)),
                (SimdArg::Scalar(value), ArgClass::Pointer) => pointers.push(value),
                (SimdArg::Scalar(value), ArgClass::Count) => self.control(value, function),
                (SimdArg::Scalar(value), _) => inputs.extend(self.inputs(value, function)),
            }
        }
        let is_indexed = matches!(
            simd.op,
            SimdOp::Load(Load::Gather | Load::GatherBlocks) | SimdOp::Store(Store::Scatter)
        );
        if let Some(SimdArg::Register(indices)) = simd.args.last().filter(|_| is_indexed) {
            self.roots.extend(function.into_iter().chain([Holder::Var(indices.var)]));
        }
        for pointer in pointers {
            if simd.results.is_empty() {
                self.write_through(pointer, inputs.clone(), function);
            } else {
                inputs.extend(self.read_through(pointer, function));
            }
        }
        inputs
    }
}
