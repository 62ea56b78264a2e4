//! The operands that each instruction takes. What passes here can be computed without further checks.

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Instr, Ramp, Source, View};
use tiletime_isa::{DType, PARTITION_PITCH, Pipe, Space};

use super::Neuron;
use crate::NotOnChip;

pub(super) const GPSIMD_CORES: f64 = (PARTITIONS / GPSIMD_PARTITIONS) as f64;
/// The most elements of one partition in an instruction.
const ROW_LIMIT: usize = 1 << 16;
/// The most elements of a transfer.
const TRANSFER_LIMIT: usize = 1 << 31;
/// The most elements of one partition in `bn_stats`.
pub(super) const BN_STATS_LIMIT: usize = 512;
const SEARCH_LENGTHS: std::ops::RangeInclusive<usize> = 8..=16384;
const LOCAL_GATHER_LIMIT: usize = 4096;
const GPSIMD_DMA_LIMIT: usize = 256;

/// A rule that holds, or else the words that follow "cannot run this instruction:".
type Rule = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($cause:tt)+) => {
        if !$holds {
            return Err(format!($($cause)+));
        }
    };
}

mod array;
mod dma;

pub(super) fn not_on(engine: Pipe, instr: &Instr) -> NotOnChip {
    NotOnChip(format!("has no `{}` on its {engine} engine", instr.opcode().schema().mnemonic))
}

/// Checks a data instruction, and returns its engine.
pub(super) fn check(neuron: &Neuron, instr: &Instr) -> Result<Pipe, NotOnChip> {
    let mnemonic = instr.opcode().schema().mnemonic;
    let engine =
        instr.engine().ok_or_else(|| NotOnChip(format!("has no unit for `{mnemonic}`")))?;
    let checked = operands(neuron, engine, instr).and_then(|()| match instr {
        Instr::DmaCopy(op) => dma::copy(neuron, op),
        Instr::SendRecv(op) => dma::swap(neuron, op),
        Instr::NcMatmul(op) => array::matmul(neuron, op),
        Instr::NcMatmulMx(op) => array::matmul_mx(neuron, op),
        Instr::NcTranspose(op) => array::transpose(neuron, op),
        Instr::QuantizeMx(op) => array::quantize(op),
        _ => reduction(instr).and_then(|()| lanes(neuron, instr)),
    });
    checked
        .map(|()| engine)
        .map_err(|cause| NotOnChip(format!("cannot run this `{mnemonic}`: {cause}")))
}

/// What holds for every access pattern.
fn operands(neuron: &Neuron, engine: Pipe, instr: &Instr) -> Rule {
    let transfers = matches!(instr, Instr::DmaCopy(_) | Instr::SendRecv(_));
    for (position, view) in instr.views() {
        let name = instr.opcode().schema().fields[position].name;
        let (space, dtype, rows) = (view.at.space, view.dtype(), view.rows());
        let allowed: &[Space] = match (instr, engine) {
            (Instr::DmaCopy(_), _) if position < 2 => &[Space::Gm, Space::Sbuf],
            (Instr::DmaCopy(_) | Instr::SendRecv(_) | Instr::QuantizeMx(_), _) => &[Space::Sbuf],
            (_, Pipe::Tensor) if position == 0 => &[Space::Psum],
            (_, Pipe::Tensor | Pipe::GpSimd) => &[Space::Sbuf],
            _ => &[Space::Sbuf, Space::Psum],
        };
        let shown =
            |space: &Space| if *space == Space::Gm { "HBM".into() } else { space.to_string() };
        ensure!(
            allowed.contains(&space),
            "`{name}` must be in {}, not in {}",
            allowed.iter().map(shown).collect::<Vec<_>>().join(" or "),
            shown(&space)
        );
        ensure!(neuron.types.contains(&dtype), "`{name}` is {dtype}, which the chip lacks");
        ensure!(view.elements() > 0, "`{name}` has no elements");
        ensure!(
            view.elements() <= TRANSFER_LIMIT,
            "`{name}` has more than {TRANSFER_LIMIT} elements"
        );
        if space.is_partitioned() {
            ensure!(
                rows <= PARTITIONS,
                "`{name}` has {rows} partitions, and there are {PARTITIONS}"
            );
            let (step, len) = (view.axes()[0].stride, view.row_len());
            ensure!(
                rows == 1 || step == 1 || (transfers && step >= 0),
                "`{name}` skips partitions"
            );
            let most = if transfers { PARTITION_PITCH as usize } else { ROW_LIMIT };
            ensure!(len <= most, "`{name}` has {len} elements in a partition; the most is {most}");
        }
    }
    Ok(())
}

