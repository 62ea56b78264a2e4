//! A recorded kernel: its tensors, and for each core a flat list of operations on them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use smallvec::SmallVec;
use tiletime_isa::instr::neuron::Dge;
use tiletime_isa::instr::{Geometry, View};
use tiletime_isa::{Address, Assumption, DType, Finding, PARTITION_PITCH, Site, Space};
use tiletime_models::neuron::Compiler;

use super::template::{Action, Coverage, Template};
use super::tracker::Rect;

/// An operand in more runs than this is followed only by its bounds.
const MOST_RUNS: usize = 64;

/// An index into [`Recording::tensors`].
pub(super) type TensorId = u32;

/// What the cores of a launch share.
pub(super) struct Recording {
    pub name: String,
    pub policies: Compiler,
    /// Whether the kernel is written for `neuronxcc.nki`.
    pub is_older_api: bool,
    /// Whether the API's compiler moves loads and other work out of loops.
    pub hoists_loads: bool,
    /// How that compiler prefers to have descriptors built.
    pub descriptors: Dge,
    pub registers: u32,
    pub sites: Vec<Site>,
    pub kinds: Vec<Kind>,
    /// The kind of each tensor.
    pub tensors: Vec<u32>,
    /// The tensors that the launch is given, by their names there.
    pub arguments: Vec<(String, TensorId)>,
    /// Those of them that the kernel allocated and returns.
    pub outputs: Vec<TensorId>,
    pub layouts: Vec<Geometry>,
    /// The positions of the layouts that the compiler has added.
    pub added_layouts: HashMap<Geometry, u32>,
    pub templates: Vec<Template>,
    /// The size of the workspace that spills go to.
    pub spill_bytes: u64,
    /// What the Python package found while it recorded.
    pub warnings: Vec<Finding>,
    pub assumptions: Vec<Assumption>,
}

/// What the tensors have in common that one line allocates with one shape.
#[derive(Clone, Debug)]
pub(super) struct Kind {
    pub name: String,
    pub space: Space,
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// On chip, those in each partition.
    pub bytes: u64,
    /// The partition and byte that the kernel gave it.
    pub address: Option<(i64, i64)>,
    /// Where it lies in the spill workspace, if it does.
    pub spilled_at: Option<u64>,
    pub site: u32,
    /// The run-time loops around its allocation.
    pub depth: usize,
}

impl Kind {
    pub fn rows(&self) -> i64 {
        self.shape[0] as i64
    }

    /// Whether its address in `space` is ours to choose.
    pub fn is_automatic_in(&self, space: Space) -> bool {
        self.space == space && self.address.is_none()
    }
}

/// The code of one core.
#[derive(Default)]
pub(super) struct Core {
    pub ops: Vec<Op>,
    pub edges: Vec<Edge>,
    /// In the order in which they begin.
    pub loops: Vec<ParallelLoop>,
    /// The operations, by [`Op::id`] and in order, that start a sum or add to one.
    pub reductions: Vec<Range<u32>>,
}

/// An unrolled loop whose turns the kernel has declared independent.
#[derive(serde::Deserialize)]
pub(super) struct ParallelLoop {
    /// None for the instances of a grid.
    pub site: Option<u32>,
    /// The [`Op::id`] at which each turn begins, and then that at which the last ends.
    pub turns: Vec<u32>,
}

impl ParallelLoop {
    /// Whether `earlier` is in the loop, and in another turn than `later`.
    pub fn separates(&self, earlier: u32, later: u32) -> bool {
        let turn = |id| self.turns.partition_point(|&start| start <= id);
        (1..turn(later)).contains(&turn(earlier))
    }
}

impl Core {
    pub fn is_reduction(&self, op: &Op) -> bool {
        let next = self.reductions.partition_point(|ids| ids.end <= op.id);
        self.reductions.get(next).is_some_and(|ids| ids.contains(&op.id))
    }

    /// The operations at either end of an edge.
    pub fn ordered(&self) -> HashSet<u32> {
        self.edges.iter().flat_map(|edge| [edge.later, edge.earlier]).collect()
    }
}

/// An order that the kernel asks for, between operations named by [`Op::id`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub later: u32,
    pub earlier: u32,
    /// Whether `later` waits until `earlier` is complete, rather than only being issued after it.
    pub waits: bool,
}

/// An instruction, a register operation, or one end of a run-time loop.
#[derive(Clone, Debug)]
pub(super) struct Op {
    /// Its position in the recording, or [`Op::ADDED`].
    pub id: u32,
    pub template: u32,
    pub site: u32,
    /// One for each of its template's views.
    pub operands: SmallVec<[Operand; 3]>,
}

