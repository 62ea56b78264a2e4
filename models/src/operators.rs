//! Estimated times for the vendor's operators, whose kernels are closed.
//!
//! An operator takes its launch, a start-up time, and the longer of its arithmetic and its memory
//! traffic. The chip's model gives the peak rates, and each class of operator says how near it gets.

use serde::{Deserialize, Serialize};
use tiletime_isa::{CoreKind, DType, named_enum};

use crate::Chip;

/// The fewest elements for which the vendor's operators start another core, as their profiles show.
const ELEMENTS_PER_CORE: u64 = 2048;
/// The fp32 elements that a vector core takes at once.
const LANES: f64 = 64.0;
/// The operations in a product of two fractals, for each element of K. K takes 32 bytes.
const FRACTAL_FLOPS: f64 = 2.0 * 16.0 * 16.0;

named_enum! {
    /// Operators whose time follows from their size in the same way.
    pub enum OperatorClass {
        /// Fills, copies, casts and plain arithmetic.
        Elementwise = "elementwise",
        /// Activations, and other transcendental functions.
        Function = "function",
        /// Sums, norms and extremes.
        Reduction = "reduction",
        /// Softmax and the norms of layers, which pass over each row several times.
        Normalisation = "normalisation",
        /// Matrix products and convolutions.
        Product = "product",
        /// Fused attention.
        Attention = "attention",
    }
}

/// How near a class of operators gets to the chip's peaks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperatorRates {
    /// What a call takes beyond its launch, however small it is, in µs.
    pub start_us: f64,
    /// The cycles of a vector core for one step on 64 elements; or those of a cube core for each cycle at its peak.
    pub cycles: f64,
    /// How many times longer its traffic takes than at the peak rates of L2 and HBM.
    pub memory_slowdown: f64,
}

/// One call of an operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OperatorWork {
    /// Its class.
    pub class: OperatorClass,
    /// The type of its first operand.
    pub dtype: DType,
    /// The elements of its largest operand; for a product or attention, of its result.
    pub elements: u64,
    /// The multiplications and additions of its matrix products; or else the steps of its formula over
    /// all elements, of which there is at least one for each.
    pub flops: u64,
    /// The bytes that it reads.
    pub read: u64,
    /// Those of them that L2 holds.
    pub cached: u64,
    /// The bytes that it writes.
    pub written: u64,
}

impl Chip {
    /// The estimated time of a call with its launch, in µs, if this chip has rates for it.
    pub fn estimate_us(&self, work: &OperatorWork) -> Option<f64> {
        self.estimate_us_with(work, self.operators.get(&work.class)?)
    }

    /// The same with other `rates`, for fitting them.
    pub fn estimate_us_with(&self, work: &OperatorWork, rates: &OperatorRates) -> Option<f64> {
        let (kind, at_peak) = match work.class {
            OperatorClass::Product | OperatorClass::Attention => {
                let per_fractal = self.cube.as_ref()?.cycles_per_fractal.get(&work.dtype)?;
                let flops = FRACTAL_FLOPS * f64::from(32 * 8 / work.dtype.bits());
                (CoreKind::Cube, work.flops as f64 / flops * per_fractal)
            }
            _ => (CoreKind::Vector, work.flops.max(work.elements) as f64 / LANES),
        };
        let present = u64::from(self.groups) * u64::from(self.cores.get(&kind)?.per_group);
        let cores = work.elements.div_ceil(ELEMENTS_PER_CORE).clamp(1, present);
        // A product with a small result still spreads a large operand over the cores.
        let working = if kind == CoreKind::Cube { present } else { cores };
        let arithmetic = at_peak * rates.cycles / working as f64 / self.clock_mhz;
        let traffic = self.traffic_us(work) * rates.memory_slowdown;
        Some(self.launch_time_us(cores, true) + rates.start_us + arithmetic.max(traffic))
    }

    /// A write stays in L2, but pushes earlier ones out as fast as the reads beside it miss.
    fn traffic_us(&self, work: &OperatorWork) -> f64 {
        let (global, all) = (&self.global, work.read.saturating_add(work.written));
        let missed = match all > global.l2_capacity {
            true => 1.0,
            false => work.read.saturating_sub(work.cached) as f64 / work.read.max(1) as f64,
        };
        let through_l2 = match global.l2_write_slowdown {
            _ if global.l2_capacity == 0 => 0.0,
            Some(slowdown) => {
                (work.read as f64).max(work.written as f64 * slowdown) / global.l2_gb_per_s
            }
            None => all as f64 / global.l2_gb_per_s,
        };
        through_l2.max(all as f64 * missed / global.hbm_gb_per_s) / 1000.0
    }
}
