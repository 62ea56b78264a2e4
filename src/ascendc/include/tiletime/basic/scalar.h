// The scalar unit's own calls: CTRL, bits, conversions, atomics and its cache.
#pragma once
#include "tiletime/basic/tensor.h"

namespace AscendC {
inline void InitSocState() { tt::reset_modes(); }
inline void Trap() { __builtin_trap(); }
template <int count = 1>
void Nop() {
    __tt_work(count);
}
inline void GetArchVersion(uint32_t& version) { version = TILETIME_ARCH / 10; }
inline uint32_t GetRuntimeUBSize() { return TOTAL_UB_SIZE; }
inline int64_t GetSystemCycle() { return get_sys_cnt(); }

template <int8_t first, int8_t last>
int64_t GetCtrlSpr() {
    return tt::field(tt::control(), first, last - first + 1);
}
template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value) {
    constexpr uint64_t bits = tt::low_bits(last - first + 1) << first;
    tt::set_control((tt::control() & ~bits) | (uint64_t(value) << first & bits));
}
template <int8_t first, int8_t last>
void ResetCtrlSpr() {
    SetCtrlSpr<first, last>(tt::DEFAULT_CONTROL >> first);
}
// Each mode is its bit of CTRL, where only that of integers means saturation when it is set.
enum class SaturationMode : uint8_t {
    FLOAT = tt::IEEE_BIT,
    FLOAT8 = 50,
    INT = tt::INTEGERS_SATURATE_BIT,
    CAST = tt::CASTS_WRAP_BIT
};
template <SaturationMode mode>
void SetSaturationFlag(bool saturates) {
    SetCtrlSpr<int8_t(mode), int8_t(mode)>(saturates == (mode == SaturationMode::INT));
}
template <SaturationMode mode>
bool GetSaturationFlag() {
    return GetCtrlSpr<int8_t(mode), int8_t(mode)>() == (mode == SaturationMode::INT);
}
struct AscendCUtils {
    static void SetOverflow(uint64_t isIeee) { SetCtrlSpr<tt::IEEE_BIT, tt::IEEE_BIT>(isIeee); }
    template <class T>
    static void SetMask(uint64_t high, uint64_t low) {
        set_vector_mask(high, low);
    }
    template <class T>
    static void SetMask(int32_t length) {
        set_vector_mask(tt::low_bits(length - 64), tt::low_bits(length));
    }
    static void ResetMask() { set_vector_mask(FULL_MASK, FULL_MASK); }
    static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
    static constexpr int32_t GetC0Count(int32_t bytes) { return ONE_BLK_SIZE / bytes; }
};

template <int bit>
int64_t GetBitCount(uint64_t value) {
    return bcnt1(bit ? value : ~value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value) {
    return sff1(bit ? value : ~value);
}
inline int64_t CountLeadingZero(uint64_t value) { return clz(value); }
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
    if constexpr (mode == RoundMode::CAST_ODD) {
        // An inexact result is whichever neighbour is odd.
        const U near = value;
        const long bits = tt::to_bits(near), below = bits - (__builtin_fabsf(near) > __builtin_fabsf(value));
        return T(near) == value || value != value ? near : tt::from_bits<U>(below | 1);
    }
    TILETIME_LACKS(!std::is_integral_v<U> && mode > RoundMode::CAST_RINT && mode != RoundMode::CAST_ODD,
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
    dcci(tensor.GetPhyAddr(), uint64_t(lines));
}
// The cache holds nothing of UB here.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_UB>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}
// Hints that change no value, and whose effect on time is not modelled.
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}
inline void PrintTimeStamp(uint32_t) {}
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
template <class T>
void OOMCheckAddrRange(T*, uint64_t) {}

}  // namespace AscendC
