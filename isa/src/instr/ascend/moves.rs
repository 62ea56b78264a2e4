//! Instructions that move bytes between memories. The two memories decide the pipe.

use super::{BLOCK_BYTES, FRACTAL_BYTES, Tiled};
use crate::instr::{AccessKind, Bits, Footprint, Role};
use crate::{Address, AtomicOp, DType, Pattern};

named_enum! {
    /// How a store to global memory combines with what is there.
    pub enum Reduce {
        /// It overwrites.
        None = "none",
        Add = "add",
        Max = "max",
        Min = "min",
    }
}

impl Reduce {
    /// The operator of the atomic update that it makes, if any.
    pub const fn operator(self) -> Option<AtomicOp> {
        match self {
            Reduce::None => None,
            Reduce::Add => Some(AtomicOp::Add),
            Reduce::Max => Some(AtomicOp::Max),
            Reduce::Min => Some(AtomicOp::Min),
        }
    }

    pub(super) const fn access(self, role: Role) -> AccessKind {
        if matches!(self, Reduce::None) { role.access() } else { AccessKind::Atomic }
    }
}

named_enum! {
    /// What surrounds each row that a [`BurstCopy`] writes.
    pub enum Pad {
        /// Nothing: exactly the row is written.
        None = "none",
        /// The row's first element, up to a whole 32-byte block.
        First = "first",
        /// `pad_value`, on both sides and then up to a whole 32-byte block.
        Value = "value",
    }
}

choice_operands!(Reduce, Pad);

instruction! {
    /// Copies rows of bytes.
    BurstCopy / BurstCopyIssue = "copy": Move {
        /// The first row written.
        dst: Address as Write,
        /// The first row read.
        src: Address as Read,
        /// The length of a row.
        bytes: u64,
        /// The number of rows.
        rows: u32 = 1,
        /// Bytes between the starts of rows written.
        dst_stride: u64 = 0,
        /// Bytes between the starts of rows read.
        src_stride: u64 = 0,
        /// How often the rows are repeated.
        planes: u32 = 1,
        /// Bytes between the starts of planes written.
        dst_plane_stride: u64 = 0,
        /// Bytes between the starts of planes read.
        src_plane_stride: u64 = 0,
        /// The element type, which matters to padding and atomics.
        dtype: DType = DType::U8,
        /// Whether each element is written as an fp32, as on the way to the bias table.
        widen: bool = false,
        /// What surrounds each row written.
        pad: Pad = Pad::None,
        /// Bytes of padding before each row.
        pad_left: u32 = 0,
        /// Bytes of padding after each row.
        pad_right: u32 = 0,
        /// The padding element.
        pad_value: Bits = 0,
        /// How a store to global memory combines with what is there.
        atomic: Reduce = Reduce::None,
        /// Whether global memory is reached without allocating in L2.
        bypass_l2: bool = false,
        /// Whether it stands for a routine of the vendor's library, which keeps to the chip's limits.
        merged: bool = false,
        /// Whether rows may start at any byte of UB, as those of the 950's NDDMA do.
        unaligned: bool = false,
        /// Whether a cube core's copy into UB goes to its second vector core.
        second: bool = false,
    }
}

impl BurstCopy {
    /// The first row written, on the core that gets it.
    pub fn target(&self) -> Address {
        Address { sub: self.dst.sub | u8::from(self.second), ..self.dst }
    }

    /// The type of the elements written.
    pub fn written_type(&self) -> DType {
        if self.widen { DType::F32 } else { self.dtype }
    }

    /// The bytes written for each row, without padding.
    pub fn written_bytes(&self) -> u64 {
        if self.widen { self.bytes * 8 / u64::from(self.dtype.bits()) * 4 } else { self.bytes }
    }

