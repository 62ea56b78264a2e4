//! Which pipe runs a data instruction on a chip, and for how long.

use tiletime_isa::instr::{
    Access, BLOCK_BYTES, FixpipeTarget, FractalOrder, Group, Hf32Mode, Instr, Mmad, TileInstr,
};
use tiletime_isa::{CoreKind, DType, Pipe, Space};

use crate::chip::{Cube, Path};
use crate::{Chip, Ticks};

/// The time of one instruction with nothing else in its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How long it holds its pipe.
    pub interval: Ticks,
    /// From the end of that to its last effect.
    pub latency: Ticks,
}

/// Where an instruction runs, and what it costs there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The kind of core that has the unit.
    pub core: CoreKind,
    /// The pipe.
    pub pipe: Pipe,
    /// The time.
    pub cost: Cost,
}

/// The time for which a move's requests to global memory hold its pipe, at the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestTime {
    /// If all of them hit L2.
    pub hits: Ticks,
    /// If all of them go to HBM.
    pub misses: Ticks,
    /// What each other core that reads the same lines at once adds.
    pub same_line: Ticks,
}

/// Why a chip cannot run an instruction, as a clause that follows the chip's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotOnChip(pub String);

impl Chip {
    /// Places a data instruction, given its footprint. Sync instructions name their own pipe.
    pub fn place(&self, instr: &Instr, footprint: &[Access]) -> Result<Placement, NotOnChip> {
        let lacking =
            || NotOnChip(format!("has no unit for `{}`", instr.opcode().schema().mnemonic));
        match instr.group() {
            Group::Tile(op) => self.place_tile(op, footprint),
            Group::Vector(op) => self.vector.as_ref().ok_or_else(lacking)?.place(instr, &op.work()),
            Group::Semaphore(_) | Group::Transfer(_) | Group::Compute(_) => {
                self.place_on_neuron(instr)
            }
            Group::Scalar(_) | Group::Flag(_) => Err(lacking()),
        }
    }

    fn place_tile(
        &self,
        instr: TileInstr<'_>,
        footprint: &[Access],
    ) -> Result<Placement, NotOnChip> {
        let moved = || self.moved_bytes(footprint);
        match instr {
            TileInstr::BurstCopy(op) => {
                Ok(self.path(op.src.space, op.dst.space)?.place(moved(), false))
            }
            TileInstr::Nd2Nz(op) => {
                expect_spaces("nd2nz", op.dst.space, &[Space::L1])?;
                Ok(self.path(op.src.space, op.dst.space)?.place(moved(), op.transpose))
            }
            TileInstr::LoadTile(op) => {
                expect_spaces("load_tile", op.dst.space, &[Space::L0a, Space::L0b])?;
                Ok(self.path(op.src.space, op.dst.space)?.place(moved(), op.transpose))
            }
            TileInstr::Img2Col(op) => {
                expect_spaces("img2col", op.dst.space, &[Space::L0a, Space::L0b])?;
                expect_spaces("the source of img2col", op.src.space, &[Space::L1])?;
                Ok(self.path(op.src.space, op.dst.space)?.place(moved(), op.transpose))
            }
            TileInstr::LoadScales(op) => {
                expect_spaces("load_scales", op.tile.space, &[Space::L0a, Space::L0b])?;
                let slots = op.tile.space.scale_store().unwrap_or(op.tile.space);
                Ok(self.path(op.src.space, slots)?.place(moved(), false))
            }
            TileInstr::Fill(op) => {
                self.fill_path(op.dst.space).map(|path| path.place(moved(), false))
            }
            TileInstr::Mmad(op) => self.place_mmad(op),
            TileInstr::Fixpipe(op) => {
                expect_spaces("the source of fixpipe", op.src.space, &[Space::L0c])?;
                if !matches!(op.src_type, DType::F32 | DType::I32) {
                    return Err(NotOnChip(format!("holds f32 or i32 in L0C, not {}", op.src_type)));
                }
                let path = self.path(op.src.space, op.dst.space)?;
                let dual = matches!(op.target, FixpipeTarget::SplitRows | FixpipeTarget::SplitCols);
                if op.target != FixpipeTarget::First {
                    expect_spaces("fixpipe to a chosen vector core", op.dst.space, &[Space::Ub])?;
                }
                let writes = footprint.iter().position(|access| access.kind.writes());
                let bytes = self.moved_bytes(&footprint[writes.unwrap_or(0)..]) as f64;
                let elements = f64::from(op.m) * f64::from(op.n);
                let cycles = (bytes / path.bytes_per_cycle)
                    .max(elements / self.cube()?.fixpipe_elements_per_cycle);
                Ok(path.holding(if dual { cycles / 2.0 } else { cycles }))
            }
        }
    }

