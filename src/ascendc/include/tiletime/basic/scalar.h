// The scalar unit's own calls: bits, conversions, atomics, its cache, and printing.
#pragma once
#include "tiletime/basic/tensor.h"

namespace AscendC {
inline void InitSocState() { tt::reset_modes(); }
inline void Trap() { __builtin_trap(); }
inline void GetArchVersion(uint32_t& version) { version = TILETIME_ARCH / 10; }
inline uint32_t GetRuntimeUBSize() { return TOTAL_UB_SIZE; }
// Values never depend on time here.
inline int64_t GetSystemCycle() {
    __tt_assume("`GetSystemCycle` gives 0; the results have the cycles");
    return 0;
}

template <int bit>
int64_t GetBitCount(uint64_t value) {
    return __builtin_popcountl(bit ? value : ~value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value) {
    return __builtin_ffsl(bit ? value : ~value) - 1;
}
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzl(value) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
    return value == 0 || value == -1 ? -1 : CountLeadingZero(value < 0 ? ~value : value) - 1;
}
#define ScalarGetCountOfValue GetBitCount
#define ScalarGetSFFValue GetSFFValue
#define ScalarCountLeadingZero CountLeadingZero

template <class T>
float ToFloat(T value) {
    return value;
}
inline bfloat16_t ToBfloat16(float value) { return value; }
inline bfloat16_t Cast(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
template <class T, class U, RoundMode mode>
U Cast(T value) {
    TILETIME_LACKS(!std::is_integral_v<U> && mode != RoundMode::CAST_NONE && mode != RoundMode::CAST_RINT,
                   "a scalar `Cast` to a float with this rounding");
    if (!std::is_integral_v<U> || mode == RoundMode::CAST_TRUNC) return value;
    return mode == RoundMode::CAST_FLOOR   ? __builtin_floorf(value)
           : mode == RoundMode::CAST_CEIL  ? __builtin_ceilf(value)
           : mode == RoundMode::CAST_ROUND ? __builtin_roundf(value)
                                           : __builtin_rintf(value);
}
template <class T, class U, RoundMode mode>
U ScalarCast(T value) {
    return Cast<T, U, mode>(value);
}

template <class T>
T ReadGmByPassDCache(const T* address) {
    return tt::load<T>(tt::at(address), tt::Caching::Bypass);
}
template <class T>
void WriteGmByPassDCache(T* address, tt::Same<T> value) {
    tt::store(tt::at(address), value, tt::Caching::Bypass);
}

#define TILETIME_ATOMIC(Name, Op)                                                                    \
    template <class T>                                                                               \
    T Name(T* address, tt::Same<T> value) {                                                          \
        return tt::from_bits<T>(                                                                     \
            __tt_simt_atomic(tt::AtomicOp::Op, tt::dtype_of<T>, long(address), tt::to_bits(value))); \
    }
TILETIME_ATOMIC(AtomicAdd, Add)
TILETIME_ATOMIC(AtomicMax, Max)
TILETIME_ATOMIC(AtomicMin, Min)
TILETIME_ATOMIC(AtomicExch, Exchange)
#undef TILETIME_ATOMIC
template <class T>
T AtomicCas(T* address, tt::Same<T> expected, tt::Same<T> value) {
    return tt::from_bits<T>(__tt_simt_atomic(tt::AtomicOp::Exchange, tt::dtype_of<T>, long(address), tt::to_bits(value),
                                             tt::to_bits(expected)));
}

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
template <class T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) {
    issue(lines == CacheLine::ENTIRE_DATA_CACHE ? tt::dcci{true} : tt::dcci{false, tensor.pointer});
}
// Hints that change no value, and whose effect on time is not modelled.
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}
template <class T>
void OOMCheckAddrRange(T*, uint64_t) {}

template <class... Values>
[[gnu::always_inline]] inline void PRINTF(const char* format, Values... values) {
    printf(format, values...);
}
template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t number, uint32_t count, const ShapeInfo& = {}) {
    using T = detail::Element<Tensor>;
    const long space = tensor.located().space;
    if (space != tt::Space::Gm && (space != tt::Space::Ub || tt::on_cube)) {
        if (tt::on_cube == (space != tt::Space::Ub))
            printf("DumpTensor %u: the scalar unit cannot read this memory", number);
        return;
    }
    tt::drain(PIPE_ALL);
    for (uint32_t i = 0; i < count; ++i) {
        const T value = tt::load<T>(tt::At{tensor[i].at().pointer}, tt::Caching::Bypass);
        std::is_integral_v<T> ? printf("DumpTensor %u: [%u] = %ld", number, i, long(value))
                              : printf("DumpTensor %u: [%u] = %f", number, i, float(value));
    }
}
template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t number, uint32_t offset, uint32_t count) {
    DumpTensor(tensor[offset], number, count);
}
}  // namespace AscendC
