// High-level calls on the rows of a matrix: softmax, sums, extremes and broadcasts.
#pragma once
#include "tiletime/advanced/scratch.h"
#include "tiletime/advanced/tiling.h"

namespace AscendC {
TILETIME_PARAMETERS(SoftMaxShapeInfo, uint32_t srcM, srcK, oriSrcM, oriSrcK);
TILETIME_PARAMETERS(SumParams, uint32_t outter = 1, inner, n);
namespace Pattern::Reduce {
// An axis is kept (A) or reduced (R).
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

namespace detail {
template <class T>
struct Rows {
    tt::At at;
    long count, length, pitch;

    tt::At row(long index) const { return at + index * pitch * sizeof(T); }
    // One result for each row, side by side.
    void fold(long op, tt::At to) const {
        for (long i = 0; i < count; ++i)
            tt::vec::reduce<T>(op, {length}, to + i * sizeof(T), 1, row(i), tt::ReduceOrder::OnlyValue, true);
        tt::drain(PIPE_V);
    }
    // Each row becomes `op` of that of `from` and of the row's block in `blocks`.
    void apply(long op, const Rows& from, tt::At blocks) const {
        for (long i = 0; i < count; ++i)
            tt::vec::binary<T>(op, {length}, row(i), from.row(i), {blocks + i * tt::BLOCK, 0, 0});
        tt::drain(PIPE_V);
    }
};

// Fills a block of `to` with each of `count` elements. Eight go at a time, so the last pass through `spare`.
template <class T>
void spread(tt::At to, tt::At from, long count, tt::At spare) {
    for (long first = 0; first < count / 8; first += 128)
        tt::vec::spread<T>(tt::least(128, count / 8 - first), to + first * 256, from + first * 8 * sizeof(T));
    if (count % 8 == 0) return tt::drain(PIPE_V);
    const long start = count / (32 / sizeof(T)) * (32 / sizeof(T)), skipped = count / 8 * 8 - start;
    tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {count - start}, spare, from + start * sizeof(T)), tt::drain(PIPE_V);
    tt::vec::spread<T>(skipped / 8 + 1, spare + tt::BLOCK, spare), tt::drain(PIPE_V);
    tt::vec::unary<uint32_t>(tt::VectorUnaryOp::Vcopy, {count % 8 * 8}, to + count / 8 * 256,
                             spare + (1 + skipped) * tt::BLOCK),
        tt::drain(PIPE_V);
}

// The statistics of a softmax, each with a block for each row. Those that are not wanted are null.
struct Statistics {
    tt::At sum, max, factor, old_sum, old_max;
};

// Softmax on as many rows at a time as the scratch has room for. With `factor` it updates a running
// one, and does not divide. `S` is the type of the sums and maxima.
template <class T, class S>
void softmax(tt::At dst, tt::At src, Statistics to, Scratch scratch, const SoftMaxShapeInfo& shape, bool divides) {
    constexpr bool is_float = std::is_same_v<T, float>;
    using Op = tt::VectorBinaryOp;
    const long pitch = shape.srcK, length = shape.oriSrcK ?: shape.srcK,
               each = 4 * tt::BLOCK + (is_float ? 0 : 4 * pitch);
    if (scratch.bytes - 1024 < each) scratch = Scratch::of();
    const long room = tt::least((scratch.bytes - 1024) / each, 128);
    if (!tt::on_cube && room <= 0)
        __tt_fault("capacity", "SoftMax finds no UB for one row of floats",
                   "pass it the scratch tensor that its tiling asks for", 0);
    for (long first = 0; !tt::on_cube && first < shape.srcM; first += room) {
        const long count = tt::least(room, shape.srcM - first);
        const auto blocks = [&](long index) {
            return Floats{scratch.at + (1024 + index * room * tt::BLOCK), 8 * count};
        };
        const Floats top = blocks(0), total = blocks(1), factor = blocks(2), packed = blocks(3);
        // A block of halves holds its number 16 times, so it reads its block of floats twice.
        const auto give = [&](auto type, tt::At at, Floats from) {
            if (!at.pointer) return;
            if constexpr (sizeof(type) == 4)
                tt::vec::unary<float>(tt::VectorUnaryOp::Vcopy, {from.count}, at + first * tt::BLOCK, from.at);
            for (long i = 0; sizeof(type) == 2 && i < count; ++i) {
                tt::vec::convert<decltype(type), float>(tt::Rounding::NearestEven, {16}, at + (first + i) * tt::BLOCK,
                                                        {from.at + i * tt::BLOCK, 0});
            }
            tt::drain(PIPE_V);
        };
        const auto take = [&](Floats into, tt::At at) {
            if constexpr (sizeof(S) == 4) return Floats{at + first * tt::BLOCK, into.count};
            for (long i = 0; i < count; ++i)
                tt::vec::convert<float, S>(tt::Rounding::NearestEven, {8}, into.at + i * tt::BLOCK,
                                           at + (first + i) * tt::BLOCK);
            return into.done();
        };
        const tt::At out = dst + first * pitch * sizeof(T);
        tt::drain(PIPE_V);
        const Rows<float> x{Floats{blocks(4).at, count * pitch}.template read<T>(src + first * pitch * sizeof(T)).at,
                            count, length, pitch};
        const Rows<float> y{is_float ? out : x.at, count, length, pitch};
        x.fold(tt::VectorReduceOp::Vcmax, packed.at);
        spread<float>(top.at, packed.at, count, scratch.at);
        if (to.old_max.pointer) {
            const Floats old = take(factor, to.old_max);
            factor.exp(factor.sub(old, top.max(top, old)));
        }
        y.apply(Op::Vsub, x, top.at);
        for (long i = 0; i < (length == pitch ? 1 : count); ++i)
            tt::vec::unary<float>(tt::VectorUnaryOp::Vexp, {length == pitch ? count * pitch : length}, y.row(i),
                                  y.row(i));
        tt::drain(PIPE_V);
        y.fold(tt::VectorReduceOp::Vcadd, packed.at);
        spread<float>(total.at, packed.at, count, scratch.at);
        if (to.old_max.pointer)
            total.add(total, packed.mul(take(packed, to.old_sum), factor)), give(T(), to.factor, factor);
        if (divides) y.apply(Op::Vdiv, y, total.at);
        Floats{y.at, count * pitch}.template write<T>(out);
        give(S(), to.sum, total), give(S(), to.max, top);
    }
}
}  // namespace detail

template <class T, bool = false, bool = false, bool isNz = false, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, const LocalTensor<T>& src,
             const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&, const SoftMaxShapeInfo& shape) {
    TILETIME_LACKS(isNz, "`SoftMax` in the NZ layout");
    detail::softmax<T, S>(dst.at(), src.at(), {sum.at(), max.at()}, detail::Scratch::of(scratch), shape, true);
}
template <class T, bool reuses = false, bool isBasic = false, bool isNz = false, class S>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, const LocalTensor<T>& src,
             const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape) {
    SoftMax<T, reuses, isBasic, isNz>(dst, sum, max, src, {}, tiling, shape);
}
template <class T, bool reuses = false, bool isBasic = false>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
             const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape) {
    SoftMax(dst, LocalTensor<float>(), LocalTensor<float>(), src, scratch, tiling, shape);
}
template <class T, bool reuses = false, bool isBasic = false>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SoftMaxTiling& tiling,
             const SoftMaxShapeInfo& shape) {
    SoftMax(dst, src, LocalTensor<uint8_t>(), tiling, shape);
}
template <class T, bool updates = false, bool = false, bool = false, bool isNz = false, class S>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& factor, const LocalTensor<S>& oldSum,
                    const LocalTensor<S>& oldMax, const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&,
                    const SoftMaxShapeInfo& shape) {
    TILETIME_LACKS(isNz, "`SoftmaxFlashV2` in the NZ layout");
    const detail::Statistics to{sum.at(), max.at(), factor.at(), oldSum.at(), updates ? oldMax.at() : tt::At{}};
    detail::softmax<T, S>(dst.at(), src.at(), to, detail::Scratch::of(scratch), shape, false);
}

