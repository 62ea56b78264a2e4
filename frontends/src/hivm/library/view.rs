//! Tiles as the expansions cut, turn and merge them.

use tiletime_isa::instr::{BLOCK_BYTES, REPEAT_BYTES};
use tiletime_isa::{DType, Expr, Region, Space};

use super::Tile;
use super::int::{Cond, Int};

/// The bytes of a block.
const BLOCK: i64 = BLOCK_BYTES as i64;

/// The bits that an element takes in UB.
pub(super) fn bits(dtype: DType) -> i64 {
    if dtype == DType::Bool { 1 } else { dtype.bits().into() }
}

/// The elements of a block.
pub(super) fn per_block(dtype: DType) -> i64 {
    8 * BLOCK / bits(dtype)
}

/// The elements of a repeat, or of a register.
pub(super) fn per_repeat(dtype: DType) -> i64 {
    8 * REPEAT_BYTES as i64 / bits(dtype)
}

/// One dimension of a [`View`], in elements.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub size: Int,
    pub stride: Int,
}

impl Axis {
    pub fn new(size: impl Into<Int>, stride: impl Into<Int>) -> Axis {
        Axis { size: size.into(), stride: stride.into() }
    }
}

/// A strided view of memory.
#[derive(Clone, Debug)]
pub(super) struct View {
    base: Int,
    /// Bits from `base` to the first element, for elements below a byte.
    skipped: Int,
    pub dtype: DType,
    /// Outermost first.
    pub axes: Vec<Axis>,
}

impl View {
    /// The view of `tile`, with one axis at least.
    pub fn of(tile: &Tile) -> View {
        let axes = tile.sizes.iter().zip(&tile.strides);
        let mut axes: Vec<_> =
            axes.map(|(size, stride)| Axis::new(size.clone(), stride.clone())).collect();
        if axes.is_empty() {
            axes.push(Axis::new(1, 1));
        }
        View { base: tile.pointer.clone().into(), skipped: 0.into(), dtype: tile.dtype, axes }
    }

    /// The pointer to the byte that holds the first element.
    pub fn pointer(&self) -> Int {
        &self.base + (&self.skipped >> 3)
    }

