// Vector instructions that drop, transpose or sort elements, as all three APIs issue them.
#pragma once
#include "tiletime/vector.h"

namespace tiletime::vec {
// What the last compression kept, and the records that the last merge took from each list.
static long kept;
static uint64_t merged;

// Rows of `length` elements. Patterns 1 and 2 keep one of two, 3 to 6 one of four, and 7 all. Pattern 0
// keeps those whose bit is set, and each row's bits lie a repeat stride after the last row's.
template <class T>
long compress(At dst, Strided src, long pattern, Strided bits, long length, long rows) {
    if constexpr (on_cube) return 0;
    vec_compress op{.dtype = dtype_of<Word<T>>,
                    .dst = dst.pointer,
                    .src = src.pointer,
                    .count = length,
                    .rows = rows,
                    .src_block = src.block,
                    .src_repeat = src.repeat};
    if (pattern != 0) {
        op.every = pattern < 3 ? 2 : pattern < 7 ? 4 : 1;
        op.phase = pattern < 3 ? pattern - 1 : (pattern - 3) % 4;
        unmasked(op, dst, src);
        return kept = ceil_div(length - op.phase, op.every) * rows;
    }
    if (rows > 1 && bits.repeat != 0) __tt_refuse("a compression with other bits for each repeat");
    // The count comes from a register on a card, and the scalar unit waits for it.
    order(Pipe::V, Pipe::S);
    kept = 0;
    for (long i = 0; i < length; i += 8)
        kept += __builtin_popcount(load<uint8_t>({bits.pointer + i / 8}) & low_bits(length - i)) * rows;
    order(Pipe::S, Pipe::V);
    op.bits = bits.pointer;
    unmasked(op, dst, src, bits);
    return kept;
}

// Transposes the 16 blocks that `src(i)` gives into those of `dst(i)`. A result of 32-bit elements has two
// blocks for each row, and one of bytes takes half of each block.
template <class T, class Dst, class Src>
void transpose_lists(Dst dst, Src src, long repeats, long dst_repeat, long src_repeat, bool dst_high = false,
                     bool src_high = false) {
    if constexpr (on_cube) return;
    constexpr long blocks = most(sizeof(T) / 2, 1);
    const long dst_step = dst(blocks).pointer - dst(0).pointer, src_step = src(1).pointer - src(0).pointer;
    bool is_even = sizeof(T) > 1 && dst_step >= 0 && src_step >= 0;
#pragma unroll
    for (long i = 0; i < 16; ++i) {
        is_even &= src(i).pointer == src(0).pointer + i * src_step;
        is_even &= dst(i).pointer == dst(0).pointer + i / blocks * dst_step + i % blocks * BLOCK;
    }
    // A single repeat starts one stride on.
    const long first = repeats == 1;
    if (is_even) {
        return unmasked(vec_transpose{dtype_of<Word<T>>, dst(0).pointer + first * dst_repeat * BLOCK,
                                      src(0).pointer + first * src_repeat * BLOCK, 16, 16 / blocks, dst_step / BLOCK,
                                      src_step / BLOCK, repeats, dst_repeat, src_repeat},
                        dst(0), src(0));
    }
    __tt_assume("a transpose of bytes, or of blocks that are not evenly spaced, takes the scalar unit's time");
    order(Pipe::V, Pipe::S);
    for (long repeat = first; repeat < first + repeats; ++repeat) {
#pragma nounroll
        for (long i = 0; i < 256 / blocks; ++i) {
            const long row = i % 16, col = i / 16, across = 16 / blocks;
            const At from = src(row) + (repeat * src_repeat * BLOCK + (col + 16 * src_high) * sizeof(T));
            const At to = dst(col * blocks + row / across) +
                          (repeat * dst_repeat * BLOCK + (row % across + 16 * dst_high) * sizeof(T));
            store({to.pointer}, load<Word<T>>({from.pointer}));
        }
    }
    order(Pipe::S, Pipe::V);
}

// Shortens four lists to what a merge takes of each until the first is exhausted.
template <class T>
void until_exhausted(const At (&lists)[4], long (&lengths)[4]) {
    order(Pipe::V, Pipe::S);
    const auto value = [](At list, long index) { return load<T>({list.pointer + 8 * index}); };
    long first = -1;
    T last = 0;
#pragma unroll
    for (long i = 0; i < 4; ++i) {
        if (lengths[i] > 0 && (first < 0 || value(lists[i], lengths[i] - 1) > last))
            first = i, last = value(lists[i], lengths[i] - 1);
    }
#pragma unroll
    for (long i = 0; i < 4; ++i) {
        for (long low = 0; i != first && low < lengths[i];) {
            const long middle = (low + lengths[i]) / 2;
            const T seen = value(lists[i], middle);
            seen > last || (seen == last && i < first) ? low = middle + 1 : lengths[i] = middle;
        }
    }
}
// `counts` has 16 bits for the length of each list. Each further repeat takes the lists that follow.
template <class T>
void merge(At dst, const At (&lists)[4], uint64_t counts, long valid, bool stops, long repeats) {
    if constexpr (on_cube) return;
    const auto length = [&](int i) { return valid >> i & 1 ? long(field(counts, 16 * i, 16)) : 0; };
    long n[4] = {length(0), length(1), length(2), length(3)};
    if (stops) until_exhausted<T>(lists, n), order(Pipe::S, Pipe::V);
    merged = n[0] | n[1] << 16 | n[2] << 32 | n[3] << 48;
    const long all = n[0] + n[1] + n[2] + n[3];
    if (repeats > 1 && !stops)
        return unmasked(vec_merge{dtype_of<T>, dst.pointer, lists[0].pointer, n[0], all * repeats}, dst, lists[0]);
    const At c = valid & 4 ? lists[2] : At{}, d = valid & 8 ? lists[3] : At{};
    touch(Pipe::V, dst, lists[0], lists[1], {c.pointer, c.alias | d.alias});
    issue(vec_merge_lists{dtype_of<T>, dst.pointer, lists[0].pointer, n[0], lists[1].pointer, n[1], c.pointer, n[2],
                          d.pointer, n[3]});
}
}  // namespace tiletime::vec