    /// The bytes written for each row, padding included.
    pub fn padded_bytes(&self) -> u64 {
        let bytes = self.written_bytes();
        if self.pad == Pad::None || bytes == 0 {
            return bytes;
        }
        (bytes + u64::from(self.pad_left + self.pad_right)).next_multiple_of(BLOCK_BYTES)
    }
}

impl Tiled for BurstCopy {
    fn footprint(&self, out: &mut Footprint) {
        let planes = |bytes, stride, plane_stride| {
            let rows = Pattern::run(bytes).repeat(self.rows.into(), stride);
            rows.repeat(self.planes.into(), plane_stride)
        };
        let read = planes(self.bytes, self.src_stride, self.src_plane_stride);
        let written = planes(self.padded_bytes(), self.dst_stride, self.dst_plane_stride);
        out.add(role!(src).access(), self.src, read);
        out.add(self.atomic.access(role!(dst)), self.target(), written);
    }

    fn repetitions(&self) -> u64 {
        u64::from(self.rows) * u64::from(self.planes)
    }

    fn bypasses_l2(&self) -> bool {
        self.bypass_l2
    }

    fn atomic(&self) -> Reduce {
        self.atomic
    }
}

instruction! {
    /// Fills rows of a cube core's memory with one element.
    Fill / FillIssue = "fill": Move {
        /// The first row.
        dst: Address as Write,
        /// The length of a row.
        bytes: u64,
        /// The element's type.
        dtype: DType,
        /// The element.
        value: Bits = 0,
        /// The number of rows.
        rows: u32 = 1,
        /// Bytes between the starts of rows.
        stride: u64 = 0,
        /// Whether it stands for a routine of the vendor's library, which keeps to the chip's limits.
        merged: bool = false,
    }
}

impl Tiled for Fill {
    fn footprint(&self, out: &mut Footprint) {
        let rows = Pattern::run(self.bytes).repeat(self.rows.into(), self.stride);
        let kind = if self.value.0 == 0 { AccessKind::Clear } else { role!(dst).access() };
        out.add(kind, self.dst, rows);
    }
}

instruction! {
    /// Loads a matrix from global memory into L1, in the NZ layout. The last block of each row is
    /// filled up with zeros; rows past the last are not written.
    Nd2Nz / Nd2NzIssue = "nd2nz": Move {
        /// The first 32-byte block written.
        dst: Address as Write,
        /// The first element read.
        src: Address as Read,
        /// The element type, of a byte or more: 4-bit data moves as bytes.
        dtype: DType,
        /// The rows of the result.
        rows: u32,
        /// The columns of the result.
        cols: u32,
        /// Bytes between the starts of the source's rows.
        src_stride: u64,
        /// Blocks between the result's 32-byte wide panels.
        pitch: u32,
        /// Whether the source is `cols` by `rows`, so that it is transposed on the way.
        transpose: bool = false,
        /// Blocks between the rows of a panel.
        row_step: u32 = 1,
        /// The number of matrices.
        matrices: u32 = 1,
        /// Bytes between matrices written.
        dst_matrix_stride: u64 = 0,
        /// Bytes between matrices read.
        src_matrix_stride: u64 = 0,
        /// Whether global memory is reached without allocating in L2.
        bypass_l2: bool = false,
    }
}

impl Tiled for Nd2Nz {
    fn footprint(&self, out: &mut Footprint) {
        let (rows, cols) = (u64::from(self.rows), u64::from(self.cols));
        let (lines, width) = if self.transpose { (cols, rows) } else { (rows, cols) };
        let read = Pattern::run(self.dtype.bytes_for(width)).repeat(lines, self.src_stride);
        let panels = self.dtype.bytes_for(cols).div_ceil(BLOCK_BYTES);
        let written = Pattern::run(BLOCK_BYTES)
            .repeat(rows, u64::from(self.row_step) * BLOCK_BYTES)
            .repeat(panels, u64::from(self.pitch) * BLOCK_BYTES);
        let matrices = self.matrices.into();
        out.add(role!(src).access(), self.src, read.repeat(matrices, self.src_matrix_stride));
        out.add(role!(dst).access(), self.dst, written.repeat(matrices, self.dst_matrix_stride));
    }