    /// Where in that byte the element starts.
    pub fn first_bit(&self) -> Int {
        &self.skipped % 8
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn last(&self) -> &Axis {
        &self.axes[self.rank() - 1]
    }

    pub fn sizes(&self) -> Vec<Int> {
        self.axes.iter().map(|axis| axis.size.clone()).collect()
    }

    /// The same start with other axes.
    pub fn with_axes(&self, axes: impl Into<Vec<Axis>>) -> View {
        View { axes: axes.into(), ..self.clone() }
    }

    /// The same with another last axis.
    pub fn with_last(&self, size: impl Into<Int>, stride: impl Into<Int>) -> View {
        let mut view = self.clone();
        view.axes[self.rank() - 1] = Axis::new(size, stride);
        view
    }

    /// The same bits as another type of the same width.
    pub fn with_type(&self, dtype: DType) -> View {
        View { dtype, ..self.clone() }
    }

    /// The same shape, `elements` further on.
    pub fn moved(&self, elements: impl Into<Int>) -> View {
        let (mut view, bits) = (self.clone(), bits(self.dtype));
        if bits < 8 {
            view.skipped = &self.skipped + elements.into() * bits;
        } else {
            view.base = &self.base + elements.into() * (bits / 8);
        }
        view
    }

    /// `size` places of one axis, from `start` on.
    pub fn slice(&self, axis: usize, start: impl Into<Int>, size: impl Into<Int>) -> View {
        let mut view = self.moved(start.into() * &self.axes[axis].stride);
        view.axes[axis].size = size.into();
        view
    }

    /// What lies at an index of each of the outermost axes.
    pub fn at(&self, indices: &[Int]) -> View {
        let steps = indices.iter().zip(&self.axes).map(|(index, axis)| index * &axis.stride);
        let view = steps.fold(self.clone(), |view, step| view.moved(step));
        view.with_axes(&self.axes[indices.len()..])
    }

    /// The view whose axis `i` is this one's `order[i]`.
    pub fn permuted(&self, order: &[usize]) -> View {
        self.with_axes(order.iter().map(|&axis| self.axes[axis].clone()).collect::<Vec<_>>())
    }

    /// The view with one axis moved to a position, and the others in their order.
    pub fn axis_moved(&self, from: usize, to: usize) -> View {
        let mut view = self.clone();
        let axis = view.axes.remove(from);
        view.axes.insert(to, axis);
        view
    }

    /// The view with one axis in the opposite direction.
    pub fn reversed(&self, axis: usize) -> View {
        let Axis { size, stride } = &self.axes[axis];
        let mut view = self.moved((size - 1) * stride);
        view.axes[axis].stride = stride * -1;
        view
    }

    /// The same bytes as another type. Rows are whole blocks apart, and grow to a whole element.
    pub fn recast(&self, dtype: DType) -> View {
        let scaled = |count: &Int| count * bits(self.dtype);
        let rows =
            self.axes.iter().map(|axis| Axis::new(&axis.size, scaled(&axis.stride) / bits(dtype)));
        let view = View { base: self.pointer(), skipped: 0.into(), dtype, axes: rows.collect() };
        view.with_last(scaled(&self.last().size).div_ceil(bits(dtype)), &self.last().stride)
    }

    /// Whether every row starts a block.
    pub fn has_aligned_rows(&self) -> Cond {
        let outer = self.axes[..self.rank() - 1].iter();
        let rows = outer.map(|axis| axis.stride.is_multiple(per_block(self.dtype)));
        self.base.is_multiple(BLOCK) & self.skipped.is_multiple(8 * BLOCK) & Cond::all(rows)
    }

    /// Whether every row of truth values starts and ends on a byte, and has no gaps.
    pub fn has_whole_bytes(&self) -> Cond {
        let rows = self.axes[..self.rank() - 1].iter().map(|axis| axis.stride.is_multiple(8));
        let row = self.last().stride.equals(1) & self.last().size.is_multiple(8);
        self.skipped.is_multiple(8) & row & Cond::all(rows)
    }

    /// Whether the vector unit can take it: every row starts a block, and has no gaps.
    pub fn is_aligned(&self) -> Cond {
        self.has_aligned_rows() & self.last().stride.equals(1)
    }

    /// The same view, once [`Self::is_aligned`] is known to hold.
    pub fn assume_aligned(&self) -> View {
        let mut view = self.clone();
        for axis in &mut view.axes {
            axis.stride = axis.stride.clone().assume_multiple(per_block(self.dtype));
        }
        view.base = view.base.assume_multiple(BLOCK);
        view.skipped = view.skipped.assume_multiple(8 * BLOCK);
        view.with_last(&self.last().size, 1)
    }

    /// The stride of an axis, in blocks.
    pub fn blocks_along(&self, axis: usize) -> Int {
        &self.axes[axis].stride / per_block(self.dtype)
    }
}

/// Drops the axes of size 1 from views of one shape, and merges those that follow on in all of them.
/// Where the first view's elements are then apart, each becomes a row of its own.
pub(super) fn simplify(views: &mut [View]) {
    let ends_in_unit = views[0].last().size.is(1);
    for axis in (0..views[0].rank()).rev() {
        let merges = views.iter().all(|view| {
            let inner = view.axes.get(axis + 1);
            inner
                .is_some_and(|inner| view.axes[axis].stride.is_same(&(&inner.size * &inner.stride)))
        });
        if merges || views[0].axes[axis].size.is(1) {
            for view in views.iter_mut() {
                let outer = view.axes.remove(axis);
                if merges {
                    view.axes[axis].size = outer.size * &view.axes[axis].size;
                }
            }
        }
    }
    let is_apart =
        |last: &Axis| !last.stride.is(1) && (ends_in_unit || last.stride.known().is_some());
    if views[0].axes.last().is_none_or(is_apart) {
        views.iter_mut().for_each(|view| view.axes.push(Axis::new(1, 1)));
    }
}

/// [`simplify`] for a fixed number of views.
pub(super) fn simplified<const N: usize>(views: [&View; N]) -> [View; N] {
    let mut views = views.map(View::clone);
    simplify(&mut views);
    views
}

/// The scratch space that the compiler set aside for an op, or what is left of it.
#[derive(Clone, Debug)]
pub(super) struct Temp {
    pointer: Int,
    pub bytes: Int,
}

impl Temp {
    pub fn none() -> Temp {
        Temp { pointer: Expr::from(Region::Memory(Space::Ub)).into(), bytes: 0.into() }
    }

    /// A whole buffer, which starts a block and owns all of its last.
    pub fn of(view: &View) -> Temp {
        let bits = view.sizes().iter().fold(Int::from(bits(view.dtype)), |all, size| all * size);
        Temp {
            pointer: view.pointer().assume_multiple(BLOCK),
            bytes: bits.div_ceil(8 * BLOCK) * BLOCK,
        }
    }

    /// Takes a view of this shape, with rows padded to whole blocks, whether or not there is room.
    pub fn take(&mut self, dtype: DType, sizes: &[Int]) -> View {
        let (mut axes, mut stride) = (Vec::new(), Int::from(1));
        for size in sizes.iter().rev() {
            axes.insert(0, Axis::new(size, &stride));
            stride = if axes.len() == 1 { size.round_up(per_block(dtype)) } else { stride * size };
        }
        let view = View { base: self.pointer.clone(), skipped: 0.into(), dtype, axes };
        let bytes = stride * bits(dtype) / 8;
        (self.pointer, self.bytes) = (&self.pointer + &bytes, &self.bytes - bytes);
        view
    }

    /// Whether there was room for all that has been taken.
    pub fn suffices(&self) -> Cond {
        self.bytes.above(-1)
    }
}
