//! `mmadL1` and `mmadmxL1`: a multiply from L1, in slices along K that take turns in the halves of
//! L0A and L0B.

mod convolution;
mod scales;
mod slice;

use scales::{SCALED_K, Scales};
use slice::Slice;
use tiletime_isa::instr::{BLOCK_BYTES, FRACTAL_ROWS, FractalOrder};
use tiletime_isa::{BinaryOp, Class, CompareOp, DType, Expr, Pipe, Region, Space, UnaryOp, VarId};

use super::Result;
use super::fold::{all, any, below, div_ceil, equal};
use super::library::Tile;
use super::lowerer::Lowerer;
use super::sync::LIBRARY_FLAG;
use super::value::Value;
use crate::mlir::ValueId;

/// A matrix in fractals: a memref of panels, fractals down a panel, rows and columns.
pub(super) struct Fractals {
    pub tile: Tile,
    pub rows: Expr,
    pub cols: Expr,
    /// Rows between its panels.
    pub pitch: Expr,
}

/// One operand in L1.
struct Side {
    matrix: Fractals,
    /// Whether K runs down its rows, so that the load into L0 transposes it.
    transposes: bool,
    /// How much of its other dimension, M or N, is loaded.
    extent: Expr,
    space: Space,
    order: FractalOrder,
    /// The flag that says it has arrived, and the one that frees it; -1 for none.
    flags: [Expr; 2],
    scales: Option<Scales>,
}

/// The operands of a multiply.
struct Operands {
    /// A, B, C, whether C is cleared, and M, K and N.
    given: [ValueId; 7],
    halves: Halves,
    /// Whether the library is that of release 2.1 or later.
    is_current: bool,
    /// As `sync_related_args` of `mmadL1` lists them.
    flags: [Expr; 7],
    unit_flag: Expr,
    bias: Option<ValueId>,
    scales: [Option<Scales>; 2],
}

/// How a multiply chooses the half of L0A and L0B for each slice.
#[derive(Clone, Copy, PartialEq)]
enum Halves {
    /// A word holds the half that was used last.
    Word(VarId),
    /// By the number of slices that its loop has had so far.
    Counted,
    /// Each slice takes the whole of both.
    Unused,
}

struct Multiply {
    halves: Halves,
    /// Whether the library is that of release 2.1 or later.
    is_current: bool,
    /// Whether the result fills its tile of L0C.
    fills: Expr,
    sides: [Side; 2],
    result: Expr,
    k: Expr,
    clear: Expr,
    bias: Option<Tile>,
    unit_flag: Expr,
    /// The flags that guard the two halves; -1 where the op primes its own.
    guards: [Expr; 2],
    /// How many multiplies of this loop came before; -1 if not counted.
    turn: Expr,
}

fn is_given(flag: &Expr) -> Expr {
    flag.clone().compare(CompareOp::Ne, -1)
}

fn block_elements(dtype: DType) -> u64 {
    BLOCK_BYTES * 8 / u64::from(dtype.bits())
}

impl Side {
    /// The size of the whole tile along M or N.
    fn room(&self) -> &Expr {
        if self.transposes { &self.matrix.cols } else { &self.matrix.rows }
    }

    /// The type that is multiplied. A scaled operand may lie in L1 as plain bytes.
    fn format(&self) -> DType {
        self.scales.as_ref().map_or(self.matrix.tile.dtype, |scales| scales.format)
    }

    /// The values in each of its elements.
    fn packing(&self) -> u64 {
        (self.matrix.tile.dtype.bits() / self.format().bits()).into()
    }
}

