//! The tiles that loads and matmuls have left on chip: the form of each, and where its life ends.

use tiletime_isa::instr::Access;
use tiletime_isa::{Pattern, Region, SiteId, Space};

use crate::checks::Port;
use crate::world::Location;

/// How many tiles of one memory are remembered.
const MOST_TILES: usize = 16;

/// What one instruction wrote, as long as nothing else has written any of it.
pub(super) struct Tile {
    start: u64,
    end: u64,
    pattern: Pattern,
    region: Region,
    site: SiteId,
    form: Form,
    is_read: bool,
}

/// How an instruction takes a matrix to be laid out, as far as it shows that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Form {
    /// The rows from one panel to the next, if there are several panels.
    pub pitch: Option<u64>,
    /// For sums, whether they are integers.
    pub integers: Option<bool>,
}

/// What an access is to the tile in its bytes.
pub(crate) struct Use {
    pub form: Form,
    /// Whether what it writes is a tile.
    pub makes: bool,
    /// Whether that is loaded, so that a smaller one leaves the rest of the last as it was.
    pub loads: bool,
}

impl Use {
    /// That of an access which knows of no tiles.
    pub const PLAIN: Use =
        Use { form: Form { pitch: None, integers: None }, makes: false, loads: false };
}

/// Notes an access. If it reads a tile in a form that it knows, gives the form and line of the write.
#[inline(always)]
pub(crate) fn note(
    port: &mut Port<'_, '_>,
    access: &Access,
    location: Location,
    usage: &Use,
) -> Option<(Form, SiteId)> {
    if access.address.space == Space::Gm {
        return None;
    }
    let (start, end) = (location.offset, location.offset + access.pattern.span());
    let mut tiles = port.memories.shadow(location).tiles.iter();
    let meets_tiles = usage.makes || tiles.any(|tile| (start < tile.end) & (tile.start < end));
    if meets_tiles { note_among_tiles(port, access, location, usage) } else { None }
}

fn note_among_tiles(
    port: &mut Port<'_, '_>,
    access: &Access,
    location: Location,
    &Use { form, makes, loads }: &Use,
) -> Option<(Form, SiteId)> {
    let (start, end) = (location.offset, location.offset + access.pattern.span());
    let (region, mut source, mut replaced) = (access.address.region, None, None);
    let tiles = &mut port.memories.shadow(location).tiles;
    tiles.retain_mut(|tile| {
        if end <= tile.start || tile.end <= start {
            return true;
        }
        if access.kind.reads() {
            tile.is_read = true;
            let holds_start =
                || tile.pattern.common_byte(tile.start, &Pattern::run(1), start).is_some();
            if (form.pitch.is_some() || form.integers.is_some())
                && tile.region == region
                && holds_start()
            {
                source = Some((tile.form, tile.site));
            }
        } else if (tile.start, tile.region, tile.is_read) == (start, region, true)
            && access.pattern.bytes() < tile.pattern.bytes()
        {
            replaced = Some(tile.pattern.clone());
        }
        !access.kind.writes()
    });
    if makes && access.kind.writes() {
        if tiles.len() == MOST_TILES {
            tiles.remove(0);
        }
        let pattern = access.pattern.clone();
        tiles.push(Tile { start, end, pattern, region, site: port.site, form, is_read: false });
    }
    if let Some(old) = replaced.filter(|_| loads && port.tracks()) {
        let (run, outer) = (access.pattern.run_bytes(), access.pattern.dims().last());
        let past =
            outer.filter(|_| run >= old.run_bytes()).map_or(run, |dim| dim.count * dim.stride);
        port.leave_stale(access.address, &old, access.address.offset(past as i64));
    }
    source
}
