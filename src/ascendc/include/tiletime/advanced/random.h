// The 950's generator of random numbers: Philox 4x32, of Salmon and others (2011).
#pragma once
#include "tiletime/advanced/scratch.h"
#include "tiletime/reg/arrange.h"
#include "tiletime/reg/memory.h"

#if TILETIME_ARCH == 3510
namespace AscendC {
using PhiloxKey = uint32_t[2];
using PhiloxCounter = uint32_t[4];
struct PhiloxRandomParams {
    uint32_t stride, row, column;
};

namespace detail {
// Each lane takes one counter, which gives four numbers.
template <int rounds, bool is_float>
__simd_vf__ void philox(__ubuf__ uint32_t* to, uint32_t key0, uint32_t key1, uint64_t low, uint64_t high,
                        uint32_t count) {
    using Words = Reg::RegTensor<uint32_t>;
    constexpr uint32_t LANES = VECTOR_REG_WIDTH / 4;
    Reg::MaskReg all = Reg::CreateMask<uint32_t>(), mask;
    Words lanes;
    Reg::Arange((Reg::RegTensor<int32_t>&)lanes, 0);
    for (uint32_t first = 0; first < count; first += 4 * LANES, low += LANES, high += low < LANES) {
        Words c[4], other, factor, hi[2], lo[2];
        // Where the lowest word wraps, the others are those of the next 2^32 counters.
        const uint64_t next_low = low + (1ul << 32), next_high = high + (next_low < low);
        const uint32_t words[] = {0, low >> 32, high, high >> 32},
                       next[] = {0, next_low >> 32, next_high, next_high >> 32};
        Reg::Adds(c[0], lanes, uint32_t(low), all);
        Reg::Compares<uint32_t, CMPMODE::LT>(mask, c[0], uint32_t(low), all);
#pragma unroll
        for (int i = 1; i < 4; ++i)
            Reg::Duplicate(c[i], words[i]), Reg::Duplicate(other, next[i]), Reg::Select(c[i], other, c[i], mask);
        for (uint32_t round = 0; round < rounds; ++round) {
            Reg::Duplicate(factor, 0xD2511F53), Reg::Mull(lo[1], hi[1], c[0], factor, all);
            Reg::Duplicate(factor, 0xCD9E8D57), Reg::Mull(lo[0], hi[0], c[2], factor, all);
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                Reg::Duplicate(other, i ? key1 + round * 0xBB67AE85 : key0 + round * 0x9E3779B9);
                Reg::Xor(other, other, hi[i], all), Reg::Xor(c[2 * i], other, c[2 * i + 1], all);
                c[2 * i + 1] = lo[i];
            }
        }
        Reg::Interleave(lo[0], hi[0], c[0], c[2]), Reg::Interleave(lo[1], hi[1], c[1], c[3]);
        Reg::Interleave(c[0], c[1], lo[0], lo[1]), Reg::Interleave(c[2], c[3], hi[0], hi[1]);
        uint32_t left = count - first;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if constexpr (is_float) {
                // The low bits become the fraction of a number from 1 to 2.
                auto& real = (Reg::RegTensor<float>&)c[i];
                Reg::Duplicate(other, 0x7FFFFF), Reg::And(c[i], c[i], other, all);
                Reg::Duplicate(other, 0x3F800000), Reg::Or(c[i], c[i], other, all), Reg::Adds(real, real, -1.0f, all);
            }
            mask = Reg::UpdateMask<uint32_t>(left);
            Reg::StoreAlign(to + first + i * LANES, c[i], mask);
        }
    }
}
}  // namespace detail

// A row starts `stride` numbers after the last one's start in the sequence, and right after it in `dst`.
template <uint16_t rounds = 7, class T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                  const PhiloxRandomParams& p) {
    static_assert(sizeof(T) == 4, "PhiloxRandom gives elements of 32 bits");
    if constexpr (tt::on_cube) return;
    detail::begin_call();
    const long rows = p.stride == p.column ? 1 : p.row, length = p.row * p.column / rows;
    if (rows > 1 && length % 8) __tt_refuse("`PhiloxRandom` into rows that are not whole blocks");
    tt::touch(tt::Pipe::V, dst.at());
    const uint64_t start = uint64_t(counter[1]) << 32 | counter[0], high = uint64_t(counter[3]) << 32 | counter[2];
    for (long i = 0; i < rows; ++i) {
        const uint64_t low = start + i * p.stride / 4;
        detail::philox<rounds, std::is_same_v<T, float>>((__ubuf__ uint32_t*)dst[i * length].GetPhyAddr(), key[0],
                                                         key[1], low, high + (low < start), length);
    }
}
template <uint16_t rounds = 7, class T>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter, uint16_t count) {
    PhiloxRandom<rounds>(dst, key, counter, {count, 1, count});
}
}  // namespace AscendC
#endif
