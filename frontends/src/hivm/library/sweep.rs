//! Covers aligned views with the repeats of one kind of vector instruction.

use tiletime_isa::instr::{
    VectorBinary, VectorBinaryOp, VectorCompare, VectorConvert, VectorDup, VectorScalar,
    VectorScalarOp, VectorSelect, VectorUnary, VectorUnaryOp,
};
use tiletime_isa::{CompareOp, DType, Expr, Node, Region, Rounding};

use super::emit::Emitter;
use super::int::{Cond, Int};
use super::view::{Axis, View, per_block, per_repeat};

/// An instruction that works lane by lane, without its operands in memory.
#[derive(Clone, Debug)]
pub(super) enum Lanewise {
    Unary(VectorUnaryOp),
    Binary(VectorBinaryOp),
    Scalar(VectorScalarOp, Expr),
    /// The value, and the lanes of a 32-bit repeat that get it if not all do.
    Dup(Expr, Option<u64>),
    /// The rounding, and whether integers wrap.
    Convert(Rounding, bool),
    /// With one source, the scalar is the right side.
    Compare(CompareOp, Option<Expr>),
    Select,
}

/// How much one instruction covers.
pub(super) enum Extent {
    /// So many elements, in counter mode.
    Count(Int),
    /// So many repeats, each of so many lanes.
    Repeats(Int, Int),
}

/// The two words of a mask of the first `lanes` lanes.
pub(super) fn mask_words(lanes: &Int) -> [Int; 2] {
    [lanes.clone(), (lanes - 64).max(0)].map(|lanes| (Int::from(1) << lanes) - 1)
}