    fn repetitions(&self) -> u64 {
        u64::from(self.rows.max(self.cols)) * u64::from(self.matrices)
    }

    fn bypasses_l2(&self) -> bool {
        self.bypass_l2
    }
}

instruction! {
    /// Loads a grid of 512-byte fractals (16 rows of 32 bytes) from L1 into L0A or L0B. On each
    /// side, fractal (i, j) lies `i * row_step + j * pitch` fractals from the pointer.
    LoadTile / LoadTileIssue = "load_tile": Move {
        /// The first fractal written.
        dst: Address as Write,
        /// The first fractal read.
        src: Address as Read,
        /// The element type, which matters when transposing.
        dtype: DType,
        /// The height of the source window, in fractals.
        down: u32,
        /// The width of the source window, in fractals.
        across: u32,
        /// Fractals between the source's columns of fractals.
        src_pitch: u32,
        /// Fractals between the result's columns of fractals.
        dst_pitch: u32,
        /// Whether the result is the transposed window. That must be whole fractals too.
        transpose: bool = false,
        /// Fractals between the source's rows of fractals.
        src_row_step: u32 = 1,
        /// Fractals between the result's rows of fractals.
        dst_row_step: u32 = 1,
        /// Whether it stands for a routine of the vendor's library, which keeps to the chip's limits.
        merged: bool = false,
    }
}

impl LoadTile {
    /// The height and width of the result, in fractals.
    pub fn result_fractals(&self) -> (u64, u64) {
        let (down, across) = (u64::from(self.down), u64::from(self.across));
        let bits = u64::from(self.dtype.bits());
        if self.transpose {
            ((across * 16).div_ceil(bits), (down * bits).div_ceil(16))
        } else {
            (down, across)
        }
    }

    pub(super) fn written(&self) -> Pattern {
        grid(self.result_fractals(), self.dst_row_step, self.dst_pitch)
    }
}

fn grid((down, across): (u64, u64), row_step: u32, pitch: u32) -> Pattern {
    Pattern::run(FRACTAL_BYTES)
        .repeat(down, u64::from(row_step) * FRACTAL_BYTES)
        .repeat(across, u64::from(pitch) * FRACTAL_BYTES)
}

impl Tiled for LoadTile {
    fn footprint(&self, out: &mut Footprint) {
        let window = (self.down.into(), self.across.into());
        out.add(role!(src).access(), self.src, grid(window, self.src_row_step, self.src_pitch));
        out.add(role!(dst).access(), self.dst, self.written());
    }

    fn repetitions(&self) -> u64 {
        u64::from(self.down) * u64::from(self.across)
    }
}

instruction! {
    /// Loads MX scales from L1 into the slots of an L0A or L0B tile, in 32-byte units of 16 rows
    /// by 64 of K. The slots lie at the tile's address divided by 16.
    LoadScales / LoadScalesIssue = "load_scales": Move {
        /// The data tile whose slots are written.
        tile: Address as Write,
        /// The first unit read.
        src: Address as Read,
        /// The number of 16-row groups.
        down: u32,
        /// The units along K in each group.
        across: u32,
        /// Units between the source's groups.
        src_stride: u32,
        /// Units between the groups written.
        dst_stride: u32,
    }
}

impl Tiled for LoadScales {
    fn footprint(&self, out: &mut Footprint) {
        let groups = |stride: u32| {
            Pattern::run(u64::from(self.across) * BLOCK_BYTES)
                .repeat(self.down.into(), u64::from(stride) * BLOCK_BYTES)
        };
        out.add(role!(src).access(), self.src, groups(self.src_stride));
        if let Some(slots) = self.tile.scale_slots() {
            out.add(role!(tile).access(), slots, groups(self.dst_stride));
        }
    }
}
