// Vector instructions that work through a register or a wider value which the simulator lacks. Those
// are kept past the end of UB, where no kernel has data.
#pragma once
#include "tiletime/vector.h"

namespace tiletime::vec {
constexpr long UB_BYTES = (is_950 ? 256 : 192) * 1024;
// The bit of the alias masks that stands for all scratch memory.
constexpr long SCRATCH_ID = 55;

inline At hidden(long offset) { return {__tt_registers() + offset, 1l << SCRATCH_ID}; }
// The comparison register, and room for two repeats.
inline At comparison() { return hidden(512); }
inline At interim(long index = 0) { return hidden(256 * index); }

inline void copy_comparison(At dst, At src) {
    drain(PIPE_V);
    unary<uint16_t>(VectorUnaryOp::Vcopy, {8}, dst, src);
    drain(PIPE_V);
}
template <class T>
T read_comparison() {
    if constexpr (on_cube) return {};
    order(Pipe::V, Pipe::S);
    const T value = load<T>({comparison().pointer});
    return order(Pipe::S, Pipe::V), value;
}
template <class T>
void compare_to_register(long relation, Lanes lanes, Strided a, Strided b) {
    drain(PIPE_V);
    if (sizeof(T) > 2) duplicate<uint16_t>({8}, comparison(), 0), drain(PIPE_V);
    compare<T>(relation, lanes, comparison(), a, b);
    drain(PIPE_V);
}
// Every repeat takes the same bits.
template <class T>
void select_alike(Lanes lanes, Strided dst, At bits, Strided a, Strided b) {
    each_repeat<T>(lanes, [&](Lanes one, long i) { select<T>(one, dst.from(i), bits, a.from(i), b.from(i)); });
}

// From int32 to half, times the mode register's scale.
inline void dequantise(Lanes lanes, Strided dst, Strided src) {
    each_repeat<float>(lanes, [&](Lanes one, long i) {
        drain(PIPE_V), convert<float, int32_t>(Rounding::NearestEven, one, interim(), src.from(i));
        drain(PIPE_V), scalar(VectorScalarOp::Vmuls, one, interim(), interim(), mode::dequantisation);
        drain(PIPE_V), convert<half, float>(Rounding::NearestEven, one, dst.from(i), interim());
    });
}
// An operation on two sources whose result has another type. Vmla widens its sources first, and a sum of
// int32 is rectified and dequantised.
template <class To, class From>
void fused(long op, Lanes lanes, Strided dst, Strided a, Strided b) {
    if constexpr (std::is_same_v<To, From>) return binary<To>(op, lanes, dst, a, b);
    each_repeat<std::conditional_t<(sizeof(To) > sizeof(From)), To, From>>(lanes, [&](Lanes one, long i) {
        const Strided result = interim();
        drain(PIPE_V);
        if constexpr (sizeof(To) > sizeof(From)) {
            convert<To, From>(Rounding::NearestEven, one, interim(0), a.from(i));
            convert<To, From>(Rounding::NearestEven, one, interim(1), b.from(i));
            drain(PIPE_V), binary<To>(op, one, dst.from(i), interim(0), interim(1));
        } else if constexpr (std::is_same_v<From, int32_t>) {
            binary<From>(VectorBinaryOp::Vadd, one, result, a.from(i), b.from(i)), drain(PIPE_V);
            scalar<From>(VectorScalarOp::Vmaxs, one, result, result, 0);
            dequantise(one, dst.from(i), result);
        } else if constexpr (!std::is_same_v<To, From>) {
            binary<From>(op, one, result, a.from(i), b.from(i)), drain(PIPE_V);
            if constexpr (std::is_integral_v<From>)
                convert<half, From>(Rounding::NearestEven, one, result, result), drain(PIPE_V);
            convert<To, std::conditional_t<std::is_integral_v<From>, half, From>>(Rounding::NearestEven, one,
                                                                                  dst.from(i), result);
        }
    });
}
}  // namespace tiletime::vec
