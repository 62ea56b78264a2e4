// A core's mode registers, which an instruction takes as operands. Each is a variable of its own, so
// that the optimiser can follow it.
#pragma once
#include "tiletime/intrinsics.h"

namespace tiletime {
using namespace isa;

constexpr uint64_t low_bits(long count) { return count >= 64 ? ~0ul : count <= 0 ? 0 : (1ul << count) - 1; }
constexpr uint64_t field(uint64_t word, int first, int width) { return word >> first & low_bits(width); }

// Two loops around a copy of the 950, the inner one first.
struct Loops {
    long counts[2], src_strides[2], dst_strides[2];
};

namespace mode {
static bool counts;
static uint64_t mask_low, mask_high;
static long atomic, atomic_type;
static long pad_value;
static bool hf32, hf32_ties_away;
// Whether a conversion to 8-bit floats that saturates keeps a NaN, or makes it 0.
static bool keeps_nan;
// The bits of CTRL that have no variable above.
static uint64_t control;
// What a conversion from int32 to half multiplies by.
static float dequantisation;
// The loops of copies out of UB, into UB and into L1. Counts of 0 stand for none.
static Loops loops[3];
// The fixpipe's scale, its table of scales, and its batch: the matrices and the strides between them.
static long fixpipe_scale, fixpipe_scales, further_matrices, src_matrix_stride, dst_matrix_stride;
}  // namespace mode

constexpr uint64_t DEFAULT_CONTROL = 1ul << 60 | 1ul << 3;
constexpr int HF32_BIT = 46, HF32_TIES_BIT = 47, IEEE_BIT = 48, NAN_BIT = 50, INTEGERS_SATURATE_BIT = 53,
              COUNTER_BIT = 56, CASTS_WRAP_BIT = 59, CONTROL_DECIDES_BIT = 60;

inline uint64_t control() {
    return mode::control | uint64_t(mode::counts) << COUNTER_BIT | uint64_t(mode::hf32) << HF32_BIT |
           uint64_t(mode::hf32_ties_away) << HF32_TIES_BIT;
}
inline void set_control(uint64_t bits) {
    if (field(bits, INTEGERS_SATURATE_BIT, 1)) __tt_refuse("integer arithmetic that CTRL makes saturate");
    __tt_assume("floats overflow to infinity whatever CTRL says, but in a register's `Cast` that saturates");
    mode::counts = field(bits, COUNTER_BIT, 1), mode::keeps_nan = field(bits, NAN_BIT, 1);
    mode::hf32 = field(bits, HF32_BIT, 1), mode::hf32_ties_away = field(bits, HF32_TIES_BIT, 1);
    mode::control = bits & ~(1ul << COUNTER_BIT | 1ul << HF32_BIT | 1ul << HF32_TIES_BIT);
}

inline void reset_mask() {
    mode::counts = false;
    mode::mask_low = mode::mask_high = ~0ul;
}
inline void reset_modes() {
    reset_mask();
    mode::atomic = Reduce::None;
    mode::hf32 = mode::hf32_ties_away = false;
    mode::control = DEFAULT_CONTROL;
    mode::dequantisation = 1;
}
}  // namespace tiletime
