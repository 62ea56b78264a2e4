//! Between a tensor's elements as the user indexes them, and their places in memory.

use std::collections::BTreeSet;

use tiletime_isa::{DType, Program, Tensor};
use tiletime_sim::Element;

use super::Question;
use crate::binding::declared_shape;
use crate::{Error, View};

/// The most ranges of elements that a sentence lists.
const LISTED_RANGES: usize = 4;

/// A tensor argument as its caller sees it.
pub(crate) struct Named<'a> {
    pub(super) name: &'a str,
    pub(super) dtype: DType,
    /// Whether the caller gave it, or the launch made it.
    is_given: bool,
    bytes: u64,
    /// Its dimensions, each with its stride in elements.
    axes: Vec<(u64, u64)>,
}

/// Evenly spaced elements.
#[derive(Clone, Copy)]
pub(super) struct Progression {
    pub first: i64,
    pub stride: i64,
    pub count: usize,
}

/// Rising numbers as few progressions.
pub(super) fn progressions(mut numbers: &[i64]) -> Vec<Progression> {
    let mut found = Vec::new();
    while let Some(&first) = numbers.first() {
        let stride = numbers.get(1).map_or(1, |second| second - first);
        let even = numbers.windows(2).take_while(|pair| pair[1] - pair[0] == stride).count();
        // Two distant elements make no pattern, and the second may start a better one.
        let count = if even == 1 && stride > 1 { 1 } else { even + 1 };
        found.push(Progression { first, stride, count });
        numbers = &numbers[count..];
    }
    found
}

impl Question {
    /// The element that it asks about, among the tensors of the kernel `kernel`.
    pub(crate) fn locate(&self, kernel: &str, tensors: &[Named<'_>]) -> Result<Element, Error> {
        let Some(at) = tensors.iter().position(|tensor| tensor.name == self.tensor) else {
            let given = tensors.iter().filter(|tensor| tensor.is_given);
            let names: Vec<_> = given.map(|tensor| format!("`{}`", tensor.name)).collect();
            return Err(Error::Argument(format!(
                "`{kernel}` has the tensors {}, and no `{}`",
                names.join(", "),
                self.tensor
            )));
        };
        let Named { name, dtype, bytes, axes, .. } = &tensors[at];
        let flat = [(bytes * 8 / u64::from(dtype.bits()), 1)];
        let own = if self.indices.len() == 1 { &flat } else { &axes[..] };
        // A negative index counts from the end, as in Python.
        let offset = |(&index, &(extent, stride)): (&i64, &(u64, u64))| {
            let index = if index < 0 { extent.checked_add_signed(index)? } else { index as u64 };
            (index < extent).then(|| index * stride)
        };
        let offset = self.indices.iter().zip(own).map(offset).sum::<Option<u64>>();
        let Some(offset) = offset.filter(|_| self.indices.len() == own.len()) else {
            let shape: Vec<_> = axes.iter().map(|axis| axis.0).collect();
            return Err(Error::Argument(format!("`{name}` of `{kernel}` has the shape {shape:?}")));
        };
        Ok(Element {
            tensor: at as u16,
            bit: (offset * u64::from(dtype.bits())) as i64,
            dtype: *dtype,
        })
    }
}

impl<'a> Named<'a> {
    /// `view` is how its caller gave it, unless it is the launch's own.
    pub fn new(
        program: &Program,
        scalars: &[u64],
        tensor: &'a Tensor,
        view: Option<&View>,
    ) -> Result<Named<'a>, Error> {
        let (dtype, shape, strides) = match (declared_shape(program, tensor, scalars)?, view) {
            (Some(shape), _) => (tensor.dtype, shape, &[][..]),
            // A bare pointer has the type and the strides of its argument.
            (None, Some(view)) => (view.dtype, view.shape.clone(), &view.strides[..]),
            (None, None) => (tensor.dtype, Vec::new(), &[][..]),
        };
        let dense =
            |axis: usize| shape[axis..].iter().fold(1, |all: u64, &it| all.saturating_mul(it));
        let axes = (0..shape.len())
            .map(|at| (shape[at], strides.get(at).copied().unwrap_or(dense(at + 1))));
        let bytes = view.map_or(dtype.bytes_for(dense(0)), |view| view.bytes);
        Ok(Named {
            name: &tensor.name,
            dtype,
            is_given: view.is_some(),
            bytes,
            axes: axes.collect(),
        })
    }

    /// The indices of the element so many from its start, if it has one there.
    fn indices(&self, dtype: DType, element: i64) -> Option<Vec<u64>> {
        let mut rest = u64::try_from(element).ok().filter(|_| dtype.bits() == self.dtype.bits())?;
        let mut order: Vec<usize> = (0..self.axes.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.axes[axis].1));
        let mut indices = vec![0; order.len()];
        for axis in order {
            let (extent, stride) = self.axes[axis];
            indices[axis] = rest.checked_div(stride).unwrap_or(0).min(extent.checked_sub(1)?);
            rest -= indices[axis] * stride;
        }
        (rest == 0 && !indices.is_empty()).then_some(indices)
    }

    /// Such as `x[2, 99]`.
    pub(super) fn element(&self, dtype: DType, element: i64) -> String {
        self.elements(dtype, &[element])
    }

    /// Rising elements as slices, such as `x[2, 0:99]`.
    pub(super) fn elements(&self, dtype: DType, elements: &[i64]) -> String {
        if let Some(slice) = self.slice(dtype, elements) {
            return slice;
        }
        let (ranges, mut rest) = (progressions(elements), elements);
        let describe = |&Progression { first, stride, count }: &Progression| {
            let (own, name) = (rest.split_off(..count).unwrap_or_default(), self.name);
            self.slice(dtype, own).unwrap_or_else(|| match (count, stride) {
                (1, _) => format!("element {first} of {name}"),
                (_, 1) => format!("elements {first} to {} of {name}", own[count - 1]),
                _ => {
                    format!("elements {first} to {} of {name} in steps of {stride}", own[count - 1])
                }
            })
        };
        let listed: Vec<String> = ranges.iter().take(LISTED_RANGES).map(describe).collect();
        match rest.len() {
            0 => listed.join(", "),
            more => format!("{} and {more} more", listed.join(", ")),
        }
    }

    /// One slice that holds just these elements, if there is one.
    fn slice(&self, dtype: DType, elements: &[i64]) -> Option<String> {
        let mut along = vec![BTreeSet::new(); self.axes.len()];
        for &element in elements {
            let indices = self.indices(dtype, element)?;
            along.iter_mut().zip(indices).for_each(|(seen, index)| _ = seen.insert(index as i64));
        }
        if along.iter().try_fold(1, |all, seen| seen.len().checked_mul(all)) != Some(elements.len())
        {
            return None;
        }
        let axis = |seen: &BTreeSet<i64>| {
            let seen: Vec<i64> = seen.iter().copied().collect();
            let (&first, &last) = seen.first().zip(seen.last())?;
            Some(match progressions(&seen)[..] {
                _ if first == last => first.to_string(),
                [Progression { stride: 1, .. }] => format!("{first}:{}", last + 1),
                [Progression { stride, .. }] => format!("{first}:{}:{stride}", last + 1),
                _ => return None,
            })
        };
        let axes = along.iter().map(axis).collect::<Option<Vec<_>>>()?;
        Some(format!("{}[{}]", self.name, axes.join(", ")))
    }
}
