// The compiler's intrinsics for the scalar unit: the launch, bits, mode registers and the data cache.
#pragma once
#include "tiletime/cce/sync.h"

// Some libraries declare this again with a narrower result, so it is a template, and theirs is defined too.
template <class = void>
int64_t get_block_idx() {
    return __tt_builtin(tiletime::Builtin::Block);
}
#ifdef __NPU_ARCH__
namespace tiletime {
inline uint32_t redeclared_block_idx() __asm__("_Z13get_block_idxv");
[[gnu::used]] inline uint32_t redeclared_block_idx() { return get_block_idx(); }
}  // namespace tiletime
#endif
inline int64_t get_block_num() { return __tt_builtin(tiletime::Builtin::Blocks); }
inline int64_t get_subblockid() { return tiletime::on_cube ? 0 : __tt_builtin(tiletime::Builtin::SubBlock); }
inline int64_t get_subblockdim() { return tiletime::on_cube ? 1 : __tt_vectors(); }
inline uint64_t get_imm(uint64_t value) { return value; }
inline uint64_t sbitset0(uint64_t value, int bit) { return value & ~(1ul << bit); }
inline uint64_t sbitset1(uint64_t value, int bit) { return value | 1ul << bit; }
inline int64_t get_coreid() { return tiletime::vector_index(); }
inline int64_t bcnt1(uint64_t value) { return __builtin_popcountl(value); }
inline int64_t bcnt0(uint64_t value) { return bcnt1(~value); }
inline int64_t sff1(uint64_t value) { return __builtin_ffsl(value) - 1; }
inline int64_t sff0(uint64_t value) { return sff1(~value); }
inline int64_t clz(uint64_t value) { return value ? __builtin_clzl(value) : 64; }
// The instruction cache is not modelled.
inline void icache_preload(int64_t) {}
inline void preload(const void*, int64_t = 0) {}
inline int64_t get_icache_prl_st() { return 0; }

namespace cce {
using ::dim3;
using ::printf;
// Calls a SIMT function.
template <auto function, class... Arguments>
void async_invoke(dim3 threads, Arguments&&... arguments) {
    if constexpr (!tiletime::on_cube) __tt_simt_threads(threads.x, threads.y, threads.z), function(arguments...);
}
}  // namespace cce

inline void trap() { __builtin_trap(); }
// Values never depend on time here.
inline int64_t get_sys_cnt() {
    __tt_assume("the cycle counter reads 0; the results have the cycles");
    return 0;
}
#ifdef __NPU_ARCH__
extern "C" inline long clock() noexcept { return get_sys_cnt(); }
#endif
inline int64_t get_ctrl() { return tiletime::control(); }
inline void set_ctrl(uint64_t bits) { tiletime::set_control(bits); }

// A kernel has these without a header. Their last parameters make them yield to any other of their name.
template <class A, class B, class... None, class = std::enable_if_t<!std::is_class_v<A> && sizeof...(None) == 0>>
constexpr auto min(A a, B b, None...) {
    return b < a ? b : a;
}
template <class A, class B, class... None, class = std::enable_if_t<!std::is_class_v<A> && sizeof...(None) == 0>>
constexpr auto max(A a, B b, None...) {
    return a < b ? b : a;
}
template <class T, class... None>
constexpr auto abs(T value, None...) -> decltype(-value) {
    return value < 0 ? -value : value;
}
template <class T, class... None>
auto sqrt(T value, None...) -> std::enable_if_t<!std::is_class_v<T>, float> {
    return __builtin_sqrtf(value);
}

#define TILETIME_MODE(name, variable, value) \
    inline void set_atomic_##name() { tiletime::mode::variable = tiletime::value; }
TILETIME_MODE(none, atomic, Reduce::None)
TILETIME_MODE(add, atomic, Reduce::Add)
TILETIME_MODE(max, atomic, Reduce::Max)
TILETIME_MODE(min, atomic, Reduce::Min)
TILETIME_MODE(f32, atomic_type, DType::F32)
TILETIME_MODE(f16, atomic_type, DType::F16)
TILETIME_MODE(bf16, atomic_type, DType::Bf16)
TILETIME_MODE(s32, atomic_type, DType::I32)
TILETIME_MODE(s16, atomic_type, DType::I16)
TILETIME_MODE(s8, atomic_type, DType::I8)
#undef TILETIME_MODE

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
template <class T>
void dcci(T* address, uint64_t lines, uint64_t = CACHELINE_OUT) {
    using Clean = tiletime::isa::dcci;
    issue(lines == ENTIRE_DATA_CACHE ? Clean{true} : Clean{false, long(address)});
}
template <class T>
T ld_dev(const T* address, int16_t offset) {
    return tiletime::load<T>(tiletime::at(address) + offset, tiletime::Caching::Bypass);
}
template <class T>
void st_dev(tiletime::Same<T> value, T* address, int16_t offset) {
    if (uint64_t(address) == tiletime::FLAGS_ADDRESS) return ffts_cross_core_sync(PIPE_S, tiletime::to_bits(value));
    tiletime::store(tiletime::at(address) + offset, value, tiletime::Caching::Bypass);
}
enum atomic_type_t { ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 };
enum atomic_op_t { ATOMIC_SUM };
inline void set_st_atomic_cfg(atomic_type_t, atomic_op_t) {}
template <class T>
void st_atomic(T, T*) {
    __tt_refuse("`st_atomic`");
}
