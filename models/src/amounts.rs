//! How much a data instruction does, for the analysis of a run.

use tiletime_isa::event::Amounts;
use tiletime_isa::instr::neuron::PARTITIONS;
use tiletime_isa::instr::{Access, BLOCK_BYTES, FRACTAL_ROWS, Instr, View};
use tiletime_isa::{DType, Space, Ticks};

use crate::{Chip, Cost};

impl Chip {
    /// The amounts of an instruction that [`Chip::place`] gave `cost`. Those of HBM are left at zero,
    /// as they depend on what L2 holds.
    #[inline]
    pub fn amounts(&self, instr: &Instr, footprint: &[Access], cost: Cost) -> Amounts {
        let narrow = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        let mut amounts = Amounts::default();
        let global = footprint.iter().find(|access| access.address.space == Space::Gm);
        let written = || footprint.iter().find(|access| access.kind.writes());
        let Some(moved) = global.or_else(written) else { return amounts };
        amounts.bytes = narrow(moved.pattern.bytes());
        amounts.row_bytes = narrow(global.map_or(0, |access| access.pattern.run_bytes()));
        amounts.source = global.filter(|it| !it.kind.writes()).and_then(|it| it.address.tensor());
        amounts.target = written().and_then(|access| access.address.tensor());
        match instr {
            Instr::Mmad(op) => {
                let products = [op.m, op.k, op.n].map(f64::from).iter().product::<f64>();
                let fractals = op.fractals().iter().map(|&extent| extent as f64).product::<f64>();
                let depth = (8 * BLOCK_BYTES) as f64 / f64::from(op.a_type.bits());
                let padded = fractals * depth * (FRACTAL_ROWS * FRACTAL_ROWS) as f64;
                let overhead = self.cube.as_ref().map_or(0.0, |cube| cube.overhead);
                amounts.flops = (2.0 * products) as u64;
                amounts.at_peak =
                    Ticks::from_cycles((cost.interval.cycles() - overhead) * products / padded);
            }
            Instr::NcMatmul(op) if !op.transpose => {
                self.count_product(&mut amounts, op.dst, op.moving, 1 + u64::from(op.double_row));
            }
            Instr::NcMatmulMx(op) => self.count_product(&mut amounts, op.dst, op.moving, 4),
            _ if global.is_some() => {}
            _ => {
                if let Some(unit) = self.vector.as_ref().filter(|unit| unit.banks.is_some())
                    && let Some(work) = instr.vector_work()
                {
                    amounts.conflicts = cost.interval - unit.interval_without_conflicts(&work);
                }
            }
        }
        amounts
    }

    /// A product on a NeuronCore's array, with `packed` rows of K in each partition.
    fn count_product(&self, amounts: &mut Amounts, dst: View, moving: View, packed: u64) {
        let products = (dst.rows() * dst.row_len()) as u64 * moving.rows() as u64;
        let wide = self.neuron.as_ref().filter(|_| moving.dtype() == DType::F32);
        let column = wide.map_or(1.0, |it| it.array.fp32_passes * it.array.fp32_column);
        amounts.flops = 2 * products * packed;
        amounts.at_peak =
            Ticks::from_cycles(column * products as f64 / (PARTITIONS * PARTITIONS) as f64);
    }

    /// This chip, but with banks in which nothing conflicts.
    #[must_use]
    pub fn without_bank_conflicts(&self) -> Chip {
        let mut chip = self.clone();
        chip.vector.iter_mut().for_each(|unit| unit.banks = None);
        if let Some(simd) = &mut chip.simd {
            for conflicts in [&mut simd.load_conflicts, &mut simd.store_conflicts] {
                conflicts.limit = u8::from(!conflicts.spares_adjacent);
            }
        }
        chip
    }
}
