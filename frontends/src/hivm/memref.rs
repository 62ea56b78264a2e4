//! The `memref` dialect: views of views, and the scalar unit's loads and stores.

use tiletime_isa::{Action, BinaryOp, Caching, Class, DType, Expr, Place, Region, limits};

use super::Result;
use super::fold::{fold, known, product};
use super::library::Tile;
use super::lowerer::Lowerer;
use super::value::{Value, View, bytes_of, element_bits, element_offset, element_pointer};
use crate::mlir::{Attribute, Layout, MemRef, ValueId};

/// The strides of elements that are packed in row-major order, `unit` apart.
fn packed(sizes: &[Expr], unit: &Expr) -> Vec<Expr> {
    (1..=sizes.len()).map(|at| fold(unit * product(&sizes[at..]))).collect()
}

impl View {
    /// This view, with the sizes and strides that its type fixes.
    pub fn with_type(mut self, memref: &MemRef) -> View {
        let fix = |found: &mut [Expr], stated: &[Option<i64>]| {
            for (found, stated) in found.iter_mut().zip(stated) {
                stated.iter().for_each(|&value| *found = value.into());
            }
        };
        fix(&mut self.tile.sizes, &memref.shape);
        match &memref.layout {
            Layout::RowMajor => self.tile.strides = packed(&self.tile.sizes, &1.into()),
            Layout::Strided { strides, .. } => fix(&mut self.tile.strides, strides),
            Layout::Map(_) => {}
        }
        self
    }
}

impl<'m> Lowerer<'m> {
    /// The view of a whole allocation that starts at `base`.
    pub fn allocation(
        &self,
        memref: &MemRef,
        base: Expr,
        sizes: Vec<Expr>,
        regions: Vec<Region>,
    ) -> Result<View> {
        let (space, dtype) = (self.space(memref)?, self.dtype(&memref.element)?);
        let strides = packed(&sizes, &1.into());
        let mut tile = Tile { pointer: base.clone(), space, dtype, sizes, strides };
        if let Layout::Strided { offset: Some(offset), .. } = memref.layout {
            tile.pointer = fold(&base + bytes_of(&tile, offset));
        }
        Ok(View { tile, base, regions }.with_type(memref))
    }

    pub fn memref(&mut self, name: &str) -> Result<()> {
        match name {
            "alloca" => self.stack_array(),
            "alloc" => Err(self.unsupported("a `memref.alloc` that the compiler gave no address")),
            "get_global" => self.table(),
            "load" => self.scalar_load(),
            "store" => self.scalar_store(),
            "dealloc" | "assume_alignment" if self.op.results.is_empty() => Ok(()),
            "dim" => self.dimension(),
            "extract_aligned_pointer_as_index" => {
                self.give_scalar(self.view(self.operands::<1>()?[0])?.base)
            }
            "extract_strided_metadata" => self.metadata(),
            "cast" | "memory_space_cast" | "assume_alignment" => self.derive(|_, _| Ok(())),
            "reinterpret_cast" => self.derive(Self::reinterpret),
            "subview" => self.derive(Self::subview),
            "collapse_shape" => self.derive(Self::collapse),
            "expand_shape" => self.derive(Self::expand),
            "view" => self.derive(Self::view_bytes),
            _ => Err(self.unknown()),
        }
    }

    /// Gives the view that `change` makes of the first operand.
    fn derive(&mut self, change: impl Fn(&mut Self, &mut View) -> Result<()>) -> Result<()> {
        let (([source], _), memref) = (self.leading()?, self.memref_type(self.result()?)?);
        let mut view = self.view(source)?;
        change(self, &mut view)?;
        if [view.tile.sizes.len(), view.tile.strides.len()] != [memref.shape.len(); 2] {
            return Err(self.malformed("does not give the rank of its result"));
        }
        self.give_view(view.with_type(memref))
    }

    pub fn give_view(&mut self, mut view: View) -> Result<()> {
        let Tile { pointer, sizes, strides, .. } = &mut view.tile;
        for field in [pointer, &mut view.base].into_iter().chain(sizes).chain(strides) {
            *field = self.keep(&*field);
        }
        self.give(Value::View(view))
    }