impl Emitter<'_> {
    /// Applies `op` over aligned views of one shape, of which the first is written. A source whose
    /// last stride is 0 has a block full of its element for each row.
    pub fn sweep(&mut self, op: &Lanewise, views: &[View]) {
        // Bits lie side by side from one repeat to the next, so repeats cannot step along rows.
        let has_bits = views.iter().any(|view| view.dtype == DType::Bool);
        let outer = views[0].rank() - 1;
        let tallest =
            (0..outer).max_by_key(|&axis| views[0].axes[axis].size.known().unwrap_or(i64::MAX));
        let views: Vec<View> = match tallest.filter(|_| !has_bits) {
            Some(axis) => views.iter().map(|view| view.axis_moved(axis, outer - 1)).collect(),
            None if matches!(op, Lanewise::Dup(_, Some(_))) => {
                vec![views[0].with_axes([Axis::new(1, 0), views[0].last().clone()])]
            }
            None => {
                // The compiler may put a row's bits where an earlier row's source was.
                let overwrites = outer > 0
                    && matches!(op, Lanewise::Compare(..))
                    && views[1..].iter().any(|source| self.may_share_bytes(&views[0], source));
                return self.for_each(&views[0].sizes()[..outer], |e, at| {
                    e.when(overwrites.into(), Self::barrier);
                    let rows: Vec<_> = views.iter().map(|view| view.at(at)).collect();
                    e.shoot(op, &rows, None, Extent::Count(rows[0].last().size.clone()));
                });
            }
        };
        self.for_each(&views[0].sizes()[..views[0].rank() - 2], |e, at| {
            e.sweep_plane(op, &views.iter().map(|view| view.at(at)).collect::<Vec<_>>());
        });
    }

    /// Whether two views may lie in the same bytes, going by the buffers that they point into.
    fn may_share_bytes(&self, a: &View, b: &View) -> bool {
        let extent = |view: &View| {
            let mut found = None;
            Expr::from(view.pointer()).walk(&mut |part| {
                if let Node::Base(Region::Buffer(index)) = part.node {
                    found = self.builder.program().buffers.get(usize::from(index));
                }
            });
            let start = found?.address.as_int()?;
            Some(start..start.saturating_add(found?.bytes.as_int()?))
        };
        extent(a).zip(extent(b)).is_none_or(|(a, b)| a.start < b.end && b.start < a.end)
    }

    /// Repeats run down the rows or along them, whichever takes fewer instructions.
    fn sweep_plane(&mut self, op: &Lanewise, views: &[View]) {
        let lanes = lanes_of(views);
        let (rows, cols) = (&views[0].axes[0].size, &views[0].axes[1].size);
        let (whole, tail) = (cols / lanes, cols % lanes);
        let fits = Cond::all(views.iter().map(|view| self.fits_a_stride(&view.blocks_along(0))));
        let from = |row: &Int, col: &Int| -> Vec<View> {
            views.iter().map(|view| view.at(std::slice::from_ref(row)).slice(0, col, 0)).collect()
        };
        let down = |e: &mut Self, col: &Int, width: &Int| {
            let strides: Vec<_> = views.iter().map(|view| view.blocks_along(0)).collect();
            e.in_batches(rows, |e, row, repeats| {
                // All the rows may accumulate into one.
                e.when(row.above(0) & strides[0].is(0), Self::barrier);
                e.shoot(
                    op,
                    &from(&row, col),
                    Some(&strides),
                    Extent::Repeats(repeats, width.clone()),
                );
            });
        };
        let along = |e: &mut Self, col: &Int, total: &Int, width: &Int| {
            e.repeat(rows, |e, row| {
                e.in_batches(total, |e, first, repeats| {
                    let start = from(&row, &(col + first * lanes));
                    e.shoot(op, &start, None, Extent::Repeats(repeats, width.clone()));
                });
            });
        };
        self.branch(
            fits.clone() & whole.at_most(rows),
            |e| e.repeat(&whole, |e, strip| down(e, &(strip * lanes), &lanes.into())),
            |e| e.when(whole.above(0), |e| along(e, &0.into(), &whole, &lanes.into())),
        );
        let col = &whole * lanes;
        self.when(tail.above(0), |e| {
            e.branch(fits, |e| down(e, &col, &tail), |e| along(e, &col, &1.into(), &tail));
        });
    }

    /// Issues one instruction at the start of `rows`. Without repeat strides, it runs along them.
    fn shoot(&mut self, op: &Lanewise, rows: &[View], strides: Option<&[Int]>, extent: Extent) {
        let pointer = |at: usize| rows[at].pointer();
        let block = |at: usize| &rows[at].last().stride;
        let repeat = |at: usize| match strides {
            Some(strides) => strides[at].clone(),
            None => block(at) * (lanes_of(rows) / per_block(rows[at].dtype)),
        };
        let dtype = rows[rows.len() - 1].dtype;
        macro_rules! issue {
            ($instr:expr) => {
                self.issue(match extent {
                    Extent::Count(count) => $instr.count(count),
                    Extent::Repeats(repeats, lanes) => {
                        let [mut low, high] = mask_words(&lanes).map(Expr::from);
                        if let Lanewise::Dup(_, Some(pattern)) = op {
                            low = low.binary(tiletime_isa::BinaryOp::And, *pattern);
                        }
                        $instr.repeats(repeats).mask(low).mask_high(high)
                    }
                })
            };
        }
        macro_rules! one_source {
            ($instr:expr) => {
                issue!(
                    $instr
                        .dst(pointer(0))
                        .dst_repeat(repeat(0))
                        .src(pointer(1))
                        .src_block(block(1))
                        .src_repeat(repeat(1))
                )
            };
        }
        macro_rules! two_sources {
            ($instr:expr, $a:expr) => {
                issue!(
                    $instr
                        .dtype(dtype)
                        .dst(pointer(0))
                        .a(pointer($a))
                        .a_block(block($a))
                        .a_repeat(repeat($a))
                        .b(pointer($a + 1))
                        .b_block(block($a + 1))
                        .b_repeat(repeat($a + 1))
                )
            };
        }
        match op {
            Lanewise::Unary(op) => one_source!(VectorUnary::issue().op(*op).dtype(dtype)),
            Lanewise::Scalar(op, value) => {
                one_source!(VectorScalar::issue().op(*op).dtype(dtype).value(value))
            }
            Lanewise::Convert(rounding, wrap) => {
                let types = VectorConvert::issue().dst_type(rows[0].dtype).src_type(dtype);
                one_source!(types.rounding(*rounding).wrap(*wrap));
            }
            Lanewise::Binary(op) => {
                two_sources!(VectorBinary::issue().op(*op).dst_repeat(repeat(0)), 1)
            }
            Lanewise::Select => two_sources!(VectorSelect::issue().bits(pointer(1)), 2),
            Lanewise::Compare(relation, None) => {
                two_sources!(VectorCompare::issue().relation(*relation), 1)
            }
            Lanewise::Compare(relation, Some(value)) => {
                let compare =
                    VectorCompare::issue().relation(*relation).dtype(dtype).dst(pointer(0));
                issue!(compare.a(pointer(1)).a_block(block(1)).a_repeat(repeat(1)).value(value));
            }
            Lanewise::Dup(value, _) => {
                issue!(
                    VectorDup::issue()
                        .dtype(dtype)
                        .dst(pointer(0))
                        .dst_repeat(repeat(0))
                        .value(value)
                );
            }
        }
    }
}

/// The lanes of a repeat, which the widest type decides.
fn lanes_of(views: &[View]) -> i64 {
    views.iter().map(|view| per_repeat(view.dtype)).min().unwrap_or(1)
}
