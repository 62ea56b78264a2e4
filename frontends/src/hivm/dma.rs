//! Moves between global memory, UB and L1, by the paths that the vendor's library picks.
//!
//! The DMA engines move rows that start on a 32-byte block on chip. A tile whose elements each start
//! on a block moves as rows of one element, and the scalar unit copies what fits neither.

use tiletime_isa::instr::{BLOCK_BYTES, Barrier, BurstCopy, CleanCache, Nd2Nz, Pad, Reduce};
use tiletime_isa::{BinaryOp, Caching, DType, Expr, Pipe, Space};

use super::Result;
use super::fold::{all, any, below, equal, known, past_block, product, whole_blocks};
use super::library::Tile;
use super::lowerer::Lowerer;
use super::memref::load_element;
use super::sync::LIBRARY_FLAG;
use super::value::{bytes_of, element_bits, element_pointer, unsigned};
use crate::mlir::ValueId;

/// The longest source row, in elements, that one ND2NZ instruction can step over.
const MAX_ND_STRIDE: i64 = 65534;

/// A copy between two tiles of one shape, with at least two dimensions.
#[derive(Clone)]
struct Move {
    src: Tile,
    dst: Tile,
    /// What fills the blocks in UB that rows do not fill, and the elements before each row.
    pad: Pad,
    pad_value: Expr,
    left: Expr,
    atomic: Reduce,
}

impl Move {
    fn tiles(&mut self) -> [&mut Tile; 2] {
        [&mut self.src, &mut self.dst]
    }

    /// The side whose rows must start on blocks.
    fn local(&self) -> &Tile {
        if self.dst.space == Space::Gm { &self.src } else { &self.dst }
    }

    fn last(&self) -> usize {
        self.src.sizes.len() - 1
    }

    /// The pointer to the padding before the first row on chip.
    fn start(&self) -> Expr {
        let local = self.local();
        &local.pointer - bytes_of(local, &self.left * &local.strides[self.last()])
    }

    /// Whether every step along the first `dims` dimensions is of whole blocks on chip.
    fn steps_by_blocks(&self, dims: usize) -> Expr {
        let local = self.local();
        let dims = local.sizes.iter().zip(&local.strides).take(dims);
        all(dims.map(|(size, stride)| any([below(size, 2), whole_blocks(bytes_of(local, stride))])))
    }

    fn has_dense_rows(&self) -> Expr {
        let unit_steps = [&self.src, &self.dst].map(|tile| equal(&tile.strides[self.last()], 1));
        any([all(unit_steps), below(&self.src.sizes[self.last()], 2)])
    }

    /// Whether all elements follow one another on both sides.
    fn is_packed(&self) -> Expr {
        let follows = |tile: &Tile, at: usize| {
            any([
                below(&tile.sizes[at], 2),
                equal(&tile.strides[at], product(&tile.sizes[at + 1..])),
            ])
        };
        all((0..=self.last()).flat_map(|at| [follows(&self.src, at), follows(&self.dst, at)]))
    }

    fn as_one_row(&self) -> Move {
        let (mut row, count) = (self.clone(), product(&self.src.sizes));
        for tile in row.tiles() {
            (tile.sizes, tile.strides) =
                (vec![1.into(), count.clone()], vec![count.clone(), 1.into()]);
        }
        row
    }

    fn as_rows_of_one(&self) -> Move {
        let mut rows = self.clone();
        for tile in rows.tiles() {
            tile.sizes.push(1.into());
            tile.strides.push(1.into());
        }
        rows
    }

    /// The first `count` elements of each row, and the others.
    fn split(&self, count: &Expr) -> [Move; 2] {
        let (mut head, mut tail, last) = (self.clone(), self.clone(), self.last());
        head.tiles().into_iter().for_each(|tile| tile.sizes[last] = count.clone());
        for tile in tail.tiles() {
            tile.sizes[last] = &tile.sizes[last] - count;
            tile.pointer = &tile.pointer + bytes_of(tile, count);
        }
        [head, Move { left: 0.into(), ..tail }]
    }
}

