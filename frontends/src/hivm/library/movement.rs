//! The ops that only move elements: each one's operands and attributes, as views to copy between.

use tiletime_isa::{DType, Space};

use super::call::Read;
use super::emit::Emitter;
use super::int::Cond;
use super::int::Int;
use super::view::{Temp, View};
use super::{Operand, TileOp};

/// What stands in a list of constants for a value that an operand gives.
const DYNAMIC: i64 = i64::MIN;

/// `copy`, `vtranspose`, and `vbrc` of a tile.
pub(super) fn copy(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let dst = op.view(&op.operands, 1)?;
    let src = op.permuted(&op.view(&op.operands, 0)?, "permutation")?;
    let src = op.matching(&src, &dst, &op.axes("broadcast_dims", &dst)?)?;
    let has_temp = matches!(op.operands.get(2), Some(Operand::Tile(_)));
    let temp = if has_temp { op.temp(&op.operands, 2)? } else { Temp::none() };
    // Bit by bit, a byte that starts undefined would stay so.
    let as_bytes =
        |e: &mut Emitter<'_>| e.copy(&dst.recast(DType::U8), &src.recast(DType::U8), &temp);
    let is_bytes =
        Cond::from(dst.dtype == DType::Bool) & dst.has_whole_bytes() & src.has_whole_bytes();
    e.branch(is_bytes, as_bytes, |e| e.copy(&dst, &src, &temp));
    Ok(())
}

pub(super) fn broadcast(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let Some(Operand::Scalar(value)) = op.operands.first() else { return copy(e, op) };
    let (dst, space) = op.placed(&op.operands, 1)?;
    let value = value.clone().cast(dst.dtype);
    match space {
        // The library fills bits by whole words, which leaves no byte partly undefined.
        Space::Ub if dst.dtype == DType::Bool => {
            let word = value.clone().select(0xFFFF, 0).cast(DType::U16);
            let by_words = |e: &mut Emitter<'_>| e.fill(&dst.recast(DType::U16), &word);
            e.branch(dst.is_aligned(), by_words, |e| e.fill(&dst, &value));
        }
        Space::Ub => e.fill(&dst, &value),
        Space::L1 | Space::L0a | Space::L0b if dst.last().stride.is(1) => e.fill_cube(&dst, &value),
        _ => return op.unsupported(format_args!("into this tile of {space}")),
    }
    Ok(())
}

pub(super) fn flip(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let dst = op.view(&op.operands, 1)?;
    let src = op.matching(&op.view(&op.operands, 0)?, &dst, &[])?;
    let axis = op.axis(op.int("flip_axis").unwrap_or(-1), &dst)?;
    let src = src.reversed(axis);
    if e.has_registers() || axis + 1 == dst.rank() {
        e.map(super::function::Function::Copy, &dst, &[(&src).into()], &Temp::none());
        return Ok(());
    }
    // No instruction has strides that run backward.
    e.repeat(&dst.axes[axis].size, |e, index| {
        e.copy(&dst.slice(axis, &index, 1), &src.slice(axis, &index, 1), &Temp::none());
    });
    Ok(())
}

pub(super) fn pad(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [sources, results, value, low] = op.groups()?;
    let (src, dst) = (op.view(sources, 0)?, op.view(results, 0)?);
    let before = op.ints("static_low");
    op.require(
        before.len() == dst.rank() && src.rank() == dst.rank(),
        "padding for each dimension",
    )?;
    let (mut inner, mut dynamic) = (dst.clone(), 0);
    for (axis, &count) in before.iter().enumerate() {
        let start: Int = match count {
            DYNAMIC => op.scalar(low, dynamic)?.into(),
            _ if count < 0 => return op.unsupported("with negative padding"),
            _ => count.into(),
        };
        dynamic += usize::from(count == DYNAMIC);
        inner = inner.slice(axis, start, &src.axes[axis].size);
    }
    let src = op.matching(&src, &inner, &[])?;
    e.fill(&dst, &op.scalar(value, 0)?.cast(dst.dtype));
    e.barrier();
    e.copy(&inner, &src, &Temp::none());
    Ok(())
}