    /// Ascend's matrix unit, on a chip that has one.
    pub fn cube(&self) -> Result<&Cube, NotOnChip> {
        self.cube.as_ref().ok_or_else(|| NotOnChip("has no cube unit".into()))
    }

    /// The way from one memory to another.
    pub fn path(&self, from: Space, to: Space) -> Result<&Path, NotOnChip> {
        let path = self.paths.get(&from).and_then(|paths| paths.get(&to));
        path.ok_or_else(|| NotOnChip(format!("has no path from {from} to {to}")))
    }

    /// The bytes that cross the bus for an access to global memory, in whole requests.
    pub fn requested_bytes(&self, access: &Access) -> u64 {
        rounded_out(access, self.global.request_bytes)
    }

    /// No cost changes when an access to global memory moves by a multiple of this.
    pub fn address_grain(&self) -> u64 {
        let sizes = [self.global.largest_request_bytes, self.global.l2_fill_bytes];
        sizes.into_iter().flatten().fold(self.global.request_bytes, |a, b| a / gcd(a, b) * b)
    }

    /// What the number of its requests costs a move whose part in global memory is `access`.
    pub fn request_time(&self, instr: &Instr, access: &Access) -> RequestTime {
        let (path, converts, bypasses) = match instr {
            Instr::BurstCopy(op) => (self.path(op.src.space, op.dst.space), false, op.bypass_l2),
            Instr::Nd2Nz(op) => (self.path(op.src.space, op.dst.space), true, op.bypass_l2),
            _ => return RequestTime::default(),
        };
        let Ok(path) = path else { return RequestTime::default() };
        let smallest = self.global.request_bytes;
        let largest = self.global.largest_request_bytes.unwrap_or(smallest);
        let aligned = access.pattern.runs() == 1
            || gcd(row_grain(access, smallest), access.address.at as u64) == smallest;
        let is_split = self.global.splits_unaligned && !aligned && !access.kind.writes();
        let size = if is_split { smallest } else { largest };
        let requests = rounded_out(access, size) as f64 / size as f64;
        let shares_lines = (is_split && access.pattern.run_bytes() > smallest)
            || access.pattern.dims().iter().any(|dim| dim.stride < largest);
        let hit = path.hit_interval.max(if shares_lines { path.same_line_interval } else { 0.0 });
        let blocks = access.pattern.bytes().div_ceil(BLOCK_BYTES) as f64;
        let conversion = requests * path.nd2nz_interval + blocks * path.nd2nz_block_interval;
        let hits = (requests * hit).max(if converts { conversion } else { 0.0 });
        let miss = path.bypass_interval.filter(|_| bypasses).unwrap_or(path.miss_interval);
        let sectors = self.requested_bytes(access) as f64 / smallest as f64;
        RequestTime {
            same_line: Ticks::from_cycles(sectors * path.same_line_wait),
            hits: Ticks::from_cycles(hits + path.overhead),
            misses: Ticks::from_cycles(hits.max(requests * miss) + path.overhead),
        }
    }

    /// What a launch of `blocks` adds to the time between its first instruction and its last, in µs.
    pub fn launch_time_us(&self, blocks: u64, warm: bool) -> f64 {
        let per_group = self.cores.values().map(|core| core.per_group).max().unwrap_or(1);
        let cores = blocks.min(u64::from(self.groups) * u64::from(per_group));
        let queued = if warm { 0 } else { blocks.min(self.groups.into()).saturating_sub(1) };
        let cold =
            (self.cold_us_per_group * queued as f64).min(self.cold_us_limit.unwrap_or(f64::MAX));
        self.launch_us + self.launch_us_per_core * cores as f64 + cold
    }

    /// The bytes that a move's rate applies to: requests to global memory, or else bytes written.
    fn moved_bytes(&self, footprint: &[Access]) -> u64 {
        let global = footprint.iter().filter(|access| access.address.space == Space::Gm);
        let written = footprint.iter().filter(|access| access.kind.writes());
        let requested: u64 = global.map(|access| self.requested_bytes(access)).sum();
        requested.max(written.map(|access| access.pattern.bytes()).sum())
    }

