// High-level calls, intrinsics and mistakes, each on a matrix in UB. The tiling key chooses one.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t ROWS = 4, COLS = 160, COUNT = ROWS * COLS;

template <class Work>
void on_matrix(__gm__ float* x, __gm__ float* y, Work work) {
    TPipe pipe;
    TBuf<> buffers[4];
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, COUNT * sizeof(float));
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
    const auto in = buffers[0].Get<float>(), out = buffers[1].Get<float>();
    DataCopy(in, from, COUNT);
    Duplicate(out, 0, COUNT);
    PipeBarrier<PIPE_ALL>();
    work(pipe, out, in, buffers[2].Get<float>(), buffers[3].Get<uint8_t>());
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, out, COUNT);
}
#define WORK                                                                                 \
    [](TPipe& pipe, LocalTensor<float> out, LocalTensor<float> in, LocalTensor<float> other, \
       LocalTensor<uint8_t> scratch)

__global__ __vector__ void library_call(__gm__ float* x, __gm__ float* y) {
    on_matrix(
        x, y, WORK {
            const SoftMaxShapeInfo shape{ROWS, COLS, ROWS, COLS};
            const auto indices = other.ReinterpretCast<int32_t>();
            if (TILING_KEY_IS(0)) RmsNorm(out, in, in, scratch, 0.5f, RmsNormTiling{1, ROWS, COLS, COLS});
            if (TILING_KEY_IS(1))
                LayerNorm(out, other, other[8], in, in, in[COLS], 0.5f, LayerNormTiling{1, ROWS, COLS, COLS});
            if (TILING_KEY_IS(2)) SoftmaxGrad(out, in, in, SoftMaxTiling(), false, shape);
            if (TILING_KEY_IS(3)) {
                auto bytes = other.ReinterpretCast<int8_t>();
                bytes.SetSize(COUNT);
                AscendQuant(bytes, in, 16.0f, 0.0f, COUNT);
                AscendAntiQuant<int8_t, float, false>(out, bytes, 2.0f, 0.25f, 1);
            }
            if (TILING_KEY_IS(4)) TopK<float>(out, indices, in, {}, {}, 8, TopkTiling(), {ROWS, COLS, COLS - 3}, false);
            if (TILING_KEY_IS(5)) Abs(other, in, COUNT), Power(out, other, 1.5f, COUNT);
            if (TILING_KEY_IS(6)) CumSum(out, other, in, CumSumInfo{ROWS, COLS});
            if (TILING_KEY_IS(7)) {
                // Two sorted lists that are not adjacent, merged until one of them ends.
                uint16_t lengths[4] = {32, 32}, taken[4];
                Arange(indices, 0, 1, 64);
                const auto records = scratch.ReinterpretCast<float>();
                Sort32(records, in, other.ReinterpretCast<uint32_t>(), 1);
                Sort32(records[128], in[32], other.ReinterpretCast<uint32_t>(), 1);
                MrgSort(other, MrgSortSrcList<float>(records, records[128], {}, {}), MrgSort4Info(lengths, true, 3, 1));
                GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
                for (int i = 0; i < taken[0] + taken[1]; ++i) out.SetValue(i, other.GetValue(2 * i));
            }
            if (TILING_KEY_IS(8)) {
                const auto halves = other.ReinterpretCast<half>();
                AddReluCast(halves, in, in, COUNT);
                MulAddDst(out, halves, halves, COUNT);
            }
            if (TILING_KEY_IS(9)) {
                // A pool that is filled anew in each turn must leave the other buffers their ids.
                TQue<TPosition::VECIN, 1> outer, inner;
                TBufPool<TPosition::VECCALC> pool;
                pipe.InitBuffer(outer, 1, 32), pipe.InitBufPool(pool, 64);
                const auto held = outer.AllocTensor<float>();
                for (int turn = 0; turn < 40; ++turn) {
                    pool.InitBuffer(inner, 2, 32);
                    inner.FreeTensor(inner.AllocTensor<float>());
                    pool.Reset();
                }
                outer.FreeTensor(held);
                out = in * in;
            }
            if (TILING_KEY_IS(10)) {
                const auto from = (__ubuf__ float*)in.GetPhyAddr(), to = (__ubuf__ float*)out.GetPhyAddr();
                vcmp_gt(from, from + 64, 1, 1, 1, 1, 8, 8, 8);
                vsel(to, from, from + 64, 1, 1, 1, 1, 8, 8, 8, 0);
                vconv_f322f32f(to + 64, from, 1, 1, 1, 8, 8);
            }
            if (TILING_KEY_IS(11)) {
                SetMaskCount();
                Copy(out, in, 72, ROWS, {1, 1, 72 / 8, COLS / 8});
                SetMaskNorm(), ResetMask();
            }
            if (TILING_KEY_IS(12)) {
                SetVectorMask<float>(40);
                Exp<float, false>(out, in, uint64_t(0), 2, UnaryRepeatParams(1, 1, 8, 8));
                ResetMask();
            }
            if (TILING_KEY_IS(13))
                GroupNorm(out, other, other[8], in, in, in[COLS], scratch, 0.5f, GroupNormTiling{2, 4, 75, 2, 2, 80});
            if (TILING_KEY_IS(14))
                BatchNorm(out, other, other[COLS], in, in, in[COLS], scratch, 0.5f, BatchNormTiling{ROWS, COLS});
            if (TILING_KEY_IS(15)) {
                Nop<3>(), SetSaturationFlag<SaturationMode::CAST>(false);
                out.SetValue(0, 1 + GetSaturationFlag<SaturationMode::CAST>());
                SetSaturationFlag<SaturationMode::CAST>(true);
                out.SetValue(1, 1 + GetSaturationFlag<SaturationMode::CAST>());
            }
        });
}

__global__ __vector__ void mistake(__gm__ float* x, __gm__ float* y) {
    on_matrix(
        x, y, WORK {
            if (TILING_KEY_IS(0)) Cast(other.ReinterpretCast<int32_t>(), in, RoundMode::CAST_NONE, COUNT);
            if (TILING_KEY_IS(1)) Silu(in, in, COUNT);
            if (TILING_KEY_IS(2)) DataCopy(out, in, 13);
#if __NPU_ARCH__ == 3510
            if (TILING_KEY_IS(3)) {
                auto to = (__ubuf__ float*)out.GetPhyAddr();
                __VEC_SCOPE__ {
                    Reg::RegTensor<float> ones;
                    Reg::UnalignRegForStore stream;
                    Reg::Duplicate(ones, 1);
                    Reg::StoreUnAlign(to, ones, stream, 5);
                }
            }
#endif
        });
}

// A copy of whole blocks takes the rest of its block along with a sum.
__global__ __vector__ void total(__gm__ float* x, __gm__ float* y, uint32_t results) {
    LocalMemAllocator<> ub;
    const auto in = ub.Alloc<float>(64), out = ub.Alloc<float>(8);
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
    DataCopy(in, from, 64);
    PipeBarrier<PIPE_ALL>();
    WholeReduceSum(out, in, 8, results, 1, 1, 1);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, out, {1, 1, 0, 0});
}
