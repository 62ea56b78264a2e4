// Calls that work on each element. Each has a form by count and a form by repeats under a mask.
#pragma once
#include "tiletime/basic/tensor.h"

namespace AscendC {
TILETIME_PARAMETERS(UnaryRepeatParams, uint16_t dstBlkStride = 1, srcBlkStride = 1;
                    uint8_t dstRepStride = 8, srcRepStride = 8; bool halfBlock, repeatStrideMode, strideSizeMode;
                    uint32_t blockNumber = 8);
TILETIME_PARAMETERS(BinaryRepeatParams, uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1,
                    dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
                    bool repeatStrideMode, strideSizeMode; uint32_t blockNumber = 8);
TILETIME_PARAMETERS(CopyRepeatParams, uint16_t dstStride, srcStride, dstRepeatSize = 8, srcRepeatSize = 8);

namespace detail {
using tt::vec::counted;
using tt::vec::Mask;
using tt::vec::repeated;
using tt::vec::Strided;
inline Strided dst_of(tt::At at, const UnaryRepeatParams& p) { return {at, p.dstBlkStride, p.dstRepStride}; }
inline Strided src_of(tt::At at, const UnaryRepeatParams& p) { return {at, p.srcBlkStride, p.srcRepStride}; }
inline Strided dst_of(tt::At at, const BinaryRepeatParams& p) { return {at, p.dstBlkStride, p.dstRepStride}; }
inline Strided src_of(tt::At at, const BinaryRepeatParams& p) { return {at, p.src0BlkStride, p.src0RepStride}; }
inline Strided other_of(tt::At at, const BinaryRepeatParams& p) { return {at, p.src1BlkStride, p.src1RepStride}; }
}  // namespace detail

inline void SetMaskCount() { tt::mode::counts = true; }
inline void SetMaskNorm() { tt::mode::counts = false; }
inline void ResetMask() { tt::mode::mask_low = tt::mode::mask_high = FULL_MASK; }
template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
    tt::mode::mask_high = high, tt::mode::mask_low = low;
}
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) {
    mode == MaskMode::COUNTER ? SetVectorMask<T>(0, length)
                              : SetVectorMask<T>(tt::low_bits(length - 64), tt::low_bits(length));
}

#define TILETIME_UNARY(Name, Op)                                                                              \
    template <class T, const auto&... config>                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) {                          \
        tt::vec::unary<T>(tt::VectorUnaryOp::Op, detail::counted(count), dst.at(), src.at());                 \
    }                                                                                                         \
    template <class T, bool isSetMask = true>                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, detail::Mask mask, uint8_t repeats,       \
              const UnaryRepeatParams& p) {                                                                   \
        tt::vec::unary<T>(tt::VectorUnaryOp::Op, detail::repeated<isSetMask>(mask, repeats, 256 / sizeof(T)), \
                          detail::dst_of(dst.at(), p), detail::src_of(src.at(), p));                          \
    }
TILETIME_UNARY(Abs, Vabs)
TILETIME_UNARY(Exp, Vexp)
TILETIME_UNARY(Ln, Vln)
TILETIME_UNARY(Not, Vnot)
TILETIME_UNARY(Reciprocal, Vrec)
TILETIME_UNARY(Relu, Vrelu)
TILETIME_UNARY(Rsqrt, Vrsqrt)
TILETIME_UNARY(Sqrt, Vsqrt)
#undef TILETIME_UNARY

#define TILETIME_BINARY(Name, Op)                                                                                \
    template <class T, const auto&... config>                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t count) {      \
        tt::vec::binary<T>(tt::VectorBinaryOp::Op, detail::counted(count), dst.at(), a.at(), b.at());            \
    }                                                                                                            \
    template <class T, bool isSetMask = true>                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, detail::Mask mask,    \
              uint8_t repeats, const BinaryRepeatParams& p) {                                                    \
        tt::vec::binary<T>(tt::VectorBinaryOp::Op, detail::repeated<isSetMask>(mask, repeats, 256 / sizeof(T)),  \
                           detail::dst_of(dst.at(), p), detail::src_of(a.at(), p), detail::other_of(b.at(), p)); \
    }