fn shaped(name: &str, view: &View, rows: usize, len: usize) -> Rule {
    let (has_rows, has_len) = (view.rows(), view.row_len());
    ensure!(
        (has_rows, has_len) == (rows, len),
        "`{name}` has {has_rows} partitions of {has_len} elements, and needs {rows} of {len}"
    );
    Ok(())
}

fn alike(dst: &View, name: &str, view: &View) -> Rule {
    shaped(name, view, dst.rows(), dst.row_len())
}

fn same_rows(dst: &View, name: &str, view: &View) -> Rule {
    shaped(name, view, dst.rows(), view.row_len())
}

/// A number, or one element for each partition.
fn column(dst: &View, name: &str, source: &Source) -> Rule {
    match source {
        Source::View(view) => shaped(name, view, dst.rows(), 1),
        Source::Real(_) => Ok(()),
    }
}

fn typed(name: &str, view: &View, allowed: &[DType]) -> Rule {
    let dtype = view.dtype();
    ensure!(
        allowed.contains(&dtype),
        "`{name}` must be {}, not {dtype}",
        allowed.iter().map(DType::to_string).collect::<Vec<_>>().join(" or ")
    );
    Ok(())
}

fn integers(name: &str, view: &View) -> Rule {
    ensure!(!view.dtype().is_float(), "`{name}` must hold integers, not {}", view.dtype());
    Ok(())
}

fn two_inputs(dst: &View, inputs: [(&str, &View); 2]) -> Rule {
    let [(first, a), (second, b)] = inputs;
    let in_psum = |view: &View| view.at.space == Space::Psum;
    ensure!(!(in_psum(a) && in_psum(b)), "`{first}` and `{second}` cannot both be in PSUM");
    alike(dst, first, a).and(alike(dst, second, b))
}

fn arithmetic(ops: &[Alu]) -> Rule {
    let odd = ops.iter().find(|op| op.is_bitwise() || **op == Alu::Average);
    odd.map_or(Ok(()), |op| Err(format!("`{op}` is not one of its operators")))
}

/// Operators that are all arithmetic, or all bitwise on integers.
fn operators(ops: &[Alu], views: &[(&str, &View)]) -> Rule {
    if !ops.iter().any(|op| op.is_bitwise()) {
        return arithmetic(ops);
    }
    let mixes = ops.iter().any(|op| !op.is_bitwise() && *op != Alu::Bypass);
    ensure!(!mixes, "its operators must be both bitwise or both arithmetic");
    views.iter().try_for_each(|(name, view)| integers(name, view))
}

fn comparison(op: Alu) -> Rule {
    ensure!(op.is_comparison(), "`{op}` is no comparison");
    Ok(())
}

fn ramp_fits(dst: &View, ramp: &Ramp) -> Rule {
    let (numbers, len) = (ramp.geometry.row_len(), dst.row_len());
    ensure!(numbers == len, "its ramp has {numbers} numbers for {len} elements in a partition");
    Ok(())
}

fn searched(dst: &View, name: &str, view: &View) -> Rule {
    let len = view.row_len();
    ensure!(SEARCH_LENGTHS.contains(&len), "`{name}` has {len} elements, not 8 to 16384");
    same_rows(dst, name, view)
}

fn whole_cores(dst: &View) -> Rule {
    let rows = dst.rows();
    ensure!(rows.is_multiple_of(GPSIMD_PARTITIONS), "{rows} partitions are no multiple of 16");
    Ok(())
}

fn reduction(instr: &Instr) -> Rule {
    use Alu::{AbsMax, AbsMin, Add, Maximum, Minimum, Multiply, Subtract};
    let (Some(reduction), Some((_, dst))) = (instr.reduction(), instr.views().next()) else {
        return Ok(());
    };
    let op = reduction.op;
    let folds = matches!(op, Add | Subtract | Multiply | Maximum | Minimum | AbsMax | AbsMin);
    ensure!(folds, "the accumulator cannot `{op}`");
    column(&dst, "reduce_init", &reduction.init)?;
    reduction.dst.map_or(Ok(()), |result| shaped("dst_reduce", &result, dst.rows(), 1))
}

