// High-level functions of each element.
#pragma once
#include "tiletime/advanced/scratch.h"

namespace AscendC {
TILETIME_ALGORITHMS(Atan, TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION)
TILETIME_ALGORITHMS(Cos, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
TILETIME_ALGORITHMS(Sin, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
TILETIME_ALGORITHMS(Erf, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
TILETIME_ALGORITHMS(Tanh, INTRINSIC, SUBSECTION_COMPENSATION)
TILETIME_ALGORITHMS(Power, INTRINSIC, DOUBLE_FLOAT_TECH)
constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };
struct FmodConfig {
    FmodAlgo algo = FmodAlgo::NORMAL;
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};

namespace detail {
template <class To, class From>
void call_library(long function, long count, tt::At dst, tt::At a, tt::At b = {}, tt::At c = {}) {
    begin_call();
    tt::vec::math<To, From>(function, count, dst, a, b, c);
    tt::drain(PIPE_V);
}
}  // namespace detail

// Whether the source may be overwritten, and the algorithm, change no value here.
#define TILETIME_SETTINGS class T, bool = false, const auto & ... config, class... Rest
#define TILETIME_UNARY(Name, Function)                                                                                \
    template <TILETIME_SETTINGS>                                                                                      \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {                            \
        detail::call_library<T, T>(tt::MathFunction::Function, detail::among<long>(src.GetSize(), rest...), dst.at(), \
                                   src.at());                                                                         \
    }
#define TILETIME_NAMESAKE(Name) TILETIME_UNARY(Name, Name)
// clang-format off
TILETIME_NAMESAKE(Acos) TILETIME_NAMESAKE(Acosh) TILETIME_NAMESAKE(Asin) TILETIME_NAMESAKE(Asinh)
TILETIME_NAMESAKE(Atan) TILETIME_NAMESAKE(Atanh) TILETIME_NAMESAKE(Ceil) TILETIME_NAMESAKE(Cos) TILETIME_NAMESAKE(Cosh)
TILETIME_NAMESAKE(Erf) TILETIME_NAMESAKE(Erfc) TILETIME_NAMESAKE(Floor) TILETIME_NAMESAKE(Lgamma) TILETIME_NAMESAKE(Log)
TILETIME_NAMESAKE(Log2) TILETIME_NAMESAKE(Log10) TILETIME_NAMESAKE(Rint) TILETIME_NAMESAKE(Sin) TILETIME_NAMESAKE(Sinh)
TILETIME_NAMESAKE(Tan) TILETIME_NAMESAKE(Tanh) TILETIME_NAMESAKE(Trunc) TILETIME_UNARY(Round, Rint)
#undef TILETIME_NAMESAKE
#undef TILETIME_UNARY
// clang-format on

#define TILETIME_BINARY(Name, Function)                                                                             \
    template <TILETIME_SETTINGS>                                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, const Rest&... rest) {   \
        detail::call_library<T, T>(tt::MathFunction::Function, detail::among<long>(a.GetSize(), rest...), dst.at(), \
                                   a.at(), b.at());                                                                 \
    }
                    TILETIME_BINARY(Fmod, Fmod) TILETIME_BINARY(Hypot, Hypot) TILETIME_BINARY(Power, Pow)
#undef TILETIME_BINARY
                        template <TILETIME_SETTINGS>
                        void Power(const LocalTensor<T>& dst, const LocalTensor<T>& base, tt::Same<T> exponent,
                                   const Rest&... rest) {
    const long count = detail::among<long>(base.GetSize(), rest...);
    Duplicate(dst, exponent, count), tt::drain(PIPE_V), Power(dst, base, dst, count);
}
template <TILETIME_SETTINGS>
void Power(const LocalTensor<T>& dst, tt::Same<T> base, const LocalTensor<T>& exponent, const Rest&... rest) {
    const long count = detail::among<long>(exponent.GetSize(), rest...);
    Duplicate(dst, base, count), tt::drain(PIPE_V), Power(dst, dst, exponent, count);
}
template <const auto&... config, class T, class... Rest>
tt::IfOptional<Rest...> Fma(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
                            const LocalTensor<T>& c, const Rest&... rest) {
    detail::call_library<T, T>(tt::MathFunction::Fma, detail::among<long>(a.GetSize(), rest...), dst.at(), a.at(),
                               b.at(), c.at());
}
template <const auto&... config, class T, class... Rest>
tt::IfOptional<Rest...> SinCos(const LocalTensor<T>& sines, const LocalTensor<T>& cosines, const LocalTensor<T>& src,
                               const Rest&... rest) {
    Sin(sines, src, rest...), Cos(cosines, src, rest...);
}
#define TILETIME_TEST(Name, Function)                                                                                 \
    template <const auto&... config, class T, class U, class... Rest>                                                 \
    tt::IfOptional<Rest...> Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, const Rest&... rest) {         \
        detail::call_library<T, U>(tt::MathFunction::Function, detail::among<long>(src.GetSize(), rest...), dst.at(), \
                                   src.at());                                                                         \
    }
TILETIME_TEST(IsFinite, Finite)
TILETIME_TEST(IsInf, Isinf)
TILETIME_TEST(IsNan, Isnan)
#undef TILETIME_TEST

// `Exp<T, false>` with a mask is the basic call, so this one takes no arguments but its own.
template <class T, uint8_t terms, bool = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    detail::call_library<T, T>(tt::MathFunction::Exp, count, dst.at(), src.at());
}
template <class T, uint8_t terms, bool = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, uint32_t count) {
    Exp<T, terms>(dst, src, count);
}

