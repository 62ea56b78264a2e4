//! Where the tensors and buffers of one launch lie.

use std::ops::Range;

use tiletime_isa::limits::TENSOR_BYTES;
use tiletime_isa::{Address, DType, Expr, PARTITION_PITCH, Program, Region, Resolver, Space};

use crate::lanes::taint::GARBAGE;
use crate::launch::{Inputs, LaunchError, Storage, TensorView};

/// How much of a launch's workspaces is filled with garbage. The rest is undefined too, but holds zeros, so
/// that a vast workspace of which little is used takes no memory.
const GARBAGE_BYTES: u64 = 256 << 20;

/// A tensor or buffer with its extent worked out.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    pub name: String,
    pub space: Space,
    /// The address of a buffer; 0 for a tensor, whose addresses are offsets.
    pub start: u64,
    pub bytes: u64,
    /// The size of each of a buffer's rotating copies; all of `bytes` where there is one.
    pub copy_bytes: u64,
    pub dtype: DType,
    /// Empty where it is not known.
    pub shape: Vec<u64>,
}

impl Extent {
    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }

    /// The number of the element at an address, counted as they lie in memory.
    fn number(&self, at: i64) -> i64 {
        (at - self.start as i64).saturating_mul(8).div_euclid(self.dtype.bits().into())
    }

    /// The indices of the element at an address, after that of its copy if there are several. Only
    /// its number is known in a tiled or padded buffer, and outside.
    fn indices(&self, at: i64) -> Result<Vec<u64>, i64> {
        let offset =
            u64::try_from(at - self.start as i64).ok().filter(|&offset| offset < self.bytes);
        let elements = self.shape.iter().fold(1, |count: u64, &dim| count.saturating_mul(dim));
        let packed = self.dtype.bytes_for(elements);
        let is_row_major = matches!(self.space, Space::Gm | Space::Ub) && !self.shape.is_empty();
        let is_packed = packed <= self.copy_bytes
            && (self.shape.len() == 1 || packed.next_multiple_of(32) >= self.copy_bytes);
        let offset =
            offset.filter(|offset| is_row_major && is_packed && offset % self.copy_bytes < packed);
        let offset = offset.ok_or_else(|| self.number(at))?;
        let mut rest = offset % self.copy_bytes * 8 / u64::from(self.dtype.bits());
        let mut indices: Vec<u64> = self
            .shape
            .iter()
            .rev()
            .map(|&dim| {
                let index = rest % dim;
                rest /= dim;
                index
            })
            .collect();
        indices.extend((self.copy_bytes < self.bytes).then(|| offset / self.copy_bytes));
        indices.reverse();
        Ok(indices)
    }

    fn element(&self, at: i64) -> String {
        match self.indices(at) {
            Ok(indices) => format!("`{}`{indices:?}", self.name),
            Err(number) => format!("element {number} of `{}`", self.name),
        }
    }

    /// The bytes that it takes in each of its partitions, or else in its memory.
    pub fn columns(&self) -> Range<u64> {
        let start =
            if self.space.is_partitioned() { self.start % PARTITION_PITCH } else { self.start };
        start..start + self.bytes
    }

    /// The partitions of a buffer in a memory that has them.
    pub fn partitions(&self) -> Range<u64> {
        let first = self.start / PARTITION_PITCH;
        first..first + self.shape.first().unwrap_or(&1)
    }
}

#[derive(Debug)]
pub(crate) struct Regions {
    pub tensors: Vec<Extent>,
    pub views: Vec<TensorView>,
    pub buffers: Vec<Extent>,
}

impl Regions {
    /// Works out every extent, and adds a storage to `inputs` for each workspace.
    pub fn new(
        program: &Program,
        inputs: &mut Inputs,
        values: bool,
    ) -> Result<Regions, LaunchError> {
        let scalars = inputs.scalars.clone();
        let number = |expr: &Expr, what: &str, name: &str| {
            let value = program.evaluate(expr, &|index| scalars.get(index).copied());
            value.filter(|&value| value <= TENSOR_BYTES).ok_or_else(|| {
                let found =
                    value.map_or("undefined".to_owned(), |value| (value as i64).to_string());
                LaunchError::Invalid(format!(
                    "{what} of `{name}` is {found}; it must be from 0 to {TENSOR_BYTES}"
                ))
            })
        };
        let shape = |dims: &[Expr], name: &str| -> Result<Vec<u64>, LaunchError> {
            dims.iter().map(|dim| number(dim, "a dimension", name)).collect()
        };
        let mut regions = Regions { tensors: Vec::new(), views: Vec::new(), buffers: Vec::new() };
        let mut workspace_bytes = 0;
        for (index, tensor) in program.tensors.iter().enumerate() {
            let (name, dtype) = (tensor.name.clone(), tensor.dtype);
            let shape = shape(tensor.shape.as_deref().unwrap_or_default(), &name)?;
            let view = match inputs.tensors.get(index).copied().flatten() {
                Some(view) => view,
                None if tensor.role.is_callers() => {
                    return Err(LaunchError::Invalid(format!("tensor `{name}` is not given")));
                }
                None => {
                    let elements =
                        shape.iter().fold(1, |count: u64, &dim| count.saturating_mul(dim));
                    let bytes = number(&dtype.bytes_for(elements).into(), "the size", &name)?;
                    workspace_bytes += bytes;
                    let zeros = (workspace_bytes <= TENSOR_BYTES).then(|| Storage::zeros(bytes));
                    let Some(mut storage) = zeros.flatten() else {
                        return Err(LaunchError::Invalid(format!(
                            "with `{name}` the workspaces need {workspace_bytes} bytes; the limit \
                             is {TENSOR_BYTES}, or the host's memory"
                        )));
                    };
                    let contents = storage.bytes.as_bytes_mut();
                    if values && tensor.role.starts_undefined() {
                        let room = GARBAGE_BYTES.saturating_sub(workspace_bytes - bytes);
                        contents[..bytes.min(room) as usize].fill(GARBAGE);
                    }
                    let table = program.tables.get(&(index as u16)).map_or(&[][..], Vec::as_slice);
                    let too_long =
                        || LaunchError::Invalid(format!("`{name}` cannot hold its bytes"));
                    contents.get_mut(..table.len()).ok_or_else(too_long)?.copy_from_slice(table);
                    inputs.storages.push(storage);
                    TensorView { storage: inputs.storages.len() - 1, offset: 0, bytes }
                }
            };
            let held = inputs.storages.get(view.storage).map(|s| s.bytes.size());
            if held.is_none_or(|held| view.offset.saturating_add(view.bytes) > held) {
                return Err(LaunchError::Invalid(format!(
                    "tensor `{name}` lies outside its storage"
                )));
            }
            regions.views.push(view);
            regions.tensors.push(Extent {
                name,
                space: Space::Gm,
                start: 0,
                bytes: view.bytes,
                copy_bytes: view.bytes,
                dtype,
                shape,
            });
        }
        for buffer in &program.buffers {
            let name = &buffer.name;
            let bytes = number(&buffer.bytes, "the size", name)?;
            regions.buffers.push(Extent {
                name: name.clone(),
                space: buffer.space,
                start: number(&buffer.address, "the address", name)?,
                bytes,
                copy_bytes: bytes.div_ceil(buffer.copies.max(1).into()),
                dtype: buffer.dtype,
                shape: shape(&buffer.shape, name)?,
            });
        }
        Ok(regions)
    }

