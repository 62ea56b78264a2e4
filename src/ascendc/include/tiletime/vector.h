// Vector instructions from UB to UB, as all three APIs issue them. On the 950 the front end makes a
// SIMD function of each.
#pragma once
#include "tiletime/moves.h"

namespace tiletime::vec {
// Which lanes an instruction works on: `count` elements, or else `repeats` under a mask.
struct Lanes {
    long count = 0, repeats = 0;
    uint64_t low = ~0ul, high = ~0ul;
};
// An operand with its block and repeat strides.
struct Strided : At {
    long block, repeat;
    constexpr Strided(At at = {}, long block = 1, long repeat = 8) : At(at), block(block), repeat(repeat) {}
    Strided from(long index) const { return {*this + index * repeat * BLOCK, block, repeat}; }
};

// A mask as calls take it: a number of lanes, or two words of bits.
struct Mask {
    uint64_t low, high;
    bool is_length;
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, uint64_t>>>
    Mask(T length) : low(length), high(0), is_length(true) {}
    Mask(const uint64_t* bits) : low(bits[0]), high(bits[1]), is_length(false) {}
};

inline void set_mask(Mask mask) {
    const bool spreads = mask.is_length && !mode::counts;
    mode::mask_low = spreads ? low_bits(mask.low) : mask.low;
    mode::mask_high = spreads ? low_bits(long(mask.low) - 64) : mask.high;
}

// The lanes that the mask registers enable.
inline Lanes current(long repeats) {
    __tt_work(1);
    return mode::counts ? Lanes{long(uint32_t(mode::mask_low))} : Lanes{0, repeats, mode::mask_low, mode::mask_high};
}
// The lanes of a call by repeats, which leaves its mask set. A repeat holds `lanes` at most.
template <bool sets_mask>
Lanes repeated(Mask mask, long repeats, uint64_t lanes = 256) {
    if (sets_mask && mask.is_length && !mode::counts && mask.low > lanes)
        __tt_warn("illegal", "the mask asks for more elements than the 256 bytes of a repeat hold",
                  "give the rest to further repeats, or use the call that takes a count", 0);
    if (sets_mask) set_mask(mask);
    return current(repeats);
}
// The lanes of a call by count, which leaves the mask full.
inline Lanes counted(long count) {
    __tt_work(4);
    reset_mask();
    return {count};
}

template <class Instruction>
void run(Instruction op, Lanes lanes, At dst, At a = {}, At b = {}, At c = {}) {
    if constexpr (!on_cube) {
        op.count = lanes.count, op.repeats = lanes.repeats, op.mask = lanes.low, op.mask_high = lanes.high;
        touch(Pipe::V, dst, a, b, c);
        issue(op);
    }
}

// Operations on bits take 16-bit lanes, whatever the type.
template <class T>
Lanes in_halves(Lanes lanes) {
    return lanes.count = ceil_div(lanes.count * sizeof(T), 2), lanes;
}

template <class T>
void unary(long op, Lanes lanes, Strided dst, Strided src) {
    const bool on_bits = op == VectorUnaryOp::Vnot && !is_950;
    const long dtype = on_bits ? DType::U16 : op == VectorUnaryOp::Vcopy ? dtype_of<Word<T>> : dtype_of<T>;
    run(vec_unary{op, dtype, dst.pointer, src.pointer, dst.block, src.block, dst.repeat, src.repeat},
        on_bits ? in_halves<T>(lanes) : lanes, dst, src);
}
// A copy differs from the others in that the counter is the length of each repeat.
template <class T>
void copy_repeats(long repeats, Strided dst, Strided src) {
    const Lanes lanes = current(repeats);
    if (!mode::counts) return unary<T>(VectorUnaryOp::Vcopy, lanes, dst, src);
    constexpr long width = 8 * BLOCK / sizeof(T);
    for (long done = 0; done < lanes.count; done += width) {
        const long left = least(lanes.count - done, width);
        unary<T>(VectorUnaryOp::Vcopy, {0, repeats, low_bits(left), low_bits(left - 64)}, dst, src);
        dst.pointer += 8 * BLOCK * dst.block, src.pointer += 8 * BLOCK * src.block;
    }
}
template <class T>
void binary(long op, Lanes lanes, Strided dst, Strided a, Strided b) {
    const bool on_bits = (op == VectorBinaryOp::Vand || op == VectorBinaryOp::Vor) && !is_950;
    run(vec_binary{op, on_bits ? DType::U16 : dtype_of<T>, dst.pointer, a.pointer, b.pointer, dst.block, a.block,
                   b.block, dst.repeat, a.repeat, b.repeat},
        lanes, dst, a, b);
}
template <class T>
void scalar(long op, Lanes lanes, Strided dst, Strided src, T value, bool widen = false) {
    run(vec_scalar{op, dtype_of<T>, dst.pointer, src.pointer, to_bits(value), widen, dst.block, src.block, dst.repeat,
                   src.repeat},
        lanes, dst, src);
}
template <class T>
void duplicate(Lanes lanes, Strided dst, T value) {
    run(vec_dup{dtype_of<Word<T>>, dst.pointer, to_bits(value), dst.block, dst.repeat}, lanes, dst);
}
template <class To, class From>
void convert(long rounding, Lanes lanes, Strided dst, Strided src) {
    run(vec_convert{dtype_of<To>, dtype_of<From>, dst.pointer, src.pointer, dst.repeat, src.repeat, rounding,
                    field(mode::control, CASTS_WRAP_BIT, 1) && std::is_integral_v<To>, dst.block, src.block},
        lanes, dst, src);
}
// Converts elements that lie side by side, so the narrower type has the shorter repeats.
template <class To, class From>
void convert_packed(long rounding, Lanes lanes, At dst, At src) {
    constexpr long widest = most(bits_of<To>, bits_of<From>);
    convert<To, From>(rounding, lanes, {dst, 1, 8 * bits_of<To> / widest}, {src, 1, 8 * bits_of<From> / widest});
}
// Without `b`, the other side is `value`.
template <class T>
void compare(long relation, Lanes lanes, At dst, Strided a, Strided b, T value = {}) {
    run(vec_compare{relation, dtype_of<T>, dst.pointer, a.pointer, b.pointer, to_bits(value), a.block, b.block,
                    a.repeat, b.repeat},
        lanes, dst, a, b);
}
template <class T>
void select(Lanes lanes, Strided dst, At bits, Strided a, Strided b, T value = {}) {
    run(vec_select{dtype_of<Word<T>>, dst.pointer, bits.pointer, a.pointer, b.pointer, to_bits(value), dst.block,
                   a.block, b.block, dst.repeat, a.repeat, b.repeat},
        lanes, dst, bits, a, b);
}
template <class T>
void reduce(long op, Lanes lanes, At dst, long dst_repeat, Strided src, long order = ReduceOrder::OnlyValue,
            bool total = false) {
    run(vec_reduce{op, dtype_of<T>, dst.pointer, src.pointer, order, total, dst_repeat, src.block, src.repeat}, lanes,
        dst, src);
}
template <class T>
void gather(Lanes lanes, Strided dst, At offsets, At src, long bytes, bool blocks = false) {
    run(vec_gather{dtype_of<Word<T>>, dst.pointer, offsets.pointer, src.pointer, bytes, blocks, dst.repeat}, lanes, dst,
        offsets, src);
}

// Calls `step` with the lanes and the number of each repeat.
template <class T, class Step>
void each_repeat(Lanes lanes, Step step) {
    constexpr long width = 256 / sizeof(T);
    for (long i = 0; i < (lanes.count ? ceil_div(lanes.count, width) : lanes.repeats); ++i)
        step(Lanes{least(lanes.count ? lanes.count - i * width : 0, width), 1, lanes.low, lanes.high}, i);
}

// Issues one of the instructions that take no mask.
template <class Instruction>
void unmasked(const Instruction& op, At dst, At a, At b = {}) {
    if constexpr (!on_cube) {
        touch(Pipe::V, dst, a, b);
        issue(op);
    }
}
// A function of the vendor's library, which computes 16-bit floats as float.
template <class To, class From>
void math(long function, long count, At dst, At a, At b = {}, At c = {}) {
    const long steps = __tt_math_steps(function) + 2 * (sizeof(From) < 4);
    if constexpr (!on_cube) {
        touch(Pipe::V, dst, a, b, c);
        issue(vec_math{function, dtype_of<To>, dtype_of<From>, dst.pointer, a.pointer, count, b.pointer, c.pointer,
                       Rounding::NearestEven, steps});
    }
}
template <class T>
void spread(long repeats, Strided dst, At src) {
    unmasked(vec_brcb{dtype_of<Word<T>>, dst.pointer, src.pointer, repeats, dst.block, dst.repeat}, dst, src);
}
}  // namespace tiletime::vec
