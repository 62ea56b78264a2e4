// The host's 16-bit floats.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace tiletime {
template <class T>
struct HostFloat {
    uint16_t val = 0;

    HostFloat() = default;
    template <class U, class = std::enable_if_t<std::is_convertible_v<U, float>>>
    HostFloat(U value) : val(__builtin_bit_cast(uint16_t, T(float(value)))) {}
    operator float() const { return __builtin_bit_cast(T, val); }
    HostFloat& operator+=(float other) { return *this = *this + other; }
    HostFloat& operator-=(float other) { return *this = *this - other; }
    HostFloat& operator*=(float other) { return *this = *this * other; }
    HostFloat& operator/=(float other) { return *this = *this / other; }
};

// An operation between two of them rounds its result.
#define TILETIME_ROUNDED(op)                                   \
    template <class T>                                         \
    HostFloat<T> operator op(HostFloat<T> a, HostFloat<T> b) { \
        return float(a) op float(b);                           \
    }
TILETIME_ROUNDED(+)
TILETIME_ROUNDED(-)
TILETIME_ROUNDED(*)
TILETIME_ROUNDED(/)
#undef TILETIME_ROUNDED
}  // namespace tiletime

namespace op {
using fp16_t = tiletime::HostFloat<half>;
using bfloat16 = tiletime::HostFloat<bfloat16_t>;
}  // namespace op