impl Op {
    /// The id of what the compiler adds.
    pub const ADDED: u32 = u32::MAX;
}

/// An access pattern in a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub tensor: TensorId,
    pub layout: u32,
    /// Where an on-chip tensor lies at this point, once it is placed.
    pub slot: Option<u32>,
    /// Counted from the tensor's first; 0 in HBM.
    pub partition: i64,
    /// Counted from the tensor's first.
    pub byte: i64,
}

impl Recording {
    pub fn kind(&self, tensor: TensorId) -> &Kind {
        &self.kinds[self.tensors[tensor as usize] as usize]
    }

    pub fn template(&self, op: &Op) -> &Template {
        &self.templates[op.template as usize]
    }

    pub fn layout(&self, operand: &Operand) -> &Geometry {
        &self.layouts[operand.layout as usize]
    }

    /// The position of a layout that the compiler needs.
    pub fn add_layout(&mut self, layout: Geometry) -> u32 {
        *self.added_layouts.entry(layout).or_insert_with(|| {
            self.layouts.push(layout);
            self.layouts.len() as u32 - 1
        })
    }

    pub fn site(&self, site: u32) -> Option<&Site> {
        self.sites.get(site as usize)
    }

    /// Each operand of `op`, and whether it is written.
    pub fn accesses<'a>(&'a self, op: &'a Op) -> impl Iterator<Item = (&'a Operand, bool)> {
        op.operands.iter().zip(self.template(op).views.iter().map(|view| view.writes))
    }

    /// Whether `op` begins or ends a run-time loop, and so a basic block.
    pub fn is_boundary(&self, op: &Op) -> bool {
        matches!(self.template(op).action, Action::Loop(_) | Action::End { .. })
    }

    /// Whether two operands in one tensor, or in tensors placed by hand, have a byte in common.
    pub fn share_bytes(&self, a: &Operand, b: &Operand) -> bool {
        let bytes = |operand: &Operand| {
            let kind = self.kind(operand.tensor);
            let (partition, byte) = kind.address.unwrap_or_default();
            let row = (partition + operand.partition).clamp(0, 1 << 16) * PARTITION_PITCH as i64;
            let at = Address::in_memory(kind.space, row + byte + operand.byte);
            let (first, pattern) = View { at, geometry: *self.layout(operand) }.bytes();
            (first.at.max(0) as u64, pattern)
        };
        let ((a_at, a_bytes), (b_at, b_bytes)) = (bytes(a), bytes(b));
        a_bytes.common_byte(a_at, &b_bytes, b_at).is_some()
    }

    /// Exactly the bytes of an on-chip operand, unless they lie in too many runs.
    pub fn runs(&self, operand: &Operand) -> Option<SmallVec<[Rect; 1]>> {
        let layout = self.layout(operand);
        let (size, run) = (layout.element_bytes() as i64, layout.run_len());
        if layout.row_len() / run > MOST_RUNS {
            return None;
        }
        let (mut starts, mut inner) = (SmallVec::<[i64; 1]>::from_buf([operand.byte]), 1);
        for axis in layout.free().iter().rev() {
            inner *= axis.count as usize;
            if inner > run {
                let step = i64::from(axis.stride) * size;
                let along =
                    |start: i64| (0..i64::from(axis.count)).map(move |at| start + at * step);
                starts = starts.into_iter().flat_map(along).collect();
            }
        }
        let across = (operand.partition, operand.partition + layout.rows() as i64);
        Some(
            starts
                .into_iter()
                .map(|it| Rect { along: (it, it + run as i64 * size), across })
                .collect(),
        )
    }

    /// The bytes and partitions of its tensor that an on-chip operand may touch.
    pub fn coverage(&self, operand: &Operand, coverage: Coverage) -> Rect {
        let (kind, layout) = (self.kind(operand.tensor), self.layout(operand));
        let whole = Rect { along: (0, kind.bytes as i64), across: (0, kind.rows()) };
        let size = layout.element_bytes() as i64;
        let (mut first, mut end) = (operand.byte, operand.byte + size);
        for axis in layout.free() {
            let span = i64::from(axis.stride) * (i64::from(axis.count) - 1) * size;
            *if span < 0 { &mut first } else { &mut end } += span;
        }
        let rows = (operand.partition, operand.partition + layout.rows() as i64);
        match coverage {
            Coverage::Pattern => Rect { along: (first, end), across: rows },
            Coverage::Quadrants => {
                Rect { along: (first, end), across: (rows.0, rows.1.max(kind.rows())) }
            }
            Coverage::Anywhere => whole,
        }
    }
}
