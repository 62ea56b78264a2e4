// What the language itself allows: pointers to functions, variables in UB, and cores that wait for one another.
#include "c_api/asc_simd.h"
#include "kernel_operator.h"

using namespace AscendC;

// Each block waits for the next one's word, which comes after that block's sum.
__global__ __vector__ void relay(__gm__ int32_t* sums, __gm__ int32_t* words, int mode) {
    constexpr int LINE = 128;
    const int own = GetBlockIdx() * LINE, next = own + LINE;
    GlobalTensor<int32_t> cached;
    cached.SetGlobalBuffer(words);
    int32_t sum = GetBlockIdx();
    if (GetBlockIdx() + 1 < GetBlockNum()) {
        if (mode == 1) {
            do {
                DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(cached[next]);
            } while (cached.GetValue(next) == 0);
        } else {
            while (ReadGmByPassDCache(words + next) == 0) {
            }
        }
        sum += ReadGmByPassDCache(sums + next);
    }
    if (mode == 2) WriteGmByPassDCache(words + own, 1);
    WriteGmByPassDCache(sums + own, sum);
    if (mode == 0) WriteGmByPassDCache(words + own, 1);
    if (mode == 1) {
        cached.SetValue(own, 1);
        DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(cached[own]);
    }
}

__attribute__((noinline)) int32_t doubled(int32_t x) { return 2 * x; }
__attribute__((noinline)) int32_t squared(int32_t x) { return x * x; }

__global__ __vector__ void through_pointers(__gm__ int32_t* x, int count) {
    __ubuf__ int32_t total;
    total = 0;
    for (int i = 0; i < count; ++i) {
        int32_t (*volatile chosen)(int32_t) = x[i] % 2 ? doubled : squared;
        total += chosen(x[i]);
    }
    x[0] = total;
}

__global__ __vector__ void divide(__gm__ int32_t* x, int is_used) {
    const int32_t quotient = x[0] / x[1];
    __ubuf__ volatile int32_t kept;
    kept = quotient;
    x[2] = is_used ? kept : 5;
}

__global__ __vector__ void assembly(__gm__ uint64_t* x) {
    uint64_t kept = x[0], cycles = 5;
    asm volatile("" : "+r"(kept)::"memory");
    asm volatile("nop");
    asm volatile("MOV %0, SYS_CNT\n" : "+l"(cycles));
    x[1] = kept + cycles;
}

// The optimiser joins these stores of bytes, which start at no multiple of 4.
__global__ __vector__ void pad_bytes(__gm__ uint8_t* x, int first) {
    const auto ub = (__ubuf__ uint8_t*)0;
    copy_gm_to_ubuf(ub, x, 0, 1, 1, 0, 0), pipe_barrier(PIPE_ALL);
    for (int i = 0; i < 25; ++i) ub[first + i] = 9;
    pipe_barrier(PIPE_ALL), copy_ubuf_to_gm(x, ub, 0, 1, 1, 0, 0);
}

#if __NPU_ARCH__ == 3510
template <class T>
void swap_ends(__ubuf__ T* row, int last) {
    const T kept = row[0];
    row[0] = row[last], row[last] = kept;
}
__global__ __vector__ void swap_narrow(__gm__ uint8_t* x) {
    const auto ub = (__ubuf__ uint8_t*)0;
    copy_gm_to_ubuf(ub, x, 0, 1, 1, 0, 0), pipe_barrier(PIPE_ALL);
    swap_ends((__ubuf__ fp8_e4m3fn_t*)ub, 7), swap_ends((__ubuf__ int16_t*)ub + 4, 3);
    ((__ubuf__ fp8_e4m3fn_t*)ub)[31] = 1.5f;
    pipe_barrier(PIPE_ALL), copy_ubuf_to_gm(x, ub, 0, 1, 1, 0, 0);
}

