// Welford's running means and sums of squares, for each column and then for all.
#pragma once
#include "tiletime/advanced/norms.h"

namespace AscendC {
struct WelfordUpdateConfig {
    bool isInplace = false;
};
struct WelfordFinalizeConfig {
    bool isCorrection = false;
};
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};
template <class T, class U, bool = false, const auto&... config, class... Rest>
tt::IfOptional<Rest...> WelfordUpdate(const LocalTensor<U>& means, const LocalTensor<U>& squares,
                                      const LocalTensor<U>& oldMeans, const LocalTensor<U>& oldSquares,
                                      const LocalTensor<T>& src, const Rest&... rest) {
    const WelfordUpdateParam p = detail::among(WelfordUpdateParam(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    bench.each(p.abComputeLength, [&](long first, long count) {
        const auto part = [&](const LocalTensor<U>& all) { return detail::Floats{all[first].at(), count}; };
        const detail::Floats x = bench.read(0, src, first, count), step = bench.row(1, count),
                             rest = bench.row(2, count);
        step.sub(x, part(oldMeans));
        part(means).add(part(oldMeans), rest.mul(step, p.nRec));
        part(squares).add(part(oldSquares), rest.mul(rest.sub(x, part(means)), step));
    });
    // The columns that take no part are carried over.
    for (long i = p.abComputeLength; means.at().pointer != oldMeans.at().pointer && i < p.abLength; ++i) {
        bench.put(means, i, bench.get(0, oldMeans, i)), bench.put(squares, i, bench.get(0, oldSquares, i));
    }
}
template <bool = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG, class... Rest>
tt::IfOptional<Rest...> WelfordFinalize(const LocalTensor<float>& mean, const LocalTensor<float>& variance,
                                        const LocalTensor<float>& means, const LocalTensor<float>& squares,
                                        const Rest&... rest) {
    const WelfordFinalizePara p = detail::among(WelfordFinalizePara(), rest...);
    constexpr bool has_counts = SupportType<LocalTensor<int32_t>, Rest...>();
    if (!has_counts && p.tailCountLength && p.tailCount != p.headCount)
        __tt_refuse("`WelfordFinalize` of columns with two counts");
    const detail::Bench bench(detail::scratch_among(rest...));
    const auto x = detail::row_of(bench, means, p.abLength).source;
    const auto weighted = [&](detail::Floats terms, long first) {
        const detail::Floats result = bench.row(0, terms.count);
        return has_counts ? result.mul(terms, bench.read(1, detail::among(LocalTensor<int32_t>(), rest...), first,
                                                         terms.count))
                          : result.mul(terms, p.rnLength);
    };
    const detail::Floats centre =
        bench.sum(0, p.abLength, [&](long first, long count) { return weighted(x(first, count), first); });
    centre.mul(centre, has_counts ? p.rRec : p.abRec / p.rnLength);
    const detail::Floats all = bench.sum(1, p.abLength, [&](long first, long count) {
        const detail::Floats gap = bench.row(0, count).sub(x(first, count), centre);
        return gap.add(weighted(gap.mul(gap, gap), first), bench.read(1, squares, first, count));
    });
    bench.put(mean, 0, centre),
        bench.put(variance, 0, all.mul(all, config.isCorrection ? p.rRecWithCorrection : p.rRec));
}
}  // namespace AscendC
