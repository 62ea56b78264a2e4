// What the threads of a SIMT function do together: barriers, atomics, votes and shuffles.
#pragma once

using tiletime::threadIdx, tiletime::blockDim, tiletime::blockIdx, tiletime::gridDim;
constexpr int32_t warpSize = 32;

inline int32_t laneid() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize; }
inline int32_t lanemask_eq() { return 1u << laneid(); }
inline int32_t lanemask_lt() { return lanemask_eq() - 1u; }
inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline int32_t lanemask_gt() { return ~lanemask_le(); }
inline int32_t lanemask_ge() { return ~lanemask_lt(); }
inline void asc_syncthreads() { __tt_simt_fence(tiletime::Fence::SyncThreads); }
inline void asc_threadfence() { __tt_simt_fence(tiletime::Fence::ThreadFence); }
inline void asc_threadfence_block() { asc_threadfence(); }

// The cache hints of loads and stores change no value, and their effect on time is not modelled.
template <class T>
T asc_ldcg(const T* address) {
    return *address;
}
template <class T>
void asc_stcg(T* address, tiletime::Same<T> value) {
    *address = value;
}
#define asc_ldca asc_ldcg
#define asc_stwt asc_stcg

namespace tiletime {
template <class T, class... Expected>
T update(long op, At address, T value, Expected... expected) {
    return from_bits<T>(__tt_simt_atomic(op, dtype_of<T>, address.pointer, to_bits(value), to_bits(expected)...));
}
template <class T, class... Lane>
T exchange(long op, T value, Lane... lane) {
    return from_bits<T>(__tt_simt_warp(op, dtype_of<T>, to_bits(value), long(lane)...));
}
}  // namespace tiletime

#define TILETIME_ATOMIC(qualifier, name, Op, operand)                                       \
    template <class T>                                                                      \
    T asc_atomic_##name(qualifier T* address, tiletime::Same<T> value) {                    \
        return tiletime::update<T>(tiletime::AtomicOp::Op, tiletime::at(address), operand); \
    }
#define TILETIME_ATOMICS(qualifier)                                                                       \
    TILETIME_ATOMIC(qualifier, add, Add, value)                                                           \
    TILETIME_ATOMIC(qualifier, sub, Add, -value)                                                          \
    TILETIME_ATOMIC(qualifier, max, Max, value)                                                           \
    TILETIME_ATOMIC(qualifier, min, Min, value)                                                           \
    TILETIME_ATOMIC(qualifier, and, And, value)                                                           \
    TILETIME_ATOMIC(qualifier, or, Or, value)                                                             \
    TILETIME_ATOMIC(qualifier, xor, Xor, value)                                                           \
    TILETIME_ATOMIC(qualifier, exch, Exchange, value)                                                     \
    template <class T>                                                                                    \
    T asc_atomic_cas(qualifier T* address, tiletime::Same<T> expected, tiletime::Same<T> value) {         \
        return tiletime::update<T>(tiletime::AtomicOp::Exchange, tiletime::at(address), value, expected); \
    }
TILETIME_ATOMICS(__gm__)
TILETIME_ATOMICS(__ubuf__)
#undef TILETIME_ATOMICS
#undef TILETIME_ATOMIC
#define atomicAdd asc_atomic_add
#define atomicSub asc_atomic_sub
#define atomicMax asc_atomic_max
#define atomicMin asc_atomic_min
#define atomicExch asc_atomic_exch
#define atomicCAS asc_atomic_cas
#define __sync_workitems asc_syncthreads

inline uint32_t asc_ballot(int32_t holds) {
    return __tt_simt_warp(tiletime::WarpOp::Ballot, tiletime::DType::Bool, holds != 0);
}
inline uint32_t asc_activemask() { return asc_ballot(true); }
inline int32_t asc_any(int32_t holds) { return asc_ballot(holds) != 0; }
inline int32_t asc_all(int32_t holds) { return asc_ballot(!holds) == 0; }
#define TILETIME_REDUCE(name, Op)                               \
    template <class T>                                          \
    T asc_reduce_##name(T value) {                              \
        return tiletime::exchange(tiletime::WarpOp::Op, value); \
    }
TILETIME_REDUCE(add, Sum)
TILETIME_REDUCE(max, Max)
TILETIME_REDUCE(min, Min)
#undef TILETIME_REDUCE

// A shuffle works within groups of `width` lanes. A thread whose source lies outside keeps its value.
template <class T>
T asc_shfl(T value, int32_t lane, int32_t width = warpSize) {
    return tiletime::exchange(tiletime::WarpOp::Shuffle, value, (laneid() & -width) + (lane & (width - 1)));
}
template <class T>
T asc_shfl_down(T value, int32_t distance, int32_t width = warpSize) {
    const int32_t own = laneid() % width;
    return asc_shfl(value, uint32_t(own + distance) < width ? own + distance : own, width);
}
template <class T>
T asc_shfl_up(T value, int32_t distance, int32_t width = warpSize) {
    return asc_shfl_down(value, -distance, width);
}
template <class T>
T asc_shfl_xor(T value, int32_t bits, int32_t width = warpSize) {
    const int32_t other = laneid() ^ bits;
    return tiletime::exchange(tiletime::WarpOp::Shuffle, value, other < (laneid() & -width) + width ? other : laneid());
}
