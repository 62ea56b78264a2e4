//! What a family has worked out from an instruction's operands alone, for when loops and later blocks
//! issue it again.

use std::sync::Arc;

use foldhash::HashMap;
use tiletime_isa::SiteId;
use tiletime_isa::instr::{Geometry, Opcode};

use super::Issuer;

/// How many instructions a host thread remembers.
const MOST: usize = 1 << 13;

struct Entry<T> {
    origin: (usize, SiteId, Opcode),
    operands: Box<[i64]>,
    geometries: Box<[(u8, Geometry)]>,
    value: Arc<T>,
}

/// Entries by the hash of their [`Issuer`].
pub(crate) struct Memo<T>(HashMap<u64, Entry<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo(HashMap::default())
    }
}

impl<T> Memo<T> {
    #[inline]
    pub fn get(&self, issuer: &Issuer<'_>) -> Option<Arc<T>> {
        let entry = self.0.get(&issuer.hash())?;
        (entry.origin == (issuer.core, issuer.site, issuer.opcode)
            && entry.operands.iter().zip(issuer.operands).fold(true, |all, (a, b)| all & (a == b))
            && *entry.geometries == *issuer.geometries)
            .then(|| entry.value.clone())
    }

    pub fn keep(&mut self, issuer: &Issuer<'_>, value: T) -> Arc<T> {
        if self.0.len() == MOST {
            self.0.clear();
        }
        let (origin, value) = ((issuer.core, issuer.site, issuer.opcode), Arc::new(value));
        let (operands, geometries) = (issuer.operands.into(), issuer.geometries.into());
        self.0.insert(issuer.hash(), Entry { origin, operands, geometries, value: value.clone() });
        value
    }
}

impl Issuer<'_> {
    #[inline]
    fn hash(&self) -> u64 {
        let start = u64::from(self.site.0) << 24 | (self.opcode as u64) << 8 | self.core as u64;
        let counts = self.geometries.iter().map(|(_, geometry)| geometry.elements() as i64);
        let numbers = self.operands.iter().copied().chain(counts);
        numbers.fold(start, |hash, it| hash.rotate_left(23).wrapping_add(it as u64))
    }
}
