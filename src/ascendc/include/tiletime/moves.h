// Moves between memories, as all three APIs issue them.
#pragma once

namespace tiletime {
constexpr long BLOCK = 32, FRACTAL = 512;

// An operand that also knows its memory.
struct Located : At {
    long space;
    bool bypasses_l2 = false;
    Located operator+(long bytes) const { return {At::operator+(bytes), space, bypasses_l2}; }
};

#define TILETIME_LOCATED(qualifier, Name) \
    inline Located located(const volatile qualifier void* pointer) { return {at(pointer), Space::Name}; }
TILETIME_LOCATED(__gm__, Gm)
TILETIME_LOCATED(__ubuf__, Ub)
TILETIME_LOCATED(__cbuf__, L1)
TILETIME_LOCATED(__ca__, L0a)
TILETIME_LOCATED(__cb__, L0b)
TILETIME_LOCATED(__cc__, L0c)
TILETIME_LOCATED(__fbuf__, Fb)
#undef TILETIME_LOCATED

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
inline void copy_bursts(Located dst, Located src, long rows, long length, long src_gap, long dst_gap, long unit = BLOCK,
                        bool to_second = false) {
    copy_rows({.bytes = length * unit,
               .rows = rows,
               .dst_stride = (length + dst_gap) * unit,
               .src_stride = (length + src_gap) * unit,
               .second = to_second},
              dst, src);
}

// A copy inside the loops that the 950's mode registers give its path.
inline void copy_looped(copy op, Located dst, Located src) {
    const Loops loops = src.space != Space::Gm   ? mode::loops[0]
                        : dst.space == Space::Ub ? mode::loops[1]
                                                 : mode::loops[2];
    if (!is_950 || loops.counts[0] == 0) return copy_rows(op, dst, src);
    op.planes = loops.counts[0], op.dst_plane_stride = loops.dst_strides[0], op.src_plane_stride = loops.src_strides[0];
    for (long i = 0; i < loops.counts[1]; ++i)
        copy_rows(op, dst + i * loops.dst_strides[1], src + i * loops.src_strides[1]);
}

// The bytes that a length counts in, for a copy to this memory.
constexpr long unit_of(long space) {
    return (space == Space::Bt ? 64 : space == Space::Fb ? 128 : 32) / (is_950 && space >= Space::Bt ? 2 : 1);
}
// Bursts whose length is in their target's unit. Only the bias table takes `From` widened to a float.
template <class From>
void copy_units(Located dst, Located src, long rows, long length, long src_gap, long dst_gap, bool widens) {
    const long unit = unit_of(dst.space), bytes = length * unit;
    copy op{.bytes = bytes, .rows = rows, .dst_stride = bytes + dst_gap * unit, .src_stride = bytes + src_gap * BLOCK};
    if (widens) op.dtype = dtype_of<From>, op.widen = true, op.dst_stride += bytes;
    copy_rows(op, dst, src);
}
}  // namespace tiletime