impl Lowerer<'_> {
    pub fn fractals(&mut self, id: ValueId) -> Result<Fractals> {
        let tile = self.tile(id)?;
        let ([panels, down, rows, cols], [panel, _, row, _]) = (&tile.sizes[..], &tile.strides[..])
        else {
            return Err(
                self.unsupported(format!("{} on a tile that is not in fractals", self.subject()))
            );
        };
        let [rows, cols, pitch] =
            [down * rows, panels * cols, panel / row].map(|size| self.keep(size));
        Ok(Fractals { tile, rows, cols, pitch })
    }

    pub fn mmad(&mut self) -> Result<()> {
        // Release 2.1 of the back end added the seventh group: a word that says which half is next.
        let has_half = self.op.ints("operandSegmentSizes").is_some_and(|sizes| sizes.len() > 10);
        let [.., half, c, flags, conditions, bias] = match (has_half, self.segments::<11>()?) {
            (true, groups) => groups,
            (false, [a, b, clear, m, k, n, c, flags, conditions, bias, _]) => {
                [a, b, clear, m, k, n, &[], c, flags, conditions, bias]
            }
        };
        let (([a, b, clear, m, k, n], _), [c]) = (self.leading()?, self.exactly(c)?);
        let operands = Operands {
            given: [a, b, c, clear, m, k, n],
            halves: self.way_of_halving(half, has_half)?,
            is_current: has_half,
            flags: self.sync_arguments(flags)?,
            unit_flag: self.stated_unit_flag(conditions)?,
            bias: bias.first().copied(),
            scales: [None, None],
        };
        self.plan_multiply(operands)
    }

    fn way_of_halving(&mut self, word: &[ValueId], is_current: bool) -> Result<Halves> {
        Ok(match (word.first().map(|&id| self.value(id)).transpose()?, is_current) {
            (Some(&Value::Stack(word, _)), _) => Halves::Word(word),
            (Some(_), _) => return Err(self.unsupported("a multiply whose half is kept in memory")),
            (None, true) => Halves::Unused,
            (None, false) if self.chip.simd.is_some() => Halves::Word(self.librarys_half()),
            (None, false) => Halves::Counted,
        })
    }

    fn sync_arguments<const N: usize>(&self, ids: &[ValueId]) -> Result<[Expr; N]> {
        let flags = if ids.is_empty() { vec![(-1).into(); N] } else { self.indices(ids)? };
        flags.try_into().map_err(|_| self.malformed(format_args!("needs {N} `sync_related_args`")))
    }

    fn plan_multiply(&mut self, operands: Operands) -> Result<()> {
        let Operands { given, halves, is_current, flags, unit_flag, bias, scales } = operands;
        let ([a, b, c, clear, m, k, n], [a_scales, b_scales]) = (given, scales);
        let [a_in, b_in, a_free, b_free, turn, guard0, guard1] = flags;
        let (a, b, c) = (self.fractals(a)?, self.fractals(b)?, self.fractals(c)?);
        let (dtype, [m, k, n]) = (a.tile.dtype, [self.index(m)?, self.index(k)?, self.index(n)?]);
        if self.op.has("enable_I4") || dtype.bits() < 8 {
            return Err(self.unsupported("a multiply of 4-bit elements"));
        }
        let (a_transposes, b_transposes) =
            (self.op.has("a_transpose"), !self.op.has("b_transpose"));
        let cube = self.chip.cube.as_ref().ok_or_else(|| self.malformed("needs a cube unit"))?;
        let order = match cube.a_order {
            FractalOrder::Zz if a_transposes && dtype.bits() == 32 => FractalOrder::ZzPadded,
            order => order,
        };
        // Bytes are transposed in squares of 32, and the 910B's library multiplies whole squares.
        let in_squares = b_transposes && dtype.bits() == 8 && self.chip.simd.is_none();
        let unit = if in_squares { BLOCK_BYTES } else { 1 };
        let wide = self.keep(div_ceil(&n, unit) * unit);
        let fills_rows = any([self.chip.simd.is_none().into(), equal(&m, &c.rows)]);
        let fills = self.keep(all([equal(&wide, &c.cols), fills_rows]));
        let (a_flags, b_flags) = ([a_in, a_free], [b_in, b_free]);
        let sides = [
            Side {
                matrix: a,
                transposes: a_transposes,
                extent: c.rows,
                space: Space::L0a,
                order,
                flags: a_flags,
                scales: a_scales,
            },
            Side {
                matrix: b,
                transposes: b_transposes,
                extent: wide,
                space: Space::L0b,
                order: FractalOrder::Nz,
                flags: b_flags,
                scales: b_scales,
            },
        ];
        let job = Multiply {
            halves,
            is_current,
            fills,
            sides,
            result: c.tile.pointer,
            k: k.clone(),
            clear: self.scalar(clear)?,
            bias: bias.map(|bias| self.tile(bias)).transpose()?,
            unit_flag,
            guards: [guard0, guard1],
            turn,
        };
        self.branch(any([m, k, n].map(|size| equal(size, 0))), |lowerer, is_empty| {
            if !is_empty {
                return lowerer.multiply(&job);
            }
            let scales = job.sides.iter().flat_map(|side| &side.scales).map(|scales| &scales.flags);
            let mut flags = job.sides.iter().map(|side| &side.flags).chain(scales);
            flags.try_for_each(|pair| lowerer.guarded(pair, [true.into(), true.into()], |_| Ok(())))
        })
    }

    fn capacity(&self, space: Space) -> Result<u64> {
        let memory = self.chip.memories.get(&space).map(|memory| memory.capacity);
        memory.ok_or_else(|| self.rejected(format!("{} has no {space}", self.chip.name)))
    }

    /// On the 950 the kernel primes the halves' flags once. On the 910B each multiply primes and
    /// drains those that it is not given.
    fn multiply(&mut self, job: &Multiply) -> Result<()> {
        let ([a, b], is_primed) = (&job.sides, self.chip.simd.is_some());
        let (dtype, half) = (a.matrix.tile.dtype, self.capacity(Space::L0a)? / 2);
        let unit = block_elements(dtype).max(FRACTAL_ROWS);
        let widest = div_ceil(a.room().clone().binary(BinaryOp::Max, b.room()), unit) * unit;
        let step = if a.scales.is_some() { SCALED_K } else { unit };
        let fitting = |bytes: u64| {
            Expr::from(bytes / dtype.bytes_for(1)) / &widest / step * (step / a.packing())
        };
        let alternates =
            self.keep(all([(job.halves != Halves::Unused).into(), below(0, fitting(half))]));
        let depth = self.keep(alternates.clone().select(fitting(half), fitting(2 * half)));
        self.assert(below(0, &depth), "no slice of this multiply fits in L0A and L0B");
        let slices = self.keep(div_ceil(&job.k, depth.clone().binary(BinaryOp::Max, 1)));
        let unit_flag = match job.is_current {
            true => self.multiplys_unit_flag(&job.unit_flag, &job.fills)?,
            false => job.unit_flag.clone(),
        };
        let own_flags = |lowerer: &mut Self, act: fn(&mut Self, Pipe, Pipe, i64)| {
            job.guards.iter().zip(0..).try_for_each(|(guard, id)| {
                lowerer.when(all([(!is_primed).into(), equal(guard, -1)]), |lowerer| {
                    act(lowerer, Pipe::M, Pipe::Mte1, id);
                    Ok(())
                })
            })
        };
        // A slice that takes both halves also holds the second one's flag.
        let second_half = |lowerer: &mut Self, act: fn(&mut Self, Pipe, Pipe, i64)| {
            let takes_both = all([job.is_current.into(), alternates.clone().unary(UnaryOp::Not)]);
            lowerer.when(takes_both, |lowerer| {
                act(lowerer, Pipe::M, Pipe::Mte1, 1);
                Ok(())
            })
        };
        own_flags(self, Self::set_flag)?;
        second_half(self, Self::wait_flag)?;
        self.for_each(std::slice::from_ref(&slices), |lowerer, at| {
            let stage = lowerer.next_half(job, &alternates, &slices, &at[0]);
            let given = equal(&stage, 0).select(&job.guards[0], &job.guards[1]);
            let is_used = any([alternates.clone(), (!job.is_current).into()]);
            let is_used = all([(!is_primed).into(), is_used, is_given(&given)]);
            let guard = lowerer.keep(is_used.select(&given, &stage));
            let start = lowerer.keep(&at[0] * &depth);
            let slice = Slice {
                depth: lowerer.keep((&job.k - &start).binary(BinaryOp::Min, &depth)),
                ends: [equal(&at[0], 0), equal(&at[0] + 1, &slices)],
                tiles: [a, b].map(|side| Region::Memory(side.space).at(&stage * half)),
                loaded: match (is_primed, job.is_current) {
                    (true, _) => 0.into(),
                    (false, true) => LIBRARY_FLAG.into(),
                    (false, false) => guard.clone(),
                },
                start,
                bias_half: if is_primed { stage } else { 0.into() },
                guard,
                unit_flag: unit_flag.clone(),
            };
            lowerer.slice(job, &slice)
        })?;
        second_half(self, Self::set_flag)?;
        own_flags(self, Self::wait_flag)
    }

    /// The word in which the 950's earlier library kept the half.
    fn librarys_half(&mut self) -> VarId {
        let declare = || self.out.variable("last_half", Class::Scalar(DType::I32), None);
        *self.core.last_half.get_or_insert_with(declare)
    }

    fn next_half(&mut self, job: &Multiply, alternates: &Expr, slices: &Expr, at: &Expr) -> Expr {
        let half = match job.halves {
            Halves::Word(word) => {
                let last = Expr::read(DType::I32, word);
                let other = equal(&last, 0).cast(DType::I32);
                self.out.assign(word, alternates.clone().select(other, &last));
                // The earlier library starts in the first half, and this one in the second.
                last.cast(DType::I64).binary(BinaryOp::Xor, i64::from(!job.is_current))
            }
            Halves::Counted => {
                (is_given(&job.turn).select(&job.turn * slices, 0) + at).binary(BinaryOp::And, 1)
            }
            Halves::Unused => 0.into(),
        };
        self.keep(alternates.clone().select(half, 0))
    }
}
