//! The vendor's two architectures, as far as its compiler and its runtime tell them apart.

use tiletime_isa::CoreKind;
use tiletime_isa::instr::BLOCK_BYTES;

use crate::{Chip, Error};

/// An architecture, by the vendor's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Architecture {
    /// The 910B and A3, whose vector instructions go from UB to UB.
    Dav2201 = 2201,
    /// The 950, which has vector registers.
    Dav3510 = 3510,
}

impl Architecture {
    pub fn of(chip: &Chip) -> Result<Architecture, Error> {
        match (&chip.vector, &chip.simd) {
            (_, Some(_)) => Ok(Architecture::Dav3510),
            (Some(_), None) => Ok(Architecture::Dav2201),
            (None, None) => Err(Error::Argument(format!("Ascend C does not run on {}", chip.name))),
        }
    }

    /// The macros that tell code which architecture and core it is compiled for. The host has no `core`.
    pub fn macros(self, core: Option<CoreKind>) -> Vec<String> {
        let (number, generation) = (self as u32, if self == Self::Dav3510 { 310 } else { 220 });
        let mut macros = vec![format!("TILETIME_ARCH={number}")];
        if let Some(core) = core {
            let kind = if core == CoreKind::Cube { "CUBE" } else { "VEC" };
            macros
                .extend([format!("__NPU_ARCH__={number}"), format!("__CCE_AICORE__={generation}")]);
            macros.extend([format!("__DAV_{kind}__"), format!("__DAV_C{generation}_{kind}__")]);
            macros.extend((self == Self::Dav3510).then(|| "__DAV_C310__".into()));
        }
        macros
    }

    /// What `aclrtMalloc` takes for so many bytes, as ACL's manual has it.
    pub fn padded(self, bytes: u64) -> u64 {
        bytes.next_multiple_of(BLOCK_BYTES) + if self == Self::Dav2201 { BLOCK_BYTES } else { 0 }
    }
}
