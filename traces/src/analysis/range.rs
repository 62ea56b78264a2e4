//! Where a card's time is expected to lie.
//!
//! The launch's time is divided among the mechanisms on its critical path. The chip's model gives each
//! mechanism's spread, which is how far off it was on measured kernels that the fit had not seen. The
//! spreads are added in proportion, as errors of one launch's mechanisms are seldom independent.
//!
//! - `launch`, `block_start`: `launch_us`, and the start of each block.
//! - `scalar`, `sync`: The scalar unit's work; waits and barriers.
//! - `matmul`: The cube unit, or Trainium's Tensor engine.
//! - `vector`, `simd`, `simt`, `gpsimd`: Vector instructions, or Trainium's Vector and Scalar engines;
//!   the two kinds of vector function; GpSimd.
//! - `l2`, `hbm`: Transfers, by the share of their bytes that each serves. All of Trainium's DMA is
//!   `hbm`.
//! - `short_rows`: Transfers whose rows fill under half of what they request.
//! - `local_moves`: Moves between on-chip memories.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiletime_isa::event::Role;
use tiletime_isa::{Named, Pipe};
use tiletime_models::{Chip, Mechanism, Spread};

use super::analyzer::{Account, Analyzer};
use crate::Run;

/// One mechanism's part in the width of a run's range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The mechanism.
    pub mechanism: Mechanism,
    /// Its part of the run's `time_us`.
    pub time_us: f64,
    /// That time may be off by a factor of one plus this.
    pub spread: f64,
    /// Whether any measured kernel exercises it on this chip.
    pub measured: bool,
}

impl Uncertainty {
    fn width_us(&self) -> f64 {
        self.time_us * self.spread
    }
}

impl Analyzer {
    /// Gives a finished `run`, whose times are `chip`'s model's, its range.
    pub fn add_range(&self, run: &mut Run, chip: &Chip, calls_library: bool) {
        let Some((cycles, time_us)) = run.cycles.zip(run.time_us) else { return };
        let mut times = BTreeMap::from([(Mechanism::Launch, run.launch_us)]);
        for (account, share) in self.accounts.iter().zip(self.critical_cycles(cycles)) {
            let (mechanism, us) = (self.mechanism(account), share as f64 / chip.clock_mhz);
            let missed = match mechanism {
                Mechanism::L2 => (account.hbm_bytes as f64 / account.global_bytes as f64).min(1.0),
                _ => 0.0,
            };
            *times.entry(mechanism).or_default() += us * (1.0 - missed);
            *times.entry(Mechanism::Hbm).or_default() += us * missed;
        }
        let parts = times.into_iter().filter(|&(_, us)| us > 0.0).map(|(mechanism, time_us)| {
            let Spread { width, measured } = chip.spread(mechanism, calls_library);
            Uncertainty { mechanism, time_us, spread: width, measured }
        });
        run.uncertainty = parts.collect();
        run.uncertainty.sort_by(|a, b| b.width_us().total_cmp(&a.width_us()));
        let high = run.uncertainty.iter().fold(time_us, |high, part| high + part.width_us());
        run.time_us_range = Some([if high > 0.0 { time_us * time_us / high } else { 0.0 }, high]);
    }

    fn mechanism(&self, account: &Account) -> Mechanism {
        match account.role {
            Role::Work => {}
            Role::Start => return Mechanism::BlockStart,
            Role::Set | Role::Wait { .. } | Role::Barrier | Role::Stall => return Mechanism::Sync,
        }
        let pipe = self.kinds[account.kind as usize].rsplit('.').next().and_then(Pipe::from_name);
        let function = Mechanism::from_name(&self.stage.names[account.name as usize]);
        match pipe.unwrap_or(Pipe::S) {
            _ if account.global_bytes > 2 * account.bytes => Mechanism::ShortRows,
            Pipe::Dma | Pipe::DmaScalar | Pipe::DmaGpSimd | Pipe::Sync => Mechanism::Hbm,
            Pipe::V => function.unwrap_or(Mechanism::Vector),
            _ if account.global_bytes > 0 => Mechanism::L2,
            Pipe::S => Mechanism::Scalar,
            Pipe::M | Pipe::Tensor => Mechanism::Matmul,
            Pipe::Vector | Pipe::Scalar => Mechanism::Vector,
            Pipe::GpSimd => Mechanism::GpSimd,
            Pipe::Mte1 | Pipe::Mte2 | Pipe::Mte3 | Pipe::Fix => Mechanism::LocalMoves,
        }
    }
}

impl Run {
    /// The range and what makes it wide, in a line.
    pub(crate) fn describe_range(&self) -> Option<String> {
        let ([low, high], widest) = self.time_us_range.zip(self.uncertainty.first())?;
        let cause = match widest.measured {
            true => "",
            false => ", which limits no measured kernel of this kind",
        };
        let label = widest.mechanism.label();
        Some(format!(
            "expect {low:.2} to {high:.2} us on a card; the widest doubt is {label}{cause}"
        ))
    }
}
