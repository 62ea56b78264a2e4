// Softmax in its forms.
#pragma once
#include "tiletime/advanced/rows.h"
#include "tiletime/advanced/tiling.h"

namespace AscendC {
TILETIME_PARAMETERS(SoftMaxShapeInfo, uint32_t srcM, srcK, oriSrcM, oriSrcK);
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

namespace detail {
// The shape that a call is given, or else that of its tiling.
template <class... Rest>
SoftMaxShapeInfo shape_among(const Rest&... rest) {
    const SoftMaxShapeInfo given = among(SoftMaxShapeInfo(), rest...);
    const SoftMaxTiling tiling = among(SoftMaxTiling(), rest...);
    if (given.srcM == 0 && tiling.srcM == 0) __tt_refuse("a softmax whose shape is only in its tensor's `ShapeInfo`");
    return given.srcM ? given : SoftMaxShapeInfo(tiling.srcM, tiling.srcK, tiling.srcM, tiling.srcK);
}

// The statistics of a softmax, each with a block for each row. Those that are not wanted are null.
struct Statistics {
    tt::At sum, max, factor, old_sum, old_max;
    // Whether each has one float for each row instead.
    bool are_packed = false;
};

// The logarithms are decimal, as the vendor defines them.
enum class Ending { EXPONENTIALS, QUOTIENTS, LOGARITHMS };

// Softmax on as many rows at a time as the scratch has room for. With `factor` it updates a running
// one. `S` is the type of the sums and maxima.
template <class T, class S>
void softmax(tt::At dst, tt::At src, Statistics to, Scratch scratch, SoftMaxShapeInfo shape, Ending ending) {
    constexpr bool is_float = std::is_same_v<T, float>;
    using Op = tt::VectorBinaryOp;
    const long pitch = shape.srcK, length = shape.oriSrcK ?: shape.srcK,
               each = 4 * tt::BLOCK + (is_float ? 0 : 4 * pitch);
    if (scratch.bytes - 1024 < each) scratch = Scratch::of({}, 1024 + each);
    const long fitting = tt::least((scratch.bytes - 1024) / each, 128), room = fitting < 8 ? fitting : fitting / 8 * 8;
    for (long first = 0; !tt::on_cube && first < shape.srcM; first += room) {
        const long count = tt::least(room, shape.srcM - first);
        const auto blocks = [&](long index) {
            return Floats{scratch.at + (1024 + index * room * tt::BLOCK), 8 * count};
        };
        const Floats top = blocks(0), total = blocks(1), factor = blocks(2), packed = blocks(3);
        // A block of halves holds its number 16 times, so it reads its block of floats twice.
        const auto give = [&](auto type, tt::At at, Floats from) {
            if (!at.pointer) return;
            if (to.are_packed)
                return tt::vec::reduce<float>(tt::VectorReduceOp::Vcgmax, {from.count}, at + first * 4, 1, from.at),
                       tt::drain(PIPE_V);
            if constexpr (sizeof(type) == 4)
                tt::vec::unary<float>(tt::VectorUnaryOp::Vcopy, {from.count}, at + first * tt::BLOCK, from.at);
            for (long i = 0; sizeof(type) == 2 && i < count; ++i) {
                tt::vec::convert<decltype(type), float>(tt::Rounding::NearestEven, {16}, at + (first + i) * tt::BLOCK,
                                                        {from.at + i * tt::BLOCK, 0});
            }
            tt::drain(PIPE_V);
        };
        const auto take = [&](Floats into, tt::At at) {
            if (to.are_packed) return spread<float>(into.at, at + first * 4, count, scratch.at), into;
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
        if (ending != Ending::EXPONENTIALS) y.apply(Op::Vdiv, y, total.at);
        for (long i = 0; ending == Ending::LOGARITHMS && i < count; ++i) {
            const Floats row{y.row(i), length};
            row.mul(row.ln(row), 0.43429448f);
        }
        Floats{y.at, count * pitch}.template write<T>(out);
        give(S(), to.sum, total), give(S(), to.max, top);
    }
}

template <class T, class S>
void simple_softmax(Bench bench, const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                    const LocalTensor<T>& src, SoftMaxShapeInfo shape) {
    for (long i = 0; i < shape.srcM; ++i) {
        const auto number = [&](long index, const LocalTensor<S>& blocks) {
            return Floats{bench.number(index).template read<S>(blocks.at() + i * tt::BLOCK).at, 8, true};
        };
        const Floats top = number(0, max), total = number(1, sum);
        bench.each(shape.oriSrcK ?: shape.srcK, [&](long first, long count) {
            const Floats x = bench.row(0, count);
            x.div(x.exp(x.sub(bench.read(0, src, i * shape.srcK + first, count), top)), total)
                .template write<T>(dst[i * shape.srcK + first].at());
        });
    }
}
}  // namespace detail

// A call ends with an optional scratch tensor, its tiling and its shape, which may be in braces.
#define TILETIME_FORM(Name, settings, tensors, scratch_tensor, room, ...)                      \
    template <TILETIME_LIST settings>                                                          \
    void Name(TILETIME_LIST tensors, TILETIME_LIST scratch_tensor const SoftMaxTiling& tiling, \
              const SoftMaxShapeInfo& given = {}) {                                            \
        TILETIME_LACKS(isNz, "`" #Name "` in the NZ layout");                                  \
        const SoftMaxShapeInfo shape = detail::shape_among(tiling, given);                     \
        const detail::Scratch scratch = detail::Scratch::of(room);                             \
        __VA_ARGS__;                                                                           \
    }
#define TILETIME_SOFTMAX(Name, settings, tensors, ...)          \
    TILETIME_FORM(Name, settings, tensors, (), {}, __VA_ARGS__) \
    TILETIME_FORM(Name, settings, tensors, (const LocalTensor<uint8_t>& room, ), room, __VA_ARGS__)
#define TILETIME_TENSORS \
    const LocalTensor<T>&dst, const LocalTensor<S>&sum, const LocalTensor<S>&max, const LocalTensor<T>&src
#define TILETIME_SETTINGS \
    bool = false, bool = false, bool isNz = false, const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG, class S

TILETIME_SOFTMAX(SoftMax, (class T, TILETIME_SETTINGS), (TILETIME_TENSORS),
                 detail::softmax<T, S>(dst.at(), src.at(), {sum.at(), max.at()}, scratch, shape,
                                       detail::Ending::QUOTIENTS))
TILETIME_SOFTMAX(SoftMax,
                 (class T, bool = false, bool = false, const SoftmaxConfig& = SOFTMAX_DEFAULT_CFG, bool isNz = false),
                 (const LocalTensor<T>& dst, const LocalTensor<T>& src),
                 detail::softmax<T, float>(dst.at(), src.at(), {}, scratch, shape, detail::Ending::QUOTIENTS))
TILETIME_SOFTMAX(LogSoftMax, (class T, bool = false, bool isNz = false, class S), (TILETIME_TENSORS),
                 detail::softmax<T, S>(dst.at(), src.at(), {sum.at(), max.at()}, scratch, shape,
                                       detail::Ending::LOGARITHMS))
TILETIME_SOFTMAX(
    SoftmaxFlashV2, (class T, bool updates = false, TILETIME_SETTINGS),
    (TILETIME_TENSORS, const LocalTensor<T>& factor, const LocalTensor<S>& oldSum, const LocalTensor<S>& oldMax),
    constexpr bool packs = config.mode == SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
    TILETIME_LACKS(packs && sizeof(T) < 4, "`SOFTMAX_OUTPUT_WITHOUT_BRC` on halves");
    detail::softmax<T, S>(dst.at(), src.at(),
                          {sum.at(), max.at(), factor.at(), oldSum.at(), updates ? oldMax.at() : tt::At{}, packs},
                          scratch, shape, detail::Ending::EXPONENTIALS))
TILETIME_SOFTMAX(SimpleSoftMax, (class T, TILETIME_SETTINGS), (TILETIME_TENSORS),
                 detail::simple_softmax(detail::Bench(scratch), dst, sum, max, src, shape))
#undef TILETIME_SETTINGS
#undef TILETIME_TENSORS
#undef TILETIME_SOFTMAX
#undef TILETIME_FORM

// Fills the rows whose maximum has the bits `from`, and says whether there were any.
template <class T, class S, bool isNz = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<S>& max, uint32_t from, tt::Same<T> to,
                      const SoftMaxShapeInfo& shape) {
    TILETIME_LACKS(isNz, "`AdjustSoftMaxRes` in the NZ layout");
    bool has_any = false;
    tt::order(tt::Pipe::V, tt::Pipe::S);
    for (long i = 0; !tt::on_cube && i < shape.srcM; ++i) {
        if (tt::to_bits(max.GetValue(i * (stepSizeMode ?: tt::BLOCK / sizeof(S)))) != from) continue;
        Duplicate(result[i * shape.srcK], to, shape.srcK), has_any = true;
    }
    return has_any;
}

template <class... Rest>
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, Rest...) {
    return {shape.srcM, shape.srcK};
}
}  // namespace AscendC
