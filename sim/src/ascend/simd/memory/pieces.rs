//! The loads whose blocks or lanes each have their own address.

use arrayvec::ArrayVec;
use tiletime_isa::simd::Load;

use super::Target;
use crate::ascend::simd::footprints::Shape;
use crate::ascend::simd::{Executor, Operation, arrange};
use crate::checks::Halt;
use crate::lanes;
use crate::lanes::register::{BLOCK, BYTES, Mask, Vector};
use crate::world::Memories;

impl Executor<'_, '_, '_> {
    /// Disabled blocks and lanes are not read.
    #[inline(never)]
    pub(super) fn load_pieces(
        &mut self,
        op: Load,
        operation: &Operation<'_>,
        target: Target,
    ) -> Result<(), Halt> {
        let (values, Some(mask)) = (self.port.values, self.known_mask(operation)) else {
            return Ok(());
        };
        if !values && op != Load::Strided {
            return Ok(());
        }
        let width = lanes::width(operation.code.dtype);
        let (lane, piece) = if op == Load::Gather { (width.max(2), width) } else { (width, BLOCK) };
        let (bytes, pitch) = (mask.bytes(lane), lane.max(piece));
        let gathered =
            (op == Load::Gather).then(|| self.gather_sound(operation, target, bytes)).flatten();
        let (mut loaded, mut taints, mut indices) =
            (gathered.unwrap_or(Vector::ZERO), None, Mask::NONE);
        let pieces = if gathered.is_some() { 0 } else { BYTES / pitch };
        for at in (0..pieces).filter(|&at| bytes.has_any(at, pitch)) {
            let index = |width| {
                arrange::index(&self.registers.vectors[operation.args[1] as usize], width, at)
            };
            let source = target.offset(match op {
                Load::Strided => (operation.args[1] as i64).saturating_mul((at * BLOCK) as i64),
                Load::GatherBlocks => index(4) as i64,
                _ => (index(lane) * width) as i64,
            });
            self.check_alignment(source, piece);
            let read = self.port.read(source.at, piece, operation.origin.site)?;
            loaded.0[at * pitch..][..piece].copy_from_slice(read);
            self.draft.iter_mut().for_each(|draft| draft.reaches(source.at, piece));
            self.record(source, Shape::Scattered(piece));
            if self.tracks && !self.is_sound(source.at, piece) {
                let taints = &mut taints.get_or_insert(Vector::ZERO).0[at * pitch..][..piece];
                self.read_taints(operation, source.at, taints);
            }
            if op == Load::GatherBlocks {
                indices = indices | Mask::ALL.within(4 * at, 4);
            }
        }
        if op != Load::Strided {
            let indices = if op == Load::Gather { bytes } else { indices };
            self.check_indices(operation.args[1], indices, operation.origin.site);
        }
        match taints {
            Some(taints) => {
                self.taints.load(Load::Whole, operation, &mut taints.blend(&Vector::ZERO, bytes).0)
            }
            None if self.taints.any => self.taints.clear(operation),
            None => {}
        }
        if values {
            self.registers.vectors[operation.results[0]] = loaded.blend(&Vector::ZERO, bytes);
        }
        Ok(())
    }

    /// Gathers the lanes with any of `bytes`, if all from their lowest element to their highest is aligned, in UB and defined.
    fn gather_sound(
        &mut self,
        operation: &Operation<'_>,
        target: Target,
        bytes: Mask,
    ) -> Option<Vector> {
        let width = lanes::width(operation.code.dtype);
        let (lane, indices) = (width.max(2), &self.registers.vectors[operation.args[1] as usize]);
        let mut offsets = ArrayVec::<u64, { BYTES / 2 }>::new();
        offsets.extend(
            bytes.enabled(lane).map(|at| (arrange::index(indices, lane, at) * width) as u64),
        );
        let (low, high) = (*offsets.iter().min()?, *offsets.iter().max()?);
        let (lowest, span) = (target.offset(low as i64), (high - low) as usize + width);
        let is_sound = (target.at.at as usize).is_multiple_of(width)
            && self.port.memories.reserve(lowest.at, span as u64)
            && (!self.tracks || self.is_sound(lowest.at, span));
        is_sound.then_some(())?;
        let (memory, mut loaded) = (self.port.memories.read(lowest.at), Vector::ZERO);
        lanes::with_constant_length(
            width,
            #[inline(always)]
            |width| {
                for (at, offset) in bytes.enabled(lane).zip(&offsets) {
                    let element = &memory[(offset - low) as usize..][..width];
                    loaded.0[at * lane..][..width].copy_from_slice(element);
                }
            },
        );
        offsets
            .iter()
            .for_each(|&offset| self.record(target.offset(offset as i64), Shape::Scattered(width)));
        Some(loaded)
    }
}
