// The older names of what SIMT functions call.
#pragma once
#include "tiletime/reg/core.h"
#include "tiletime/simt/math.h"

namespace AscendC::Simt {
using Dim3 = dim3;
using AscendC::VF_CALL;
template <int axis = 0>
int32_t GetThreadIdx() {
    return __tt_simt_thread(axis);
}
template <int axis = 0>
int32_t GetThreadNum() {
    return __tt_simt_extent(axis);
}
using AscendC::GetBlockIdx;
using AscendC::GetBlockNum;
inline void ThreadBarrier() { asc_syncthreads(); }
inline void ThreadFence() { asc_threadfence(); }
#define TILETIME_RENAMED(Name, ...)      \
    template <class... Operands>         \
    auto Name(Operands... operands) {    \
        return __VA_ARGS__(operands...); \
    }
// clang-format off
TILETIME_RENAMED(AtomicAdd, asc_atomic_add) TILETIME_RENAMED(AtomicSub, asc_atomic_sub)
TILETIME_RENAMED(AtomicMax, asc_atomic_max) TILETIME_RENAMED(AtomicMin, asc_atomic_min)
TILETIME_RENAMED(AtomicAnd, asc_atomic_and) TILETIME_RENAMED(AtomicOr, asc_atomic_or)
TILETIME_RENAMED(AtomicExch, asc_atomic_exch) TILETIME_RENAMED(AtomicCas, asc_atomic_cas)
TILETIME_RENAMED(WarpShflSync, asc_shfl) TILETIME_RENAMED(WarpShflUpSync, asc_shfl_up)
TILETIME_RENAMED(WarpShflDownSync, asc_shfl_down) TILETIME_RENAMED(WarpShflXorSync, asc_shfl_xor)
TILETIME_RENAMED(WarpBallotSync, asc_ballot) TILETIME_RENAMED(WarpReduceAddSync, asc_reduce_add)
TILETIME_RENAMED(WarpReduceMaxSync, asc_reduce_max) TILETIME_RENAMED(WarpReduceMinSync, asc_reduce_min)
TILETIME_RENAMED(Max, ::max) TILETIME_RENAMED(Min, ::min) TILETIME_RENAMED(Abs, ::abs) TILETIME_RENAMED(Exp, hexp)
TILETIME_RENAMED(Log, hlog) TILETIME_RENAMED(Sqrt, hsqrt) TILETIME_RENAMED(Rsqrt, hrsqrt) TILETIME_RENAMED(Sin, hsin)
TILETIME_RENAMED(Cos, hcos) TILETIME_RENAMED(Tanh, htanh) TILETIME_RENAMED(Floor, hfloor) TILETIME_RENAMED(Ceil, hceil)
TILETIME_RENAMED(Rint, hrint) TILETIME_RENAMED(Popc, bcnt1)
#undef TILETIME_RENAMED
// clang-format on
}  // namespace AscendC::Simt