pub(super) fn concatenate(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let mut sources = op.views(&op.operands)?;
    let Some(dst) = sources.pop() else { return op.malformed("has no operands") };
    let (axis, mut start) = (op.axis(op.int("dim").unwrap_or(0), &dst)?, Int::from(0));
    for src in sources {
        op.require(src.rank() == dst.rank(), "tiles of one rank")?;
        let part = dst.slice(axis, &start, &src.axes[axis].size);
        e.copy(&part, &op.matching(&src, &part, &[])?, &Temp::none());
        start = e.bind_int(start + &src.axes[axis].size);
    }
    Ok(())
}

/// The first of each `channels` elements along the last axis of `mixed`.
fn first_channel(op: &TileOp, mixed: &View, channels: i64) -> Read<View> {
    op.require(channels > 0, "one channel at least")?;
    Ok(mixed.with_last(&mixed.last().size / channels, &mixed.last().stride * channels))
}

pub(super) fn interleave(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let [sources, results, temp] = op.groups()?;
    let dst = op.view(results, 0)?;
    let shape = first_channel(op, &dst, sources.len() as i64)?;
    let sources = op
        .views(sources)?
        .iter()
        .map(|src| op.matching(src, &shape, &[]))
        .collect::<Read<Vec<_>>>()?;
    e.interleave(&dst, &sources, &op.temp(temp, 0)?);
    Ok(())
}

pub(super) fn deinterleave(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let (mixed, channels) = (op.view(&op.operands, 0)?, op.int("channel_num").unwrap_or(2));
    let first = match (op.case("index_mode"), op.int("index_mode")) {
        (Some("CHANNEL_1"), _) | (_, Some(1)) => 1,
        _ => 0,
    };
    let results = op.views(&op.operands[1..])?;
    op.require(first + results.len() as i64 <= channels, "a channel for each result")?;
    // Beyond two channels, the source is already a view of the first, with its elements far apart.
    if let [dst] = &results[..]
        && channels > 2
        && dst.last().size.equals(&mixed.last().size).known() != Some(false)
        && !mixed.last().stride.is(1)
    {
        let src = op.matching(&mixed, dst, &[])?;
        if dst.last().stride.is(1) {
            e.take_channel(dst, &src, 0);
        } else {
            e.copy(dst, &src, &Temp::none());
        }
        return Ok(());
    }
    let src = first_channel(op, &mixed, channels)?;
    for (channel, dst) in (first..).zip(&results) {
        let src = op.matching(&src, dst, &[])?;
        if mixed.last().stride.is(1) {
            e.take_channel(dst, &src, channel);
        } else {
            e.copy(dst, &src.moved(&mixed.last().stride * channel), &Temp::none());
        }
    }
    Ok(())
}

pub(super) fn gather(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let (src, dst) = (op.view(&op.operands, 0)?, op.view(&op.operands, 2)?);
    let indices = op.stretched(&op.view(&op.operands, 1)?, &dst, &[])?;
    op.require(
        src.rank() == dst.rank() && indices.dtype.is_integer(),
        "integer indices of the source's rank",
    )?;
    let axis = op.axis(op.int("gather_axis").unwrap_or(-1), &dst)?;
    let src = op.matching(&src, &dst.slice(axis, 0, &src.axes[axis].size), &[])?;
    let [dst, src, indices] =
        [dst, src, indices].map(|view| view.axis_moved(axis, view.rank() - 1));
    e.gather(&dst, &src, &indices, &op.temp(&op.operands, 3)?);
    Ok(())
}

pub(super) fn gather_by_mask(e: &mut Emitter<'_>, op: &TileOp) -> Read<()> {
    let (src, count) = (op.view(&op.operands, 0)?, op.view(&op.operands, 3)?);
    if src.rank() > 1 {
        return op.unsupported("on more than one dimension");
    }
    let keep = op.stretched(&op.view(&op.operands, 1)?, &src, &[])?;
    e.compress(&op.matching(&op.view(&op.operands, 2)?, &src, &[])?, &count, &src, &keep);
    Ok(())
}
