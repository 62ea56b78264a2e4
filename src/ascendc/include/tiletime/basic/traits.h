// Small helpers for types and numbers, and layouts of shapes and strides.
#pragma once
#include <limits>
#include <tuple>
#include <utility>

namespace AscendC {
namespace tt = ::tiletime;

template <class T>
using PrimT = T;
template <class T, class U>
struct IsSameType : std::is_same<T, U> {};
template <bool condition, class T, class U>
struct Conditional : std::conditional<condition, T, U> {};
template <class T, class... Others>
constexpr bool SupportType() {
    return (std::is_same_v<T, Others> || ...);
}

namespace Std {
using namespace ::std;
template <class T, class... Others>
constexpr bool is_one_of_v = SupportType<T, Others...>();
template <class T, class... Others>
struct is_one_of : std::bool_constant<is_one_of_v<T, Others...>> {};
template <class T, class U>
using IsSame = is_same<T, U>;
template <size_t value>
using Int = std::integral_constant<size_t, value>;
template <class T, class U>
constexpr auto min(T a, U b) {
    return a < b ? a : b;
}
template <class T, class U>
constexpr auto max(T a, U b) {
    return a > b ? a : b;
}
template <class T, class U>
constexpr auto ceil_division(T a, U b) {
    return b == 0 ? 0 : (a + b - 1) / b;
}
template <class T, class U>
constexpr auto ceil_align(T a, U b) {
    return ceil_division(a, b) * b;
}
using ::abs;
using ::sqrt;
}  // namespace Std

template <class T>
struct SizeOfBits : std::integral_constant<uint32_t, tt::bits_of<T>> {};
// The last parameters make these two yield to a kernel's own.
template <class T, class... None>
constexpr std::enable_if_t<!std::is_class_v<T>, T> CeilAlign(T a, T b, None...) {
    return Std::ceil_align(a, b);
}
template <class T, class... None>
constexpr std::enable_if_t<!std::is_class_v<T>, T> CeilDiv(T a, T b, None...) {
    return Std::ceil_division(a, b);
}
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return Std::ceil_division(a, b); }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return Std::ceil_division(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

template <class From, class To>
constexpr To GetScalarBitcodeValue(From bits) {
    return tt::from_bits<To>(tt::to_bits(bits));
}
template <class T>
struct NumericLimits {
    static constexpr bool IS_NARROW = SupportType<T, half, bfloat16_t>();
    static constexpr T of(T wide, uint16_t as_half, uint16_t as_bfloat) {
        if constexpr (IS_NARROW) return __builtin_bit_cast(T, std::is_same_v<T, half> ? as_half : as_bfloat);
        return wide;
    }
    using Limits = std::numeric_limits<std::conditional_t<IS_NARROW, float, T>>;

    static constexpr T Max() { return of(Limits::max(), 0x7bff, 0x7f7f); }
    static constexpr T Lowest() { return of(Limits::lowest(), 0xfbff, 0xff7f); }
    static constexpr T Min() { return of(Limits::min(), 0x0400, 0x0080); }
    static constexpr T DeNormMin() { return of(Limits::denorm_min(), 1, 1); }
    static constexpr T Infinity() { return __builtin_inff(); }
    static constexpr T NegativeInfinity() { return -__builtin_inff(); }
    static constexpr T QuietNaN() { return __builtin_nanf(""); }
};

#define TILETIME_TUPLE(Name)                                     \
    template <class... Parts>                                    \
    using Name = std::tuple<Parts...>;                           \
    template <class... Parts>                                    \
    constexpr Name<Parts...> Make##Name(const Parts&... parts) { \
        return {parts...};                                       \
    }
TILETIME_TUPLE(Shape)
TILETIME_TUPLE(Stride)
TILETIME_TUPLE(Coord)
#undef TILETIME_TUPLE
template <class Extents, class Steps>
struct Layout {
    Extents shape;
    Steps stride;

    constexpr const Extents& GetShape() const { return shape; }
    constexpr const Steps& GetStride() const { return stride; }
    template <class... Indices>
    constexpr int64_t operator()(const Coord<Indices...>& at) const {
        return offset(at, std::index_sequence_for<Indices...>{});
    }

  private:
    template <class At, size_t... axes>
    constexpr int64_t offset(const At& at, std::index_sequence<axes...>) const {
        return (... + (int64_t(std::get<axes>(at)) * std::get<axes>(stride)));
    }
};
template <class Extents, class Steps>
constexpr Layout<Extents, Steps> MakeLayout(const Extents& shape, const Steps& stride) {
    return {shape, stride};
}
}  // namespace AscendC