// These are steps on floats, from `x` and `y` through `a` and `b` to `r`.
#define TILETIME_STEPS(...) \
    [&](detail::Floats r, detail::Floats x, detail::Floats y, detail::Floats a, detail::Floats b) { __VA_ARGS__; }
#define TILETIME_COMPOSED(Name, ...)                                                                            \
    template <class T, bool = false, bool = false, class... Rest>                                               \
    tt::IfOptional<Rest...> Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {   \
        detail::map(dst, src, src, detail::scratch_among(rest...), detail::among<long>(src.GetSize(), rest...), \
                    TILETIME_STEPS(__VA_ARGS__));                                                               \
    }
TILETIME_COMPOSED(Frac, r.sub(x, a.round(x, tt::Rounding::TowardZero)))
TILETIME_COMPOSED(Sign, r.min(a.max(a.mul(a.mul(x, 0x1p100f), 0x1p100f), -1), 1))

#define TILETIME_CLAMP(Name, Basic)                                                                                 \
    template <class T, bool = false>                                                                                \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, tt::Same<T> bound, \
              uint32_t count) {                                                                                     \
        Basic(dst, src, bound, count);                                                                              \
    }                                                                                                               \
    template <class T, bool = false>                                                                                \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, tt::Same<T> bound, uint32_t count) {            \
        Basic(dst, src, bound, count);                                                                              \
    }
TILETIME_CLAMP(ClampMax, Mins)
TILETIME_CLAMP(ClampMin, Maxs)
#undef TILETIME_CLAMP
template <const auto&... config, class T, class Low, class High>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Low& low, const High& high, uint32_t count) {
    if constexpr (std::is_class_v<Low>) Max(dst, src, low, count);
    if constexpr (!std::is_class_v<Low>) Maxs(dst, src, low, count);
    if constexpr (std::is_class_v<High>) Min(dst, dst, high, count);
    if constexpr (!std::is_class_v<High>) Mins(dst, dst, high, count);
}

template <class T, class U, bool = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tt::Same<U> value, const LocalTensor<uint8_t>&,
          uint32_t count) {
    Axpy(dst, src, value, count);
}
template <class T, bool = false, class... Rest>
tt::IfOptional<Rest...> Xor(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
                            const Rest&... rest) {
    const long count = detail::among<long>(a.GetSize(), rest...);
    const detail::Scratch scratch = detail::scratch_among(rest...);
    for (long first = 0, stretch = scratch.bytes / sizeof(T); first < count; first += stretch) {
        const tt::vec::Lanes lanes = tt::vec::in_halves<T>({tt::least(stretch, count - first)});
        tt::vec::binary<uint16_t>(tt::VectorBinaryOp::Vand, lanes, scratch.at, a[first].at(), b[first].at()),
            tt::drain(PIPE_V);
        tt::vec::unary<uint16_t>(tt::VectorUnaryOp::Vnot, lanes, scratch.at, scratch.at);
        tt::vec::binary<uint16_t>(tt::VectorBinaryOp::Vor, lanes, dst[first].at(), a[first].at(), b[first].at()),
            tt::drain(PIPE_V);
        tt::vec::binary<uint16_t>(tt::VectorBinaryOp::Vand, lanes, dst[first].at(), dst[first].at(), scratch.at),
            tt::drain(PIPE_V);
    }
}
}  // namespace AscendC
