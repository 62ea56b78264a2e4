//! The vector instructions that work from UB to UB, lane by lane.

use tiletime_isa::instr::{
    AccessKind, BLOCK_BYTES, Footprint, Instr, Shape, Stream, VectorBinaryOp, VectorCompress,
    VectorGather, VectorReduce, VectorScalarOp, VectorUnaryOp, VectorWork,
};
use tiletime_isa::num::{self, MathFunction};
use tiletime_isa::{DType, Named};

use crate::ascend::simd::lineage::{binary_math, fold_math};
use crate::ascend::values::vector::{binary_function, kept_places, scalar_function};
use crate::observe::lineage::Source::{Control, Number, Value};
use crate::observe::lineage::{Cell, Links, Math, Operation, Rule, Source};

const BLOCK_BITS: usize = 8 * BLOCK_BYTES as usize;

/// The rule of an instruction that is about to change `ub`.
pub(super) fn rule(instr: Instr, work: VectorWork, ub: &[u8]) -> impl Rule + use<> {
    let routing = match &instr {
        Instr::VectorSelect(_) | Instr::VectorGather(_) => Some(&work.streams[1]),
        Instr::VectorCompress(_) => work.streams.iter().find(|stream| stream.routes),
        _ => None,
    };
    let mut routed = Footprint::default();
    routing.iter().for_each(|stream| stream.touch_from(0, &work.walk, &mut routed));
    let end = routed.iter().map(|it| it.address.at as usize + it.pattern.span() as usize).max();
    let routes =
        routing.zip(end).map_or(&[][..], |(it, end)| &ub[it.address.at as usize..end]).to_vec();
    move |links: &mut dyn Links| Lanes { instr: &instr, work: &work, routes: &routes }.link(links)
}

struct Lanes<'a> {
    instr: &'a Instr,
    work: &'a VectorWork,
    /// The bits or offsets by which it chooses its sources.
    routes: &'a [u8],
}

/// The first byte of a repeat.
fn start(stream: &Stream, repeat: u32, dtype: DType) -> Cell {
    Cell::at(stream.address.offset((u64::from(repeat) * stream.repeat_step) as i64), dtype)
}

fn lane(stream: &Stream, repeat: u32, lane: usize, dtype: DType) -> Cell {
    let first = start(stream, repeat, dtype);
    match stream.shape {
        Shape::Lanes { bits } => {
            let bit = lane * bits as usize;
            first.skip_bits(bit / BLOCK_BITS * 8 * stream.step as usize + bit % BLOCK_BITS)
        }
        Shape::Packed { bits: 1, .. } => first.flag().nth(lane),
        _ => first.nth(lane),
    }
}

