// High-level calls that change a matrix's shape.
#pragma once
#include "tiletime/advanced/rows.h"
#include "tiletime/advanced/tiling.h"

namespace AscendC {
// Rows that do not start on a block, and elements of one byte, go through the scalar unit.
template <class T, int32_t rank, int32_t axis, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from,
               const LocalTensor<uint8_t>& given = {}) {
    if constexpr (tt::on_cube) return;
    const long rows = rank == 1 ? 1 : to[0], cols = to[rank - 1];
    const bool has_rows = rank > 1 && from[0] > 1, has_cols = from[rank - 1] > 1;
    const detail::Scratch scratch = detail::Scratch::of(given, has_cols ? 0 : 2048);
    if (sizeof(T) == 1 || (rows > 1 && cols * sizeof(T) % tt::BLOCK)) {
        return detail::move_singly(dst, rows * cols, [&](long i) {
            return src.GetValue((has_rows ? i / cols * from[rank - 1] : 0) + (has_cols ? i % cols : 0));
        });
    }
    for (long first = 0; first < rows; first += 32) {
        const long count = tt::least(32, rows - first);
        if (!has_cols)
            tt::drain(PIPE_V),
                detail::spread<T>(scratch.at + 1024, src[has_rows ? first : 0].at(), has_rows ? count : 1, scratch.at);
        for (long i = 0; i < count; ++i) {
            const tt::vec::Strided block{scratch.at + (1024 + (has_rows ? i : 0) * tt::BLOCK), 0, 0};
            tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {cols}, dst[(first + i) * cols].at(),
                              has_cols ? tt::vec::Strided(src[has_rows ? (first + i) * cols : 0].at()) : block);
        }
    }
}
#define BroadCast Broadcast

TILETIME_PARAMETERS(PadParams, uint16_t leftPad, rightPad; int32_t padValue);
TILETIME_PARAMETERS(UnPadParams, uint16_t leftPad, rightPad);

// Rows that fill whole blocks keep their width, and are padded after their data.
template <class T, class... Rest>
void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& p, const Rest&... rest) {
    const PadTiling t = detail::among(PadTiling(), rest...);
    const bool is_whole = t.srcWidth * sizeof(T) % tt::BLOCK == 0;
    const long left = is_whole ? 0 : p.leftPad, length = is_whole ? t.srcOriWidth : t.srcWidth;
    const long width = tt::round_up(is_whole ? t.srcWidth : left + length + p.rightPad, tt::BLOCK / sizeof(T));
    detail::move_singly(dst, t.srcHeight * width, [&](long i) {
        const long col = i % width - left;
        return col < 0 || col >= length ? T(p.padValue) : src.GetValue(i / width * t.srcWidth + col);
    });
}
template <class T, class... Rest>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& p, const Rest&... rest) {
    const UnPadTiling t = detail::among(UnPadTiling(), rest...);
    const long width = t.srcWidth - p.leftPad - p.rightPad;
    detail::move_singly(dst, t.srcHeight * width,
                        [&](long i) { return src.GetValue(i / width * t.srcWidth + p.leftPad + i % width); });
}

// From [B, N, D / 16, S, 16] to [B, S, N, D].
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TransposeType type,
               const ConfusionTransposeTiling& t) {
    if (type != TransposeType::TRANSPOSE_NZ2ND_0213)
        __tt_refuse("a high-level `Transpose` other than TRANSPOSE_NZ2ND_0213");
    constexpr long run = BLOCK_CUBE * sizeof(T);
    const long panels = long(t.heads) * t.width / BLOCK_CUBE;
    for (long i = 0; i < t.batches * panels; ++i) {
        tt::copy_rows({.bytes = run, .rows = t.length, .dst_stride = panels * run, .src_stride = run},
                      dst.located() + (i / panels * t.length * panels + i % panels) * run,
                      src.located() + i * t.length * run);
    }
}
}  // namespace AscendC