    /// A fill runs at the rate of the path that normally writes its memory on the same pipe.
    fn fill_path(&self, space: Space) -> Result<&Path, NotOnChip> {
        let pipe = self.memories.get(&space).and_then(|memory| memory.fill_pipe);
        let mut inward = self.paths.values().filter_map(|paths| paths.get(&space));
        let path = inward.find(|path| Some(path.pipe) == pipe);
        path.ok_or_else(|| NotOnChip(format!("cannot fill {space}")))
    }

    fn place_mmad(&self, op: &Mmad) -> Result<Placement, NotOnChip> {
        expect_spaces("the result of mmad", op.dst.space, &[Space::L0c])?;
        expect_spaces("the left operand of mmad", op.a.space, &[Space::L0a])?;
        expect_spaces("the right operand of mmad", op.b.space, &[Space::L0b])?;
        if let Some(bias) = op.bias {
            expect_spaces("the bias of mmad", bias.space, &[Space::Bt])?;
        }
        let cube = self.cube()?;
        if (op.a_order == FractalOrder::Nz) != (cube.a_order == FractalOrder::Nz) {
            return Err(NotOnChip(format!("keeps L0A in the {} order only", cube.a_order)));
        }
        let rates =
            if op.scaled { &cube.scaled_cycles_per_fractal } else { &cube.cycles_per_fractal };
        let rate = |dtype| {
            let rounded = dtype == DType::F32 && op.hf32 != Hf32Mode::Off;
            rates.get(if rounded { &DType::Hf32 } else { &dtype })
        };
        let mixes = op.a_type == op.b_type || mixable(op.a_type, op.b_type);
        let Some(per_fractal) = rate(op.a_type).and(rate(op.b_type)).filter(|_| mixes) else {
            let scales = if op.scaled { " with MX scales" } else { "" };
            return Err(NotOnChip(format!(
                "cannot multiply {} by {}{scales}",
                op.a_type, op.b_type
            )));
        };
        let fractals: f64 = op.fractals().iter().map(|&extent| extent as f64).product();
        let cost = Cost {
            interval: Ticks::from_cycles(fractals * per_fractal + cube.overhead),
            latency: Ticks::from_cycles(cube.latency - cube.overhead),
        };
        Ok(Placement { core: CoreKind::Cube, pipe: Pipe::M, cost })
    }
}

impl Path {
    fn place(&self, bytes: u64, transposing: bool) -> Placement {
        let slower = self.transposing_bytes_per_cycle.filter(|_| transposing);
        self.holding(bytes as f64 / slower.unwrap_or(self.bytes_per_cycle))
    }

    fn holding(&self, cycles: f64) -> Placement {
        let interval = Ticks::from_cycles((cycles + self.overhead).max(self.min_interval));
        let latency = Ticks::from_cycles(cycles + self.latency) - interval;
        Placement { core: self.core, pipe: self.pipe, cost: Cost { interval, latency } }
    }
}

/// The bytes of an access, with each row rounded out to multiples of `unit`.
fn rounded_out(access: &Access, unit: u64) -> u64 {
    let (run, start) = (access.pattern.run_bytes(), access.address.at as u64 % unit);
    let grain = row_grain(access, unit);
    let mean_row = (start % grain + run).next_multiple_of(grain) + (unit - grain);
    mean_row.saturating_mul(access.pattern.runs())
}

/// Within a `unit`, rows start at every multiple of this past the first one's offset, equally often.
fn row_grain(access: &Access, unit: u64) -> u64 {
    access.pattern.dims().iter().fold(unit, |grain, dim| gcd(grain, dim.stride))
}

/// The two fp8 formats may meet in one product, and so may the two fp4 formats.
fn mixable(a: DType, b: DType) -> bool {
    use DType::{E1m2, E2m1, E4m3, E5m2};
    matches!((a, b), (E4m3 | E5m2, E4m3 | E5m2) | (E2m1 | E1m2, E2m1 | E1m2))
}

fn expect_spaces(what: &str, found: Space, allowed: &[Space]) -> Result<(), NotOnChip> {
    if allowed.contains(&found) {
        return Ok(());
    }
    let names: Vec<String> = allowed.iter().map(Space::to_string).collect();
    Err(NotOnChip(format!("takes {} for {what}, not {found}", names.join(" or "))))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