fn lanes(neuron: &Neuron, instr: &Instr) -> Rule {
    use DType::{Bf16, F32, I32, U16, U32};
    match instr {
        Instr::TensorCopy(op) => alike(&op.dst, "src", &op.src),
        Instr::TensorTensor(op) => {
            let inputs = [("data1", &op.data1), ("data2", &op.data2)];
            ensure!(op.op != Alu::Power || op.engine == Pipe::GpSimd, "`power` runs on GpSimd");
            two_inputs(&op.dst, inputs)?;
            operators(&[op.op], &[inputs[0], inputs[1], ("dst", &op.dst)])
        }
        Instr::TensorScalar(op) => {
            let ops = [op.op0, op.op1];
            if op.engine == Pipe::Scalar || op.reduce != ReduceCmd::Idle {
                arithmetic(&ops)?;
            }
            let plain =
                matches!(ops, [Alu::Multiply, Alu::Add | Alu::Bypass] | [Alu::Add, Alu::Bypass]);
            let allowed = plain || op.engine != Pipe::Scalar || neuron.activation.free_operators;
            ensure!(allowed, "Scalar can only multiply, then add");
            alike(&op.dst, "data", &op.data)?;
            column(&op.dst, "operand0", &op.operand0).and(column(
                &op.dst,
                "operand1",
                &op.operand1,
            ))?;
            operators(&ops, &[("data", &op.data), ("dst", &op.dst)])
        }
        Instr::ScalarTensorTensor(op) => {
            two_inputs(&op.dst, [("data", &op.data), ("operand1", &op.operand1)])?;
            column(&op.dst, "operand0", &op.operand0).and(arithmetic(&[op.op0, op.op1]))
        }
        Instr::Activation(op) => {
            let plain = matches!(op.op0, Alu::Multiply | Alu::Bypass)
                && matches!(op.op1, Alu::Add | Alu::Bypass);
            ensure!(plain || neuron.activation.free_operators, "it can only multiply, then add");
            alike(&op.dst, "data", &op.data).and(arithmetic(&[op.op0, op.op1]))?;
            column(&op.dst, "scale", &op.scale).and(column(&op.dst, "bias", &op.bias))?;
            column(&op.dst, "slope", &op.slope)
        }
        Instr::TensorScan(op) => {
            two_inputs(&op.dst, [("data0", &op.data0), ("data1", &op.data1)])?;
            column(&op.dst, "initial", &op.initial).and(arithmetic(&[op.op0, op.op1]))
        }
        Instr::Cumulative(op) => {
            let wide = |view: &View| matches!(view.dtype(), I32 | U32);
            ensure!(!wide(&op.dst) && !wide(&op.src), "it takes no 32-bit integers");
            alike(&op.dst, "src", &op.src)?;
            column(&op.dst, "operand0", &op.operand0).and(arithmetic(&[op.op0]))
        }
        Instr::TensorReduce(op) => {
            let (inputs, results) = (op.data.row_len(), op.dst.row_len());
            ensure!(inputs.is_multiple_of(results), "{inputs} elements do not fold into {results}");
            same_rows(&op.dst, "data", &op.data)?;
            operators(&[op.op], &[("data", &op.data), ("dst", &op.dst)])
        }
        Instr::PartitionReduce(op) => {
            shaped("dst", &op.dst, 1, op.data.row_len())?;
            let op_or_add = if op.op == Alu::Average { Alu::Add } else { op.op };
            operators(&[op_or_add], &[("data", &op.data), ("dst", &op.dst)])
        }
        Instr::Iota(op) => ramp_fits(&op.dst, &op.ramp),
        Instr::AffineSelect(op) => {
            alike(&op.dst, "on_true", &op.on_true)?;
            ramp_fits(&op.dst, &op.ramp).and(comparison(op.compare))
        }
        Instr::RangeSelect(op) => {
            alike(&op.dst, "on_true", &op.on_true)?;
            column(&op.dst, "bound0", &op.bound0).and(column(&op.dst, "bound1", &op.bound1))?;
            comparison(op.compare0).and(comparison(op.compare1))
        }
        Instr::SelectReduce(op) => {
            two_inputs(&op.dst, [("predicate", &op.predicate), ("on_true", &op.on_true)])?;
            integers("predicate", &op.predicate).and(column(&op.dst, "on_false", &op.on_false))
        }
        Instr::CopyPredicated(op) => {
            integers("predicate", &op.predicate)?;
            match &op.src {
                Source::View(src) => {
                    two_inputs(&op.dst, [("src", src), ("predicate", &op.predicate)])
                }
                Source::Real(_) => alike(&op.dst, "predicate", &op.predicate),
            }
        }
        Instr::BnStats(op) => {
            let len = op.data.row_len();
            ensure!(
                len <= BN_STATS_LIMIT,
                "`data` has {len} elements; the most is {BN_STATS_LIMIT}"
            );
            shaped("dst", &op.dst, op.data.rows(), 6)
        }
        Instr::BnAggr(op) => {
            ensure!(op.data.row_len().is_multiple_of(3), "`data` must hold whole triples");
            shaped("dst", &op.dst, op.data.rows(), 2)
        }
        Instr::Dropout(op) => {
            alike(&op.dst, "data", &op.data).and(column(&op.dst, "probability", &op.probability))
        }
        Instr::Random(op) => column(&op.dst, "min", &op.min).and(column(&op.dst, "max", &op.max)),
        Instr::SetRandomState(op) => typed("seeds", &op.seeds, &[U32, I32, F32]),
        Instr::GetRandomState(op) => typed("dst", &op.dst, &[U32]),
        Instr::Max8(op) => {
            searched(&op.dst, "src", &op.src).and(shaped("dst", &op.dst, op.src.rows(), 8))
        }
        Instr::FindIndex8(op) => {
            searched(&op.dst, "data", &op.data).and(typed("dst", &op.dst, &[U16, U32]))?;
            shaped("dst", &op.dst, op.data.rows(), 8).and(alike(&op.dst, "values", &op.values))
        }
        Instr::MatchReplace8(op) => {
            searched(&op.dst, "data", &op.data).and(alike(&op.dst, "data", &op.data))?;
            shaped("values", &op.values, op.dst.rows(), 8)?;
            op.dst_index.map_or(Ok(()), |index| {
                alike(&op.values, "dst_index", &index).and(integers("dst_index", &index))
            })
        }
        Instr::TopK(op) => {
            let (n, k, held) =
                (op.n as usize, op.dst.row_len(), op.src.row_len() * GPSIMD_PARTITIONS);
            ensure!(
                (k.max(8)..=held).contains(&n),
                "`n` is {n}, and must be from {} to {held}",
                k.max(8)
            );
            typed("src", &op.src, &[Bf16]).and(typed("dst_index", &op.dst_index, &[U32]))?;
            whole_cores(&op.dst).and(same_rows(&op.dst, "src", &op.src))?;
            alike(&op.dst, "dst_index", &op.dst_index)
        }
        Instr::StreamShuffle(op) => {
            let mut sources = (0..QUADRANT).filter_map(|row| op.source_of(row));
            ensure!(sources.all(|row| row < QUADRANT), "its mask must hold 0 to 31, or 255");
            let mut sources = (0..op.dst.rows()).filter_map(|row| op.source_of(row));
            ensure!(
                sources.all(|row| row < op.src.rows()),
                "its mask names a partition beyond `src`"
            );
            shaped("src", &op.src, op.src.rows(), op.dst.row_len())?;
            typed("dst", &op.dst, &[op.src.dtype()])
        }
        Instr::Gather(op) => {
            same_rows(&op.dst, "data", &op.data).and(alike(&op.dst, "indices", &op.indices))?;
            typed("indices", &op.indices, &[U32]).and(typed("dst", &op.dst, &[op.data.dtype()]))
        }
        Instr::LocalGather(op) => {
            let (run, len) = (usize::from(op.run), op.dst.row_len());
            ensure!(run.is_power_of_two() && run <= 32, "`run` must be a power of two up to 32");
            ensure!(len.is_multiple_of(run), "`dst` must hold whole runs");
            ensure!(
                len / run <= LOCAL_GATHER_LIMIT,
                "it takes {LOCAL_GATHER_LIMIT} indices at most"
            );
            whole_cores(&op.dst).and(same_rows(&op.dst, "data", &op.data))?;
            shared_indices(&op.dst, &op.indices, GPSIMD_PARTITIONS, len / run)?;
            typed("indices", &op.indices, &[U16]).and(typed("dst", &op.dst, &[op.data.dtype()]))
        }
        Instr::IndirectCopy(op) => {
            let group = usize::from(op.group);
            ensure!([GPSIMD_PARTITIONS, QUADRANT].contains(&group), "`group` must be 16 or 32");
            let moved = if op.scatter { op.src.row_len() } else { op.dst.row_len() };
            same_rows(&op.dst, "src", &op.src).and(integers("indices", &op.indices))?;
            shared_indices(&op.dst, &op.indices, group, moved)
        }
        Instr::Nonzero(op) => {
            shaped("dst", &op.dst, op.src.rows(), op.src.row_len() + 1)?;
            typed("src", &op.src, &[F32, I32]).and(typed("dst", &op.dst, &[I32]))
        }
        Instr::SequenceBounds(op) => {
            shaped("dst", &op.dst, 1, 2 * op.ids.row_len())
                .and(same_rows(&op.dst, "ids", &op.ids))?;
            typed("ids", &op.ids, &[F32, I32]).and(typed("dst", &op.dst, &[F32, I32]))
        }
        _ => Ok(()),
    }
}

/// Each `group` of partitions must hold `needed` indices, column by column.
fn shared_indices(dst: &View, indices: &View, group: usize, needed: usize) -> Rule {
    let rows = (dst.rows() - 1) / group * group + needed.min(group);
    let enough = indices.rows() >= rows && indices.row_len() >= needed.div_ceil(group);
    ensure!(enough, "`indices` must hold {needed} in each {group} partitions");
    Ok(())
}
