//! Taints in a matrix multiply, and `accumulator`: a sum that nothing has started.
//!
//! A product with a defined zero has only a faint taint, so zeros on one side of the padding along K
//! make it a warning. Padding along M and N reaches only its own rows and columns.

use tiletime_isa::instr::{Access, AccessKind, BLOCK_BYTES, FRACTAL_ROWS, Mmad};
use tiletime_isa::layout::{Layout, Matrix, c0};
use tiletime_isa::{Address, Code, DType, Finding};

use super::Scratch;
use crate::ascend::values;
use crate::checks::uninit::Origin;
use crate::checks::uninit::{Lack, Owner, Why, commit, for_each_run, stage, tainted_bits};
use crate::checks::{Cause, Port};
use crate::lanes::taint::masked;
use crate::lanes::taint::{Taint, vector as lanes};
use crate::world::Memories;

const BLOCK: usize = BLOCK_BYTES as usize;

/// The rows of one operand, each as a word for each block along K, with a bit for each byte.
#[derive(Default)]
pub(super) struct Operand {
    undefined: Vec<u32>,
    /// The bytes of the elements that may be other than zero.
    live: Vec<u32>,
    /// For each row, the taint of its undefined elements.
    taints: Vec<Taint>,
}

/// Reports an mmad that adds to elements which no mmad has started.
#[inline]
pub(super) fn check_start(port: &mut Port<'_, '_>, mmad: &Mmad, footprint: &[Access]) {
    let Some(dst) = footprint.last().filter(|dst| dst.kind == AccessKind::Update) else { return };
    if port.is_all_defined(dst) {
        return;
    }
    let (site, rows, mut first) = (port.site, mmad.result_rows(), None);
    let (shadow, start) = port.memories.shadow_at(mmad.dst);
    rows.for_each_run(|at| {
        let run = start + at..start + at + rows.run_bytes();
        let mut lacks = shadow.validity.survey(run, Owner::of(mmad.dst.region));
        let is_fresh = |lack| matches!(lack, Lack::Fresh(Why::Unwritten | Why::Inherited { .. }));
        first = first.or_else(|| lacks.find(|&(.., lack)| is_fresh(lack)).map(|(byte, ..)| byte));
    });
    let Some(first) = first.map(|byte| mmad.dst.offset((byte - start) as i64)) else { return };
    port.report(Cause::new(Code::Accumulator, site).in_region(first.region), |plan| {
        let name = plan.regions.name(first.region);
        Finding::error(
            Code::Accumulator,
            format!("this mmad adds to {name}, which no mmad has started"),
        )
        .at(plan.program.site(site), format!("adds to {}", plan.regions.describe(first)))
        .note("L0C keeps whatever an earlier tile, block or kernel left there")
        .help("let the first mmad of each result clear it, or start it from a bias")
    });
    port.define_all(dst, site);
}

impl Operand {
    /// Takes in the matrix at `tile`, whose taints are in `staged`.
    fn read(
        &mut self,
        port: &Port<'_, '_>,
        mmad: &Mmad,
        (tile, matrix): (Address, Matrix),
        staged: &[Taint],
    ) {
        let (dtype, bytes) = (matrix.dtype, port.memories.read(tile));
        let depth = mmad.k as usize * dtype.bits() as usize / 8;
        self.undefined.clear();
        self.live.clear();
        self.taints.clear();
        for row in 0..matrix.rows {
            let mut taint = 0;
            for block in 0..depth.div_ceil(BLOCK) {
                let at = dtype.bytes_for(matrix.offset(row, block * c0(dtype)) as u64) as usize;
                let run = at..at + BLOCK.min(depth - block * BLOCK);
                let undefined = tainted_bits(&staged[run.clone()]);
                if undefined != 0 {
                    taint = taint.max(lanes::any(&staged[run.clone()]));
                }
                self.undefined.push(undefined);
                self.live.push(undefined | nonzero_bits(dtype, &bytes[run]));
            }
            self.taints.push(taint);
        }
    }

    /// The taint that a row's undefined elements give to its product with a row of `other`.
    #[inline]
    fn meets(&self, row: usize, other: &Operand, other_row: usize, dtype: DType) -> Taint {
        if self.taints[row] == 0 {
            return 0;
        }
        let deep = self.live.len() / self.taints.len();
        let mut pairs =
            self.undefined[row * deep..][..deep].iter().zip(&other.live[other_row * deep..]);
        let is_live = pairs.any(|(undefined, live)| undefined & live != 0);
        if is_live { self.taints[row] } else { masked(dtype, self.taints[row]) }
    }
}

/// A bit for each byte of the elements that are neither of the zeros.
fn nonzero_bits(dtype: DType, bytes: &[u8]) -> u32 {
    let (width, mut magnitudes) = (dtype.bytes_for(1) as usize, [0; BLOCK]);
    magnitudes[..bytes.len()].copy_from_slice(bytes);
    if dtype.is_float() {
        let unsigned = if dtype.bits() == 4 { 0x77 } else { 0x7F };
        magnitudes[width - 1..].iter_mut().step_by(width).for_each(|top| *top &= unsigned);
    }
    lanes::spread_over(&mut magnitudes, width);
    tainted_bits(&magnitudes)
}

