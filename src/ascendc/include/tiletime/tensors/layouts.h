// The Tensor API's matrices: a pointer that knows its memory, and a layout that knows its pattern.
#pragma once
#include "tiletime/basic/fixpipe.h"

namespace AscendC::Te {

using AscendC::MakeCoord;
using AscendC::MakeShape;

enum class CacheMode : uint8_t { CACHE_MODE_NORMAL, CACHE_MODE_DISABLE = 4, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };

// Every pattern stores a matrix, or its transpose, either row by row or in panels. Scales lie in pairs along K.
template <bool transposed, bool panels, bool scales = false>
struct Pattern {
    static constexpr bool IS_TRANSPOSED = transposed, HAS_PANELS = panels, HAS_PAIRS = scales;
};
using NDExtLayoutPtn = Pattern<false, false>;
using DNExtLayoutPtn = Pattern<true, false>;
using NDLayoutPtn = NDExtLayoutPtn;
using DNLayoutPtn = DNExtLayoutPtn;
using NZLayoutPtn = Pattern<false, true>;
using ZNLayoutPtn = Pattern<true, true>;

// A scale's place along K is its column on the left side, and its row on the right.
template <bool is_left, bool k_major, bool panels = false>
struct ScalePattern : Pattern<is_left == k_major, panels, true> {
    static constexpr bool IS_LEFT = is_left, IS_K_MAJOR = k_major;
};
using ScaleANDLayoutPtn = ScalePattern<true, false>;
using ScaleADNLayoutPtn = ScalePattern<true, true>;
using ScaleBNDLayoutPtn = ScalePattern<false, true>;
using ScaleBDNLayoutPtn = ScalePattern<false, false>;
using ZZLayoutPtn = ScalePattern<true, true, true>;
using NNLayoutPtn = ScalePattern<false, true, true>;

template <class T, class = void>
using LayoutTraitDefault = T;

// A batch of matrices, each `rows` by `cols` of a frame that gives the pitches.
template <class Ptn>
struct Frame {
    long batches, rows, cols, frame_rows, frame_cols;
};

template <class Ptn, class = void>
constexpr Frame<Ptn> MakeFrameLayout(long batches, long rows, long cols) {
    return {batches, rows, cols, rows, cols};
}
template <class Ptn, class = void>
constexpr Frame<Ptn> MakeFrameLayout(long rows, long cols) {
    return {1, rows, cols, rows, cols};
}
// The width of a panel follows from the tensor's type and memory.
template <class Ptn, size_t, class... Extents>
constexpr Frame<Ptn> MakeFrameLayout(Extents... extents) {
    return MakeFrameLayout<Ptn>(extents...);
}

// The scales of a tile in L0 are known by the tile's address, of which theirs is a sixteenth.
template <long number, long factor = 1>
struct Memory {
    static constexpr long SPACE = number, FACTOR = factor;
};
namespace Location {
using GM = Memory<tt::Space::Gm>;
using UB = Memory<tt::Space::Ub>;
using L1 = Memory<tt::Space::L1>;
using L0A = Memory<tt::Space::L0a>;
using L0B = Memory<tt::Space::L0b>;
using L0C = Memory<tt::Space::L0c>;
using BIAS = Memory<tt::Space::Bt>;
using FIXBUF = Memory<tt::Space::Fb>;
using L0ScaleA = Memory<tt::Space::L0a, 16>;
using L0ScaleB = Memory<tt::Space::L0b, 16>;
}  // namespace Location

template <class T, long space>
struct MemPtr {
    long pointer;
    MemPtr operator+(long count) const { return {pointer + tt::bytes_of<T>(count)}; }
};

#define TILETIME_POINTER(qualifier, Name)                                              \
    template <class = void, class T>                                                   \
    MemPtr<std::remove_const_t<T>, tt::Space::Name> MakeMemPtr(qualifier T* pointer) { \
        return {tt::at(pointer).pointer};                                              \
    }
TILETIME_POINTER(__gm__, Gm)
TILETIME_POINTER(__ubuf__, Ub)
TILETIME_POINTER(__cbuf__, L1)
TILETIME_POINTER(__ca__, L0a)
TILETIME_POINTER(__cb__, L0b)
TILETIME_POINTER(__cc__, L0c)
TILETIME_POINTER(__biasbuf__, Bt)
TILETIME_POINTER(__fbuf__, Fb)
#undef TILETIME_POINTER

template <class Where, class T>
MemPtr<T, Where::SPACE> MakeMemPtr(uint64_t address) {
    return {tt::bare(Where::SPACE, address * Where::FACTOR).pointer};
}

template <class T, long space, class Ptn>
struct Tensor {
    using elementType = T;
    using Pattern = Ptn;
    static constexpr long SPACE = space, PANEL = space == tt::Space::L0c || Ptn::HAS_PAIRS ? 16 : 256 / tt::bits_of<T>;
    // Two scales move as one element.
    static constexpr long BITS = tt::bits_of<T> << Ptn::HAS_PAIRS;

    tt::Located at;
    Frame<Ptn> frame;

    // A place or an extent as it is stored: along the outer axis, and along the inner one.
    struct Stored {
        long outer, inner;
    };
    static Stored stored(long row, long col) {
        if constexpr (Ptn::HAS_PAIRS) (Ptn::IS_LEFT ? col : row) = tt::ceil_div(Ptn::IS_LEFT ? col : row, 2);
        return Ptn::IS_TRANSPOSED ? Stored{col, row} : Stored{row, col};
    }
    Stored extent() const { return stored(frame.rows, frame.cols); }
    Stored whole() const { return stored(frame.frame_rows, frame.frame_cols); }

    // The rows of a panel, or else the bytes of a row.
    long pitch() const {
        return Ptn::HAS_PANELS ? tt::round_up(whole().outer, Ptn::HAS_PAIRS ? 1 : 16) : whole().inner * BITS / 8;
    }
    tt::Located matrix(long index) const {
        return at + index * pitch() * (Ptn::HAS_PANELS ? tt::round_up(whole().inner, PANEL) * BITS / 8 : whole().outer);
    }

    // What lies outside the tensor is cut off.
    template <class B, class R, class C, class N, class M, class K>
    Tensor Slice(const Coord<B, Coord<R, C>>& first, const Shape<N, Shape<M, K>>& shape) const {
        const auto [row, col] = std::get<1>(first);
        const auto [rows, cols] = std::get<1>(shape);
        const auto [outer, inner] = stored(row, col);
        const long bytes = Ptn::HAS_PANELS ? ((inner / PANEL * pitch() + outer) * PANEL + inner % PANEL) * BITS / 8
                                           : outer * pitch() + inner * BITS / 8;
        return {matrix(std::get<0>(first)) + bytes,
                {tt::least(std::get<0>(shape), frame.batches - std::get<0>(first)), tt::least(rows, frame.rows - row),
                 tt::least(cols, frame.cols - col), frame.frame_rows, frame.frame_cols}};
    }
    template <class First, class Extents>
    Tensor Slice(const First& first, const Extents& shape) const {
        return Slice(MakeCoord(0, first), MakeShape(1, shape));
    }

    Frame<Ptn> Layout() const { return frame; }
    void SetL2CacheHint(CacheMode mode) { at.bypasses_l2 = mode == CacheMode::CACHE_MODE_DISABLE; }
};

template <class T, long space, class Ptn>
Tensor<T, space, Ptn> MakeTensor(MemPtr<T, space> start, const Frame<Ptn>& frame) {
    return {{{start.pointer}, space}, frame};
}

}  // namespace AscendC::Te
