// Calls that only the 950 has.
#include "tensor_api/tensor.h"

using namespace AscendC;

template <class Pattern, class Where, class T>
auto on_chip(long rows, long cols, long address = 0) {
    return Te::MakeTensor(Te::MakeMemPtr<Where, T>(address), Te::MakeFrameLayout<Pattern>(rows, cols));
}
template <class T>
auto matrix(__gm__ T* start, long rows, long cols) {
    return Te::MakeTensor(Te::MakeMemPtr(start), Te::MakeFrameLayout<Te::NDExtLayoutPtn>(rows, cols));
}

// The rows of `a` from 8 on, times `b`.
__global__ __cube__ void product(__gm__ half* a, __gm__ half* b, __gm__ float* c) {
    using namespace Te::Location;
    constexpr uint16_t M = 24, N = 40, K = 48;
    const auto a1 = on_chip<Te::NZLayoutPtn, L1, half>(M, K), b1 = on_chip<Te::NZLayoutPtn, L1, half>(K, N, 8192);
    const auto left = on_chip<Te::NZLayoutPtn, L0A, half>(M, K);
    const auto right = on_chip<Te::ZNLayoutPtn, L0B, half>(K, N);
    const auto sums = on_chip<Te::NZLayoutPtn, L0C, float>(M, N);
    Te::Copy(Te::MakeCopy(Te::CopyGM2L1{}), a1, matrix(a, M + 8, K).Slice(MakeCoord(8, 0), MakeShape(M, K)));
    Te::Copy(Te::MakeCopy(Te::CopyGM2L1{}), b1, matrix(b, K, N));
    PipeBarrier<PIPE_ALL>();
    Te::Copy(Te::MakeCopy(Te::CopyL12L0A{}), left, a1);
    Te::Copy(Te::MakeCopy(Te::CopyL12L0B{}), right, b1);
    PipeBarrier<PIPE_ALL>();
    Te::Mmad(Te::MakeMmad(Te::MmadOperation{}).with({M, N, K, 0, true}), sums, left, right);
    PipeBarrier<PIPE_ALL>();
    Te::Copy(Te::MakeCopy(Te::CopyL0C2GM{}), matrix(c, M, N), sums);
}

constexpr NdDmaConfig NEAREST{true};

// From 5 x 13 to 8 x 16 or its like. The tiling key chooses the call.
__global__ __vector__ void rearrange(__gm__ int32_t* x, __gm__ int32_t* y) {
    GlobalTensor<int32_t> from, to;
    from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
    const auto out = LocalMemAllocator<>().Alloc<int32_t>(128);
    const NdDmaParams<int32_t, 2> framed{{{1, 13}, {1, 16}, {13, 5}, {1, 2}, {2, 1}}, -7};
    if (TILING_KEY_IS(1)) {
        DataCopy<int32_t, 2, NEAREST>(out, from, framed);
    } else if (TILING_KEY_IS(2)) {
        DataCopy(out, from, NdDmaParams<int32_t, 2>{{{13, 1}, {1, 8}, {5, 13}, {0, 0}, {3, 3}}, 0});
    } else {
        DataCopy(out, from, framed);
    }
    PipeBarrier<PIPE_ALL>();
    if (TILING_KEY_IS(3)) Subs(out, 100, out, 128);
    if (TILING_KEY_IS(4)) Duplicate(out, out[40], 128);
    if (TILING_KEY_IS(6)) PhiloxRandom<10>(out, {0, 0}, {~0u - 1, ~0u, ~0u, ~0u}, 128);
    if (TILING_KEY_IS(5)) {
        const auto words = (__ubuf__ int32_t*)out.GetPhyAddr();
        __VEC_SCOPE__ {
            Reg::RegTensor<int32_t> bits;
            Reg::MaskReg mask;
            Reg::LoadAlign(bits, words + 32);
            Reg::MaskGenWithRegTensor<int32_t, 1>(mask, bits);
            Reg::StoreAlign(words, mask);
        }
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, out, 128);
}
