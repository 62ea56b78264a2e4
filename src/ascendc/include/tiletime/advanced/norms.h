// Normalisations of rows.
#pragma once
#include "tiletime/advanced/scratch.h"
#include "tiletime/advanced/tiling.h"

namespace AscendC {
struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM, NLCFG_NOBETA{{}, -1, true}, NLCFG_NOGAMMA{{}, -1, false, true},
    NLCFG_NOOPT{{}, -1, true, true};
struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

namespace detail {
// One row, whose stretches `source(first, count)` gives in row 0 of the bench or where they lie.
template <class Source>
struct Normalised {
    const Bench& bench;
    long length;
    Source source;

    Floats mean() const {
        const Floats sum = bench.sum(0, length, source);
        return sum.mul(sum, 1.0f / length);
    }
    Floats variance(Floats centre) const {
        const Floats sum = bench.sum(1, length, [&](long first, long count) {
            const Floats x = bench.row(0, count);
            return x.sub(source(first, count), centre), x.mul(x, x);
        });
        return sum.mul(sum, 1.0f / length);
    }
    Floats inverse_deviation(Floats variance, float epsilon) const {
        const Floats root = bench.number(2), one = bench.number(3);
        return root.div(one.fill(1), root.sqrt(root.add(variance, epsilon)));
    }
    // A null `gamma` or `beta` is left out.
    template <class T, class U>
    void write(const LocalTensor<T>& dst, Floats centre, Floats factor, const LocalTensor<U>* gamma,
               const LocalTensor<U>* beta) const {
        bench.each(length, [&](long first, long count) {
            const Floats x = bench.row(0, count);
            x.mul(x.sub(source(first, count), centre), factor);
            if (gamma) x.mul(x, bench.read(1, *gamma, first, count));
            if (beta) x.add(x, bench.read(1, *beta, first, count));
            x.template write<T>(dst[first].at());
        });
    }
};
template <class Source>
Normalised(const Bench&, long, Source) -> Normalised<Source>;
template <class T>
auto row_of(const Bench& bench, const LocalTensor<T>& src, long length) {
    return Normalised{bench, length,
                      [&bench, src](long first, long count) { return bench.read(0, src, first, count); }};
}

// The rows of a tiling with the axes B, S and H. `row(start)` gives the one that starts there.
template <class T, class Tiling, class Row>
void layer_norm(const Bench& bench, const LocalTensor<T>& dst, const LocalTensor<T>& means,
                const LocalTensor<T>& variances, const LocalTensor<T>& gamma, const LocalTensor<T>& beta, float epsilon,
                const Tiling& t, Row row) {
    for (long i = 0; i < long(t.bLength) * t.sLength; ++i) {
        const auto x = row(i * t.hLength);
        const Floats mean = x.mean(), variance = x.variance(mean);
        bench.put(means, i, mean), bench.put(variances, i, variance);
        x.write(dst[i * t.hLength], mean, x.inverse_deviation(variance, epsilon), &gamma, &beta);
    }
}
}  // namespace detail

template <class T, bool = false, class... Rest>
tt::IfOptional<Rest...> RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,
                                const Rest&... rest) {
    const RmsNormTiling t = detail::among(RmsNormTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    const detail::Floats zero = bench.number(0).fill(0);
    for (long i = 0; i < long(t.bLength) * t.sLength; ++i) {
        const auto x = detail::row_of(bench, src[i * t.hLength], t.originalHLength);
        x.template write<T, T>(dst[i * t.hLength], zero,
                               x.inverse_deviation(x.variance(zero), detail::among(0.0f, rest...)), &gamma, nullptr);
    }
}

template <class T, bool = false, class... Rest, class = std::enable_if_t<SupportType<LayerNormTiling, Rest...>()>>
void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<T>& means, const LocalTensor<T>& variances,
               const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta,
               const Rest&... rest) {
    const LayerNormTiling t = detail::among(LayerNormTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    detail::layer_norm(bench, dst, means, variances, gamma, beta, detail::among(0.0f, rest...), t,
                       [&](long start) { return detail::row_of(bench, src[start], t.originalHLength); });
}
template <class U, class T, bool = false, const LayerNormConfig& config = LNCFG_NORM, class... Rest,
          class = std::enable_if_t<SupportType<LayerNormPara, Rest...>()>>
void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<float>& means, const LocalTensor<float>& spreads,
               const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon,
               const Rest&... rest) {
    const LayerNormPara p = detail::among(LayerNormPara(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    for (long i = 0; i < p.aLength; ++i) {
        const auto x = detail::row_of(bench, src[i * p.rLengthWithPadding], p.rLength);
        const detail::Floats mean = x.mean(), variance = x.variance(mean),
                             factor = x.inverse_deviation(variance, epsilon);
        if (!config.isOnlyOutput)
            bench.put(means, i, mean), bench.put(spreads, i, config.isOutputRstd ? factor : variance);
        x.write(dst[i * p.rLengthWithPadding], mean, factor, config.isNoGamma ? nullptr : &gamma,
                config.isNoBeta ? nullptr : &beta);
    }
}
template <class U, class T, bool = false, const NormalizeConfig& config = NLCFG_NORM, class... Rest>
tt::IfOptional<Rest...> Normalize(const LocalTensor<T>& dst, const LocalTensor<float>& factors,
                                  const LocalTensor<float>& means, const LocalTensor<float>& variances,
                                  const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,
                                  const Rest&... rest) {
    const NormalizePara p = detail::among(NormalizePara(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    for (long i = 0; i < p.aLength; ++i) {
        const auto x = detail::row_of(bench, src[i * p.rLengthWithPadding], p.rLength);
        const detail::Floats mean = bench.get(0, means, i),
                             factor = x.inverse_deviation(bench.get(1, variances, i), detail::among(0.0f, rest...));
        if (!config.isOnlyOutput) bench.put(factors, i, factor);
        x.write(dst[i * p.rLengthWithPadding], mean, factor, config.isNoGamma ? nullptr : &gamma,
                config.isNoBeta ? nullptr : &beta);
    }
}

// A layer norm of `alpha x + gx`.
template <class T, bool = false, bool = false>
void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& means, const LocalTensor<T>& variances,
              const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,
              const LocalTensor<T>& gamma, const LocalTensor<uint8_t>& scratch, tt::Same<T> alpha, tt::Same<T> epsilon,
              const DeepNormTiling& t) {
    const detail::Bench bench(detail::Scratch::of(scratch));
    detail::layer_norm(bench, dst, means, variances, gamma, beta, epsilon, t, [&](long start) {
        return detail::Normalised{bench, t.originalHLength, [&, start](long first, long count) {
                                      const detail::Floats x = bench.row(0, count);
                                      return x.mul(bench.read(0, src, start + first, count), alpha),
                                             x.add(x, bench.read(1, gx, start + first, count));
                                  }};
    });
}
template <class T, bool = false, bool = false>
void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& means, const LocalTensor<T>& variances,
              const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,
              const LocalTensor<T>& gamma, tt::Same<T> alpha, tt::Same<T> epsilon, const DeepNormTiling& t) {
    DeepNorm(dst, means, variances, src, gx, beta, gamma, {}, alpha, epsilon, t);
}

// Each group of channels is one set of values, and each channel has its own `gamma` and `beta`.
template <class T, bool = false, class... Rest>
tt::IfOptional<Rest...> GroupNorm(const LocalTensor<T>& dst, const LocalTensor<T>& means,
                                  const LocalTensor<T>& variances, const LocalTensor<T>& src,
                                  const LocalTensor<T>& gamma, const LocalTensor<T>& beta, const Rest&... rest) {
    using detail::Floats;
    const GroupNormTiling t = detail::among(GroupNormTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    for (long group = 0; group < long(t.n) * t.g; ++group) {
        const auto start = [&](long channel) { return (group * t.d + channel) * t.hwAlignSize; };
        const auto average = [&](long index, auto statistic) {
            const Floats total = bench.number(index).fill(0);
            for (long i = 0; i < t.d; ++i) total.add(total, statistic(detail::row_of(bench, src[start(i)], t.hw)));
            return total.mul(total, 1.0f / t.d);
        };
        const Floats mean = average(4, [](const auto& channel) { return channel.mean(); });
        const Floats variance = average(5, [&](const auto& channel) { return channel.variance(mean); });
        bench.put(means, group, mean), bench.put(variances, group, variance);
        const Floats factor = detail::row_of(bench, src, 0).inverse_deviation(variance, detail::among(0.0f, rest...));
        for (long i = 0; i < t.d; ++i) {
            const long channel = group % t.g * t.d + i;
            const Floats scale = bench.get(0, gamma, channel), shift = bench.get(1, beta, channel);
            bench.each(t.hw, [&](long first, long count) {
                const Floats x = bench.row(0, count);
                x.mul(x.sub(bench.read(0, src, start(i) + first, count), mean), factor);
                x.add(x.mul(x, scale), shift).template write<T>(dst[start(i) + first].at());
            });
        }
    }
}

// Each column is one set of values, and each row has its own `gamma` and `beta`.
template <class T, bool = false, bool = false, class... Rest>
tt::IfOptional<Rest...> BatchNorm(const LocalTensor<T>& dst, const LocalTensor<T>& means,
                                  const LocalTensor<T>& variances, const LocalTensor<T>& src,
                                  const LocalTensor<T>& gamma, const LocalTensor<T>& beta, const Rest&... rest) {
    using detail::Floats;
    const BatchNormTiling t = detail::among(BatchNormTiling(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    const long rows = t.originalBLength;
    bench.each(t.meanVarSize, [&](long first, long count) {
        const Floats x = bench.row(0, count), mean = bench.row(1, count).fill(0), spread = bench.row(2, count).fill(0);
        const auto read = [&](long row) { return bench.read(0, src, row * t.meanVarSize + first, count); };
        for (long i = 0; i < rows; ++i) mean.add(mean, read(i));
        mean.mul(mean, 1.0f / rows).template write<T>(means[first].at());
        for (long i = 0; i < rows; ++i) x.sub(read(i), mean), spread.add(spread, x.mul(x, x));
        spread.mul(spread, 1.0f / rows).template write<T>(variances[first].at());
        spread.sqrt(spread.add(spread, detail::among(0.0f, rest...)));
        for (long i = 0; i < rows; ++i) {
            const Floats scale = bench.get(0, gamma, i), shift = bench.get(1, beta, i);
            x.div(x.sub(read(i), mean), spread);
            x.add(x.mul(x, scale), shift).template write<T>(dst[i * t.meanVarSize + first].at());
        }
    });
}
}  // namespace AscendC
