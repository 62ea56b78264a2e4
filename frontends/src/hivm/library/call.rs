//! Reads the operands and attributes of an op, and holds them to the dialect's rules.

use tiletime_isa::{DType, Expr, Space, limits};

use super::elementwise::Input;
use super::view::{Temp, View};
use super::{Attribute, Operand, Refusal, TileOp};

pub(super) type Read<T> = Result<T, Refusal>;

impl TileOp {
    pub(super) fn malformed<T>(&self, cause: impl std::fmt::Display) -> Read<T> {
        Err(Refusal::Malformed(format!("`hivm.hir.{}` {cause}", self.name)))
    }

    /// Refuses the op in the form that `form` names, such as `on f32`.
    pub(super) fn unsupported<T>(&self, form: impl std::fmt::Display) -> Read<T> {
        Err(Refusal::Unsupported(format!("`hivm.hir.{}` {form}", self.name)))
    }

    pub(super) fn require(&self, holds: bool, rule: &str) -> Read<()> {
        if holds { Ok(()) } else { self.malformed(format_args!("needs {rule}")) }
    }

    /// The first `N` groups of operands. Those that the op lacks are empty.
    pub(super) fn groups<const N: usize>(&self) -> Read<[&[Operand]; N]> {
        let (mut groups, mut rest) = ([&[][..]; N], &self.operands[..]);
        for (group, &size) in groups.iter_mut().zip(self.ints("operandSegmentSizes")) {
            match usize::try_from(size).ok().and_then(|size| rest.split_at_checked(size)) {
                Some(parts) => (*group, rest) = parts,
                None => {
                    return self.malformed("has fewer operands than `operandSegmentSizes` says");
                }
            }
        }
        Ok(groups)
    }

    pub(super) fn int(&self, name: &str) -> Option<i64> {
        match self.attributes.get(name)? {
            Attribute::Int(value) => Some(*value),
            _ => None,
        }
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.int(name).is_some_and(|value| value != 0)
    }

    pub(super) fn ints(&self, name: &str) -> &[i64] {
        match self.attributes.get(name) {
            Some(Attribute::Ints(values)) => values,
            _ => &[],
        }
    }

    pub(super) fn case(&self, name: &str) -> Option<&str> {
        match self.attributes.get(name)? {
            Attribute::Case(case) => Some(case),
            _ => None,
        }
    }

    /// An axis of `view`; a negative one counts from the end.
    pub(super) fn axis(&self, axis: i64, view: &View) -> Read<usize> {
        let rank = view.rank() as i64;
        if !(-rank..rank).contains(&axis) {
            return self.malformed(format_args!("names dimension {axis} of a tile of rank {rank}"));
        }
        Ok(axis.rem_euclid(rank) as usize)
    }

    pub(super) fn axes(&self, name: &str, view: &View) -> Read<Vec<usize>> {
        self.ints(name).iter().map(|&axis| self.axis(axis, view)).collect()
    }

    /// The operand at a position of `group`, as a tile in any memory.
    pub(super) fn placed(&self, group: &[Operand], at: usize) -> Read<(View, Space)> {
        let Some(Operand::Tile(tile)) = group.get(at) else {
            return self.malformed("lacks a memref among its operands");
        };
        let rank = tile.sizes.len();
        self.require(
            rank == tile.strides.len() && rank <= limits::RANK,
            "tiles of rank 16 at most",
        )?;
        let is_countable = |size: &Expr| size.as_int().is_none_or(|size| size >= 0);
        self.require(tile.sizes.iter().all(is_countable), "sizes that are not negative")?;
        Ok((View::of(tile), tile.space))
    }

    /// The same, in UB.
    pub(super) fn view(&self, group: &[Operand], at: usize) -> Read<View> {
        match self.placed(group, at)? {
            (view, Space::Ub) => Ok(view),
            (_, space) => self.unsupported(format_args!("on a tile in {space}")),
        }
    }

    pub(super) fn views(&self, group: &[Operand]) -> Read<Vec<View>> {
        (0..group.len()).map(|at| self.view(group, at)).collect()
    }

    pub(super) fn scalar(&self, group: &[Operand], at: usize) -> Read<Expr> {
        match group.get(at) {
            Some(Operand::Scalar(value)) => Ok(value.clone()),
            _ => self.malformed("lacks a scalar among its operands"),
        }
    }

    /// The temp buffer at a position of `group`, if there is one.
    pub(super) fn temp(&self, group: &[Operand], at: usize) -> Read<Temp> {
        Ok(if at < group.len() { Temp::of(&self.view(group, at)?) } else { Temp::none() })
    }

    /// `view` with its axes in the order of an attribute, if that is given.
    pub(super) fn permuted(&self, view: &View, name: &str) -> Read<View> {
        let order = self.axes(name, view)?;
        if order.is_empty() {
            return Ok(view.clone());
        }
        let is_whole =
            order.len() == view.rank() && (0..view.rank()).all(|axis| order.contains(&axis));
        self.require(is_whole, "a permutation of all dimensions")?;
        Ok(view.permuted(&order))
    }

    /// `view` with the sizes of `like`. It repeats along the axes `repeated`, and those of size 1.
    pub(super) fn stretched(&self, view: &View, like: &View, repeated: &[usize]) -> Read<View> {
        self.require(view.rank() == like.rank(), "tiles of one rank")?;
        let mut view = view.clone();
        for (index, (axis, wanted)) in view.axes.iter_mut().zip(&like.axes).enumerate() {
            if repeated.contains(&index) || (axis.size.is(1) && !wanted.size.is(1)) {
                axis.stride = 0.into();
            } else {
                self.require(
                    axis.size.equals(&wanted.size).known() != Some(false),
                    "tiles of one shape",
                )?;
            }
            axis.size = wanted.size.clone();
        }
        Ok(view)
    }

    /// The same for a tile that must also have the element type of `like`.
    pub(super) fn matching(&self, view: &View, like: &View, repeated: &[usize]) -> Read<View> {
        let signless =
            |it: &View| if it.dtype.is_integer() { it.dtype.unsigned() } else { it.dtype };
        let is_alike = signless(view) == signless(like);
        self.require(is_alike, "tiles of one element type")?;
        self.stretched(&view.with_type(like.dtype), like, repeated)
    }

    /// The inputs of an elementwise op, turned and stretched to the shape of `dst`.
    pub(super) fn inputs(&self, group: &[Operand], dst: &View) -> Read<Vec<Input>> {
        let repeated = self.axes("broadcast", dst)?;
        let input = |at: usize| match &group[at] {
            Operand::Scalar(value) => Ok(Input::Scalar(value.clone())),
            Operand::Tile(_) => {
                let view = self.permuted(&self.view(group, at)?, "transpose")?;
                // The attribute names the axes along which any input repeats, not which input.
                let is_single = |axis: &usize| view.axes.get(*axis).is_some_and(|it| it.size.is(1));
                let repeated: Vec<_> = repeated.iter().copied().filter(is_single).collect();
                self.stretched(&view, dst, &repeated).map(Input::View)
            }
        };
        (0..group.len()).map(input).collect()
    }
}

impl Input {
    /// A view's bits, or a scalar's value, as another type.
    pub(super) fn with_type(&self, dtype: DType) -> Input {
        match self {
            Input::View(view) => Input::View(view.with_type(dtype)),
            Input::Scalar(value) => Input::Scalar(value.clone().cast(dtype)),
        }
    }
}
