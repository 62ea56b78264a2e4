//! `--dump`: copies a buffer out of a block's memories, untiled.

use tiletime_isa::instr::FractalOrder;
use tiletime_isa::layout::{Layout, Matrix};
use tiletime_isa::{Address, PARTITION_PITCH, Space};

use crate::launch::Snapshot;
use crate::plan::Plan;
use crate::world::{Memories, MemoryView};

/// The copy of a buffer in which `at` lies.
pub(crate) fn snapshot<S>(
    plan: &Plan,
    memories: &mut MemoryView<'_, S>,
    at: Address,
) -> Option<Snapshot> {
    let extent = plan.regions.extent(at.region)?;
    let shape = match extent.shape[..] {
        // The vendor's back end declares a cube's tile by its panels, its fractals, and their size.
        [panels, fractals, rows, cols]
            if plan.program.vetted && matches!(at.space, Space::L1 | Space::L0c) =>
        {
            vec![fractals * rows, panels * cols]
        }
        _ => extent.shape.clone(),
    };
    let dtype = extent.dtype;
    let mut read = |start: u64, len: u64| {
        let at = Address { at: start as i64, ..at };
        memories.reserve(at, len).then(|| memories.read(at)[..len as usize].to_vec())
    };
    let elements = shape.iter().fold(1, |count: u64, &dim| count.saturating_mul(dim));
    let packed = dtype.bytes_for(elements);
    if at.space.is_partitioned() {
        let rows = extent.partitions().count() as u64;
        let rows = (0..rows).map(|row| read(extent.start + row * PARTITION_PITCH, packed / rows));
        return Some(Snapshot { dtype, shape, bytes: rows.collect::<Option<Vec<_>>>()?.concat() });
    }
    let copy = (at.at as u64).saturating_sub(extent.start).checked_div(extent.copy_bytes)?;
    let bytes = read(extent.start + copy * extent.copy_bytes, extent.copy_bytes)?;
    let is_zz = plan.chip.cube.as_ref().is_some_and(|cube| cube.a_order != FractalOrder::Nz);
    let layout = match at.space {
        Space::L0a if is_zz => Layout::Zz,
        Space::L1 | Space::L0a | Space::L0b => Layout::Nz,
        Space::L0c => Layout::L0c,
        _ => Layout::Nd,
    };
    // Leading dimensions count matrices.
    let bytes = match shape[..] {
        [.., rows, cols] if layout != Layout::Nd && (1..=extent.copy_bytes).contains(&packed) => {
            let matrix = Matrix { layout, dtype, rows: rows as usize, cols: cols as usize };
            let matrices =
                bytes.chunks_exact(matrix.bytes()).take((elements / (rows * cols)) as usize);
            matrices.flat_map(|tiled| matrix.untile(tiled)).collect()
        }
        _ => bytes,
    };
    Some(Snapshot { dtype, shape, bytes: bytes.get(..packed as usize)?.to_vec() })
}
