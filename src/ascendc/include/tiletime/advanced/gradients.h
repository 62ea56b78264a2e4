// The gradients of softmax and of a layer norm.
#pragma once
#include "tiletime/advanced/norms.h"
#include "tiletime/advanced/softmax.h"

namespace AscendC {
// `(g - sum(g y)) y` for each row, or with `isFront` a block with that sum.
template <class T, bool = false, bool isNz = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>& scratch, const SoftMaxTiling& tiling, bool isFront = false,
                 const SoftMaxShapeInfo& given = {}) {
    TILETIME_LACKS(isNz, "`SoftmaxGrad` in the NZ layout");
    const SoftMaxShapeInfo shape = detail::shape_among(tiling, given);
    const detail::Bench bench(detail::Scratch::of(scratch));
    for (long i = 0, length = shape.oriSrcK ?: shape.srcK; i < shape.srcM; ++i) {
        const long start = i * shape.srcK;
        const detail::Floats sum = bench.sum(0, length, [&](long first, long count) {
            return bench.row(0, count).mul(bench.read(0, grad, start + first, count),
                                           bench.read(1, src, start + first, count));
        });
        if (isFront) bench.row(0, tt::BLOCK / sizeof(T)).copy(sum).template write<T>(dst.at() + i * tt::BLOCK);
        bench.each(isFront ? 0 : length, [&](long first, long count) {
            const detail::Floats x = bench.row(0, count);
            x.mul(x.sub(bench.read(0, grad, start + first, count), sum), bench.read(1, src, start + first, count))
                .template write<T>(dst[start + first].at());
        });
    }
}
template <class T, bool = false, bool isNz = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                 const SoftMaxTiling& tiling, bool isFront = false, const SoftMaxShapeInfo& shape = {}) {
    SoftmaxGrad<T, false, isNz>(dst, grad, src, {}, tiling, isFront, shape);
}
template <class T, bool = false, bool isNz = false, class... Rest>
tt::IfOptional<Rest...> SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                                         const LocalTensor<T>& src, const Rest&... rest) {
    SoftmaxGrad<T, false, isNz>(dst, grad, src, detail::among(LocalTensor<uint8_t>(), rest...), {}, true,
                                detail::shape_among(rest...));
}

// With `n` the normalised row and `g` the gradient times gamma: `(g - mean(g) - n mean(g n)) / deviation`.
template <class T, bool = false, class... Rest>
tt::IfOptional<Rest...> LayerNormGrad(const LocalTensor<T>& dst, const LocalTensor<T>& normalised,
                                      const LocalTensor<T>& grad, const LocalTensor<T>& src,
                                      const LocalTensor<T>& variances, const LocalTensor<T>& means,
                                      const LocalTensor<T>& gamma, const Rest&... rest) {
    const LayerNormGradTiling t = detail::among(LayerNormGradTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    for (long i = 0, length = t.originalHLength; i < long(t.bLength) * t.sLength; ++i) {
        const long start = i * t.hLength;
        const auto x = detail::row_of(bench, src[start], length);
        const detail::Floats mean = bench.get(0, means, i),
                             factor = x.inverse_deviation(bench.get(1, variances, i), detail::among(0.0f, rest...));
        const auto n = [&](long first, long count) {
            return bench.row(0, count).mul(bench.row(0, count).sub(x.source(first, count), mean), factor);
        };
        const auto g = [&](long first, long count) {
            return bench.row(1, count).mul(bench.read(1, grad, start + first, count),
                                           bench.read(2, gamma, first, count));
        };
        const detail::Floats shift = bench.sum(4, length, g), slope = bench.sum(5, length, [&](long first, long count) {
            return bench.row(1, count).mul(g(first, count), n(first, count));
        });
        shift.mul(shift, 1.0f / length), slope.mul(slope, 1.0f / length);
        bench.each(length, [&](long first, long count) {
            const detail::Floats unit = n(first, count), result = g(first, count);
            unit.template write<T>(normalised[start + first].at());
            result.mul(result.sub(result.sub(result, shift), unit.mul(unit, slope)), factor)
                .template write<T>(dst[start + first].at());
        });
    }
}
template <class T, bool = false, class... Rest>
tt::IfOptional<Rest...> LayerNormGradBeta(const LocalTensor<T>& ofGamma, const LocalTensor<T>& ofBeta,
                                          const LocalTensor<T>& normalised, const LocalTensor<T>& grad,
                                          const Rest&... rest) {
    const LayerNormGradBetaTiling t = detail::among(LayerNormGradBetaTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    bench.each(t.originalHLength, [&](long first, long count) {
        const detail::Floats gamma = bench.row(0, count).fill(0), beta = bench.row(1, count).fill(0);
        for (long at = first; at < long(t.bLength) * t.sLength * t.hLength; at += t.hLength) {
            const detail::Floats g = bench.read(2, grad, at, count);
            beta.add(beta, g), gamma.add(gamma, bench.row(3, count).mul(g, bench.read(3, normalised, at, count)));
        }
        gamma.template write<T>(ofGamma[first].at()), beta.template write<T>(ofBeta[first].at());
    });
}
}  // namespace AscendC
