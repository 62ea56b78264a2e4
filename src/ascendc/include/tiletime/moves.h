// Moves between memories and the cube's instructions, as all three APIs issue them.
#pragma once

namespace tiletime {
constexpr long BLOCK = 32, FRACTAL = 512;

// An operand that also knows its memory.
struct Located : At {
    long space;
    bool bypasses_l2 = false;
    Located operator+(long bytes) const { return {At::operator+(bytes), space, bypasses_l2}; }
};

// Whether this kind of core carries out a move between two memories.
constexpr bool is_ours(long to, long from) {
    return on_cube != (from == Space::Ub || (to == Space::Ub && from == Space::Gm));
}
constexpr long pipe_between(long to, long from) {
    return from == Space::Gm                       ? Pipe::Mte2
           : from == Space::L0c || to == Space::Fb ? Pipe::Fix
           : from == Space::Ub && to == Space::Ub  ? Pipe::V
           : from == Space::L1 && to != Space::Gm  ? Pipe::Mte1
                                                   : Pipe::Mte3;
}

template <class Instruction>
void move(Instruction op, Located dst, Located src) {
    if (is_ours(dst.space, src.space)) {
        op.dst = dst.pointer, op.src = src.pointer;
        touch(pipe_between(dst.space, src.space), dst, src);
        issue(op);
    }
}

// A copy into global memory takes the atomic mode.
inline void copy_rows(copy op, Located dst, Located src) {
    if (dst.space == Space::Gm && mode::atomic != Reduce::None) op.atomic = mode::atomic, op.dtype = mode::atomic_type;
    op.bypass_l2 = dst.bypasses_l2 || src.bypasses_l2;
    move(op, dst, src);
}
// Rows of `length` units, with gaps of so many units after each.
inline void copy_bursts(Located dst, Located src, long rows, long length, long src_gap, long dst_gap,
                        long unit = BLOCK) {
    copy_rows({.bytes = length * unit,
               .rows = rows,
               .dst_stride = (length + dst_gap) * unit,
               .src_stride = (length + src_gap) * unit},
              dst, src);
}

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

// Takes `scale` or `scales` from `op` as the quantisation mode has it.
template <class To, class From>
void carry_out(fixpipe op, Located dst, Located src, QuantMode_t quantisation) {
    const bool by_column = quantisation % 2 == 1;
    op.scale = quantisation >= DEQF16 && !by_column ? op.scale : 0;
    op.scales = by_column ? op.scales : 0;
    op.dst_type = dtype_of<To>, op.src_type = dtype_of<From>, op.bypass_l2 = dst.bypasses_l2;
    op.atomic = dst.space == Space::Gm ? mode::atomic : Reduce::None;
    move(op, dst, src);
}
}  // namespace tiletime
