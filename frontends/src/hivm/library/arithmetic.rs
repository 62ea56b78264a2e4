//! The ops that compute: each one's operands and attributes, turned into a call of its expansion.

use tiletime_isa::{BinaryOp, CompareOp, DType, Named, Rounding, UnaryOp};

use super::call::Read;
use super::elementwise::Input;
use super::emit::Emitter;
use super::extreme::Search;
use super::function::Function;
use super::int::Int;
use super::sequence::Sort;
use super::view::View;
use super::{Operand, TileOp};

/// The function of an elementwise op, or `None` for any other op.
pub(super) fn function_of(op: &TileOp) -> Read<Option<Function>> {
    use BinaryOp::*;
    let name = op.name.strip_prefix('v').unwrap_or_default();
    Ok(Some(match name {
        "add" | "sub" | "mul" | "div" | "max" | "min" | "and" | "or" | "xor" | "shl" | "shr"
        | "pow" => {
            return Ok(BinaryOp::from_name(name).map(Function::Binary));
        }
        "abs" | "not" | "exp" | "exp2" | "expm1" | "ln" | "log2" | "log10" | "log1p" | "sqrt"
        | "rsqrt" | "sin" | "cos" | "tan" | "atan" | "tanh" | "erf" => {
            return Ok(UnaryOp::from_name(name).map(Function::Unary));
        }
        "mod" | "modui" => Function::Binary(Rem),
        "mulext" | "mulextui" => Function::Binary(MulHi),
        "relu" => Function::Relu,
        "rec" => Function::Reciprocal,
        "isnan" => Function::IsNan,
        "isinf" => Function::IsInfinite,
        "sel" => Function::Select,
        "cmp" => match CompareOp::from_name(op.case("compare_mode").unwrap_or("eq")) {
            Some(relation) => Function::Compare(relation),
            None => return op.malformed("has an unknown `compare_mode`"),
        },
        "cast" => {
            let (rounding, wrap) = match op.case("round_mode").unwrap_or("rint") {
                "rint" => (Rounding::NearestEven, false),
                "round" => (Rounding::NearestAway, false),
                "floor" => (Rounding::Floor, false),
                "ceil" => (Rounding::Ceil, false),
                "trunc" => (Rounding::TowardZero, false),
                "odd" => (Rounding::Odd, false),
                "truncwithoverflow" => (Rounding::TowardZero, true),
                mode => return op.unsupported(format_args!("with rounding mode `{mode}`")),
            };
            Function::Cast { rounding, wrap }
        }
        _ => return Ok(None),
    }))
}

/// Integer types have no sign of their own, so an op that needs none says so.
fn as_read(op: &TileOp, dtype: DType) -> DType {
    let is_unsigned = op.name.ends_with("ui")
        || op.is_set("unsigned_src")
        || op.case("cast") == Some("cast_unsigned")
        || ["is_signed", "isSigned"].iter().any(|name| op.int(name) == Some(0));
    if is_unsigned && dtype.is_integer() { dtype.unsigned() } else { dtype }
}

fn require_defined(op: &TileOp, function: Function, dtype: DType) -> Read<()> {
    if function.is_defined(dtype) { Ok(()) } else { op.unsupported(format_args!("on {dtype}")) }
}

/// The library wants a last stride of 1 even where the last size is 1.
fn is_spaced_column(operand: &Operand) -> bool {
    let Operand::Tile(tile) = operand else { return false };
    let view = View::of(tile);
    let is_single = view.axes.iter().all(|axis| axis.size.is(1));
    view.last().size.is(1) && view.last().stride.known().is_some_and(|it| it != 1) && !is_single
}

pub(super) fn elementwise(e: &mut Emitter<'_>, op: &TileOp, function: Function) -> Read<()> {
    let [sources, results, temp] = op.groups()?;
    let (mut dst, temp) = (op.view(results, 0)?, op.temp(temp, 0)?);
    let mut inputs = op.inputs(sources, &dst)?;
    op.require(inputs.len() == function.arity(), &format!("{} inputs", function.arity()))?;
    let values = &mut inputs[usize::from(function == Function::Select)..];
    let first_tile = values.iter().find(|input| matches!(input, Input::View(_)));
    let is_predicate =
        matches!(function, Function::Compare(_) | Function::IsNan | Function::IsInfinite);
    let changes_type = is_predicate || matches!(function, Function::Cast { .. });
    let dtype = as_read(
        op,
        if changes_type { first_tile.unwrap_or(&values[0]).dtype() } else { dst.dtype },
    );
    require_defined(op, function, dtype)?;
    for input in values {
        if let Input::View(view) = input {
            op.matching(view, &view.with_type(dtype), &[])?;
        }
        *input = input.with_type(dtype);
    }
    if !changes_type || (dtype.is_float() && !is_predicate) {
        dst.dtype = as_read(op, dst.dtype);
    }
    match (function, &inputs[..]) {
        (Function::Binary(BinaryOp::MulHi), [a, b]) if results.len() == 2 => {
            let high = op.matching(&op.view(results, 1)?, &dst, &[])?;
            e.multiply_halves([&high, &dst], [a.clone(), b.clone()]);
        }
        (Function::Cast { .. }, [Input::View(src)]) if op.case("cast") == Some("bitcast") => {
            op.require(
                super::view::bits(src.dtype) == super::view::bits(dst.dtype),
                "types of one width",
            )?;
            e.copy(&dst, &src.with_type(dst.dtype), &temp);
        }
        (Function::Binary(_), _) if !e.has_registers() && sources.iter().any(is_spaced_column) => {
            e.map_scalar(function, &dst, &inputs);
        }
        _ => e.map(function, &dst, &inputs, &temp),
    }
    Ok(())
}

