//! How far a card's time may lie from the model's, for each mechanism that takes time.

use tiletime_isa::named_enum;

use crate::Chip;

/// The spread of a mechanism that no measured kernel exercises. It is a guess, of the size of the errors
/// that release 0.1.0 made on kernels that it had not seen.
const UNMEASURED: f64 = 0.6;

named_enum! {
    /// A part of the model whose errors go together.
    pub enum Mechanism {
        Launch = "launch",
        BlockStart = "block_start",
        Scalar = "scalar",
        /// Waits for flags, locks and semaphores, and barriers.
        Sync = "sync",
        /// The cube unit, or Trainium's Tensor engine.
        Matmul = "matmul",
        /// The vector unit that works from UB to UB, or Trainium's Vector and Scalar engines.
        Vector = "vector",
        Simd = "simd",
        Simt = "simt",
        GpSimd = "gpsimd",
        /// Moves between on-chip memories.
        LocalMoves = "local_moves",
        /// Transfers that L2 serves.
        L2 = "l2",
        /// Transfers that HBM serves, and all of Trainium's DMA.
        Hbm = "hbm",
        /// Transfers whose rows fill under half of what they request.
        ShortRows = "short_rows",
    }
}

impl Mechanism {
    /// What a summary calls it.
    pub fn label(self) -> &'static str {
        match self {
            Mechanism::Launch => "the launch",
            Mechanism::BlockStart => "the start of blocks",
            Mechanism::Scalar => "scalar code",
            Mechanism::Sync => "synchronisation",
            Mechanism::Matmul => "matrix products",
            Mechanism::Vector => "vector instructions",
            Mechanism::Simd => "SIMD functions",
            Mechanism::Simt => "SIMT functions",
            Mechanism::GpSimd => "GpSimd's work",
            Mechanism::LocalMoves => "moves on the chip",
            Mechanism::L2 => "transfers through L2",
            Mechanism::Hbm => "transfers through HBM",
            Mechanism::ShortRows => "transfers of short rows",
        }
    }
}

/// How far a mechanism's time may be off: by a factor of up to `1 + width` either way, four times in five.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The factor, less one.
    pub width: f64,
    /// Whether it comes from measured kernels.
    pub measured: bool,
}

impl Chip {
    /// The spread of a mechanism on this chip, in a kernel that calls the vendor's library or in another.
    pub fn spread(&self, mechanism: Mechanism, calls_library: bool) -> Spread {
        let spreads = if calls_library { &self.library_spread } else { &self.spread };
        match spreads.get(&mechanism) {
            Some(&width) if !self.unmeasured => Spread { width, measured: true },
            inherited => {
                Spread { width: UNMEASURED.max(*inherited.unwrap_or(&0.0)), measured: false }
            }
        }
    }
}
