//! Turns the engine's lineage of an element into steps that name the user's tensors.

use tiletime_isa::{DType, Site, num};
use tiletime_sim::{Element, GlobalAccess, Lineage, Step, StepKind, Value};
use tiletime_traces::{Why, WhyStep, format_count, format_value, json_value};

use super::Named;
use super::elements::{Progression, progressions};

/// Up to so many values are given one by one.
const FEW: usize = 4;
/// Up to so many elements of a load each get a step.
const FEW_LOADED: usize = 8;

pub(crate) fn describe(lineage: &Lineage, element: Element, tensors: &[Named<'_>]) -> Why {
    let Element { tensor, bit, dtype } = element;
    let output = &tensors[usize::from(tensor)];
    let name = output.element(dtype, bit / i64::from(dtype.bits()));
    let steps: Vec<_> =
        lineage.steps.iter().flat_map(|step| describe_step(step, tensors)).collect();
    let summary = match (lineage.steps.first(), &lineage.nearest) {
        (Some(store), _) => {
            format!("{name} is {}, which block {} stored", show(store.values[0]), store.block)
        }
        (None, Some(_)) => format!("nothing wrote {name}"),
        (None, None) => format!("nothing wrote {name}, or any other element of {}", output.name),
    };
    let nearest = lineage.nearest.as_ref().map(|(store, byte)| {
        let (index, block) = (index_of(dtype, *byte), store.block);
        let text = format!(
            "the nearest store, in block {block}, covers {} and comes as near as {}",
            covered(store, tensors),
            output.element(dtype, index),
        );
        let (kind, op, index) = ("store".into(), "store".into(), Some(index));
        WhyStep { kind, op, block, dtype: dtype.to_string(), index, text, ..at(&store.site) }
    });
    let controlling = lineage.controlling.iter().map(|&it| &tensors[usize::from(it)]);
    let note = |tensor: &Named<'_>| {
        format!(
            "{} controls addresses or branches, so any of its elements may decide what is stored where",
            tensor.name
        )
    };
    Why { summary, steps, nearest, notes: controlling.map(note).collect() }
}

fn at(site: &Option<Site>) -> WhyStep {
    let (file, line) =
        site.as_ref().map_or((String::new(), 0), |it| (it.file.to_string(), it.line));
    WhyStep { file, line, ..WhyStep::default() }
}

fn index_of(dtype: DType, byte: i64) -> i64 {
    (8 * byte).div_euclid(dtype.bits().into())
}

fn index(value: &Value) -> i64 {
    value.bit.div_euclid(value.dtype.bits().into())
}

/// The first and the last element of an access.
fn covered(GlobalAccess { tensor, bytes, .. }: &GlobalAccess, tensors: &[Named<'_>]) -> String {
    let tensor = &tensors[usize::from(*tensor)];
    let [first, last] = [bytes.start(), bytes.end()].map(|&byte| index_of(tensor.dtype, byte));
    match [first, last].map(|index| tensor.element(tensor.dtype, index)) {
        [only, _] if first == last => only,
        [first, last] => format!("{first} to {last}"),
    }
}

fn show(Value { dtype, bits, is_defined, .. }: Value) -> String {
    let number = match dtype {
        DType::Bool => (bits != 0).to_string(),
        _ => format_value(dtype, &json_value(dtype, bits)),
    };
    if is_defined { number } else { format!("undefined ({number})") }
}

/// The least and the greatest. A NaN counts as beyond every number.
fn ends(values: &[Value]) -> [Value; 2] {
    let order = |a: &&Value, b: &&Value| {
        let [a, b] = [a, b].map(|it| num::decode(it.dtype, it.bits));
        a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(&b))
    };
    [values.iter().min_by(order), values.iter().max_by(order)].map(|end| *end.unwrap_or(&values[0]))
}

/// A few values one by one, or else their number and range.
fn show_all(values: &[Value]) -> String {
    let defined: Vec<Value> = values.iter().copied().filter(|value| value.is_defined).collect();
    let count = format_count(values.len() as u64);
    if values.len() <= FEW {
        return values.iter().copied().map(show).collect::<Vec<_>>().join(", ");
    } else if defined.is_empty() {
        return format!("{count} undefined values");
    }
    let range = match ends(&defined).map(show) {
        [least, greatest] if least == greatest => format!("{count} times {least}"),
        [least, greatest] => format!("{count} values from {least} to {greatest}"),
    };
    match values.len() - defined.len() {
        0 => range,
        undefined => format!("{range}, of which {} are undefined", format_count(undefined as u64)),
    }
}