impl Lanes<'_> {
    /// The operation, the types of its sources and its results, and the number that it carries.
    fn signature(&self) -> (Operation, [DType; 2], Option<f64>) {
        use {VectorBinaryOp as Binary, VectorUnaryOp as Unary};
        let (own, mut name) = (self.work.dtype, self.work.name);
        let (math, dtype, number) = match self.instr {
            Instr::VectorUnary(op) => match op.op {
                Unary::Copy => (Math::Copy, own, None),
                Unary::Exp | Unary::Sqrt | Unary::Rsqrt | Unary::Rec => (Math::NonZero, own, None),
                _ => (Math::Other, op.dtype, None),
            },
            Instr::VectorBinary(op) => match op.op {
                Binary::AddRelu | Binary::SubRelu | Binary::MaddRelu => (Math::Other, own, None),
                _ => (binary_function(op.op).map_or(Math::Fma, binary_math), op.dtype, None),
            },
            Instr::VectorScalar(op) => {
                (scalar_function(op.op).map_or(Math::Fma, binary_math), own, Some(op.value))
            }
            Instr::VectorConvert(op) if op.src_type != op.dst_type => (Math::Convert, own, None),
            Instr::VectorCompare(op) => (Math::Other, own, op.b.is_none().then_some(op.value)),
            Instr::VectorReduce(op) => (fold_math(op.op), own, None),
            Instr::VectorSelect(_) => (Math::Select, own, None),
            Instr::VectorMath(op) => {
                name = op.function.name();
                (library_math(op.function), own, None)
            }
            Instr::VectorConvert(_)
            | Instr::VectorSort(_)
            | Instr::VectorMerge(_)
            | Instr::VectorMergeLists(_) => (Math::Other, own, None),
            _ => (Math::Copy, own, None),
        };
        let number = number.map(|bits| num::decode(dtype, num::wrap(dtype, bits.0)));
        (Operation::new(name, math), [dtype, self.work.converts_to.unwrap_or(dtype)], number)
    }

    fn link(&self, links: &mut dyn Links) {
        let (VectorWork { walk, streams, .. }, mut footprint) = (self.work, Footprint::default());
        let (operation, types @ [dtype, _], number) = self.signature();
        // Lanes that are masked off are looked at too.
        let all = u128::MAX >> (u128::BITS - walk.lanes);
        streams[0].touch(0..walk.repeats, all, &mut footprint);
        self.work.footprint(&mut footprint);
        if !links.heeds_any(operation.math, &footprint) {
            return;
        }
        match self.instr {
            Instr::VectorMerge(_) | Instr::VectorMergeLists(_) => {
                return links.mix(operation.name, &footprint);
            }
            Instr::VectorCompress(op) => return self.compress(links, operation, op),
            Instr::VectorReduce(op) if op.total => {
                let results = self.record(op, 0);
                let lanes =
                    (0..walk.repeats).flat_map(|it| self.enabled(it, 1, 0..walk.lanes as usize));
                self.show_mask(links, walk.last_mask);
                return links.all(operation, results, lanes);
            }
            _ => {}
        }
        for repeat in 0..walk.repeats {
            let (mask, lanes) = (walk.mask_of(repeat), 0..walk.lanes as usize);
            let cell = |stream: usize, at| lane(&streams[stream], repeat, at, dtype);
            let enabled = lanes.clone().filter(|at| mask >> at & 1 == 1);
            self.show_mask(links, mask);
            match self.instr {
                Instr::VectorReduce(op) => match op.group().map(|group| group as usize) {
                    Some(group) => {
                        (0..(mask.ilog2() as usize + 1).div_ceil(group)).for_each(|at| {
                            let terms = self.enabled(repeat, 1, at * group..(at + 1) * group);
                            links.one(operation, start(&streams[0], repeat, dtype).nth(at), terms)
                        })
                    }
                    None => links.all(
                        operation,
                        self.record(op, repeat),
                        self.enabled(repeat, 1, lanes),
                    ),
                },
                Instr::VectorGather(op) => {
                    enabled.for_each(|at| self.gather(links, operation, op, repeat, at))
                }
                Instr::VectorSpread(_) => enabled.for_each(|at| {
                    let block =
                        (0..BLOCK_BITS / dtype.bits() as usize).map(|it| cell(0, at).nth(it));
                    links.all(operation, block, [Value(cell(1, at))]);
                }),
                Instr::VectorTranspose(op) => {
                    let element = |stream: &Stream, row: usize, col| {
                        start(stream, repeat, dtype)
                            .skip_bits(8 * row * stream.step as usize)
                            .nth(col)
                    };
                    for (row, col) in (0..op.rows.into())
                        .flat_map(|row| (0..op.cols.into()).map(move |col| (row, col)))
                    {
                        let source = Value(element(&streams[1], row, col));
                        links.one(operation, element(&streams[0], col, row), [source]);
                    }
                }
                Instr::VectorSort(_) => {
                    let record = |at: usize| start(&streams[0], repeat, DType::U32).nth(2 * at);
                    let results =
                        enabled.clone().flat_map(|at| [record(at).typed(dtype), record(at).nth(1)]);
                    let index = |at| start(&streams[2], repeat, DType::U32).nth(at);
                    links.all(
                        operation,
                        results,
                        enabled.flat_map(|at| [cell(1, at), index(at)]).map(Value),
                    );
                }
                _ => lanes.for_each(|at| self.map(links, (operation, types, number), repeat, at)),
            }
        }
    }

    /// The tail that a count leaves is no mask of the kernel's.
    fn show_mask(&self, links: &mut dyn Links, mask: u128) {
        if !self.work.walk.counted {
            links.enable(&mut (0..self.work.walk.lanes).map(|at| mask >> at & 1 == 1));
        }
    }

    /// Those of some lanes of a stream that a repeat enables.
    fn enabled(
        &self,
        repeat: u32,
        stream: usize,
        lanes: std::ops::Range<usize>,
    ) -> impl Iterator<Item = Source> {
        let VectorWork { walk, streams, dtype, .. } = self.work;
        let lanes = lanes.filter(move |at| walk.mask_of(repeat) >> at & 1 == 1);
        lanes.map(move |at| Value(lane(&streams[stream], repeat, at, *dtype)))
    }

    /// The value and the index that the fold of a whole repeat writes.
    fn record(&self, op: &VectorReduce, repeat: u32) -> impl Iterator<Item = Cell> + use<> {
        let ([value, index], first) = (op.slots(), start(&self.work.streams[0], repeat, op.dtype));
        let index_type = if index.len() == 2 { DType::U16 } else { DType::U32 };
        let fields = [(value, op.dtype), (index, index_type)].into_iter();
        let fields = fields.filter(|(bytes, _)| !bytes.is_empty());
        fields.map(move |(bytes, dtype)| first.skip_bits(8 * bytes.start).typed(dtype))
    }

    /// One lane of an instruction that works on each by itself.
    fn map(
        &self,
        links: &mut dyn Links,
        (operation, [from, to], number): (Operation, [DType; 2], Option<f64>),
        repeat: u32,
        at: usize,
    ) {
        let VectorWork { walk, streams, .. } = self.work;
        let result = lane(&streams[0], repeat, at, to);
        let read = |stream: usize| streams.get(stream).map(|it| Value(lane(it, repeat, at, from)));
        if walk.mask_of(repeat) >> at & 1 == 0 {
            // Only a comparison writes such a lane. Elsewhere it may be another instruction's.
            if result.width == 1 {
                links.one(operation.doing(Math::MaskedOff), result, []);
            }
            return;
        }
        let old = (streams[0].kind == AccessKind::Update).then_some(Value(result));
        let sources = match self.instr {
            Instr::VectorSelect(_) => {
                let bit = lane(&streams[1], repeat, at, from);
                let offset = (bit.bit / 8 - streams[1].address.at) as usize;
                let chosen = if bit.read(&self.routes[offset..]) == 1 { 2 } else { 3 };
                // Without a second source, the number stands first.
                [
                    read(chosen),
                    Some(if read(chosen).is_some() { Value(bit) } else { Control(bit) }),
                    None,
                ]
            }
            Instr::VectorBinary(op) if op.op == VectorBinaryOp::Madd => [read(1), old, read(2)],
            Instr::VectorScalar(op) if op.op == VectorScalarOp::Axpy => {
                [read(1), number.map(Number), old]
            }
            _ => [read(1), read(2).or(number.map(Number)), read(3).or(old)],
        };
        links.one(operation, result, sources.into_iter().flatten());
    }

    fn gather(
        &self,
        links: &mut dyn Links,
        operation: Operation,
        op: &VectorGather,
        repeat: u32,
        at: usize,
    ) {
        let (VectorWork { streams, dtype, .. }, item) = (self.work, op.item_bytes() as usize);
        let byte = at * dtype.bytes_for(1) as usize;
        let index = start(&streams[1], repeat, DType::U32).nth(byte / item);
        let offset = index.read(&self.routes[(index.bit / 8 - op.offsets.at) as usize..]);
        let source = Cell::at(op.src.offset(offset as i64 + (byte % item) as i64), *dtype);
        let source = (offset + item as u64 <= op.bytes).then_some(Value(source));
        let result = lane(&streams[0], repeat, at, *dtype);
        links.one(operation, result, source.into_iter().chain([Control(index)]));
    }

    fn compress(&self, links: &mut dyn Links, operation: Operation, op: &VectorCompress) {
        let (dtype, bits) = (self.work.dtype, op.bits.map(|at| Cell::at(at, DType::U8).flag()));
        let places =
            kept_places(op, self.routes).map(|at| Cell::at(op.src.offset(at as i64), dtype));
        let mut results = Vec::new();
        for (position, source) in places.enumerate() {
            results.push(Cell::at(op.dst, dtype).nth(position));
            links.one(operation, results[position], [Value(source)]);
        }
        // Each bit moves all the results after it.
        results.extend(op.dst_count.map(|at| Cell::at(at, DType::I64)));
        let bits =
            bits.into_iter().flat_map(|first| (0..op.count as usize).map(move |at| first.nth(at)));
        links.all(operation.doing(Math::Select), results, bits.map(Control));
    }
}

fn library_math(function: MathFunction) -> Math {
    use MathFunction::*;
    match function {
        Bitcast => Math::Select,
        Convert => Math::Convert,
        Add => Math::Add,
        Sub => Math::Sub,
        Mul => Math::Mul,
        Div => Math::Div,
        Fma => Math::Fma,
        Rcp | Sqrt | Rsqrt | Pow | Exp | Exp2 | Exp10 | Erfc => Math::NonZero,
        _ => Math::Other,
    }
}
