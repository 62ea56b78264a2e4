//! Loads into L0, matrix multiplies, the fused GEMM templates, and the moves out of L0C.

use tiletime_isa::instr::{
    BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, Fixpipe, FixpipeIssue, FixpipeLayout, FixpipeTarget,
    GetBuffer, LoadScales, LoadTile, Mmad, ReleaseBuffer, UnitFlag,
};
use tiletime_isa::{BinaryOp, Buffer, CompareOp, DType, Expr, Pipe, Region, Space};

use super::Result;
use super::args::decode;
use super::handoff::{self, Call};
use super::kernel::Lowerer;
use super::memory::affine;

/// The values along K that one 32-byte unit of MX scales covers.
const K_PER_SCALE_UNIT: i64 = 64;

fn unit_flag(code: &Expr) -> Expr {
    decode(code, &[(2, UnitFlag::Keep), (3, UnitFlag::Flip)], UnitFlag::Off)
}

/// `pointer`, moved by `major * stride + minor` units of `bytes`.
fn advance(pointer: Expr, [major, stride, minor]: [&Expr; 3], bytes: u64) -> Expr {
    let terms = [(major, major * stride), (minor, minor.clone())];
    let units = terms.into_iter().filter(|(count, _)| count.as_int() != Some(0));
    units.fold(pointer, |pointer, (_, units)| pointer + affine(units, bytes as i64, 0))
}

