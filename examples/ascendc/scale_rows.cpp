// An operator's kernel as production code has it: no main(), tiling data in global memory, a tiling key
// and a type from the build. docs/guide/ascend-c.md launches it from Python.
#include "kernel_operator.h"

using namespace AscendC;

struct ScaleTiling {
    uint32_t rows, cols;
    float factor;
};

// Key 0 multiplies each row by the factor, and key 1 also divides it by its sum.
extern "C" __global__ __aicore__ void scale_rows(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(ScaleTiling);
    GET_TILING_DATA(shape, tiling);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    const uint32_t bytes = shape.cols * sizeof(DTYPE_X);
    pipe.InitBuffer(inputs, 2, bytes);
    pipe.InitBuffer(outputs, 2, bytes);
    GlobalTensor<DTYPE_X> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    yGm.SetGlobalBuffer((__gm__ DTYPE_X*)y);

    for (uint32_t row = GetBlockIdx(); row < shape.rows; row += GetBlockNum()) {
        LocalTensor<DTYPE_X> in = inputs.AllocTensor<DTYPE_X>();
        DataCopyPad(in, xGm[row * shape.cols], DataCopyExtParams{1, bytes, 0, 0, 0}, {});
        inputs.EnQue(in);
        in = inputs.DeQue<DTYPE_X>();
        LocalTensor<DTYPE_X> out = outputs.AllocTensor<DTYPE_X>();
        float factor = shape.factor;
        if (TILING_KEY_IS(1)) {
            ReduceSum(out, in, out, shape.cols);
            factor /= out.GetValue(0);
        }
        Muls(out, in, factor, shape.cols);
        inputs.FreeTensor(in);
        outputs.EnQue(out);
        out = outputs.DeQue<DTYPE_X>();
        DataCopyPad(yGm[row * shape.cols], out, DataCopyExtParams{1, bytes, 0, 0, 0});
        outputs.FreeTensor(out);
    }
}
