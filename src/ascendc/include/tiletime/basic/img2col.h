// The forms of LoadData that read the patches of an image.
#pragma once
#include "tiletime/basic/cube.h"
#include "tiletime/patches.h"

namespace AscendC {
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;
TILETIME_PARAMETERS(LoadDataRepeatParam, uint16_t repeatStride; uint8_t repeatTime = 1, repeatMode; uint16_t dstStride);
using LoadDataRepeatParamWithStride = LoadDataRepeatParam;
TILETIME_PARAMETERS(LoadData3DParamsV2Pro, uint16_t channelSize;
                    bool enTranspose, enSmallK, filterSizeW, filterSizeH, fMatrixCtrl;
                    uint64_t extConfig, filterConfig = 0x10101010101);

template <class T>
struct LoadData3DParamsV2 : tt::Load3DFields<T> {
    // Left, right, top and bottom.
    uint8_t padList[PAD_SIZE] = {};
    LoadData3DParamsV2() : tt::Load3DFields<T>{} {}
    template <class... Rest>
    LoadData3DParamsV2(const uint8_t* pads, Rest... rest)
        : tt::Load3DFields<T>{rest...}, padList{pads[0], pads[1], pads[2], pads[3]} {}
};

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t* pads, FmatrixMode mode) {
    const uint64_t image =
        width | uint64_t(height) << 16 | uint64_t(pads[0]) << 32 | uint64_t(pads[1]) << 40 | uint64_t(pads[2]) << 48;
    if (mode == FmatrixMode::FMATRIX_LEFT) tt::left_image = image;
    if (mode == FmatrixMode::FMATRIX_RIGHT) tt::right_image = image;
}
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t* pads) {
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_LEFT);
}
template <class T>
void SetLoadDataPaddingValue(T value) {
    tt::image_padding = tt::to_bits(value);
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& p) {
    tt::repeat_stride = p.repeatStride, tt::further_repeats = p.repeatTime - 1;
    tt::repeats_along_k = p.repeatMode, tt::img2col_pitch = p.dstStride;
}
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParam& p) { SetLoadDataRepeat(p); }
inline void SetLoadDataBoundary(uint32_t boundary) {
    if (boundary) __tt_refuse("an img2col that wraps round at a boundary");
}

template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p) {
    if (config.isSetFMatrix) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode(p.fMatrixCtrl));
    if (config.isSetPadding) SetLoadDataPaddingValue(p.padValue);
    tt::load_patches<T>(dst.located(), src.located(), p);
}
template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p) {
    LoadData<T, config>(dst, src, p);
}
template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p) {
    const uint64_t e = p.extConfig, f = p.filterConfig;
    tt::load_patches<T>(dst.located(), src.located(),
                        tt::Load3DFields<T>{0,
                                            0,
                                            p.channelSize,
                                            e,
                                            e >> 16,
                                            e >> 32,
                                            e >> 48,
                                            f,
                                            f >> 8,
                                            f >> 16,
                                            f >> 24,
                                            f >> 32,
                                            f >> 40,
                                            p.enTranspose,
                                            p.enSmallK,
                                            {},
                                            p.filterSizeW,
                                            p.filterSizeH,
                                            p.fMatrixCtrl});
}
}  // namespace AscendC