template <class T, auto... settings>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p) {
    detail::Rows<T>{src.at(), p.outter, p.n, p.inner}.fold(tt::VectorReduceOp::Vcadd, dst.at());
}
template <class T, auto... settings>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const SumParams& p) {
    Sum(dst, src, p);
}

#define TILETIME_REDUCE(Name, Fold, Join)                                                                    \
    template <class T, class Axes, bool = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool isPadded) {  \
        const detail::Rows<T> rows{src.at(), shape[0], shape[1],                                             \
                                   isPadded ? tt::round_up(shape[1], tt::BLOCK / sizeof(T)) : shape[1]};     \
        if (rows.count > 1 && rows.pitch * sizeof(T) % tt::BLOCK)                                            \
            __tt_refuse("`" #Name "` of rows that are not padded");                                          \
        if (std::is_same_v<Axes, Pattern::Reduce::AR>) return rows.fold(tt::VectorReduceOp::Fold, dst.at()); \
        tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {rows.length}, dst.at(), src.at());                      \
        for (long i = 1; i < rows.count; ++i) {                                                              \
            tt::drain(PIPE_V);                                                                               \
            tt::vec::binary<T>(tt::VectorBinaryOp::Join, {rows.length}, dst.at(), dst.at(), rows.row(i));    \
        }                                                                                                    \
    }                                                                                                        \
    template <class T, class Axes, bool = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,             \
              const uint32_t* shape, bool isPadded) {                                                        \
        Name<T, Axes>(dst, src, shape, isPadded);                                                            \
    }