TILETIME_BINARY(Add, Vadd)
TILETIME_BINARY(AddRelu, Vaddrelu)
TILETIME_BINARY(And, Vand)
TILETIME_BINARY(Div, Vdiv)
TILETIME_BINARY(FusedMulAdd, Vmadd)
TILETIME_BINARY(FusedMulAddRelu, Vmaddrelu)
TILETIME_BINARY(Max, Vmax)
TILETIME_BINARY(Min, Vmin)
TILETIME_BINARY(Mul, Vmul)
TILETIME_BINARY(MulAddRelu, Vmaddrelu)
TILETIME_BINARY(Or, Vor)
TILETIME_BINARY(Sub, Vsub)
TILETIME_BINARY(SubRelu, Vsubrelu)
#undef TILETIME_BINARY

#define TILETIME_SCALAR(Name, Op)                                                                                   \
    template <class T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, tt::Same<T> value, int32_t count) {             \
        tt::vec::scalar(tt::VectorScalarOp::Op, isSetMask ? detail::counted(count) : tt::vec::current(1), dst.at(), \
                        src.at(), value);                                                                           \
    }                                                                                                               \
    template <class T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, tt::Same<T> value, detail::Mask mask,           \
              uint8_t repeats, const UnaryRepeatParams& p) {                                                        \
        tt::vec::scalar(tt::VectorScalarOp::Op, detail::repeated<isSetMask>(mask, repeats, 256 / sizeof(T)),        \
                        detail::dst_of(dst.at(), p), detail::src_of(src.at(), p), value);                           \
    }
TILETIME_SCALAR(Adds, Vadds)
TILETIME_SCALAR(LeakyRelu, Vlrelu)
TILETIME_SCALAR(Maxs, Vmaxs)
TILETIME_SCALAR(Mins, Vmins)
TILETIME_SCALAR(Muls, Vmuls)
TILETIME_SCALAR(ShiftLeft, Vshl)
TILETIME_SCALAR(ShiftRight, Vshr)
#undef TILETIME_SCALAR

template <class T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, tt::Same<T> value, detail::Mask mask,
                uint8_t repeats, const UnaryRepeatParams& p, bool rounds) {
    if (rounds) __tt_refuse("`ShiftRight` with `roundEn`");
    ShiftRight<T, isSetMask>(dst, src, value, mask, repeats, p);
}

template <class T, class U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tt::Same<U> value, int32_t count) {
    tt::vec::scalar(tt::VectorScalarOp::Vaxpy, detail::counted(count), dst.at(),
                    {src.at(), 1, 8 * sizeof(U) / sizeof(T)}, value, sizeof(T) > sizeof(U));
}
template <class T, class U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tt::Same<U> value, detail::Mask mask, uint8_t repeats,
          const UnaryRepeatParams& p) {
    tt::vec::scalar(tt::VectorScalarOp::Vaxpy, detail::repeated<isSetMask>(mask, repeats, 256 / sizeof(T)),
                    detail::dst_of(dst.at(), p), detail::src_of(src.at(), p), value, sizeof(T) > sizeof(U));
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, tt::Same<T> value, int32_t count) {
    tt::vec::duplicate(detail::counted(count), dst.at(), value);
}
template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, tt::Same<T> value, detail::Mask mask, uint8_t repeats, uint16_t blockStride,
               uint8_t repeatStride) {
    tt::vec::duplicate(detail::repeated<isSetMask>(mask, repeats, 256 / sizeof(T)),
                       {dst.at(), blockStride, repeatStride}, value);
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, detail::counted(count), dst.at(), src.at());
}
template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, detail::Mask mask, uint8_t repeats,
          const CopyRepeatParams& p) {
    if (isSetMask) tt::vec::set_mask(mask);
    tt::vec::copy_repeats<T>(repeats, {dst.at(), p.dstStride, p.dstRepeatSize},
                             {src.at(), p.srcStride, p.srcRepeatSize});
}

}  // namespace AscendC