/// For each row of an operand, the taint of its MX scales. `unloaded` is its first row without any.
fn scale_taints(
    port: &mut Port<'_, '_>,
    mmad: &Mmad,
    (tile, matrix): (Address, Matrix),
    unloaded: Option<u32>,
) -> Vec<Taint> {
    const ROWS: usize = FRACTAL_ROWS as usize;
    const SCALED_ELEMENTS: usize = 32;
    let (rows, mut taints) = (matrix.rows, vec![0; matrix.rows]);
    let Some(slots) = tile.scale_slots().filter(|_| mmad.scaled) else { return taints };
    let (site, loaded) = (port.site, unloaded.map_or(rows, |row| row as usize));
    let mut group = vec![0; mmad.scale_units() as usize * BLOCK];
    for (index, taints) in taints[..loaded].chunks_mut(ROWS).enumerate() {
        port.read_taints(slots.offset((index * group.len()) as i64), &mut group, site);
        // A unit has two scales for each of its rows.
        for (at, &taint) in group.iter().enumerate().filter(|(_, taint)| **taint != 0) {
            let (row, first) = (at / 2 % ROWS, (at / BLOCK * 2 + at % 2) * SCALED_ELEMENTS);
            let Some(kept) = taints.get_mut(row) else { continue };
            if first + SCALED_ELEMENTS > matrix.cols {
                continue;
            }
            let block = matrix.offset(index * ROWS + row, first);
            let values = &port.memories.read(tile)[matrix.dtype.bytes_for(block as u64) as usize..];
            let values = &values[..matrix.dtype.bytes_for(SCALED_ELEMENTS as u64) as usize];
            let is_live = nonzero_bits(matrix.dtype, values) != 0;
            *kept = (*kept).max(if is_live { taint } else { masked(DType::E8m0, taint) });
        }
    }
    if let Some(row) = unloaded {
        let origin = Origin { site, at: tile, why: Why::Unscaled { row } };
        taints[loaded..].fill(port.origins.taint(origin));
    }
    taints
}

/// Follows an mmad of which something is undefined.
pub(super) fn follow(
    port: &mut Port<'_, '_>,
    mmad: &Mmad,
    footprint: &[Access],
    unscaled: [Option<u32>; 2],
    Scratch { staged, operands, .. }: &mut Scratch,
) -> bool {
    let [left, right, .., dst] = footprint else { return false };
    let (taints, (m, n)) = (&mut staged.src, (mmad.m as usize, mmad.n as usize));
    let are_defined = port.is_all_defined(left) && port.is_all_defined(right);
    let matrices = values::operand_layouts(mmad);
    for ((operand, access), matrix) in operands.iter_mut().zip([left, right]).zip(matrices) {
        if are_defined {
            operand.taints.clear();
            operand.taints.resize(matrix.rows, 0);
        } else {
            stage(port, access, taints, access.address.at);
            operand.read(port, mmad, (access.address, matrix), taints);
        }
    }
    let row_scales = scale_taints(port, mmad, (mmad.a, matrices[0]), unscaled[0]);
    let col_scales = scale_taints(port, mmad, (mmad.b, matrices[1]), unscaled[1]);
    let mut bias = vec![0; 4 * n];
    if let Some(row) = mmad.bias.filter(|_| !mmad.clear) {
        port.read_taints(row, &mut bias, port.site);
    }
    match dst.kind {
        AccessKind::Update => stage(port, dst, taints, dst.address.at),
        _ => for_each_run(dst, taints, dst.address.at, |_, run| run.fill(0)),
    }
    let ([a, b], sums) = (&*operands, taints.as_chunks_mut::<4>().0);
    let result = Matrix { layout: Layout::L0c, dtype: DType::F32, rows: m, cols: n };
    let tainted_rows: Vec<usize> =
        (0..m).filter(|&row| a.taints[row].max(row_scales[row]) != 0).collect();
    for (col, bias) in bias.as_chunks::<4>().0.iter().map(|it| lanes::any(it)).enumerate() {
        let (first, step) = (result.offset(0, col), result.offset(1, 0));
        let mut follow_row = |row: usize| {
            let taint = a.meets(row, b, col, mmad.a_type).max(b.meets(col, a, row, mmad.b_type));
            let taint = taint.max(bias).max(row_scales[row]).max(col_scales[col]);
            if taint != 0 {
                sums[first + row * step] = [taint; 4];
            }
        };
        match b.taints[col].max(bias).max(col_scales[col]) {
            0 => tainted_rows.iter().copied().for_each(&mut follow_row),
            _ => (0..m).for_each(&mut follow_row),
        }
    }
    commit(port, dst, taints, dst.address.at);
    true
}
