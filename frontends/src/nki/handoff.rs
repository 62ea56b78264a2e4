//! Reads the JSON that `python/tiletime/_nki/trace.py` writes.
//!
//! Whatever repeats is listed once and then named by its position: source lines, kinds of tensor,
//! layouts, and templates (an operation with all of its operands but the tensors). A core's code is a
//! flat list of integers. Each record is a template and a site, followed by a tensor, a byte offset and
//! a layout for each of the template's views. On chip, offsets count through partition after partition.

use serde::Deserialize;
use tiletime_isa::instr::Geometry;
use tiletime_isa::instr::neuron::Dge;
use tiletime_isa::{Assumption, Code, DType, Finding, Site, Space, limits};
use tiletime_models::neuron::Compiler;

use super::recording::{Core, Edge, Kind, Op, Operand, ParallelLoop, Recording, TensorId};
use super::template::{Action, RawTemplate, Template};
use crate::LowerError;

const FORMAT: u32 = 1;
/// No size or offset is larger, so that sums and products of them cannot overflow.
const SIZE_LIMIT: u64 = 1 << 42;

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Deserialize)]
struct HandOff {
    format: u32,
    name: String,
    #[serde(default)]
    is_older_api: bool,
    hoists_loads: bool,
    descriptors: Option<Dge>,
    registers: u32,
    sites: Vec<(String, u32)>,
    kinds: Vec<RawKind>,
    tensors: Vec<u32>,
    arguments: Vec<(String, TensorId)>,
    #[serde(default)]
    outputs: Vec<TensorId>,
    layouts: Vec<(DType, Vec<(u64, i64)>)>,
    #[serde(rename = "forms")]
    templates: Vec<RawTemplate>,
    cores: Vec<RawCore>,
    /// Each with its code, message, site and help.
    #[serde(default)]
    warnings: Vec<(Code, String, u32, String)>,
    /// Each with its message and site.
    #[serde(default)]
    assumptions: Vec<(String, u32)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Memory {
    Sbuf,
    Psum,
    PrivateHbm,
    SharedHbm,
}

#[derive(Deserialize)]
struct RawKind {
    name: String,
    memory: Memory,
    dtype: DType,
    shape: Vec<u64>,
    address: Option<(u64, u64)>,
    site: u32,
    depth: usize,
}

#[derive(Deserialize)]
struct RawCore {
    code: Vec<i64>,
    /// Pairs of a record and one that it waits for.
    waits: Vec<(u32, u32)>,
    /// Ranges of records that keep their order.
    sequences: Vec<(u32, u32)>,
    #[serde(default)]
    loops: Vec<ParallelLoop>,
    #[serde(default)]
    reductions: Vec<(u32, u32)>,
}

fn malformed(cause: impl ToString) -> LowerError {
    LowerError::Malformed { cause: cause.to_string(), site: None }
}

fn require(holds: bool, cause: &str) -> Result<(), LowerError> {
    if holds { Ok(()) } else { Err(malformed(cause)) }
}

fn check_format(format: u32) -> Result<(), LowerError> {
    require(format == FORMAT, &format!("the recording has format {format}, not {FORMAT}"))
}

pub(super) fn read(json: &str, policies: Compiler) -> Result<(Recording, Vec<Core>), LowerError> {
    let raw: HandOff = serde_json::from_str(json).map_err(|error| {
        let version = serde_json::from_str::<Version>(json).map(|found| check_format(found.format));
        version.ok().and_then(Result::err).unwrap_or_else(|| malformed(error))
    })?;
    check_format(raw.format)?;
    require((1..=2).contains(&raw.cores.len()), "a launch has one core or two")?;
    require(u64::from(raw.registers) < limits::VARIABLE_ELEMENTS, "there are too many registers")?;
    let layout = |(dtype, axes): &(DType, Vec<_>)| {
        require(axes.iter().all(|&(count, _)| count > 0), "a layout has an empty axis")?;
        Geometry::new(*dtype, axes).map_err(malformed)
    };
    let template = |template| Template::read(template, raw.registers).map_err(malformed);
    let site = |(file, line): (String, u32)| Site { file: file.into(), line };
    let sites: Vec<Site> = raw.sites.into_iter().map(site).collect();
    let warning = |(code, message, site, help): (_, String, u32, String)| {
        Finding::warning(code, message).at(sites.get(site as usize), "here").help(help)
    };
    let assumption = |(message, site): (String, u32)| {
        Assumption::new(message, sites.get(site as usize).cloned())
    };
    let recording = Recording {
        assumptions: raw.assumptions.into_iter().map(assumption).collect(),
        warnings: raw.warnings.into_iter().map(warning).collect(),
        name: raw.name,
        policies,
        is_older_api: raw.is_older_api,
        hoists_loads: raw.hoists_loads,
        descriptors: raw.descriptors.unwrap_or(Dge::Hwdge),
        registers: raw.registers,
        sites,
        kinds: raw.kinds.into_iter().map(kind).collect::<Result<_, _>>()?,
        tensors: raw.tensors,
        arguments: raw.arguments,
        outputs: raw.outputs,
        layouts: raw.layouts.iter().map(layout).collect::<Result<_, _>>()?,
        templates: raw.templates.into_iter().map(template).collect::<Result<_, _>>()?,
        added_layouts: Default::default(),
        spill_bytes: 0,
    };
    let Recording { kinds, tensors, arguments, .. } = &recording;
    require(tensors.iter().all(|&kind| (kind as usize) < kinds.len()), "a tensor has no kind")?;
    let in_hbm =
        |at: TensorId| (at as usize) < tensors.len() && recording.kind(at).space == Space::Gm;
    require(arguments.iter().all(|&(_, at)| in_hbm(at)), "an argument is no tensor in HBM")?;
    let cores = raw.cores.into_iter().map(|raw| core(&recording, raw)).collect::<Result<_, _>>()?;
    Ok((recording, cores))
}

fn kind(raw: RawKind) -> Result<Kind, LowerError> {
    let RawKind { name, memory, dtype, shape, address, site, depth } = raw;
    let space = match memory {
        Memory::Sbuf => Space::Sbuf,
        Memory::Psum => Space::Psum,
        Memory::PrivateHbm | Memory::SharedHbm => Space::Gm,
    };
    let product = |dims: &[u64]| dims.iter().fold(1u64, |all, &dim| all.saturating_mul(dim));
    let sized =
        !shape.is_empty() && dtype.bits() >= 8 && (1..SIZE_LIMIT).contains(&product(&shape));
    require(sized, &format!("`{name}` has no usable shape and type"))?;
    let near =
        |(partition, byte): (u64, u64)| space != Space::Gm && partition.max(byte) < SIZE_LIMIT;
    require(address.is_none_or(near), &format!("`{name}` has no usable address"))?;
    let bytes = dtype.bytes_for(product(&shape[usize::from(space.is_partitioned())..]));
    let address = address.map(|(partition, byte)| (partition as i64, byte as i64));
    Ok(Kind { name, space, dtype, shape, bytes, address, spilled_at: None, site, depth })
}

fn core(recording: &Recording, raw: RawCore) -> Result<Core, LowerError> {
    let index = |number: i64, len: usize| {
        let found = u32::try_from(number).ok().filter(|&at| (at as usize) < len);
        found.ok_or_else(|| malformed(format!("the code names entry {number} of {len}")))
    };
    let (mut code, mut ops, mut depth) = (&raw.code[..], Vec::new(), 0usize);
    let mut id = 0;
    while let [template, site, rest @ ..] = code {
        let template = index(*template, recording.templates.len())?;
        let Template { action, views } = &recording.templates[template as usize];
        let (operands, rest) = rest.split_at_checked(3 * views.len()).unwrap_or_default();
        require(operands.len() == 3 * views.len(), "the code ends inside a record")?;
        let operand = |numbers: &[i64]| {
            let tensor = index(numbers[0], recording.tensors.len())?;
            let (kind, offset) = (recording.kind(tensor), numbers[1]);
            require(offset.unsigned_abs() < SIZE_LIMIT, "an offset is larger than any memory")?;
            let row = kind.bytes as i64;
            let partition = if kind.space.is_partitioned() { offset.div_euclid(row) } else { 0 };
            let layout = index(numbers[2], recording.layouts.len())?;
            Ok(Operand { tensor, layout, slot: None, partition, byte: offset - partition * row })
        };
        let operands = operands.chunks(3).map(operand).collect::<Result<_, LowerError>>()?;
        match action {
            Action::Loop(_) => depth += 1,
            Action::End { .. } => {
                depth = depth.checked_sub(1).ok_or_else(|| malformed("a loop ends twice"))?
            }
            _ => {}
        }
        require(depth < limits::STATEMENT_DEPTH / 2, "run-time loops are nested too deeply")?;
        if !matches!(action, Action::Nothing) {
            ops.push(Op { id, template, site: index(*site, recording.sites.len())?, operands });
        }
        (code, id) = (rest, id + 1);
    }
    require(code.is_empty() && depth == 0, "the code ends inside a record or a loop")?;
    let waits = raw.waits.iter().map(|&(later, earlier)| Edge { later, earlier, waits: true });
    let mut edges: Vec<Edge> = waits.collect();
    for &(start, end) in &raw.sequences {
        let [start, end] = [start, end.max(start)].map(|id| ops.partition_point(|op| op.id < id));
        let follows = |pair: &[Op]| Edge { later: pair[1].id, earlier: pair[0].id, waits: false };
        edges.extend(ops[start..end].windows(2).map(follows));
    }
    let is_ordered = |it: &ParallelLoop| !it.turns.is_empty() && it.turns.is_sorted();
    require(raw.loops.iter().all(is_ordered), "the turns of a loop are out of order")?;
    let reductions = raw.reductions.into_iter().map(|(start, end)| start..end).collect();
    Ok(Core { ops, edges, loops: raw.loops, reductions })
}
