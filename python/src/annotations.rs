//! What a framework's hook learnt about a kernel before it was lowered.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiletime::isa::capacity::{Capacity, Tile};
use tiletime::isa::{Assumption, Named, Site};

/// The fields of `tiletime.Site`.
#[derive(FromPyObject)]
struct SiteArgument {
    file: String,
    line: u32,
    label: String,
}

impl SiteArgument {
    fn site(&self) -> Site {
        Site { file: self.file.as_str().into(), line: self.line }
    }
}

/// The fields of `tiletime.Assumption`.
#[derive(FromPyObject)]
pub struct AssumptionArgument {
    message: String,
    sites: Vec<SiteArgument>,
}

impl From<AssumptionArgument> for Assumption {
    fn from(given: AssumptionArgument) -> Assumption {
        Assumption::new(given.message, given.sites.iter().map(SiteArgument::site))
    }
}

/// The fields of `tiletime._launch.Overflow`.
#[derive(FromPyObject)]
pub struct OverflowArgument {
    memory: String,
    needed: u64,
    available: u64,
    tiles: Vec<(SiteArgument, u64)>,
}

impl OverflowArgument {
    pub fn finding(&self) -> PyResult<tiletime::Finding> {
        let tile = |(at, bytes): &(SiteArgument, u64)| Tile {
            name: at.label.clone(),
            site: Some(at.site()),
            bytes: *bytes,
            copies: 1,
        };
        let tiles: Vec<_> = self.tiles.iter().map(tile).collect();
        let memory =
            Capacity { space: named(&self.memory)?, bytes: self.available, owner: "the compiler" };
        Ok(memory.judge(self.needed, &tiles).unwrap_or_else(|| memory.unplaceable(&tiles)))
    }
}

pub fn named<T: Named>(name: &str) -> PyResult<T> {
    let known = || PyValueError::new_err(format!("`{name}` is none of {}", T::NAMES.join(", ")));
    T::from_name(name).ok_or_else(known)
}
