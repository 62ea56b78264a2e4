// Products whose operands or sums lie where few kernels put them.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

constexpr int M = 32, N = 48, K = 64;

// c = 2a * b, where the vector core has doubled `a` in UB.
__global__ __mix__(1, 1) void from_ub(__gm__ half* a, __gm__ half* b, __gm__ float* c) {
    TCubeTiling t;
    t.M = t.singleCoreM = t.baseM = M, t.N = t.singleCoreN = t.baseN = N, t.Ka = t.Kb = t.singleCoreK = K;
    t.baseK = K / 2, t.depthA1 = t.depthB1 = 2;
    TPipe pipe;
    Matmul<MatmulType<TPosition::VECOUT, CubeFormat::ND, half>, MatmulType<TPosition::GM, CubeFormat::ND, half>,
           MatmulType<TPosition::GM, CubeFormat::ND, float>>
        product;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &t);
    GlobalTensor<half> aGm, bGm;
    GlobalTensor<float> cGm;
    aGm.SetGlobalBuffer(a), bGm.SetGlobalBuffer(b), cGm.SetGlobalBuffer(c);
    TBuf<TPosition::VECOUT> buffer;
    pipe.InitBuffer(buffer, M * K * sizeof(half));
    const auto doubled = buffer.Get<half>();
    DataCopy(doubled, aGm, M * K), PipeBarrier<PIPE_ALL>();
    Add(doubled, doubled, doubled, M * K);
    product.SetTensorA(doubled), product.SetTensorB(bGm);
    product.IterateAll(cGm), product.End();
}

// Each sum is 16 products of 2 and 3. Neither its tensor of L0C, nor for tiling key 1 that of L0A, gets memory.
__global__ __cube__ void unset(__gm__ float* c) {
    LocalTensor<half> a(TPosition::A2, 0, 256), b(TPosition::B2, 0, 256), none;
    LocalTensor<float> sums;
    GlobalTensor<float> cGm;
    cGm.SetGlobalBuffer(c);
    Fill(a, {1, 1, 0, half(2)}), Fill(b, {1, 1, 0, half(3)}), PipeBarrier<PIPE_ALL>();
    Mmad(sums, TILING_KEY_IS(1) ? none : a, b, MmadParams(16, 16, 16, 0, false, true)), PipeBarrier<PIPE_ALL>();
    Fixpipe(cGm, sums, FixpipeParamsV220(16, 16, 16, 16, false));
}
