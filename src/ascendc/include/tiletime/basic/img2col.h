// The forms of LoadData that read the patches of an image.
#pragma once
#include "tiletime/basic/cube.h"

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
struct Load3DFields {
    uint16_t l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose, enSmallK;
    T padValue;
    bool filterSizeW, filterSizeH, fMatrixCtrl;
};
template <class T>
struct LoadData3DParamsV2 : Load3DFields<T> {
    // Left, right, top and bottom.
    uint8_t padList[PAD_SIZE] = {};
    LoadData3DParamsV2() : Load3DFields<T>{} {}
    template <class... Rest>
    LoadData3DParamsV2(const uint8_t* pads, Rest... rest)
        : Load3DFields<T>{rest...}, padList{pads[0], pads[1], pads[2], pads[3]} {}
};

namespace detail {
// The registers that describe the left and the right image: width, height and padding, from the low end.
static uint64_t left_image, right_image, image_padding;
static long repeat_stride, further_repeats, repeats_along_k, img2col_pitch;

template <class T, class U>
void img2col(tt::Located dst, tt::Located src, const Load3DFields<U>& p) {
    constexpr long c0 = 256 / tt::bits_of<T>;
    const uint64_t image = p.fMatrixCtrl ? right_image : left_image;
    if (p.filterSizeW || p.filterSizeH || (p.channelSize % c0 && p.filterW * p.filterH > 1)) {
        __tt_refuse("an img2col of a filter over 255 wide, or of channels that do not fill their blocks,");
    }
    // A load into L0B always transposes.
    const bool transposes = p.enTranspose || dst.space == tt::Space::L0b,
               by_rows = dst.space == tt::Space::L0a && !tt::is_950;
    const long rows = p.mExtension, blocks = tt::ceil_div(p.kExtension, c0);
    const long high = tt::ceil_div(transposes ? p.kExtension : rows, 16);
    const long wide = transposes ? tt::round_up(rows, tt::most(c0, 16)) / c0 : blocks;
    const long pitch = by_rows ? 1 : tt::is_950 && img2col_pitch ? img2col_pitch : high;
    for (long i = 0; i <= further_repeats; ++i) {
        const bool goes_down = bool(repeats_along_k) == transposes;
        const long skipped = i * (by_rows || !goes_down ? high * wide : high);
        tt::move(tt::img2col{.dtype = tt::dtype_of<T>,
                             .height = uint16_t(image >> 16),
                             .width = uint16_t(image),
                             .rows = rows,
                             .blocks = blocks,
                             .dst_pitch = pitch,
                             .dst_row_step = by_rows ? wide : 1,
                             .first_row = p.mStartPt + (repeats_along_k ? 0 : i * repeat_stride * 16),
                             .first_block = p.kStartPt / c0 + (repeats_along_k ? i * repeat_stride : 0),
                             .transpose = transposes,
                             .filter_height = p.filterH,
                             .filter_width = p.filterW,
                             .stride_y = p.strideH,
                             .stride_x = p.strideW,
                             .dilation_y = p.dilationFilterH,
                             .dilation_x = p.dilationFilterW,
                             .pad_top = uint8_t(image >> 48),
                             .pad_left = uint8_t(image >> 32),
                             .pad_right = uint8_t(image >> 40),
                             .pad_value = image_padding},
                 dst + skipped * tt::FRACTAL, src);
    }
}
}  // namespace detail

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t* pads, FmatrixMode mode) {
    const uint64_t image =
        width | uint64_t(height) << 16 | uint64_t(pads[0]) << 32 | uint64_t(pads[1]) << 40 | uint64_t(pads[2]) << 48;
    if (mode == FmatrixMode::FMATRIX_LEFT) detail::left_image = image;
    if (mode == FmatrixMode::FMATRIX_RIGHT) detail::right_image = image;
}
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t* pads) {
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_LEFT);
}
template <class T>
void SetLoadDataPaddingValue(T value) {
    detail::image_padding = tt::to_bits(value);
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& p) {
    detail::repeat_stride = p.repeatStride, detail::further_repeats = p.repeatTime - 1;
    detail::repeats_along_k = p.repeatMode, detail::img2col_pitch = p.dstStride;
}
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParam& p) { SetLoadDataRepeat(p); }
inline void SetLoadDataBoundary(uint32_t boundary) {
    if (boundary) __tt_refuse("an img2col that wraps round at a boundary");
}

template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p) {
    if (config.isSetFMatrix) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode(p.fMatrixCtrl));
    if (config.isSetPadding) SetLoadDataPaddingValue(p.padValue);
    detail::img2col<T>(dst.located(), src.located(), p);
}
template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p) {
    LoadData<T, config>(dst, src, p);
}
template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p) {
    const uint64_t e = p.extConfig, f = p.filterConfig;
    detail::img2col<T>(dst.located(), src.located(),
                       Load3DFields<T>{0,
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
