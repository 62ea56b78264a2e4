// High-level functions of each element, all computed in float.
#pragma once
#include "tiletime/advanced/scratch.h"

namespace AscendC {
namespace detail {
// `x / (1 + exp(a))`, in which `a` is overwritten.
inline void gate(Floats result, Floats x, Floats a) { result.div(x, a.add(a.exp(a), 1)); }
inline Floats gelu_exponent(Floats x, Floats a) {
    return a.mul(a.add(a.mul(a.mul(x, x), -0.0713548163f), -1.5957691216f), x);
}
// The sine of `x` plus `shift` half turns. Whole turns come off in three parts, so that they do so exactly.
inline void sine(Floats result, Floats x, Floats a, Floats b, float shift) {
    a.round(a.add(a.mul(x, 0.159154943f), shift / 2), tt::Rounding::NearestEven);
    a.add(a, -shift / 2);
    b.add(b.mul(a, -6.28125f), x);
    tt::vec::scalar(tt::VectorScalarOp::Vaxpy, {b.count}, b.at, a.at, -0.0019353071693f), b.done();
    tt::vec::scalar(tt::VectorScalarOp::Vaxpy, {b.count}, b.at, a.at, -1.0253132e-11f), b.done();
    // Past a quarter turn the sine falls as it rose.
    a.min(a.max(b, -1.570796327f), 1.570796327f);
    b.sub(a.add(a, a), b);
    a.add(a.mul(a.mul(a.add(a.mul(a.mul(b, b), 1.6059044e-10f), -2.5052108e-8f), b), b), 2.7557319e-6f);
    for (const float term : {-1.9841270e-4f, 8.3333333e-3f, -0.16666667f, 1.0f}) a.add(a.mul(a.mul(a, b), b), term);
    result.mul(a, b);
}
}  // namespace detail

#define TILETIME_STEPS(...) \
    [&](detail::Floats r, detail::Floats x, detail::Floats y, detail::Floats a, detail::Floats b) { __VA_ARGS__; }
#define TILETIME_UNARY(Name, ...)                                                                \
    template <class T, auto... settings, class... Rest>                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {       \
        const detail::Extras extras(src.GetSize(), rest...);                                     \
        detail::map(dst, src, src, extras.scratch(), extras.count, TILETIME_STEPS(__VA_ARGS__)); \
    }
TILETIME_UNARY(Sigmoid, detail::gate(r, b.fill(1), a.mul(x, -1)))
TILETIME_UNARY(Silu, detail::gate(r, x, a.mul(x, -1)))
TILETIME_UNARY(Gelu, detail::gate(r, x, detail::gelu_exponent(x, a)))
TILETIME_UNARY(FasterGelu, detail::gate(r, x, a.mul(x, -1.702f)))
TILETIME_UNARY(Tanh, a.exp(a.mul(a.min(a.max(x, -9), 9), 2)), b.add(a, 1), r.div(a.add(a, -1), b))
TILETIME_UNARY(Sinh, a.exp(a.add(x, -0.69314718f)), r.sub(a, b.div(b.fill(0.25f), a)))
TILETIME_UNARY(Cosh, a.exp(a.add(a.abs(x), -0.69314718f)), r.add(a, b.div(b.fill(0.25f), a)))
TILETIME_UNARY(Acosh, r.ln(a.add(a.sqrt(a.mul(a.add(x, 1), b.add(x, -1))), x)))
TILETIME_UNARY(Sin, detail::sine(r, x, a, b, 0))
TILETIME_UNARY(Cos, detail::sine(r, x, a, b, 0.5f))
TILETIME_UNARY(Log, r.ln(x))
TILETIME_UNARY(Log2, r.mul(a.ln(x), 1.44269504f))
TILETIME_UNARY(Log10, r.mul(a.ln(x), 0.43429448f))
TILETIME_UNARY(Ceil, r.round(x, tt::Rounding::Ceil))
TILETIME_UNARY(Floor, r.round(x, tt::Rounding::Floor))
TILETIME_UNARY(Rint, r.round(x, tt::Rounding::NearestEven))
TILETIME_UNARY(Round, r.round(x, tt::Rounding::NearestEven))
TILETIME_UNARY(Trunc, r.round(x, tt::Rounding::TowardZero))
TILETIME_UNARY(Frac, r.sub(x, a.round(x, tt::Rounding::TowardZero)))
TILETIME_UNARY(Sign, r.min(a.max(a.mul(a.mul(x, 0x1p100f), 0x1p100f), -1), 1))
// Formula 7.1.28 of Abramowitz and Stegun, which is within 3e-7, with the sign of the argument.
TILETIME_UNARY(Erf,
               b.polynomial(a.min(a.abs(x), 5), 0.0000430638f, 0.0002765672f, 0.0001520143f, 0.0092705272f,
                            0.0422820123f, 0.0705230784f, 1),
               b.mul(b, b), b.mul(b, b), b.mul(b, b), b.mul(b, b), b.div(a.add(b, -1), b),
               r.mul(b, a.min(a.max(a.mul(x, 0x1p100f), -1), 1)))
#undef TILETIME_UNARY

#define TILETIME_BINARY(Name, ...)                                                                    \
    template <class T, auto... settings, class... Rest>                                               \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& first, const LocalTensor<T>& second,   \
              const Rest&... rest) {                                                                  \
        const detail::Extras extras(first.GetSize(), rest...);                                        \
        detail::map(dst, first, second, extras.scratch(), extras.count, TILETIME_STEPS(__VA_ARGS__)); \
    }
TILETIME_BINARY(GeGLU, detail::gate(r, b.mul(x, y), detail::gelu_exponent(y, a)))
TILETIME_BINARY(ReGlu, r.mul(x, a.max(y, 0)))
#undef TILETIME_BINARY

template <class T, bool = false, class... Rest>
void SwiGLU(const LocalTensor<T>& dst, const LocalTensor<T>& first, const LocalTensor<T>& second, float beta,
            const Rest&... rest) {
    const detail::Extras extras(first.GetSize(), rest...);
    detail::map(dst, first, second, extras.scratch(), extras.count,
                TILETIME_STEPS(detail::gate(r, b.mul(x, y), a.mul(y, -beta))));
}
template <class T, bool = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, tt::Same<T> beta) {
    detail::map(dst, src, src, detail::Scratch::of(), count,
                TILETIME_STEPS(detail::gate(r, x, a.mul(x, -float(beta)))));
}
template <class T, uint8_t terms, bool = false, class... Rest>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {
    const detail::Extras extras(src.GetSize(), rest...);
    detail::map(dst, src, src, extras.scratch(), extras.count, TILETIME_STEPS(r.exp(x)));
}
#undef TILETIME_STEPS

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

template <class T, class U, bool = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tt::Same<U> value, const LocalTensor<uint8_t>&,
          uint32_t count) {
    Axpy(dst, src, value, count);
}
template <class T, bool = false, class... Rest>
void Xor(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, const Rest&... rest) {
    const detail::Extras extras(a.GetSize(), rest...);
    const detail::Scratch scratch = extras.scratch();
    for (long first = 0, stretch = scratch.bytes / sizeof(T); first < extras.count; first += stretch) {
        const tt::vec::Lanes lanes = tt::vec::in_halves<T>({tt::least(stretch, extras.count - first)});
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
