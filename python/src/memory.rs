//! Memory that Python owns: where it lies, and its loan to one launch.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::intern;
use pyo3::prelude::*;

/// The address of a NumPy array's first element, and its bounds: the lowest address in use, and one past the highest.
#[pyfunction]
pub fn locate(array: &Bound<'_, PyAny>) -> PyResult<(isize, (isize, isize))> {
    let py = array.py();
    let interface = array.getattr(intern!(py, "__array_interface__"))?;
    let address: isize = interface.get_item(intern!(py, "data"))?.get_item(0)?.extract()?;
    let [shape, strides] = [intern!(py, "shape"), intern!(py, "strides")]
        .map(|name| array.getattr(name)?.extract::<Vec<isize>>());
    let (shape, strides) = (shape?, strides?);
    if shape.contains(&0) {
        return Ok((address, (address, address)));
    }
    let (mut low, mut high) =
        (address, address + array.getattr(intern!(py, "itemsize"))?.extract::<isize>()?);
    for reach in shape.iter().zip(strides).map(|(extent, stride)| (extent - 1) * stride) {
        *if reach < 0 { &mut low } else { &mut high } += reach;
    }
    Ok((address, (low, high)))
}

/// A range of addresses in an array. `tiletime._arrays` vouches for it: the array stays alive until
/// the launch returns, and the ranges of one launch do not overlap.
pub struct Lent {
    address: usize,
    length: usize,
    writable: bool,
    /// Takes the writes to memory that is not writable.
    copy: Option<Vec<u8>>,
    written: Arc<AtomicBool>,
}

impl Lent {
    /// The memory, and a flag that is set once the kernel writes it.
    pub fn new(address: usize, length: usize, writable: bool) -> (Lent, Arc<AtomicBool>) {
        let written = Arc::new(AtomicBool::new(false));
        // An empty array may have a null address, which no slice may.
        let address = if length == 0 { 1 } else { address };
        (Lent { address, length, writable, copy: None, written: written.clone() }, written)
    }
}

impl tiletime::Bytes for Lent {
    fn as_bytes(&self) -> &[u8] {
        let start = std::ptr::with_exposed_provenance(self.address);
        // SAFETY: the range lies in one live array for the whole launch, and no other `Lent`
        // overlaps it. As with NumPy's own routines, other threads must leave it alone meanwhile.
        self.copy.as_deref().unwrap_or(unsafe { std::slice::from_raw_parts(start, self.length) })
    }

    fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.written.store(true, Ordering::Relaxed);
        if !self.writable && self.copy.is_none() {
            self.copy = Some(self.as_bytes().to_vec());
        }
        let start = std::ptr::with_exposed_provenance_mut(self.address);
        match &mut self.copy {
            Some(copy) => copy,
            // SAFETY: as above; the array is writable, and `&mut self` makes this the only slice.
            None => unsafe { std::slice::from_raw_parts_mut(start, self.length) },
        }
    }
}