    /// The offsets, sizes and strides of a `subview` or a `reinterpret_cast`.
    fn window(&self) -> Result<[Vec<Expr>; 3]> {
        let [_, offsets, sizes, strides] = self.segments()?;
        Ok([
            self.mixed("static_offsets", offsets)?,
            self.mixed("static_sizes", sizes)?,
            self.mixed("static_strides", strides)?,
        ])
    }

    fn reinterpret(&mut self, view: &mut View) -> Result<()> {
        let [offsets, sizes, strides] = self.window()?;
        let offset = offsets.first().ok_or_else(|| self.malformed("has no offset"))?;
        view.tile.pointer = &view.base + bytes_of(&view.tile, offset);
        (view.tile.sizes, view.tile.strides) = (sizes, strides);
        Ok(())
    }

    fn subview(&mut self, view: &mut View) -> Result<()> {
        let window = self.window()?;
        if window.iter().any(|list| list.len() != view.tile.sizes.len()) {
            return Err(self.malformed("does not have the rank of its source"));
        }
        let ([offsets, sizes, steps], tile) = (window, &mut view.tile);
        tile.pointer = element_pointer(tile, &offsets);
        let strides: Vec<Expr> =
            tile.strides.iter().zip(steps).map(|(of, step)| of * step).collect();
        let shape = &self.memref_type(self.result()?)?.shape;
        (tile.sizes, tile.strides) = (Vec::new(), Vec::new());
        // A result of lower rank drops dimensions of size 1.
        let mut spare = sizes.len().saturating_sub(shape.len());
        for (size, stride) in sizes.into_iter().zip(strides) {
            if spare > 0
                && size.as_int() == Some(1)
                && shape.get(tile.sizes.len()) != Some(&Some(1))
            {
                spare -= 1;
            } else {
                tile.sizes.push(size);
                tile.strides.push(stride);
            }
        }
        Ok(())
    }

    /// The runs of the `rank` dimensions that each make one dimension on the other side.
    fn groups(&self, rank: usize) -> Result<Vec<std::ops::Range<usize>>> {
        let groups = self.required("reassociation", |op, name| op.attribute(name)?.list())?;
        let mut end = 0;
        let run = |group: &Attribute| {
            let start = end;
            end += group.list()?.len();
            (start < end && end <= rank).then_some(start..end)
        };
        let runs = groups.iter().map(run).collect::<Option<_>>();
        runs.ok_or_else(|| self.malformed("has groups that do not fit its rank"))
    }

    fn collapse(&mut self, view: &mut View) -> Result<()> {
        let Tile { sizes, strides, .. } = &view.tile;
        let merge = |group: std::ops::Range<usize>| {
            let moving = group.clone().rev().find(|&at| sizes[at].as_int() != Some(1));
            (product(&sizes[group.clone()]), strides[moving.unwrap_or(group.end - 1)].clone())
        };
        (view.tile.sizes, view.tile.strides) =
            self.groups(sizes.len())?.into_iter().map(merge).unzip();
        Ok(())
    }

    fn expand(&mut self, view: &mut View) -> Result<()> {
        let shape = &self.memref_type(self.result()?)?.shape;
        let sizes = self.filled(shape.iter().copied(), &self.op.operands[1..])?;
        let groups = self.groups(sizes.len())?.into_iter().zip(&view.tile.strides);
        let mut strides: Vec<_> =
            groups.flat_map(|(group, unit)| packed(&sizes[group], unit)).collect();
        strides.resize(sizes.len(), 1.into());
        (view.tile.sizes, view.tile.strides) = (sizes, strides);
        Ok(())
    }

    fn view_bytes(&mut self, view: &mut View) -> Result<()> {
        let (([_, shift], sizes), memref) = (self.leading()?, self.memref_type(self.result()?)?);
        let sizes = self.filled(memref.shape.iter().copied(), sizes)?;
        let base = &view.tile.pointer + self.index(shift)?;
        *view = self.allocation(memref, base, sizes, view.regions.clone())?;
        Ok(())
    }

    fn dimension(&mut self) -> Result<()> {
        let [source, at] = self.operands()?;
        let (sizes, at) = (self.tile(source)?.sizes, known(&self.index(at)?));
        let size = at.and_then(|at| sizes.get(at as usize));
        self.give_scalar(size.ok_or_else(|| self.malformed("names no dimension"))?)
    }

