//! The grid that a kernel is launched on, where the compiler merged several programs into one.
//!
//! Triton-Ascend's launcher then shrinks the grid that the user gave, and passes the first extents
//! of that original grid before the new ones. The module does not say so; the alias `#launch_grid`
//! before it does, as in `{original = 2, steps = [{kind = "merge", axis = 1, factor = 16}]}`.

use tiletime_isa::{BinaryOp, DType, Expr};

use super::fold::{div_ceil, equal, fold, product};
use super::lowerer::Lowerer;
use super::{GRID, Result};
use crate::mlir::Attribute;

#[derive(Default)]
pub(super) struct GridMapping {
    /// How many extents of the original grid the kernel takes.
    original: usize,
    steps: Vec<Step>,
}

struct Step {
    kind: StepKind,
    axis: usize,
    factor: i64,
}

enum StepKind {
    /// Each program does the work of `factor` original ones.
    Merge,
    /// The same, but the launcher refuses an extent that `factor` does not divide.
    Divide,
    /// The axis has at most `factor` programs, which loop over the others' work.
    Cap,
    /// The axis is cut so that the whole grid has at most `factor` programs.
    Fill,
}

impl Step {
    fn read(step: &Attribute) -> Option<Step> {
        let kind = match step.entry("kind")? {
            Attribute::Text(kind) if kind == "merge" => StepKind::Merge,
            Attribute::Text(kind) if kind == "divide" => StepKind::Divide,
            Attribute::Text(kind) if kind == "cap" => StepKind::Cap,
            Attribute::Text(kind) if kind == "fill" => StepKind::Fill,
            _ => return None,
        };
        let (axis, factor) = (step.entry("axis")?.int()? as usize, step.entry("factor")?.int()?);
        (axis < GRID.len() && factor > 0).then_some(Step { kind, axis, factor })
    }

    fn apply(&self, extents: &mut [Expr; 3]) {
        let extent = std::mem::replace(&mut extents[self.axis], 1.into());
        extents[self.axis] = fold(match self.kind {
            StepKind::Merge | StepKind::Divide => div_ceil(extent, self.factor),
            StepKind::Cap => extent.binary(BinaryOp::Min, self.factor),
            StepKind::Fill => {
                let others = product(&*extents).binary(BinaryOp::Max, 1);
                let room = (Expr::from(self.factor) / others).binary(BinaryOp::Max, 1);
                extent.binary(BinaryOp::Min, room)
            }
        });
    }
}

impl GridMapping {
    fn read(mapping: &Attribute) -> Option<GridMapping> {
        let (original, steps) =
            (mapping.entry("original")?.int()?, mapping.entry("steps")?.list()?);
        let steps = steps.iter().map(Step::read).collect::<Option<Vec<_>>>()?;
        let is_small = (0..=3).contains(&original) && steps.len() <= GRID.len();
        is_small.then_some(GridMapping { original: original as usize, steps })
    }

    /// How many arguments at the end of the kernel's are extents.
    pub fn arguments(&self) -> usize {
        self.original + GRID.len()
    }
}

impl Lowerer<'_> {
    pub fn grid_mapping(&self) -> Result<GridMapping> {
        let Some(mapping) = &self.module.launch_grid else { return Ok(GridMapping::default()) };
        GridMapping::read(mapping).ok_or_else(|| self.rejected("`#launch_grid` is not valid"))
    }

    /// Declares the grid's parameters, and returns the value of each argument that is an extent.
    pub fn grid_arguments(&mut self, mapping: &GridMapping) -> Vec<Expr> {
        let given = GRID.map(|name| {
            let parameter = self.out.scalar(name, DType::I32, Some(1.into()));
            Expr::read(DType::I32, parameter).cast(DType::I64)
        });
        for step in mapping.steps.iter().filter(|step| matches!(step.kind, StepKind::Divide)) {
            let message = format!(
                "the compiler merged programs, so {} must divide `{}`",
                step.factor, GRID[step.axis]
            );
            self.preconditions.push((equal(&given[step.axis] % step.factor, 0), message));
        }
        let mut launched = given.clone();
        mapping.steps.iter().for_each(|step| step.apply(&mut launched));
        [&given[..mapping.original], &launched].concat()
    }
}