/// The arguments that both fused GEMM templates have.
struct FusedGemm<'k> {
    /// The result in L0C, then both operands in L1.
    tiles: [&'k handoff::Expr; 3],
    /// M, K, N and the step along K.
    sizes: [&'k handoff::Expr; 4],
    transpose_b: &'k handoff::Expr,
    clear: &'k handoff::Expr,
    first_lock: &'k handoff::Expr,
    unit_flag: &'k handoff::Expr,
}

/// The scales of a fused GEMM, in L1.
struct FusedScales {
    /// For each operand.
    sources: [Expr; 2],
    /// The first unit along K.
    first: Expr,
    /// Units between groups of 16 rows.
    stride: Expr,
}

impl<'k> Lowerer<'k> {
    pub fn load_tile(&mut self, call: &'k Call) -> Result<()> {
        let [geometry @ .., transpose] = self.args::<9>(call)?;
        let (dtype, transpose) = (self.pointee(&geometry[0])?, self.literal(transpose)? == 1);
        let [dst, src, row, col, down, across, src_pitch, dst_pitch] =
            self.wide(geometry.each_ref())?;
        let src = advance(src, [&col, &src_pitch, &row], FRACTAL_BYTES);
        let load = LoadTile::issue().dst(dst).src(src).dtype(dtype).down(down).across(across);
        self.out.issue(load.src_pitch(src_pitch).dst_pitch(dst_pitch).transpose(transpose));
        Ok(())
    }

    pub fn load_scales(&mut self, call: &'k Call) -> Result<()> {
        let [tile, src, group, unit, down, across, src_stride, dst_stride] =
            self.wide(self.args(call)?.each_ref())?;
        let src = advance(src, [&group, &src_stride, &unit], BLOCK_BYTES);
        let load = LoadScales::issue().tile(tile).src(src).down(down).across(across);
        self.out.issue(load.src_stride(src_stride).dst_stride(dst_stride));
        Ok(())
    }

    pub fn mmad(&mut self, call: &'k Call, scaled: bool) -> Result<()> {
        let [dst, a, b, m, k, n, flag, no_gemv, from_bias, clear] = self.args(call)?;
        self.require_zero(from_bias, "a multiply that starts from the bias table")?;
        let mmad = Mmad::issue().a_type(self.pointee(a)?).b_type(self.pointee(b)?).scaled(scaled);
        let mmad = mmad.gemv(self.literal(no_gemv)? == 0).hf32(self.modes.hf32.value());
        let clear = self.scalar(clear)?.cast(DType::Bool);
        let [dst, a, b, m, k, n, flag] = self.wide([dst, a, b, m, k, n, flag])?;
        self.out
            .issue(mmad.dst(dst).a(a).b(b).m(m).k(k).n(n).clear(clear).unit_flag(unit_flag(&flag)));
        Ok(())
    }

    pub fn fused_gemm(&mut self, call: &'k Call) -> Result<()> {
        let [c, a, b, m, k, n, step, transpose_b, clear, _, first_lock, unit_flag] =
            self.args(call)?;
        let (tiles, sizes) = ([c, a, b], [m, k, n, step]);
        self.expand(&FusedGemm { tiles, sizes, transpose_b, clear, first_lock, unit_flag }, None)
    }

    pub fn fused_scaled_gemm(&mut self, call: &'k Call) -> Result<()> {
        let [c, a, b, a_scales, b_scales, m, k, n, step, transpose_b, clear, rest @ ..] =
            self.args::<18>(call)?;
        let [_, _, _, first_lock, first, stride, unit_flag] = rest;
        let [a_scales, b_scales, first, stride] = self.wide([a_scales, b_scales, first, stride])?;
        let scales = FusedScales { sources: [a_scales, b_scales], first, stride };
        let (tiles, sizes) = ([c, a, b], [m, k, n, step]);
        self.expand(
            &FusedGemm { tiles, sizes, transpose_b, clear, first_lock, unit_flag },
            Some(scales),
        )
    }

    /// The loop of TileLang's `gemm.h`. Steps along K alternate between two stages of L0A and L0B,
    /// counted from address 0 whatever else lives there, and a lock guards each stage.
    fn expand(&mut self, gemm: &FusedGemm<'k>, scales: Option<FusedScales>) -> Result<()> {
        if self.literal(gemm.transpose_b)? == 0 {
            return Err(self.unsupported("a GEMM from L1 whose right operand is not transposed"));
        }
        let dtype = self.pointee(gemm.tiles[1])?;
        let [m, k, n, depth] = gemm.sizes.map(|size| self.size(size));
        let (m, k, n, depth) = (m?, k?, n?, depth?);
        let row_bytes = dtype.bytes_for(depth as u64) as i64;
        let fractal = FRACTAL_ROWS as i64;
        let ragged_scales = scales.is_some() && depth % K_PER_SCALE_UNIT != 0;
        if depth == 0 || k % depth != 0 || row_bytes % BLOCK_BYTES as i64 != 0 || ragged_scales {
            return Err(self.unsupported(format!("a GEMM from L1 with K = {k} in steps of {depth}, which the card's compiler rejects,")));
        }
        if m % fractal != 0 || n % fractal != 0 {
            return Err(self.unsupported(format!("a GEMM from L1 of {m} x {n}, which the card's compiler rejects for not being whole fractals,")));
        }
        let steps = k / depth;
        let [dst, a, b] = self.wide(gemm.tiles)?;
        let [first_lock, flag] = self.wide([gemm.first_lock, gemm.unit_flag])?;
        let clear = self.scalar(gemm.clear)?.cast(DType::Bool);
        let sides = [(Space::L0a, m, a), (Space::L0b, n, b)].map(|(space, rows, source)| {
            (self.stages(space, dtype, [steps.min(2), rows, depth]), rows, source)
        });
        let hf32 = self.modes.hf32.value();
        self.out.repeat("k_step", steps, |out, step| {
            let stage = step.clone().binary(BinaryOp::And, 1);
            let lock = first_lock + &stage;
            let tiles =
                sides.each_ref().map(|(stages, rows, _)| stages.at(&stage * (rows * row_bytes)));
            out.issue(GetBuffer::issue().pipe(Pipe::Mte1).id(&lock));
            for (tile, (_, rows, source)) in tiles.iter().zip(&sides) {
                let load = LoadTile::issue().dst(tile).src(source + &step * (rows * row_bytes));
                let load =
                    load.dtype(dtype).down(rows / fractal).across(row_bytes / BLOCK_BYTES as i64);
                out.issue(load.src_pitch(rows / fractal).dst_pitch(rows / fractal));
            }
            if let Some(FusedScales { sources, first, stride }) = &scales {
                let units = depth / K_PER_SCALE_UNIT;
                for ((tile, (_, rows, _)), source) in tiles.iter().zip(&sides).zip(sources) {
                    let load = LoadScales::issue()
                        .tile(tile)
                        .src(source + (first + &step * units) * BLOCK_BYTES);
                    out.issue(
                        load.down(rows / fractal)
                            .across(units)
                            .src_stride(stride)
                            .dst_stride(units),
                    );
                }
            }
            out.issue(ReleaseBuffer::issue().pipe(Pipe::Mte1).id(&lock));
            out.issue(GetBuffer::issue().pipe(Pipe::M).id(&lock));
            // Only the last step may hand the result over to the fixpipe.
            let keeping = decode(&flag, &[(2, UnitFlag::Keep), (3, UnitFlag::Keep)], UnitFlag::Off);
            let flag =
                step.clone().compare(CompareOp::Eq, steps - 1).select(unit_flag(&flag), keeping);
            let clear = clear.binary(BinaryOp::And, step.compare(CompareOp::Eq, 0));
            let [a, b] = tiles;
            let mmad =
                Mmad::issue().dst(dst).a(a).b(b).m(m).k(depth).n(n).a_type(dtype).b_type(dtype);
            out.issue(mmad.clear(clear).scaled(scales.is_some()).hf32(hf32).unit_flag(flag));
            out.issue(ReleaseBuffer::issue().pipe(Pipe::M).id(lock));
        });
        Ok(())
    }

    /// The hidden buffer that holds the stages of one operand: copies, rows and depth.
    fn stages(&mut self, space: Space, dtype: DType, shape: [i64; 3]) -> Region {
        let (site, [copies, rows, depth]) = (self.site(), shape);
        *self.stages.entry((space, dtype, shape)).or_insert_with(|| {
            let name = if space == Space::L0a { "gemm_stage_a" } else { "gemm_stage_b" };
            self.out.add_buffer(Buffer {
                bytes: dtype.bytes_for((copies * rows * depth) as u64).into(),
                copies: copies as u32,
                hidden: true,
                site,
                ..Buffer::new(name, space, 0.into(), dtype, vec![rows.into(), depth.into()])
            })
        })
    }

    pub fn drain_to_gm(&mut self, call: &'k Call) -> Result<()> {
        let ([geometry @ .., l2], options) = self.leading_args::<8>(call)?;
        let drain = self.fixpipe(geometry, options)?.bypass_l2(self.bypasses_l2(l2)?);
        self.out.issue(drain.atomic(self.modes.atomic.value()));
        Ok(())
    }

    pub fn drain_to_ub(&mut self, call: &'k Call) -> Result<()> {
        let ([geometry @ .., dual, sub_block], options) = self.leading_args::<9>(call)?;
        let [dual, sub_block] = self.wide([dual, sub_block])?;
        let whole = decode(&sub_block, &[(0, FixpipeTarget::First)], FixpipeTarget::Second);
        let splits = [(1, FixpipeTarget::SplitRows), (2, FixpipeTarget::SplitCols)];
        let drain = self.fixpipe(geometry, options)?;
        self.out.issue(drain.target(decode(&dual, &splits, whole)));
        Ok(())
    }

    fn fixpipe(
        &mut self,
        geometry: &'k [handoff::Expr; 7],
        options: &'k [handoff::Expr],
    ) -> Result<FixpipeIssue> {
        let [dst, src, _, n, m, dst_stride, src_pitch] = geometry;
        // The code generator drops the ten options before the last.
        let [clip, flag, quant, relu, split, to_rows, _, _, _, _, _, _, _, _, _, _, to_cols] =
            options
        else {
            return Err(self.malformed("a copy out of L0C has the wrong number of arguments"));
        };
        self.require_zero(clip, "a clipped ReLU on the way out of L0C")?;
        let (src_type, dst_type) = (self.pointee(src)?, self.pointee(dst)?);
        match (self.literal(quant)?, dst_type) {
            (0, _) if dst_type == src_type => {}
            (1, DType::F16) | (16, DType::Bf16) => {}
            // The other modes multiply by a scale register that TileLang never sets.
            _ => {
                return Err(
                    self.unsupported(format!("a copy out of L0C from {src_type} to {dst_type}"))
                );
            }
        }
        let [split, to_rows, to_cols, relu] =
            [split, to_rows, to_cols, relu].map(|arg| self.literal(arg));
        let layout = match (to_rows? != 0, to_cols? != 0, split? != 0) {
            (true, ..) => FixpipeLayout::Nd,
            (_, true, _) => FixpipeLayout::Dn,
            (.., true) => FixpipeLayout::NzSplit,
            _ => FixpipeLayout::Nz,
        };
        let [dst, src, n, m, dst_stride, src_pitch, flag] =
            self.wide([dst, src, n, m, dst_stride, src_pitch, flag])?;
        let drain = Fixpipe::issue().dst(dst).src(src).m(m).n(n).src_pitch(src_pitch);
        let drain = drain.dst_stride(affine(dst_stride, dst_type.bytes_for(1) as i64, 0));
        let drain = drain.src_type(src_type).dst_type(dst_type).layout(layout);
        Ok(drain.relu(relu? != 0).unit_flag(unit_flag(&flag)))
    }
}
