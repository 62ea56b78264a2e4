//! Variables, parameters and buffers.

use std::collections::HashSet;

use super::{Checked, Item, Verifier, ensure, limits};
use crate::{Buffer, Class, Expr, Scalar, SiteId, Space, Tensor, TensorRole, Variable};

impl<'a> Verifier<'a> {
    pub(super) fn declarations(&mut self) {
        let program = self.program;
        let mut elements = 0;
        for (index, variable) in program.variables.iter().enumerate() {
            self.enter(Item::Variable(index), SiteId::NONE);
            self.report(check_variable(variable, &mut elements));
        }
        let mut names = HashSet::new();
        for scalar in &program.scalars {
            self.enter(Item::Variable(scalar.var.0 as usize), SiteId::NONE);
            self.report(self.scalar(scalar, &mut names));
            if let Some(is_parameter) = self.is_parameter.get_mut(scalar.var.0 as usize) {
                *is_parameter = true;
            }
        }
        for (index, tensor) in program.tensors.iter().enumerate() {
            self.enter(Item::Tensor(index), SiteId::NONE);
            let checked = self.tensor(index, tensor, &mut names);
            self.report(checked.map_err(|cause| format!("tensor `{}`: {cause}", tensor.name)));
        }
        for (index, buffer) in program.buffers.iter().enumerate() {
            self.enter(Item::Buffer(index), buffer.site);
            let checked = self.buffer(index, buffer);
            self.report(checked.map_err(|cause| format!("buffer `{}`: {cause}", buffer.name)));
        }
        self.enter(Item::Blocks, SiteId::NONE);
        self.report(self.extent(&program.blocks, "the number of blocks"));
    }

    fn scalar(&self, scalar: &Scalar, names: &mut HashSet<&'a str>) -> Checked {
        let Variable { name, class, len, .. } = self.variable(scalar.var)?;
        let (Class::Scalar(dtype), None) = (*class, len) else {
            return Err(format!("parameter `{name}` must be a single scalar"));
        };
        ensure!(names.insert(name), "two parameters are named `{name}`");
        let Some(default) = &scalar.default else { return Ok(()) };
        self.typed(default, dtype, "its default")
            .map_err(|cause| format!("parameter `{name}`: {cause}"))
    }

    fn tensor(&self, index: usize, tensor: &'a Tensor, names: &mut HashSet<&'a str>) -> Checked {
        ensure!(index < limits::REGIONS, "there are more than {} tensors", limits::REGIONS);
        ensure!(names.insert(&tensor.name), "another parameter has this name");
        match &tensor.shape {
            Some(shape) => self.shape(shape),
            None if tensor.role == TensorRole::Argument => Ok(()),
            None => Err("the launch allocates it, so it needs a shape".into()),
        }
    }

    fn buffer(&self, index: usize, buffer: &Buffer) -> Checked {
        ensure!(index < limits::REGIONS, "there are more than {} buffers", limits::REGIONS);
        ensure!(buffer.space != Space::Gm, "buffers are on chip; GM holds tensors");
        ensure!(buffer.copies > 0, "it needs at least one copy");
        let has_rows = !buffer.space.is_partitioned() || !buffer.shape.is_empty();
        ensure!(has_rows, "its first dimension must count its partitions");
        self.shape(&buffer.shape)?;
        self.extent(&buffer.address, "its address")?;
        self.extent(&buffer.bytes, "its size")
    }

    fn shape(&self, shape: &[Expr]) -> Checked {
        ensure!(shape.len() <= limits::RANK, "it has more than {} dimensions", limits::RANK);
        shape.iter().try_for_each(|dim| self.extent(dim, "a dimension"))
    }

    /// An integer that cannot be negative.
    fn extent(&self, value: &Expr, what: &str) -> Checked {
        self.integer(value, what)?;
        let constant = value.as_int().unwrap_or(0);
        ensure!(constant >= 0, "{what} is {constant}, but cannot be negative");
        Ok(())
    }
}

fn check_variable(Variable { name, len, .. }: &Variable, elements: &mut u64) -> Checked {
    let (len, most) = (len.unwrap_or(1), limits::ARRAY_LEN);
    ensure!((1..=most).contains(&len), "`{name}` has {len} elements, but must have 1 to {most}");
    let (before, most) = (*elements, limits::VARIABLE_ELEMENTS);
    *elements += u64::from(len);
    ensure!(*elements <= most || before > most, "variables hold more than {most} elements in all");
    Ok(())
}
