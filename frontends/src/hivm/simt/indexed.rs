//! Gathers and scatters along one axis of a tensor, whose places a tile of indices gives.

use tiletime_isa::{CompareOp, DType, Expr};

use super::{Global, all, element, offset};
use crate::hivm::Result;
use crate::hivm::library::Tile;
use crate::hivm::lowerer::Lowerer;
use crate::mlir::ValueId;

/// Three lists that each have an entry for every axis.
fn thirds(lists: &[ValueId]) -> [&[ValueId]; 3] {
    let rank = lists.len() / 3;
    [&lists[..rank], &lists[rank..2 * rank], &lists[2 * rank..]]
}

impl Lowerer<'_> {
    /// Moves each element of `tile` whose place, from `starts` on, lies before `ends`. Along `axis`,
    /// the place in global memory is what `index` gives, which counts from the end if negative.
    fn indexed(
        &mut self,
        (global, tile, loads): (&Global, &Tile, bool),
        index: impl Fn(&[Expr]) -> Expr,
        [bound, axis]: [ValueId; 2],
        strides: Vec<Expr>,
        [ends, starts]: [&[ValueId]; 2],
    ) -> Result<()> {
        let (bound, axis) = (self.index(bound)?, self.index(axis)?);
        let (ends, starts) = (self.indices(ends)?, self.indices(starts)?);
        if [&strides, &ends, &starts].iter().any(|list| list.len() != tile.sizes.len()) {
            return Err(self.malformed("has operands of different ranks"));
        }
        self.in_threads(&tile.sizes, |lowerer, at| {
            let places: Vec<_> = at.iter().zip(&starts).map(|(at, start)| at + start).collect();
            let is_before = |(at, end): (&Expr, _)| at.clone().compare(CompareOp::Lt, end);
            lowerer.when(all(places.iter().zip(&ends).map(is_before)), |lowerer| {
                let given = lowerer.keep(index(at).cast(DType::I64));
                let is_negative = given.clone().compare(CompareOp::Lt, 0);
                let index = lowerer.keep(is_negative.select(&given + &bound, given));
                let place = |(this, at): (i64, &Expr)| {
                    axis.clone().compare(CompareOp::Eq, this).select(&index, at)
                };
                let far = offset(&(0..).zip(&places).map(place).collect::<Vec<_>>(), &strides);
                let is_valid =
                    [index.clone().compare(CompareOp::Ge, 0), is_before((&index, &bound))];
                lowerer.when(all(is_valid), |lowerer| {
                    lowerer.move_element(global, far.clone(), tile, at, loads);
                    Ok(())
                })
            })
        })
    }

    pub(super) fn along_an_axis(&mut self, loads: bool) -> Result<()> {
        let ([global, second, third, bound, axis], lists) = self.leading()?;
        let [strides, ends, starts] = thirds(lists);
        let (indices, tile) = if loads { (second, third) } else { (third, second) };
        let (global, tile) = (self.global(global)?, self.addressable(tile, None)?);
        let indices = self.addressable(indices, Some(tile.sizes.len()))?;
        let index = |at: &[Expr]| element(&indices, at);
        self.indexed(
            (&global, &tile, loads),
            index,
            [bound, axis],
            self.indices(strides)?,
            [ends, starts],
        )
    }

    pub(super) fn put_rows(&mut self) -> Result<()> {
        let ([global, indices, tile, axis, bound], lists) = self.leading()?;
        let [ends, starts, strides] = thirds(lists);
        let (global, tile) = (self.global(global)?, self.addressable(tile, None)?);
        let indices = self.addressable(indices, Some(1))?;
        let along = self.axis_of(axis, &tile, 1)?;
        let index = |at: &[Expr]| element(&indices, &at[along..=along]);
        self.indexed(
            (&global, &tile, false),
            index,
            [bound, axis],
            self.indices(strides)?,
            [ends, starts],
        )
    }

    /// Gathers whole slices. Indices of two dimensions take two axes of the result.
    pub(super) fn select_rows(&mut self) -> Result<()> {
        let [&[global, indices, axis, bound, ref lists @ ..], &[tile], _] = self.segments()? else {
            return Err(self.malformed("has too few operands"));
        };
        let (global, tile) = (self.global(global)?, self.addressable(tile, None)?);
        let indices = self.addressable(indices, None)?;
        let along = self.axis_of(axis, &tile, indices.sizes.len())?;
        let rank = tile.sizes.len() + 1 - indices.sizes.len();
        if lists.len() != tile.sizes.len() + 2 * rank {
            // The library has no parameter for it.
            return Err(self.unsupported("`__builtin_index_select` with `other`"));
        }
        let (ends, lists) = lists.split_at(tile.sizes.len());
        let (mut starts, mut strides) = (lists[..rank].to_vec(), self.indices(&lists[rank..])?);
        for _ in 1..indices.sizes.len() {
            starts.insert(along, starts[along]);
            strides.insert(along + 1, 0.into());
        }
        let index = |at: &[Expr]| element(&indices, &at[along..along + indices.sizes.len()]);
        self.indexed((&global, &tile, true), index, [bound, axis], strides, [ends, &starts])
    }

    /// The first of the `count` axes of `tile` that the indices run along.
    fn axis_of(&self, axis: ValueId, tile: &Tile, count: usize) -> Result<usize> {
        let axis = self.index(axis)?.as_int().and_then(|axis| usize::try_from(axis).ok());
        let axis = axis.filter(|&axis| count > 0 && axis + count <= tile.sizes.len());
        axis.ok_or_else(|| self.malformed("needs a constant axis of its tile"))
    }
}