TILETIME_REDUCE(ReduceSum, Vcadd, Vadd)
TILETIME_REDUCE(ReduceMax, Vcmax, Vmax)
TILETIME_REDUCE(ReduceMin, Vcmin, Vmin)
#undef TILETIME_REDUCE

// Rows that do not start on a block, and elements of one byte, go through the scalar unit.
template <class T, int32_t rank, int32_t axis, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from,
               const LocalTensor<uint8_t>& given = {}) {
    if constexpr (tt::on_cube) return;
    const long rows = rank == 1 ? 1 : to[0], cols = to[rank - 1];
    const bool has_rows = rank > 1 && from[0] > 1, has_cols = from[rank - 1] > 1;
    const detail::Scratch scratch = detail::Scratch::of(given);
    if (sizeof(T) == 1 || (rows > 1 && cols * sizeof(T) % tt::BLOCK)) {
        tt::order(tt::Pipe::V, tt::Pipe::S);
        for (long i = 0; i < rows * cols; ++i)
            dst.SetValue(i, src.GetValue((has_rows ? i / cols * from[rank - 1] : 0) + (has_cols ? i % cols : 0)));
        return tt::order(tt::Pipe::S, tt::Pipe::V);
    }
    for (long first = 0; first < rows; first += 32) {
        const long count = tt::least(32, rows - first);
        if (!has_cols)
            tt::drain(PIPE_V),
                detail::spread<T>(scratch.at + 1024, src[has_rows ? first : 0].at(), has_rows ? count : 1, scratch.at);
        for (long i = 0; i < count; ++i) {
            const tt::vec::Strided block{scratch.at + (1024 + (has_rows ? i : 0) * tt::BLOCK), 0, 0};
            tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {cols}, dst[(first + i) * cols].at(),
                              has_cols ? tt::vec::Strided(src[has_rows ? (first + i) * cols : 0].at()) : block);
        }
    }
}
#define BroadCast Broadcast
}  // namespace AscendC