impl Lowerer<'_> {
    fn plain_move(&mut self, src: ValueId, dst: ValueId) -> Result<Move> {
        let (src, dst) = (self.view(src)?, self.view(dst)?);
        self.uses.note_move(&src, &dst);
        let (src, mut dst) = (src.tile, dst.tile);
        if src.sizes.len() != dst.sizes.len() || src.dtype.bits() != dst.dtype.bits() {
            return Err(self.malformed("has operands of different ranks or element types"));
        }
        if element_bits(&src) < 8 || element_bits(&dst) < 8 {
            return Err(self.unsupported(format!("{} of {}", self.subject(), src.dtype)));
        }
        dst.sizes.clone_from(&src.sizes);
        let pad_value = Expr::from(0).cast(src.dtype);
        let mut plain =
            Move { src, dst, pad: Pad::None, pad_value, left: 0.into(), atomic: Reduce::None };
        for tile in plain.tiles() {
            while tile.sizes.len() < 2 {
                tile.sizes.insert(0, 1.into());
                tile.strides.insert(0, 1.into());
            }
        }
        Ok(plain)
    }

    pub fn load(&mut self) -> Result<()> {
        let [src, dst, pad_value, left, right, _] = self.segments()?;
        let ([src], [dst]) = (self.exactly(src)?, self.exactly(dst)?);
        let mut load = self.plain_move(src, dst)?;
        let pads_right = self.indices(right)?.iter().any(|count| count.as_int() != Some(0));
        if pads_right || self.op.has("init_out_buffer") {
            return Err(self.unsupported("a load whose padding is not yet a broadcast of its own"));
        }
        if load.dst.space == Space::Ub {
            let modes =
                [("PadNull", Pad::Value), ("PadValue", Pad::Value), ("PadFirstElem", Pad::First)];
            load.pad = self.choice("pad_mode", &modes, Some(Pad::Value))?;
        }
        if let (Some("PadValue"), &[value]) = (self.op.case("pad_mode"), pad_value) {
            load.pad_value = self.scalar(value)?.cast(load.dst.dtype);
        }
        load.left = self.indices(left)?.pop().unwrap_or(load.left);
        self.transfer(&load)
    }

    pub fn store(&mut self) -> Result<()> {
        let [src, dst] = self.operands()?;
        let store = Move { atomic: self.atomic_kind("atomic_kind")?, ..self.plain_move(src, dst)? };
        // The library drains the pipe on both sides of a change of the atomic mode.
        let drain = (store.atomic != self.core.atomic).then(|| Barrier::issue().pipe(Pipe::Mte3));
        drain.iter().for_each(|barrier| self.issue(barrier.clone()));
        self.transfer(&store)?;
        drain.into_iter().for_each(|barrier| self.issue(barrier));
        Ok(())
    }

    pub fn copy(&mut self) -> Result<()> {
        let ([src, dst], _) = self.leading()?;
        let copy = self.plain_move(src, dst)?;
        self.transfer(&copy)
    }

    fn transfer(&mut self, job: &Move) -> Result<()> {
        if job.src.space == Space::L1 || job.dst.space == Space::L1 {
            return self.branch(job.has_dense_rows(), |lowerer, is_dense| {
                lowerer.bursts(&if is_dense { job.clone() } else { job.as_rows_of_one() })
            });
        }
        if self.chip.simd.is_none() {
            return self.in_ub(job);
        }
        // The 950's library leaves all of a tile that starts inside a block to the scalar unit, and
        // then pads nothing.
        self.branch(whole_blocks(job.local().pointer.clone()), |lowerer, is_aligned| {
            let unpadded = Move { left: 0.into(), ..job.clone() };
            if is_aligned { lowerer.in_ub(job) } else { lowerer.by_scalar(&unpadded) }
        })
    }

    /// Chooses between DMA and the scalar unit, by the tile's layout in UB.
    fn in_ub(&mut self, job: &Move) -> Result<()> {
        let (last, block) = (job.last(), BLOCK_BYTES);
        let is_aligned = self.keep(whole_blocks(job.start()));
        let pads_little = below(bytes_of(&job.dst, &job.left), block + 1);
        // A row of one element is dense at any stride, but its padding is not.
        let pads_densely = any([equal(&job.left, 0), equal(&job.dst.strides[last], 1)]);
        let in_rows =
            all([job.has_dense_rows(), job.steps_by_blocks(last), pads_little, pads_densely]);
        self.branch(in_rows, |lowerer, in_rows| {
            if !in_rows {
                return lowerer.scattered(job, &is_aligned);
            }
            lowerer.branch(is_aligned.clone(), |lowerer, is_aligned| {
                if is_aligned { lowerer.bursts(job) } else { lowerer.unaligned_rows(job) }
            })
        })
    }

    /// The scalar unit moves each row's elements up to its first block.
    fn unaligned_rows(&mut self, job: &Move) -> Result<()> {
        let (local, size) = (job.local(), &job.src.sizes[job.last()]);
        let to_block = past_block(Expr::from(0) - &local.pointer) / bytes_of(local, 1);
        let [head, tail] = job.split(&self.keep(to_block.binary(BinaryOp::Min, size)));
        self.by_scalar(&head)?;
        self.bursts(&tail)
    }

    /// Moves a tile that has no rows for the DMA engines.
    fn scattered(&mut self, job: &Move, is_aligned: &Expr) -> Result<()> {
        let plain = all([is_aligned.clone(), equal(&job.left, 0)]);
        let (last, is_load) = (job.last(), job.dst.space == Space::Ub);
        // Chips with vector registers also have a compact DMA mode, for dense rows in UB whose
        // elements lie apart in global memory. The library does not use it to store a transpose.
        let (far, rows) = (&job.dst.strides, &job.dst.sizes[last - 1]);
        let is_upright = any([below(rows, 2), below(&far[last], &far[last - 1])]);
        let is_compact = all([
            self.chip.simd.is_some().into(),
            any([is_load.into(), is_upright]),
            equal(&job.local().strides[last], 1),
            job.steps_by_blocks(last),
        ]);
        let ways = [
            (job.steps_by_blocks(last + 1), job.as_rows_of_one()),
            (all([(!is_load).into(), job.is_packed()]), job.as_one_row()),
            (is_compact, Move { pad: Pad::None, ..job.as_rows_of_one() }),
        ];
        self.first_way(job, &plain, &ways)
    }

    fn first_way(&mut self, job: &Move, plain: &Expr, ways: &[(Expr, Move)]) -> Result<()> {
        let [(suits, rows), others @ ..] = ways else { return self.by_scalar(job) };
        self.branch(all([plain.clone(), suits.clone()]), |lowerer, suits| {
            if suits { lowerer.bursts(rows) } else { lowerer.first_way(job, plain, others) }
        })
    }

    /// One instruction for each matrix, or for each row where rows overlap or run backwards.
    fn bursts(&mut self, job: &Move) -> Result<()> {
        let (Move { src, dst, .. }, last) = (job, job.last());
        let (rows, cols) = (&src.sizes[last - 1], &src.sizes[last]);
        let left = bytes_of(dst, &job.left);
        let is_whole =
            known(&any([past_block(bytes_of(src, cols)), left.clone()].map(|n| below(0, n))))
                == Some(0);
        let mut copy = BurstCopy::issue().merged(true).bytes(bytes_of(src, cols));
        if job.atomic != Reduce::None {
            copy = copy.dtype(dst.dtype).atomic(job.atomic);
        } else if job.pad != Pad::None && !is_whole {
            let word = unsigned(dst.dtype);
            copy = copy.dtype(word).pad(job.pad).pad_left(&left);
            copy = copy.pad_value(job.pad_value.clone().bitcast(word));
        }
        let [src_step, dst_step] = [src, dst].map(|tile| &tile.strides[last - 1]);
        let is_single = any([below(rows, 2), below(src_step, cols), below(dst_step, cols)]);
        self.branch(is_single, |lowerer, is_single| {
            let outer = &src.sizes[..last - usize::from(!is_single)];
            lowerer.for_each(outer, |lowerer, at| {
                let copy = copy
                    .clone()
                    .src(element_pointer(src, at))
                    .dst(element_pointer(dst, at) - &left);
                // A constant step backwards would not pass as an operand, even where it is never used.
                let forward = |step: &Expr| bytes_of(src, step.clone().binary(BinaryOp::Max, 0));
                let [src_step, dst_step] = [src_step, dst_step].map(forward);
                lowerer.issue(match is_single {
                    true => copy,
                    false => copy.rows(rows).src_stride(src_step).dst_stride(dst_step),
                });
                Ok(())
            })
        })
    }

    /// The scalar unit copies element by element, in the place of the move's own pipe.
    fn by_scalar(&mut self, job: &Move) -> Result<()> {
        let (Move { src, dst, .. }, last) = (job, job.last());
        let is_store = dst.space == Space::Gm;
        let pipe = if is_store { Pipe::Mte3 } else { Pipe::Mte2 };
        self.when(below(0, product(&src.sizes)), |lowerer| {
            let cause = "an atomic store must start on a 32-byte block of UB in every row";
            lowerer.assert((job.atomic == Reduce::None).into(), cause);
            lowerer.hand_over(pipe, Pipe::S, LIBRARY_FLAG);
            lowerer.when(below(0, &job.left), |lowerer| {
                let sizes = [&src.sizes[..last], std::slice::from_ref(&job.left)].concat();
                let padding = Tile { pointer: job.start(), ..dst.clone() };
                lowerer.for_each(&sizes, |lowerer, at| {
                    lowerer.store_element(&padding, at, job.pad_value.clone())
                })
            })?;
            lowerer.for_each(&src.sizes, |lowerer, at| {
                lowerer.store_element(dst, at, load_element(src, at, Caching::Cached))
            })?;
            if is_store {
                lowerer.issue(CleanCache::issue().all(true));
            }
            lowerer.hand_over(Pipe::S, pipe, LIBRARY_FLAG);
            Ok(())
        })
    }

    pub fn nd2nz(&mut self) -> Result<()> {
        let ([src, dst_id], _) = self.leading()?;
        let (src, dst) = (self.view(src)?, self.view(dst_id)?);
        self.uses.note_move(&src, &dst);
        self.move_to_load_of(&src, &dst);
        let (src, dst) = (src.tile, dst.tile);
        let ([rows, cols], [step, col_step], [panel, _, row, _]) =
            (&src.sizes[..], &src.strides[..], &dst.strides[..])
        else {
            return Err(self.unsupported("an `nd2nz` that is not from a matrix to fractals"));
        };
        if self.op.has("init_out_buffer") || src.dtype.bits() < 8 {
            return Err(
                self.unsupported("an `nd2nz` that also fills its buffer, or of 4-bit elements,")
            );
        }
        let cause = "the rows of a matrix that the cube core loads must be contiguous";
        self.assert(any([equal(col_step, 1), below(cols, 2)]), cause);
        let pitch = if is_bias(&self.module.root, dst_id) { 1.into() } else { panel / row };
        let dtype = if src.dtype == DType::Bool { DType::U8 } else { src.dtype };
        let load = Nd2Nz::issue().dtype(dtype).cols(cols).pitch(pitch);
        self.branch(any([below(MAX_ND_STRIDE, step), below(step, 0)]), |lowerer, is_far| {
            let count = if is_far { rows.clone() } else { 1.into() };
            lowerer.for_each(&[count], |lowerer, at| {
                let load = load
                    .clone()
                    .src(element_pointer(&src, at))
                    .dst(&dst.pointer + &at[0] * BLOCK_BYTES);
                lowerer.issue(match is_far {
                    true => load.rows(1).src_stride(0),
                    false => load.rows(rows).src_stride(bytes_of(&src, step)),
                });
                Ok(())
            })
        })
    }
}

/// Whether a multiply inside `op` takes `tile` as its bias, which is loaded as one dense row.
fn is_bias(op: &crate::mlir::Op, tile: ValueId) -> bool {
    let takes_bias =
        || op.ints("operandSegmentSizes").is_some_and(|sizes| sizes.last() == Some(&1));
    (op.operands.last() == Some(&tile) && op.name == "hivm.hir.mmadL1" && takes_bias())
        || op.children().any(|child| is_bias(child, tile))
}