// It names no cores, and its cube core does nothing but copy.
__global__ __aicore__ void through_l1(__gm__ uint8_t* x, __gm__ uint8_t* y) {
    const auto ub = (__ubuf__ uint8_t*)0;
    if ASCEND_IS_AIC {
        copy_gm_to_cbuf((__cbuf__ uint8_t*)0, x, 0, 1, 2, 0, 0), pipe_barrier(PIPE_ALL);
        copy_cbuf_to_ubuf(ub, (__cbuf__ uint8_t*)0, false, 1, 2, 0, 0), set_intra_block(PIPE_MTE1, 0);
    } else if (get_subblockid() == 0) {
        wait_intra_block(PIPE_MTE3, 0), copy_ubuf_to_gm(y, ub, 0, 1, 2, 0, 0);
    }
}

// Each bit of a mask in UB stands for a lane of 16 bits, which takes a half as a bfloat16.
__global__ __vector__ void spread_mask(__gm__ uint8_t* x, __gm__ uint8_t* y) {
    const auto ub = (__ubuf__ uint8_t*)0;
    copy_gm_to_ubuf(ub, x, 0, 1, 1, 0, 0), pipe_barrier(PIPE_ALL);
    __VEC_SCOPE__ {
        vector_bool bits;
        vector_bf16 on, off;
        plds(bits, (__ubuf__ uint32_t*)ub, 0, std::integral_constant<Dist, Dist::DIST_US>());
        vbr(on, half(1.5)), vbr(off, 0), vsel(on, on, off, bits);
        vsts(on, (__ubuf__ bfloat16_t*)(ub + 256), 0, NORM_B16, pset_b16(PAT_ALL));
    }
    pipe_barrier(PIPE_ALL), copy_ubuf_to_gm(y, ub + 256, 0, 1, 8, 0, 0);
}

// Bit 50 of CTRL lets a NaN through a conversion that saturates.
__global__ __vector__ void saturate(__gm__ float* x, __gm__ uint32_t* y, int keeps_nan) {
    const auto ub = (__ubuf__ float*)0;
    asc_copy_gm2ub_align(ub, x, 1, 256, 0, 0, false, asc_load_l2_cache_mode::NOTALLOC_DROP, 0, 0);
    pipe_barrier(PIPE_ALL), set_ctrl(uint64_t(keeps_nan) << 50);
    __VEC_SCOPE__ {
        vector_f32 wide;
        vector_f8e4m3 narrow;
        vlds(wide, ub, 0, NORM), vcvt(narrow, wide, pset_b32(PAT_ALL), ROUND_R, RS_ENABLE, PART_P0);
        vsts(narrow, (__ubuf__ fp8_e4m3fn_t*)(ub + 64), 0, NORM_B8, pset_b8(PAT_ALL));
    }
    pipe_barrier(PIPE_ALL), copy_ubuf_to_gm(y, ub + 64, 0, 1, 8, 0, 0);
}

__simt_vf__ void await_first(volatile __gm__ int32_t* word) {
    if (threadIdx.x == 0) *word = 1;
    while (*word == 0) {
    }
}
__global__ __vector__ void threads_poll(__gm__ int32_t* word) { asc_vf_call<await_first>(dim3(64), word); }

// Flag 0 first as a direct one to each vector core, and then as one that both of those set.
__global__ __mix__(1, 2) void two_modes() {
    if ASCEND_IS_AIC {
        CrossCoreSetFlag<4, PIPE_FIX>(0), CrossCoreSetFlag<4, PIPE_FIX>(16);
        CrossCoreWaitFlag<2, PIPE_MTE2>(0);
    } else {
        CrossCoreWaitFlag<4, PIPE_MTE3>(0);
        CrossCoreSetFlag<2, PIPE_MTE3>(0);
    }
}

__global__ __vector__ void last_bytes(__gm__ float* x, int is_by_hand) {
    constexpr uint32_t UB_BYTES = 256 * 1024, BYTES = 256;
    GlobalTensor<float> data;
    data.SetGlobalBuffer(x);
    TPipe pipe;
    TBuf<> all;
    if (!is_by_hand) pipe.InitBuffer(all, UB_BYTES);
    const auto last = is_by_hand ? LocalTensor<float>(TPosition::VECCALC, UB_BYTES - BYTES, 64)
                                 : all.Get<float>()[(UB_BYTES - BYTES) / 4];
    DataCopy(last, data, 64);
    PipeBarrier<PIPE_ALL>();
    Adds(last, last, 1, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(data, last, 64);
}
#endif
