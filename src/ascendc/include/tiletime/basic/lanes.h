// Calls that only the 950 has. Each is a SIMD function that takes one register of each source in a turn.
#pragma once
#include "tiletime/basic/vector.h"
#include "tiletime/registers.h"

namespace AscendC {
struct BinaryDefaultType;
// Which of two tensors stands for its first element.
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;

namespace detail {
// A source is a tensor, the first element of one, or a scalar.
struct Single : tt::At {};
template <class T>
void fetch(tt::Vector<T>& into, tt::At from, long bytes, const tt::Predicate& mask) {
    tt::simd<T>("vld", mask, into, from + bytes);
}
template <class T>
void fetch(tt::Vector<T>& into, const tt::Vector<T>& held, long, const tt::Predicate&) {
    into = held;
}
// What is the same in every turn is read once, before the first store can overwrite it.
template <class T, class Source>
auto hold(Source source) {
    if constexpr (std::is_same_v<Source, tt::At>) {
        return source;
    } else {
        tt::Vector<T> held;
        if constexpr (std::is_same_v<Source, Single>) {
            tt::simd<T>("vld.brc", {}, held, source.pointer);
        } else {
            tt::simd<T>("vdup", {}, held, tt::to_bits(T(source)));
        }
        return held;
    }
}
template <class T, bool is_single, class Source>
auto source_of(const Source& source) {
    if constexpr (std::is_convertible_v<Source, T>) {
        return T(source);
    } else {
        return std::conditional_t<is_single, Single, tt::At>{source.at()};
    }
}
template <class Source>
tt::At touched(const Source& source) {
    if constexpr (std::is_base_of_v<tt::At, Source>) return source;
    return {};
}

template <class T, class Step>
__simd_vf__ void each_register(uint32_t count, Step step) {
    for (long bytes = 0; count > 0; bytes += VECTOR_REG_WIDTH) step(bytes, tt::next_lanes<T>(count));
}
// Calls `step(result, a, b, bytes, mask)` for each register of two sources, and stores the result.
template <class T, class A, class B, class Step>
void by_registers(tt::At dst, A a, B b, long count, Step step) {
    TILETIME_LACKS(!tt::is_950 && sizeof(T), "this call on the 910B, which has no instruction for it,");
    tt::touch(tt::Pipe::V, dst, touched(a), touched(b));
    uint32_t left = counted(count).count;
    __VEC_SCOPE__ {
        const auto first = hold<T>(a);
        const auto second = hold<T>(b);
        for (long bytes = 0; left > 0; bytes += VECTOR_REG_WIDTH) {
            const tt::Predicate mask = tt::next_lanes<T>(left);
            tt::Vector<T> result, x, y;
            fetch(x, first, bytes, mask), fetch(y, second, bytes, mask);
            step(result, x, y, bytes, mask);
            tt::simd<T>("vst", mask, dst + bytes, result);
        }
    }
}
}  // namespace detail

#define TILETIME_STEP(...) \
    [=](auto& r, auto& x, auto& y, long bytes, const tt::Predicate& mask) { tt::simd<T>(__VA_ARGS__); }
#define TILETIME_BINARY(Name, op)                                                                            \
    template <class T, class U>                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<U>& b, uint32_t count) { \
        detail::by_registers<T>(dst.at(), a.at(), b.at(), count, TILETIME_STEP(op, mask, r, x, y));          \
    }
TILETIME_BINARY(AbsSub, "vabsdif")
TILETIME_BINARY(FusedAbsSub, "vabsdif")
TILETIME_BINARY(ExpSub, "vexpdif")
TILETIME_BINARY(FusedExpSub, "vexpdif")
TILETIME_BINARY(Prelu, "vprelu")
TILETIME_BINARY(ShiftLeft, "vshl")
TILETIME_BINARY(ShiftRight, "vshr")
TILETIME_BINARY(BitwiseAnd, "vand")
TILETIME_BINARY(BitwiseOr, "vor")
TILETIME_BINARY(BitwiseXor, "vxor")
#undef TILETIME_BINARY

// Either side may be the scalar. The forms with a tensor and then a number are in vector.h.
#define TILETIME_SCALAR(Name, op, is_wanted)                                                                          \
    template <class = BinaryDefaultType, bool = true, const BinaryConfig& config = DEFAULT_BINARY_CONFIG, class T,    \
              class A, class B, class = std::enable_if_t<bool(is_wanted)>>                                            \
    void Name(const LocalTensor<T>& dst, const A& a, const B& b, int32_t count) {                                     \
        constexpr int single =                                                                                        \
            std::is_convertible_v<A, T> || std::is_convertible_v<B, T> ? -1 : config.scalarTensorIndex;               \
        detail::by_registers<T>(dst.at(), detail::source_of<T, single == 0>(a), detail::source_of<T, single == 1>(b), \
                                count, TILETIME_STEP(op, mask, r, x, y));                                             \
    }