    /// The tensor or buffer that `region` names, unless it is a bare memory.
    #[inline]
    pub fn extent(&self, region: Region) -> Option<&Extent> {
        match region {
            Region::Memory(_) => None,
            Region::Tensor(index) => self.tensors.get(usize::from(index)),
            Region::Buffer(index) => self.buffers.get(usize::from(index)),
        }
    }

    /// The bytes from `at` to the end of its copy of a buffer; unlimited if it lies in none.
    #[inline]
    pub fn bytes_left(&self, at: Address) -> u64 {
        let inside = |extent: &&Extent| (extent.start..extent.end()).contains(&(at.at as u64));
        self.extent(at.region).filter(inside).map_or(u64::MAX, |extent| {
            let offset = at.at as u64 - extent.start;
            let in_copy =
                if offset < extent.copy_bytes { offset } else { offset % extent.copy_bytes };
            (extent.copy_bytes - in_copy).min(extent.bytes - offset)
        })
    }

    /// How messages name a region.
    pub fn name(&self, region: Region) -> String {
        match (region, self.extent(region)) {
            (Region::Memory(space), _) => space.to_string(),
            (_, Some(extent)) => format!("`{}`", extent.name),
            (_, None) => "an undeclared region".to_owned(),
        }
    }

    /// How messages name one byte.
    pub fn describe(&self, at: Address) -> String {
        if at.space.is_partitioned() {
            let pitch = PARTITION_PITCH as i64;
            let (partition, byte) = (at.at.div_euclid(pitch), at.at.rem_euclid(pitch));
            let owner =
                self.extent(at.region).map_or(String::new(), |of| format!(", in `{}`", of.name));
            return format!("byte {byte} of partition {partition} of {}{owner}", at.space);
        }
        let Some(extent) = self.extent(at.region) else {
            return format!("byte {} of {}", at.at, at.space);
        };
        match at.space {
            Space::Gm => extent.element(at.at),
            space => format!("{} (byte {} of {space})", extent.element(at.at), at.at),
        }
    }

    /// How messages name the bytes from the first at `at` to the last, `span - 1` further on.
    pub fn describe_range(&self, at: Address, span: u64) -> String {
        let last = at.offset(span.saturating_sub(1) as i64);
        match self.extent(at.region) {
            _ if at.space.is_partitioned() => self.name(at.region),
            None => format!("bytes {} to {} of {}", at.at, last.at, at.space),
            Some(extent) => match [at, last].map(|at| extent.indices(at.at)) {
                [first, last] if first == last => extent.element(at.at),
                [Ok(first), Ok(last)] => format!("`{0}`{first:?} to {last:?}", extent.name),
                _ => {
                    let [first, last] = [at, last].map(|at| extent.number(at.at));
                    format!("elements {first} to {last} of `{}`", extent.name)
                }
            },
        }
    }

    /// The resolver for the vector core `sub`, or for the cube core with 0.
    pub fn on_core(&self, sub: u8) -> impl Resolver {
        OnCore { regions: self, sub }
    }
}

struct OnCore<'a> {
    regions: &'a Regions,
    sub: u8,
}

impl Resolver for OnCore<'_> {
    #[inline]
    fn resolve(&self, pointer: i64) -> Option<Address> {
        let (region, offset) = Region::split(pointer)?;
        let (space, start) = match region {
            Region::Memory(Space::Gm) => return None,
            Region::Memory(space) => (space, 0),
            _ => self.regions.extent(region).map(|extent| (extent.space, extent.start))?,
        };
        let sub = if space == Space::Ub { self.sub } else { 0 };
        Some(Address { space, sub, region, at: start as i64 + offset })
    }
}
