// Activations.
#pragma once
#include "tiletime/advanced/math.h"

namespace AscendC {
namespace detail {
// `x / (1 + exp(a))`, in which `a` is overwritten.
inline void gate(Floats result, Floats x, Floats a) { result.div(x, a.add(a.exp(a), 1)); }
inline Floats gelu_exponent(Floats x, Floats a) {
    return a.mul(a.add(a.mul(a.mul(x, x), -0.0713548163f), -1.5957691216f), x);
}

// `1 + exp(-beta x)`, in the tensors' own type and with no scratch memory.
template <class T>
void logistic_divisor(const LocalTensor<T>& dst, const LocalTensor<T>& src, float beta, long count) {
    begin_call();
    tt::vec::scalar<T>(tt::VectorScalarOp::Vmuls, {count}, dst.at(), src.at(), -beta), tt::drain(PIPE_V);
    tt::vec::unary<T>(tt::VectorUnaryOp::Vexp, {count}, dst.at(), dst.at()), tt::drain(PIPE_V);
    tt::vec::scalar<T>(tt::VectorScalarOp::Vadds, {count}, dst.at(), dst.at(), 1), tt::drain(PIPE_V);
}
}  // namespace detail

template <TILETIME_SETTINGS>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {
    const long count = detail::among<long>(src.GetSize(), rest...);
    detail::logistic_divisor(dst, src, 1, count);
    tt::vec::math<T, T>(tt::MathFunction::Rcp, count, dst.at(), dst.at()), tt::drain(PIPE_V);
}
template <class T, bool = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, tt::Same<T> beta) {
    if (dst.at().pointer == src.at().pointer && count > 0 && !tt::on_cube) {
        __tt_fault("illegal", "Silu or Swish overwrites its source in {} before it divides that",
                   "give the result a tensor of its own", dst.at().pointer);
    }
    detail::logistic_divisor(dst, src, beta, count);
    tt::vec::binary<T>(tt::VectorBinaryOp::Vdiv, {count}, dst.at(), src.at(), dst.at()), tt::drain(PIPE_V);
}
template <class T, bool = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    Swish(dst, src, count, 1);
}

TILETIME_COMPOSED(Gelu, detail::gate(r, x, detail::gelu_exponent(x, a)))
TILETIME_COMPOSED(FasterGelu, detail::gate(r, x, a.mul(x, -1.702f)))
// `x / 2 + |x| (1 / 2 - 0.1444 (min(0.7071 |x|, 1.769) - 1.769)^2)`.
TILETIME_COMPOSED(FasterGeluV2, a.add(a.min(a.mul(b.abs(x), 0.7071f), 1.769f), -1.769f),
                  a.add(a.mul(a.mul(a, a), -0.1444f), 0.5f), a.mul(a, b), r.add(a, b.mul(x, 0.5f)))
#undef TILETIME_COMPOSED

#define TILETIME_GATED(Name, parameter, ...)                                                                           \
    template <class T, bool = false, class... Rest>                                                                    \
    tt::IfOptional<Rest...> Name(const LocalTensor<T>& dst, const LocalTensor<T>& first, const LocalTensor<T>& second, \
                                 parameter const Rest&... rest) {                                                      \
        detail::map(dst, first, second, detail::scratch_among(rest...), detail::among<long>(first.GetSize(), rest...), \
                    TILETIME_STEPS(__VA_ARGS__));                                                                      \
    }
#define TILETIME_BETA float beta,
TILETIME_GATED(GeGLU, , detail::gate(r, b.mul(x, y), detail::gelu_exponent(y, a)))
TILETIME_GATED(ReGlu, , r.mul(x, a.max(y, 0)))
TILETIME_GATED(SwiGLU, TILETIME_BETA, detail::gate(r, b.mul(x, y), a.mul(y, -beta)))
#undef TILETIME_BETA
#undef TILETIME_GATED
#undef TILETIME_STEPS
#undef TILETIME_SETTINGS
}  // namespace AscendC
