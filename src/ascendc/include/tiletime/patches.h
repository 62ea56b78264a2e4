// Loads that read the patches of an image, and their mode registers.
#pragma once
#include "tiletime/moves.h"

namespace tiletime {
// The fields have the names of the basic API's struct, which derives from this.
template <class T>
struct Load3DFields {
    uint16_t l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose, enSmallK;
    T padValue;
    bool filterSizeW, filterSizeH, fMatrixCtrl;
};
// The registers that describe the left and the right image: width, height and padding, from the low end.
static uint64_t left_image, right_image, image_padding;
static long repeat_stride, further_repeats, repeats_along_k, img2col_pitch;

template <class T, class U>
void load_patches(Located dst, Located src, const Load3DFields<U>& p) {
    constexpr long c0 = 256 / bits_of<T>;
    const uint64_t image = p.fMatrixCtrl ? right_image : left_image;
    if (p.filterSizeW || p.filterSizeH || (p.channelSize % c0 && p.filterW * p.filterH > 1)) {
        __tt_refuse("an img2col of a filter over 255 wide, or of channels that do not fill their blocks,");
    }
    // A load into L0B always transposes.
    const bool transposes = p.enTranspose || dst.space == Space::L0b, by_rows = dst.space == Space::L0a && !is_950;
    const long rows = p.mExtension, blocks = ceil_div(p.kExtension, c0);
    const long high = ceil_div(transposes ? p.kExtension : rows, 16);
    const long wide = transposes ? round_up(rows, most(c0, 16)) / c0 : blocks;
    const long pitch = by_rows ? 1 : is_950 && img2col_pitch ? img2col_pitch : high;
    for (long i = 0; i <= further_repeats; ++i) {
        const bool goes_down = bool(repeats_along_k) == transposes;
        const long skipped = i * (by_rows || !goes_down ? high * wide : high);
        move(img2col{.dtype = dtype_of<T>,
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
             dst + skipped * FRACTAL, src);
    }
}
}  // namespace tiletime
