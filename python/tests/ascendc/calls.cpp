// One kernel for each group of calls. In the first, the tiling key chooses the call.

#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

template <class T>
GlobalTensor<T> global(T* pointer) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

constexpr uint32_t ROWS = 12, COLS = 48, COUNT = ROWS * COLS;

__global__ __vector__ void vector_call(__gm__ float* x, __gm__ float* y) {
    TPipe pipe;
    TBuf<> buffers[3];
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, COUNT * sizeof(float));
    const auto in = buffers[0].Get<float>(), out = buffers[1].Get<float>(), other = buffers[2].Get<float>();
    DataCopy(in, global(x), COUNT);
    Duplicate(out, 0, COUNT);
    PipeBarrier<PIPE_ALL>();
    const uint32_t shape[] = {ROWS, COLS}, column[] = {ROWS, 1};
    uint64_t kept, everyThird[] = {0x9249249249249249, 0};
    if (TILING_KEY_IS(0)) Sigmoid(out, in, COUNT);
    if (TILING_KEY_IS(1)) Gelu(out, in, COUNT);
    if (TILING_KEY_IS(2)) Tanh(out, in);
    if (TILING_KEY_IS(3)) Sin(out, in);
    if (TILING_KEY_IS(4)) Cos(out, in);
    if (TILING_KEY_IS(5)) Erf(out, in);
    if (TILING_KEY_IS(6)) SoftMax(out, in, SoftMaxTiling(), {ROWS, COLS, ROWS, COLS});
    if (TILING_KEY_IS(7))
        ReduceSum<float, Pattern::Reduce::AR>(other, in, shape, true),
            Broadcast<float, 2, 1>(out, other, shape, column);
    if (TILING_KEY_IS(8)) Adds(out, in, 1, everyThird, COUNT / 64, {1, 1, 8, 8});
    if (TILING_KEY_IS(9)) {
        const auto bits = other.ReinterpretCast<uint8_t>();
        Compares(bits, in, 0, CMPMODE::GT, COUNT);
        Select(out, bits, in, -1, SELMODE::VSEL_TENSOR_SCALAR_MODE, COUNT);
    }
    if (TILING_KEY_IS(10)) {
        Cast(other.ReinterpretCast<half>(), in, RoundMode::CAST_RINT, COUNT);
        Cast(out, other.ReinterpretCast<half>(), RoundMode::CAST_NONE, COUNT);
    }
    if (TILING_KEY_IS(11)) GatherMask(out, in, 2, true, COUNT, {1, 1, 8, 0}, kept), out.SetValue(COUNT - 1, kept);
    if (TILING_KEY_IS(12)) {
        const auto offsets = other.ReinterpretCast<int32_t>();
        Arange(offsets, 4 * (COUNT - 1), -4, COUNT);
        Gather(out, in, offsets.ReinterpretCast<uint32_t>(), 0, COUNT);
    }
    if (TILING_KEY_IS(13)) {
        ReduceMax(out, in, other, COUNT - 5, true);
        out.SetValue(1, out.ReinterpretCast<uint32_t>().GetValue(1));
    }
    if (TILING_KEY_IS(14)) BlockReduceMin(out, in, COUNT / 64, 64, 1, 1, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global(y), out, COUNT);
}

// A 3 x 3 convolution with a stride of 2 and padding, of 32 channels of 8 x 8 into 16 of 4 x 4.
__global__ __cube__ void convolve(__gm__ half* image, __gm__ half* filter, __gm__ float* result) {
    constexpr uint16_t PIXELS = 64, CHANNELS = 32, DEPTH = 9 * CHANNELS;
    const LocalTensor<half> imageL1(TPosition::A1, 0, PIXELS * CHANNELS), filterL1(TPosition::B1, 8192, 16 * DEPTH);
    const LocalTensor<half> left(TPosition::A2, 0, 16 * DEPTH), right(TPosition::B2, 0, 16 * DEPTH);
    const LocalTensor<float> sums(TPosition::CO1, 0, 256);
    DataCopy(imageL1, global(image), Nd2NzParams(1, PIXELS, CHANNELS, 0, CHANNELS, PIXELS, 1, 0));
    DataCopy(filterL1, global(filter), Nd2NzParams(1, 16, DEPTH, 0, DEPTH, 16, 1, 0));
    PipeBarrier<PIPE_ALL>();
    const uint8_t pads[] = {1, 1, 1, 1};
    LoadData(left, imageL1,
             LoadData3DParamsV2<half>(pads, 8, 8, CHANNELS, DEPTH, 16, 0, 0, 2, 2, 3, 3, 1, 1, false, false, half(2)));
    LoadData(right, filterL1, LoadData2DParams(0, DEPTH / 16, 1, 0, 0, false, 0));
    PipeBarrier<PIPE_ALL>();
    Mmad(sums, left, right, MmadParams(16, 16, DEPTH, 0, false, true));
    PipeBarrier<PIPE_ALL>();
    Fixpipe(global(result), sums, FixpipeParamsV220(16, 16, 16, 16, false));
}

// Base blocks of 32 x 32 x 32, which divide none of the extents.
__global__ __cube__ void product(__gm__ DTYPE_A* a, __gm__ DTYPE_A* b, __gm__ DTYPE_C* c, int m, int n, int k,
                                 int transposes, int depth) {
    TPipe pipe;
    using Operand = MatmulType<TPosition::GM, CubeFormat::ND, DTYPE_A, true>;
    Matmul<Operand, Operand, MatmulType<TPosition::GM, CubeFormat::ND, DTYPE_C>> matmul;
    TCubeTiling t;
    t.M = t.singleCoreM = m, t.N = t.singleCoreN = n, t.Ka = t.Kb = t.singleCoreK = k;
    t.baseM = t.baseN = t.baseK = 32, t.depthA1 = t.depthB1 = depth, t.iterateOrder = transposes == 1;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), matmul, &t);
    matmul.SetTensorA(global(a), transposes & 1);
    matmul.SetTensorB(global(b), transposes & 2);
    matmul.IterateAll(global(c));
    matmul.End();
}
