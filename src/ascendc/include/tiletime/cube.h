// The cube core's loads, products and results, as all three APIs issue them.
#pragma once
#include "tiletime/moves.h"

namespace tiletime {
// Fractals in a row: `count` of them, so many apart on each side, and each transposed if need be.
template <class T>
void load_fractals(Located dst, Located src, long count, long src_step, long dst_step, bool transpose) {
    if (src.space == Space::Gm) {
        copy_rows({.bytes = FRACTAL, .rows = count, .dst_stride = dst_step * FRACTAL, .src_stride = src_step * FRACTAL},
                  dst, src);
    } else {
        move(load_tile{.dtype = transpose ? DType::F16 : dtype_of<T>,
                       .down = count,
                       .across = 1,
                       .src_pitch = 1,
                       .dst_pitch = dst_step,
                       .transpose = transpose,
                       .src_row_step = src_step,
                       .dst_row_step = dst_step},
             dst, src);
    }
}

// Transposes `count` squares. A square of 16-bit elements is one fractal, and any other is two or four,
// which lie `src_inner` and `dst_inner` fractals apart.
template <class T>
void load_squares(Located dst, Located src, long count, long src_step, long dst_step, long src_inner, long dst_inner) {
    if (bits_of<T> == 16) return load_fractals<T>(dst, src, count, src_step, dst_step, true);
    constexpr long down = most(16 / bits_of<T>, 1), across = most(bits_of<T> / 16, 1);
    for (long i = 0; i < count; ++i) {
        move(load_tile{.dtype = dtype_of<T>,
                       .down = down,
                       .across = across,
                       .src_pitch = src_inner,
                       .dst_pitch = dst_inner,
                       .transpose = true,
                       .src_row_step = src_inner,
                       .dst_row_step = dst_inner},
             dst + i * dst_step * FRACTAL, src + i * src_step * FRACTAL);
    }
}

constexpr long unit_flag_of(long number) { return number < 2 ? long(UnitFlag::Off) : number - 1; }

template <class A, class B>
void multiply(mmad op, At dst, At a, At b, bool aligns_k = false) {
    if constexpr (on_cube) {
        constexpr bool is_float = dtype_of<A> == DType::F32;
        op.dst = dst.pointer, op.a = a.pointer, op.b = b.pointer, op.a_type = dtype_of<A>, op.b_type = dtype_of<B>;
        op.a_order = is_950 ? FractalOrder::Nz : is_float && aligns_k ? FractalOrder::ZzPadded : FractalOrder::Zz;
        op.hf32 = !is_float || !mode::hf32 ? Hf32Mode::Off
                  : mode::hf32_ties_away   ? Hf32Mode::TiesAway
                                           : Hf32Mode::TiesToEven;
        touch(Pipe::M, dst, a, b);
        issue(op);
    }
}

// A window of the 950's grid of fractals, whose columns lie `src_pitch` and `dst_pitch` fractals apart.
template <class T>
void load_window(Located dst, Located src, long row, long col, long down, long across, long src_pitch, long dst_pitch,
                 bool transposes) {
    src = src + (col * src_pitch + row) * FRACTAL;
    if (src.space == Space::Gm) return copy_bursts(dst, src, across, down, src_pitch - down, dst_pitch - down, FRACTAL);
    move(load_tile{0, 0, dtype_of<T>, down, across, src_pitch, dst_pitch, transposes}, dst, src);
}
inline void load_mx_scales(At tile, At src, long row, long col, long down, long across, long src_stride,
                           long dst_stride) {
    if (on_cube)
        issue(load_scales{tile.pointer, src.pointer + (row * src_stride + col) * BLOCK, down, across, src_stride,
                          dst_stride});
}
template <class T>
void fill_rows(Located dst, long rows, long length, long gap, T value) {
    const long unit = dst.space == Space::L1 ? BLOCK : FRACTAL;
    if (on_cube) issue(fill{dst.pointer, length * unit, moved_as<T>, to_bits(value), rows, (length + gap) * unit});
}

// Takes `scale` or `scales` from `op` as the quantisation mode has it.
template <class To, class From>
void carry_out(fixpipe op, Located dst, Located src, long quantisation) {
    if (quantisation >= SHIFTS322S16) __tt_refuse("a fixpipe that shifts int32 to int16");
    const bool by_column = quantisation % 2 == 1;
    op.scale = quantisation >= DEQF16 && !by_column ? op.scale : 0;
    op.scales = by_column ? op.scales : 0;
    op.dst_type = dtype_of<To>, op.src_type = dtype_of<From>, op.bypass_l2 = dst.bypasses_l2;
    op.atomic = dst.space == Space::Gm ? mode::atomic : Reduce::None;
    move(op, dst, src);
}

// A move out of L0C whose scales and batch are in the mode registers.
struct Outlet {
    long n, m, dst_stride, src_stride, unit_flag, quantisation, relu;
    bool splits, to_rows, to_columns = false;
    long target = FixpipeTarget::First;
};
template <class To, class From>
void let_out(Located dst, Located src, const Outlet& p) {
    if (p.relu > 1) __tt_refuse("a fixpipe with a leaky ReLU");
    const bool is_nz = !p.to_rows && !p.to_columns;
    const fixpipe op{.m = p.m,
                     .n = p.n,
                     .src_pitch = p.src_stride,
                     .dst_stride = is_nz && !is_950 ? p.dst_stride * BLOCK : bytes_of<To>(p.dst_stride),
                     .layout = p.to_rows      ? FixpipeLayout::Nd
                               : p.to_columns ? FixpipeLayout::Dn
                               : p.splits     ? FixpipeLayout::NzSplit
                                              : FixpipeLayout::Nz,
                     .relu = p.relu,
                     .scale = mode::fixpipe_scale,
                     .scales = mode::fixpipe_scales,
                     .target = p.target,
                     .unit_flag = unit_flag_of(p.unit_flag)};
    for (long i = 0; i <= (is_nz ? 0 : mode::further_matrices); ++i) {
        carry_out<To, From>(op, dst + bytes_of<To>(i * mode::dst_matrix_stride),
                            src + i * mode::src_matrix_stride * (is_950 ? 64 : 1024), p.quantisation);
    }
}
inline void set_batch(long count, long src_stride, long dst_stride) {
    mode::further_matrices = count - 1, mode::src_matrix_stride = src_stride, mode::dst_matrix_stride = dst_stride;
}
}  // namespace tiletime
