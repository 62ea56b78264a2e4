// What the vendor's compiler knows without any #include. Every file starts with this.
#pragma once
#include "tiletime/standard.h"

// Memories. An address space has the number of its memory in isa.h.
#define __gm__
#define __ubuf__ __attribute__((address_space(1)))
#define __local_mem__ __ubuf__
#define __cbuf__ __attribute__((address_space(2)))
#define __ca__ __attribute__((address_space(3)))
#define __cb__ __attribute__((address_space(4)))
#define __cc__ __attribute__((address_space(5)))
#define __biasbuf__ __attribute__((address_space(8)))
#define __fbuf__ __attribute__((address_space(9)))
#define __ssbuf__ __attribute__((address_space(10)))
#define GM_ADDR __gm__ uint8_t*

// Kinds of function. The marks __tt_begin, __tt_stub and __tt_scope are carried out by rewrite.rs.
// The option --cores gives every kernel one of the keywords below.
#ifndef TILETIME_CORES
#define TILETIME_CORES
#endif
#ifdef TILETIME_STUBS
#define __global__ TILETIME_CORES __tt_stub()
#else
#define __global__ TILETIME_CORES __tt_begin(__tt_kernel(); ::tiletime::begin_kernel();)
#endif
#ifndef __NPU_ARCH__
#define __NPU_HOST__ 1
#define __ASC_NPU_HOST__ 1
#endif
#define __mix__(cubes, vectors) __tt_begin(__tt_cores(-1, cubes, vectors);)
#define __vector__ __mix__(0, 1)
#define __cube__ __mix__(1, 0)
#define __simd_vf__ __attribute__((noinline)) __tt_begin(__tt_simd_function();)
#define __simt_vf__ __attribute__((noinline)) __tt_begin(__tt_simt_function(); ::tiletime::begin_threads();)
#define __VEC_SCOPE__ \
    ::tiletime::Scope{} << [&]() __attribute__((noinline)) __tt_scope() __tt_begin(__tt_simd_function();)
#define __aicore__
#define __host__
#define __host_aicore__
#define __simd_callee__
#define __simt_callee__
#define __callee__
#define __no_simd_vf_fusion__
#define __kfc_workspace__
#define __BLOCK_LOCAL__

#define __forceinline__ inline
#define __force_inline__ inline

#define __tf__
#define __in__
#define __out__
#define __check_sync_alias__
#define __sync_alias__
#define __sync_noalias__
#define __cce_get_tile_ptr(tile) (tile)
#define LAUNCH_BOUND(...)
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __schedmode__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __CCE__ 1

// Takes the brackets off a list that a macro was given as one argument.
#define TILETIME_LIST(...) __VA_ARGS__
#define TILETIME_LACKS(condition, what) static_assert(!(condition), "tiletime lacks " what)

#define __fp16 _Float16
using half = _Float16;
using bfloat16_t = __bf16;
using float16_t = half;
using float32_t = float;

// The host prints the two as floats.
template <class Traits, class T, class = std::enable_if_t<std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>>>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, T value) {
    return stream << float(value);
}

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum pad_t { PAD_NONE };

// A mode whose name starts with V takes a scale for each column, and is odd.
enum QuantMode_t {
    NoQuant = 0,
    F322F16 = 2,
    F322BF16 = 4,
    DEQF16 = 6,
    VDEQF16,
    REQ8,
    VREQ8,
    QF322B8_PRE,
    VQF322B8_PRE,
    QF322F16_PRE,
    VQF322F16_PRE,
    QF322BF16_PRE,
    VQF322BF16_PRE,
    QF322F32_PRE,
    VQF322F32_PRE,
    QS322BF16_PRE,
    VQS322BF16_PRE,
    QF322FP8_PRE,
    VQF322FP8_PRE,
    QF322HIF8_PRE,
    VQF322HIF8_PRE,
    REQ4,
    VREQ4,
    QF322S4_PRE,
    VQF322S4_PRE,
    SHIFTS322S16,
    VSHIFTS322S16,
};

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// A struct from its bytes, when the kernel is compiled.
template <class T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
    uint8_t copy[sizeof(T)] = {};
    for (size_t i = 0; i < sizeof(T); ++i) copy[i] = bytes[i];
    return __builtin_bit_cast(T, copy);
}

#include "tiletime/core.h"
#include "tiletime/host.h"

// The compiler's own intrinsics, on raw pointers. Nothing orders these automatically.
#include "tiletime/cce/convert.h"
#include "tiletime/cce/cube.h"
#include "tiletime/cce/rearrange.h"
#include "tiletime/cce/scalar.h"
#include "tiletime/cce/sync.h"
#if TILETIME_ARCH == 3510
#include "tiletime/cce/register_compute.h"
#include "tiletime/cce/register_memory.h"
#include "tiletime/simt/threads.h"
#endif

// What the file would include anyway, which is precompiled with all the above. See preamble.rs.
#ifdef TILETIME_WITH_API
#include "kernel_operator.h"
#endif