/// The fields that stand for some values of a step, of which the first is the one to give.
fn summarise(step: &Step, values: &[Value]) -> WhyStep {
    let kind = match step.kind {
        StepKind::Store(_) => "store",
        StepKind::Load(_) => "load",
        StepKind::ControlLoad(_) => "control",
        StepKind::Compute => "compute",
        StepKind::Move => "move",
        StepKind::Fill => "fill",
        StepKind::MaskedOff => "masked",
    };
    let json = |value: Value| json_value(value.dtype, value.bits);
    WhyStep {
        kind: kind.into(),
        op: step.operation.into(),
        reduced: step.is_reduced,
        block: step.block,
        dtype: values[0].dtype.to_string(),
        value: json(values[0]),
        count: values.len() as u64,
        range: (values.len() > 1).then(|| ends(values).map(json)),
        undefined: values.iter().any(|value| !value.is_defined),
        masked: (0..).zip(&step.lanes).filter(|(_, on)| !**on).map(|(lane, _)| lane).collect(),
        ..at(&step.site)
    }
}

fn describe_step(step: &Step, tensors: &[Named<'_>]) -> Vec<WhyStep> {
    let (op, dtype, mut summary) =
        (step.operation, step.values[0].dtype, summarise(step, &step.values));
    let in_order: Vec<Value> = step.values.iter().rev().copied().collect();
    let mut values = show_all(&in_order);
    if step.values.len() > FEW && summary.range.as_ref().is_some_and(|[a, b]| a != b) {
        values += &format!("; the last is {}", show(step.values[0]));
    }
    summary.text = match (step.kind, &step.load) {
        (StepKind::Load(tensor) | StepKind::ControlLoad(tensor), _) => {
            return describe_load(step, &tensors[usize::from(tensor)]);
        }
        (StepKind::Store(tensor), _) => {
            let indices: Vec<i64> = distinct(&step.values).iter().map(index).collect();
            format!("stores {} = {values}", tensors[usize::from(tensor)].elements(dtype, &indices))
        }
        (StepKind::MaskedOff, Some(load)) => {
            format!("masked off, and so {values}: this load reads only {}", covered(load, tensors))
        }
        (StepKind::MaskedOff, None) => format!("masked off in `{op}`, and so {values}"),
        (StepKind::Fill, _) => format!("fills with {values}"),
        (StepKind::Move, _) => format!("moves {values}"),
        (StepKind::Compute, _) => {
            let numbers = step
                .numbers
                .iter()
                .map(|&it| format_value(DType::F32, &json_value(DType::F64, it.to_bits())));
            let with: String = numbers.map(|number| format!(" with {number}")).collect();
            let part_of = step.expression.as_ref().map_or(String::new(), |it| format!("`{it}`: "));
            format!("{part_of}`{op}`{with} in {dtype} gives {values}")
        }
    };
    // Where the source has expressions and no registers, the lanes' mask is the compiler's own.
    if !summary.masked.is_empty() && step.expression.is_none() {
        let lanes: Vec<i64> = summary.masked.iter().map(|&lane| lane.into()).collect();
        let range = |Progression { first, stride, count }| match (count, stride) {
            (1, _) => first.to_string(),
            (_, 1) => format!("{first} to {}", first + count as i64 - 1),
            _ => format!("{first} to {} in steps of {stride}", first + stride * (count as i64 - 1)),
        };
        let ranges = progressions(&lanes);
        let ranges = match ranges.len() {
            ..=FEW => {
                format!("lanes {}", ranges.into_iter().map(range).collect::<Vec<_>>().join(", "))
            }
            _ => format!("{} lanes", lanes.len()),
        };
        summary.text += &format!("; {ranges} of {} are masked off", step.lanes.len());
    }
    vec![summary]
}

/// The latest value of each element, in the tensor's order.
fn distinct(values: &[Value]) -> Vec<Value> {
    let mut values = values.to_vec();
    values.sort_by_key(|value| value.bit);
    values.dedup_by_key(|value| value.bit);
    values
}

fn describe_load(step: &Step, tensor: &Named<'_>) -> Vec<WhyStep> {
    let values = distinct(&step.values);
    let indices: Vec<i64> = values.iter().map(index).collect();
    let ranges = match indices.len() {
        ..=FEW_LOADED => {
            indices.iter().map(|&first| Progression { first, stride: 1, count: 1 }).collect()
        }
        _ => progressions(&indices),
    };
    let mut rest = &values[..];
    let part = |Progression { first, stride, count }| WhyStep {
        tensor: Some(tensor.name.into()),
        index: Some(first),
        stride: (count > 1).then_some(stride),
        ..summarise(step, rest.split_off(..count).unwrap_or_default())
    };
    let mut steps: Vec<WhyStep> = ranges.into_iter().map(part).collect();
    let purpose = match step.kind {
        StepKind::ControlLoad(_) => ", for an address, a mask or a branch",
        _ => "",
    };
    let elements = tensor.elements(values[0].dtype, &indices);
    steps[0].text = format!("loads {elements} = {}{purpose}", show_all(&values));
    steps
}