TILETIME_SCALAR(Subs, "vsub", sizeof(T))
TILETIME_SCALAR(Divs, "vdiv", sizeof(T))
TILETIME_SCALAR(Ands, "vand", sizeof(T))
TILETIME_SCALAR(Ors, "vor", sizeof(T))
TILETIME_SCALAR(Adds, "vadd", std::is_class_v<B>)
TILETIME_SCALAR(Muls, "vmul", std::is_class_v<B>)
TILETIME_SCALAR(Maxs, "vmax", std::is_class_v<B>)
TILETIME_SCALAR(Mins, "vmin", std::is_class_v<B>)
#undef TILETIME_SCALAR

template <class T>
void Neg(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    detail::by_registers<T>(dst.at(), src.at(), T(), count, TILETIME_STEP("vneg", mask, r, x));
}
template <class T>
void BitwiseNot(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    Not(dst, src, count);
}
template <class T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) {
    detail::by_registers<T>(dst.at(), detail::Single{src.at()}, T(), count, TILETIME_STEP("vmov", mask, r, x));
}
template <class T>
void Mull(const LocalTensor<T>& low, const LocalTensor<T>& high, const LocalTensor<T>& a, const LocalTensor<T>& b,
          uint32_t count) {
    detail::by_registers<T>(low.at(), a.at(), b.at(), count, TILETIME_STEP("vmull", mask, r, x, x, y));
    detail::by_registers<T>(high.at(), a.at(), b.at(), count, TILETIME_STEP("vmull", mask, x, r, x, y));
}
#undef TILETIME_STEP

#define TILETIME_LOGICAL(Name, op)                                                                                     \
    template <const auto&... config, class T>                                                                          \
    void Name(const LocalTensor<bool>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, uint32_t count) {        \
        TILETIME_LACKS((!std::is_same_v<T, bool>), "`" #Name "` of other types than bool");                            \
        detail::by_registers<uint8_t>(                                                                                 \
            dst.at(), a.at(), b.at(), count,                                                                           \
            [](auto& r, auto& x, auto& y, long, const tt::Predicate& mask) { tt::simd<uint8_t>(op, mask, r, x, y); }); \
    }
TILETIME_LOGICAL(LogicalAnd, "vand")
TILETIME_LOGICAL(LogicalOr, "vor")
TILETIME_LOGICAL(LogicalXor, "vxor")
#undef TILETIME_LOGICAL

// Each result takes `count / 2` elements of each source in turn.
template <class T>
void Interleave(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& a,
                const LocalTensor<T>& b, int32_t count) {
    for (const long part : {0, 1}) {
        const tt::At to = (part ? second : first).at(), x = a[part * count / 2].at(), y = b[part * count / 2].at();
        tt::touch(tt::Pipe::V, to, x, y);
        detail::each_register<T>(count, [=](long bytes, const tt::Predicate& mask) {
            tt::Vector<T> low, high;
            tt::simd<T>("vld.unaligned", {}, low, x + bytes / 2), tt::simd<T>("vld.unaligned", {}, high, y + bytes / 2);
            tt::simd<T>("vintlv", {}, low, high, low, high), tt::simd<T>("vst", mask, to + bytes, low);
        });
    }
}
template <class T>
void DeInterleave(const LocalTensor<T>& even, const LocalTensor<T>& odd, const LocalTensor<T>& src, int32_t count) {
    const tt::At first = even.at(), second = odd.at(), from = src.at();
    tt::touch(tt::Pipe::V, {first.pointer, first.alias | second.alias}, from);
    detail::each_register<T>(count / 2, [=](long bytes, const tt::Predicate& mask) {
        tt::Vector<T> x, y;
        tt::simd<T>("vld.dintlv", {}, x, y, from + 2 * bytes);
        tt::simd<T>("vst.unaligned", mask, first + bytes, x), tt::simd<T>("vst.unaligned", mask, second + bytes, y);
    });
}
template <class T>
void DeInterleave(const LocalTensor<T>& even, const LocalTensor<T>& odd, const LocalTensor<T>& a,
                  const LocalTensor<T>& b, int32_t count) {
    DeInterleave(even, odd, a, count), DeInterleave(even[count / 2], odd[count / 2], b, count);
}

// The offsets count bytes from `start`.
template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t start,
             uint32_t count) {
    TILETIME_LACKS(!tt::is_950 || (sizeof(T) != 2 && sizeof(T) != 4), "`Scatter` of this type, or on the 910B,");
    const tt::At to = dst.at() + start, from = src.at(), places = offsets.at();
    tt::touch(tt::Pipe::V, to, from, places);
    detail::each_register<T>(count, [=](long bytes, const tt::Predicate& mask) {
        tt::Vector<T> values, indices, high;
        tt::simd<T>("vld", mask, values, from + bytes);
        tt::simd<uint32_t>("vld", {}, indices, places + bytes * 4 / sizeof(T));
        tt::simd<uint32_t>("vshr", {}, indices, indices, long(sizeof(T) / 2));
        if constexpr (sizeof(T) == 2) {
            tt::simd<uint32_t>("vld", {}, high, places + (2 * bytes + VECTOR_REG_WIDTH));
            tt::simd<uint32_t>("vshr", {}, high, high, 1l), tt::simd<T>("vdintlv", {}, indices, high, indices, high);
        }
        tt::simd<T>("vst.scatter", mask, to, values, indices);
    });
}
}  // namespace AscendC
