// The habits of operators' authors: headers for parts of the API, and functions with the API's names.
#include "adv_api/matmul/matmul.h"
#include "adv_api/pad/broadcast.h"
#include "basic_api/kernel_operator_vec_binary_intf.h"

using namespace AscendC;

constexpr MatmulConfig BY_POSITION{false, false, true, 128, 256, 64, false, false, false, false,
                                   0,     0,     0,    0,   0,   0,  0,     0,     false};
static_assert(BY_POSITION.doMultiDataLoad && BY_POSITION.basicN == 256 && !BY_POSITION.enUnitFlag);

struct Shift {
    float by;
    int length;
};
template <class Gamma>
void RmsNorm(const LocalTensor<float>& dst, const LocalTensor<float>& src, const LocalTensor<Gamma>&,
             const Shift& shift) {
    Adds(dst, src, shift.by, shift.length);
}

template <class T>
void round_down(__ubuf__ T* row) {
    __VEC_SCOPE__ {
        static constexpr MicroAPI::CastTrait FLOOR = {MicroAPI::RegLayout::UNKNOWN, MicroAPI::SatMode::NO_SAT,
                                                      MicroAPI::MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};
        MicroAPI::RegTensor<float> given;
        MicroAPI::RegTensor<int32_t> whole;
        MicroAPI::MaskReg all = MicroAPI::CreateMask<float>();
        MicroAPI::LoadAlign(given, row);
        MicroAPI::Cast<int32_t, float, FLOOR>(whole, given, all);
        MicroAPI::StoreAlign((__ubuf__ int32_t*)row, whole, all);
    }
}

template <class T>
__simd_vf__ void round_down_in_function(__ubuf__ T* row) {
    static constexpr MicroAPI::CastTrait FLOOR = {MicroAPI::RegLayout::UNKNOWN, MicroAPI::SatMode::NO_SAT,
                                                  MicroAPI::MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};
    MicroAPI::RegTensor<float> given;
    MicroAPI::RegTensor<int32_t> whole;
    MicroAPI::MaskReg all = MicroAPI::CreateMask<float>();
    MicroAPI::LoadAlign(given, row);
    MicroAPI::Cast<int32_t, float, FLOOR>(whole, given, all);
    MicroAPI::StoreAlign((__ubuf__ int32_t*)row, whole, all);
}

__global__ __vector__ void shift(GM_ADDR x, GM_ADDR tiling) {
    PRELOAD(2);
    GET_TILING_DATA(data, tiling);
    const int length = CeilAlign(data.rows.length, 32);
    GlobalTensor<float> all;
    all.SetGlobalBuffer((__gm__ float*)x);
    const LocalTensor<float> row(TPosition::VECCALC, 0, length);
    DataCopy(row, all, length), PipeBarrier<PIPE_ALL>();
    RmsNorm(row, row, row, Shift{0.25f, length});
#if TILING_KEY_VAR == 1
    round_down((__ubuf__ float*)row.GetPhyAddr());
#else
    asc_vf_call<round_down_in_function<float> >((__ubuf__ float*)row.GetPhyAddr());
#endif
    PipeBarrier<PIPE_ALL>(), DataCopy(all, row, length);
}
