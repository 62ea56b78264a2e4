//! The shapes of the operands of each engine, and the pairs that share no port.

use tiletime_isa::Pipe;
use tiletime_isa::Space;
use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{ComputeInstr, Instr, Ramp, Source, View};

use super::{Neuron, Rule, array};

const LOCAL_GATHER_LIMIT: usize = 4096;

pub(super) fn shaped(name: &str, view: &View, rows: usize, len: usize) -> Rule {
    let (has_rows, has_len) = (view.rows(), view.row_len());
    ensure!(
        (has_rows, has_len) == (rows, len),
        "`{name}` has {has_rows} partitions of {has_len} elements, and needs {rows} of {len}"
    );
    Ok(())
}

pub(super) fn alike(dst: &View, name: &str, view: &View) -> Rule {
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

fn two_inputs(dst: &View, inputs: [(&str, &View); 2]) -> Rule {
    let [(first, a), (second, b)] = inputs;
    let in_psum = |view: &View| view.at.space == Space::Psum;
    ensure!(!(in_psum(a) && in_psum(b)), "`{first}` and `{second}` cannot both be in PSUM");
    alike(dst, first, a).and(alike(dst, second, b))
}

fn ramp_fits(dst: &View, ramp: &Ramp) -> Rule {
    let (numbers, len) = (ramp.geometry.row_len(), dst.row_len());
    ensure!(numbers == len, "its ramp has {numbers} numbers for {len} elements in a partition");
    Ok(())
}

fn whole_cores(dst: &View) -> Rule {
    let rows = dst.rows();
    ensure!(rows.is_multiple_of(GPSIMD_PARTITIONS), "{rows} partitions are no multiple of 16");
    Ok(())
}

pub(super) fn reduction(instr: &Instr) -> Rule {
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

pub(super) fn check(neuron: &Neuron, instr: ComputeInstr<'_>) -> Rule {
    use Alu::{Add, Bypass, Multiply};
    use ComputeInstr::*;
    match instr {
        NcMatmul(op) => array::matmul(neuron, op),
        NcMatmulMx(op) => array::matmul_mx(neuron, op),
        NcTranspose(op) => array::transpose(neuron, op),
        QuantizeMx(op) => array::quantize(op),
        TensorCopy(op) => alike(&op.dst, "src", &op.src),
        TensorTensor(op) => two_inputs(&op.dst, [("data1", &op.data1), ("data2", &op.data2)]),
        TensorScalar(op) => {
            let plain = matches!([op.op0, op.op1], [Multiply, Add | Bypass] | [Add, Bypass]);
            let allowed = plain || op.engine != Pipe::Scalar || neuron.activation.free_operators;
            ensure!(allowed, "Scalar can only multiply, then add");
            alike(&op.dst, "data", &op.data).and(column(&op.dst, "operand0", &op.operand0))?;
            column(&op.dst, "operand1", &op.operand1)
        }
        ScalarTensorTensor(op) => {
            two_inputs(&op.dst, [("data", &op.data), ("operand1", &op.operand1)])?;
            column(&op.dst, "operand0", &op.operand0)
        }
        Activation(op) => {
            let plain = matches!([op.op0, op.op1], [Multiply | Bypass, Add | Bypass]);
            ensure!(plain || neuron.activation.free_operators, "it can only multiply, then add");
            alike(&op.dst, "data", &op.data).and(column(&op.dst, "scale", &op.scale))?;
            column(&op.dst, "bias", &op.bias).and(column(&op.dst, "slope", &op.slope))
        }
        TensorScan(op) => {
            two_inputs(&op.dst, [("data0", &op.data0), ("data1", &op.data1)])?;
            column(&op.dst, "initial", &op.initial)
        }
        Cumulative(op) => {
            alike(&op.dst, "src", &op.src).and(column(&op.dst, "operand0", &op.operand0))
        }
        TensorReduce(op) => {
            let (inputs, results) = (op.data.row_len(), op.dst.row_len());
            ensure!(inputs.is_multiple_of(results), "{inputs} elements do not fold into {results}");
            same_rows(&op.dst, "data", &op.data)
        }
        PartitionReduce(op) => shaped("dst", &op.dst, 1, op.data.row_len()),
        Iota(op) => ramp_fits(&op.dst, &op.ramp),
        AffineSelect(op) => {
            alike(&op.dst, "on_true", &op.on_true).and(ramp_fits(&op.dst, &op.ramp))
        }
        RangeSelect(op) => {
            alike(&op.dst, "on_true", &op.on_true)?;
            column(&op.dst, "bound0", &op.bound0).and(column(&op.dst, "bound1", &op.bound1))
        }
        SelectReduce(op) => {
            two_inputs(&op.dst, [("predicate", &op.predicate), ("on_true", &op.on_true)])?;
            column(&op.dst, "on_false", &op.on_false)
        }
        CopyPredicated(op) => match &op.src {
            Source::View(src) => two_inputs(&op.dst, [("src", src), ("predicate", &op.predicate)]),
            Source::Real(_) => alike(&op.dst, "predicate", &op.predicate),
        },
        BnStats(op) => shaped("dst", &op.dst, op.data.rows(), 6),
        BnAggr(op) => {
            ensure!(op.data.row_len().is_multiple_of(3), "`data` must hold whole triples");
            shaped("dst", &op.dst, op.data.rows(), 2)
        }
        Dropout(op) => {
            alike(&op.dst, "data", &op.data).and(column(&op.dst, "probability", &op.probability))
        }
        Random(op) => column(&op.dst, "min", &op.min).and(column(&op.dst, "max", &op.max)),
        Max8(op) => shaped("dst", &op.dst, op.src.rows(), 8),
        FindIndex8(op) => {
            shaped("dst", &op.dst, op.data.rows(), 8).and(alike(&op.dst, "values", &op.values))
        }
        MatchReplace8(op) => {
            alike(&op.dst, "data", &op.data).and(shaped("values", &op.values, op.dst.rows(), 8))?;
            op.dst_index.map_or(Ok(()), |index| alike(&op.values, "dst_index", &index))
        }
        TopK(op) => {
            let (least, held) = (op.dst.row_len().max(8), op.src.row_len() * GPSIMD_PARTITIONS);
            let n = op.n as usize;
            ensure!((least..=held).contains(&n), "`n` is {n}, and must be from {least} to {held}");
            whole_cores(&op.dst).and(same_rows(&op.dst, "src", &op.src))?;
            alike(&op.dst, "dst_index", &op.dst_index)
        }
        StreamShuffle(op) => {
            let mut sources = (0..QUADRANT).filter_map(|row| op.source_of(row));
            ensure!(sources.all(|row| row < QUADRANT), "its mask must hold 0 to 31, or 255");
            let mut sources = (0..op.dst.rows()).filter_map(|row| op.source_of(row));
            ensure!(
                sources.all(|row| row < op.src.rows()),
                "its mask names a partition beyond `src`"
            );
            shaped("src", &op.src, op.src.rows(), op.dst.row_len())
        }
        Gather(op) => {
            same_rows(&op.dst, "data", &op.data).and(alike(&op.dst, "indices", &op.indices))
        }
        LocalGather(op) => {
            let (run, len) = (usize::from(op.run), op.dst.row_len());
            ensure!(run.is_power_of_two() && run <= 32, "`run` must be a power of two up to 32");
            ensure!(len.is_multiple_of(run), "`dst` must hold whole runs");
            ensure!(
                len / run <= LOCAL_GATHER_LIMIT,
                "it takes {LOCAL_GATHER_LIMIT} indices at most"
            );
            whole_cores(&op.dst).and(same_rows(&op.dst, "data", &op.data))?;
            shared_indices(&op.dst, &op.indices, GPSIMD_PARTITIONS, len / run)
        }
        IndirectCopy(op) => {
            let group = usize::from(op.group);
            ensure!([GPSIMD_PARTITIONS, QUADRANT].contains(&group), "`group` must be 16 or 32");
            let moved = if op.scatter { op.src.row_len() } else { op.dst.row_len() };
            same_rows(&op.dst, "src", &op.src)?;
            shared_indices(&op.dst, &op.indices, group, moved)
        }
        Nonzero(op) => shaped("dst", &op.dst, op.src.rows(), op.src.row_len() + 1),
        SequenceBounds(op) => {
            shaped("dst", &op.dst, 1, 2 * op.ids.row_len()).and(same_rows(&op.dst, "ids", &op.ids))
        }
        Memset(_) | SetRandomState(_) | GetRandomState(_) => Ok(()),
    }
}

/// Each `group` of partitions must hold `needed` indices, column by column.
fn shared_indices(dst: &View, indices: &View, group: usize, needed: usize) -> Rule {
    let rows = (dst.rows() - 1) / group * group + needed.min(group);
    let enough = indices.rows() >= rows && indices.row_len() >= needed.div_ceil(group);
    ensure!(enough, "`indices` must hold {needed} in each {group} partitions");
    Ok(())
}