pub(super) fn multiply_extended(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [sources, results, temp] = op.groups()?;
    let high = op.view(results, 0)?;
    require_defined(op, Function::Binary(BinaryOp::MulHi), high.dtype)?;
    let alike = |group, at| op.matching(&op.view(group, at)?, &high, &[]);
    let factors = [&alike(sources, 0)?, &alike(sources, 1)?];
    e.multiply_wide([&high, &alike(results, 1)?], factors, &op.temp(temp, 0)?);
    Ok(())
}

pub(super) fn reduce(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [sources, results, temp, labels] = op.groups()?;
    let (mut src, temp) = (op.view(sources, 0)?, op.temp(temp, 0)?);
    src.dtype = as_read(op, src.dtype);
    let axes = op.axes("reduce_dims", &src)?;
    let dst = op.matching(&op.view(results, 0)?, &src, &axes)?;
    let kind = op.case("arith").unwrap_or_default();
    let (name, tie) =
        kind.split_once("_with_index").map_or((kind, None), |(name, tie)| (name, Some(tie)));
    let is_bool = src.dtype == DType::Bool;
    let fold = match name {
        "sum" if is_bool => BinaryOp::Xor,
        "max" | "any" if is_bool && tie.is_none() => BinaryOp::Or,
        "min" | "all" | "prod" if is_bool && tie.is_none() => BinaryOp::And,
        "sum" => BinaryOp::Add,
        "prod" => BinaryOp::Mul,
        "max" | "any" => BinaryOp::Max,
        "min" | "all" => BinaryOp::Min,
        "xori" => BinaryOp::Xor,
        "ori" => BinaryOp::Or,
        "andi" => BinaryOp::And,
        _ => return op.unsupported(format_args!("of kind `{kind}`")),
    };
    let Some(tie) = tie else {
        e.reduce(fold, &dst, &src, &temp);
        return Ok(());
    };
    let [axis] = axes[..] else { return op.unsupported("with an index over several dimensions") };
    let along_last = |view: &View| view.axis_moved(axis, src.rank() - 1);
    let outer = |view: &View| view.with_axes(&along_last(view).axes[..src.rank() - 1]);
    let shaped = |group: &[Operand], at, repeated: &[usize]| {
        op.stretched(&op.view(group, at)?, &src, repeated)
    };
    let search = Search {
        op: fold,
        takes_first: tie != "_right" && op.int("tie_break_left") != Some(0),
        src: along_last(&src),
        value: outer(&dst),
        index: outer(&shaped(results, 1, &axes)?),
        labels: if labels.is_empty() { None } else { Some(along_last(&shaped(labels, 0, &[])?)) },
    };
    e.search(&search, &temp);
    Ok(())
}

pub(super) fn scan(e: &mut Emitter<'_>, op: &TileOp, fold: BinaryOp) -> Read<()> {
    let dst = op.view(&op.operands, 1)?;
    let mut src = op.matching(&op.view(&op.operands, 0)?, &dst, &[])?;
    require_defined(op, Function::Binary(fold), dst.dtype)?;
    let skips_nan = op.int("propagate_nan") == Some(0) && dst.dtype.is_float();
    let axes = op.axes("cum_dims", &dst)?;
    op.require(!axes.is_empty(), "`cum_dims`")?;
    for (index, axis) in axes.into_iter().enumerate() {
        let directed =
            |view: &View| if op.is_set("reverse") { view.reversed(axis) } else { view.clone() };
        e.when((index > 0).into(), Emitter::barrier);
        let scan = if skips_nan { Emitter::scan_past_nan } else { Emitter::scan };
        scan(e, fold, &directed(&dst), &directed(&src), axis);
        src = dst.clone();
    }
    Ok(())
}

pub(super) fn arange(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [results, start, steps] = op.groups()?;
    let dst = op.view(results, 0)?;
    require_defined(op, Function::Binary(BinaryOp::Add), dst.dtype)?;
    op.require(steps.len() == dst.rank(), "a stride for each dimension")?;
    let start = if start.is_empty() { 0.into() } else { op.scalar(start, 0)?.into() };
    let steps = (0..steps.len()).map(|at| op.scalar(steps, at).map(Int::from));
    e.arange(&dst, &start, &steps.collect::<Read<Vec<_>>>()?);
    Ok(())
}

pub(super) fn sort(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [sources, results, temp] = op.groups()?;
    let src = op.view(sources, 0)?;
    if op.axis(op.int("sort_axis").unwrap_or(-1), &src)? + 1 != src.rank() {
        return op.unsupported("along a dimension other than the last");
    }
    if !e.takes("vbitsort", src.dtype) {
        return op.unsupported(format_args!("on {}", src.dtype));
    }
    let values = op.matching(&op.view(results, 0)?, &src, &[])?;
    let indices = (results.len() > 1)
        .then(|| op.matching(&op.view(results, 1)?, &src.with_type(DType::I32), &[]));
    let sort =
        Sort { indices: indices.transpose()?, descending: op.is_set("descending"), src, values };
    e.sort(&sort, &op.temp(temp, 0)?);
    Ok(())
}