    fn metadata(&mut self) -> Result<()> {
        let View { tile, base, regions } = self.view(self.operands::<1>()?[0])?;
        let offset = self.keep((&tile.pointer - &base) * 8 / element_bits(&tile));
        let whole = Tile { pointer: base.clone(), sizes: Vec::new(), strides: Vec::new(), ..tile };
        let numbers = [offset].into_iter().chain(tile.sizes).chain(tile.strides).map(Value::Scalar);
        let results = [Value::View(View { tile: whole, base, regions })].into_iter().chain(numbers);
        self.define(&self.op.results, results.collect())
    }

    /// The compiler keeps its own counters on the stack, where they end up in registers.
    fn stack_array(&mut self) -> Result<()> {
        let memref = self.memref_type(self.result()?)?;
        let shape: Option<Vec<i64>> = memref.shape.iter().copied().collect();
        let length = |shape: &Vec<i64>| {
            let length = shape.iter().try_fold(1i64, |length, &size| length.checked_mul(size))?;
            u32::try_from(length).ok().filter(|length| (1..=limits::ARRAY_LEN).contains(length))
        };
        let (None, Some(length), Some(shape)) =
            (&memref.space, shape.as_ref().and_then(length), shape)
        else {
            return Err(
                self.unsupported("this `memref.alloca`, which is no small array of scalars,")
            );
        };
        let class = Class::Scalar(self.dtype(&memref.element)?);
        let var = self.out.variable("local", class, (length > 1).then_some(length));
        self.give(Value::Stack(var, shape))
    }

    /// The element at `indices` of an array on the stack, if `memref` is one.
    fn stack_element(&self, memref: ValueId, indices: &[Expr]) -> Result<Option<Place>> {
        let Value::Stack(var, shape) = self.value(memref)? else { return Ok(None) };
        if self.out.program().variable(*var).len.is_none() {
            return Ok(Some((*var).into()));
        }
        let at =
            indices.iter().zip(shape).fold(Expr::from(0), |at, (index, &size)| at * size + index);
        Ok(Some(var.element(fold(at))))
    }

    fn scalar_load(&mut self) -> Result<()> {
        let ([memref], indices) = self.leading()?;
        let (indices, dtype) = (self.indices(indices)?, self.dtype_of(memref)?);
        // The compiler marks the loads from each tensor that the kernel also writes, with a value of 0.
        let is_marked = self.op.attribute("disableDCache").is_some();
        let caching = if is_marked { Caching::Bypass } else { Caching::Cached };
        let value = match self.stack_element(memref, &indices)? {
            Some(place) => Expr::read(dtype, place),
            None => load_element(&self.tile(memref)?, &indices, caching),
        };
        let value = self.out.bind("loaded", value);
        self.give(Value::Scalar(value))
    }

    fn scalar_store(&mut self) -> Result<()> {
        let ([value, memref], indices) = self.leading()?;
        let (indices, value) = (self.indices(indices)?, self.scalar(value)?);
        match self.stack_element(memref, &indices)? {
            Some(place) => self.out.assign(place, value),
            None => self.store_element(&self.tile(memref)?, &indices, value)?,
        }
        Ok(())
    }

    pub fn store_element(&mut self, tile: &Tile, indices: &[Expr], value: Expr) -> Result<()> {
        let pointer = fold(element_pointer(tile, indices));
        let value = match element_bits(tile) {
            _ if self.is_counter(tile.space, tile.dtype) => {
                self.write_counter(pointer, value);
                return Ok(());
            }
            8.. => value,
            // The vector unit reads bits and the scalar unit writes bytes, which agree only on the first.
            1 if known(&product(&tile.sizes)) == Some(1) => value.cast(DType::U8),
            _ => {
                return Err(
                    self.unsupported(format!("a scalar store into a tile of {}", tile.dtype))
                );
            }
        };
        self.out.push(Action::Store { pointer, value, caching: Caching::Cached });
        Ok(())
    }
}

pub(super) fn load_element(tile: &Tile, indices: &[Expr], caching: Caching) -> Expr {
    let pointer = fold(element_pointer(tile, indices));
    if element_bits(tile) > 1 {
        return Expr::load(tile.dtype, pointer, caching);
    }
    let bit = (element_offset(tile, indices) % 8).cast(DType::U8);
    let byte = Expr::load(DType::U8, pointer, caching);
    byte.binary(BinaryOp::Shr, bit).binary(BinaryOp::And, 1).cast(DType::Bool)
}
