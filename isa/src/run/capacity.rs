//! Whether buffers fit a memory, and the `capacity` finding if they do not.
//!
//! Compilers refuse a kernel, front ends place its tiles, and the engine gets buffers with addresses. Each
//! works out the bytes that it needs and leaves the verdict and its wording to [`Capacity`].

use std::cmp::Reverse;
use std::ops::Range;

use crate::{Code, Finding, PARTITIONS, Site, Space};

/// The most tiles that one finding points at.
const MOST_LISTED: usize = 12;

/// The size of a memory. Bytes of a partitioned one are those of each partition.
#[derive(Clone, Copy, Debug)]
pub struct Capacity<'a> {
    /// The memory.
    pub space: Space,
    /// What a kernel may use of it.
    pub bytes: u64,
    /// Whose figure that is: a chip, or a compiler that keeps a part for itself.
    pub owner: &'a str,
}

/// Something that takes room in a memory for a time.
#[derive(Clone, Debug)]
pub struct Tile {
    /// What to call it, as the subject of a clause.
    pub name: String,
    /// Where it is made.
    pub site: Option<Site>,
    /// The bytes of one copy, with padding.
    pub bytes: u64,
    /// How many copies of it there are.
    pub copies: u64,
}

impl Tile {
    /// The bytes of all its copies.
    pub fn total(&self) -> u64 {
        self.bytes.saturating_mul(self.copies)
    }
}

/// The bytes of some tiles together.
pub fn total<'a>(tiles: impl IntoIterator<Item = &'a Tile>) -> u64 {
    tiles.into_iter().fold(0, |sum, tile| tile.total().saturating_add(sum))
}

/// Of tiles that each live through a range of moments, those that are live where the most bytes first are.
pub fn at_peak(tiles: &[(Tile, Range<u64>)]) -> Vec<Tile> {
    let changes = tiles.iter().flat_map(|(tile, life)| {
        [(life.start, i128::from(tile.total())), (life.end, -i128::from(tile.total()))]
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_unstable();
    let (mut live, mut peak) = (0, (0, 0));
    for (moment, change) in changes {
        live += change;
        peak = if live > peak.0 { (live, moment) } else { peak };
    }
    tiles.iter().filter(|(_, life)| life.contains(&peak.1)).map(|(tile, _)| tile.clone()).collect()
}

impl Capacity<'_> {
    /// The words that follow a size in this memory.
    pub fn unit(&self) -> &'static str {
        if self.space.is_partitioned() { " in a partition" } else { "" }
    }

    /// The error for a kernel that needs more than there is. It points at the largest of the `live` tiles.
    pub fn judge(&self, needed: u64, live: &[Tile]) -> Option<Finding> {
        let Capacity { space, bytes, owner } = *self;
        let excess = needed.checked_sub(bytes).filter(|&excess| excess > 0)?;
        let message =
            format!("{space} needs {needed} bytes{}, and {owner} has {bytes}", self.unit());
        let help = format!("free {excess} bytes: use smaller tiles or fewer stages");
        Some(pointing_at(Finding::error(Code::Capacity, message).help(help), live))
    }

    /// The error for `live` tiles that a placer has found no addresses for.
    pub fn unplaceable(&self, live: &[Tile]) -> Finding {
        self.judge(total(live), live).unwrap_or_else(|| {
            let Capacity { space, bytes, owner } = *self;
            let message = format!(
                "{space} has no gap left for tiles of {} bytes{}, though {owner} has {bytes}",
                total(live),
                self.unit()
            );
            let help = "use smaller tiles, or put those that you place by hand side by side";
            pointing_at(Finding::error(Code::Capacity, message).help(help), live)
        })
    }
}

/// The error for a tile that reaches past the last partition of `space`.
pub fn judge_partitions(
    space: Space,
    (name, site): (&str, Option<&Site>),
    partitions: Range<u64>,
) -> Option<Finding> {
    (space.is_partitioned() && partitions.end > PARTITIONS as u64).then(|| {
        let message =
            format!("`{name}` needs partitions {partitions:?}, and {space} has {PARTITIONS}");
        Finding::error(Code::Capacity, message).at(site, "allocated here")
    })
}

fn pointing_at(mut finding: Finding, tiles: &[Tile]) -> Finding {
    let mut tiles: Vec<_> = tiles.iter().collect();
    tiles.sort_by_key(|tile| Reverse(tile.total()));
    let (listed, others) = tiles.split_at(tiles.len().min(MOST_LISTED));
    for tile in listed {
        let copies =
            if tile.copies > 1 { format!(", in {} copies", tile.copies) } else { "".into() };
        let text = format!("{} takes {} bytes{copies}", tile.name, tile.total());
        finding = finding.at(tile.site.as_ref(), text);
    }
    if !others.is_empty() {
        let bytes = total(others.iter().copied());
        finding = finding.note(format!("{} more tiles take {bytes} bytes", others.len()));
    }
    finding
}
