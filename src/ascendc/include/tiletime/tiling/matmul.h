// The host's search for a Matmul tiling. It is not the vendor's, so it prints its choice.
#pragma once
// Programs count on the vendor's header to bring these.
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "securec.h"
#include "tiletime/position.h"
#include "tiletime/tiling/data.h"
#include "tiletime/tiling/platform.h"

namespace matmul_tiling {
using AscendC::TPosition;
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8 };
enum class DataType : int32_t {
    DT_FLOAT,
    DT_FLOAT16,
    DT_INT8,
    DT_INT32,
    DT_UINT8,
    DT_BF16 = 27,
    DT_BFLOAT16 = DT_BF16,
    DT_INT4 = 29,
    DT_HIFLOAT8 = 34,
    DT_FLOAT8_E5M2,
    DT_FLOAT8_E4M3FN,
    DT_FLOAT4_E2M1 = 40,
    DT_FLOAT4_E1M2,
};
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32, MXMODE };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct MatmulConfigParamsFields {
    int32_t mmConfigType = 1;
    bool enableL1CacheUB = false;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    MatrixTraverse traverse = MatrixTraverse::NOSET;
    bool enVecND2NZ = false;
};
struct MatmulConfigParams : MatmulConfigParamsFields {
    template <class... Values>
    MatmulConfigParams(Values... values) : MatmulConfigParamsFields{values...} {}
};

class MatmulApiTiling {
    static constexpr long bits_of(DataType type) {
        return type == DataType::DT_INT4 || type >= DataType::DT_FLOAT4_E2M1 ? 4
               : type == DataType::DT_FLOAT || type == DataType::DT_INT32    ? 32
               : type == DataType::DT_FLOAT16 || type == DataType::DT_BF16   ? 16
                                                                             : 8;
    }

  protected:
    TCubeTiling t;
    long m = 0, n = 0, k = 0, a_bits = 16, b_bits = 16, cores = 1, l1_bytes = 0;
    bool splits_k = false, is_c_local = false, has_scales = false;

    // Divides the result among the cores so that the slowest has least to multiply and to load. An uneven
    // division is the last resort, since many kernels handle none. Kernels also count on two of the vendor's
    // choices: a result with no more fractals than cores stays whole, and given base blocks divide N first.
    void split(TCubeTiling& chosen) const {
        using namespace tiletime;
        double best = 1e300;
        const auto part = [](long whole, long parts, long fixed, long base) {
            return fixed > 0 ? fixed : least(round_up(ceil_div(whole, parts), base > 0 ? base : 16), whole);
        };
        const bool has_base = t.baseM > 0 && t.baseN > 0;
        const long parts = ceil_div(m, 16) * ceil_div(n, 16) <= cores ? 1 : cores;
        for (long i = 0; i < parts; ++i) {
            const long down = has_base ? i + 1 : parts - i;
            for (long across = 1; across * down <= parts; ++across) {
                const long rows = part(m, down, t.singleCoreM, t.baseM), cols = part(n, across, t.singleCoreN, t.baseN);
                const long used = ceil_div(m, rows) * ceil_div(n, cols);
                const long loads =
                    has_base ? rows * ceil_div(cols, t.baseN) + cols * ceil_div(rows, t.baseM) : rows + cols;
                const double cost =
                    (rows * cols + 64. * loads) * (m % rows || n % cols ? 1.3 : 1) * (used > cores ? 1e9 : 1);
                if (cost < best)
                    best = cost, chosen.singleCoreM = rows, chosen.singleCoreN = cols,
                    chosen.usedCoreNum = least(used, cores);
            }
        }
        chosen.singleCoreK = t.singleCoreK > 0 ? t.singleCoreK : k;
        if (splits_k) chosen.usedCoreNum = least(chosen.usedCoreNum * ceil_div(k, chosen.singleCoreK), cores);
    }

  public:
    MatmulApiTiling() = default;
    explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC&) {}

    int32_t SetAType(TPosition, CubeFormat, DataType type, bool = false) { return a_bits = bits_of(type), 0; }
    int32_t SetBType(TPosition, CubeFormat, DataType type, bool = false) { return b_bits = bits_of(type), 0; }
    int32_t SetCType(TPosition position, CubeFormat, DataType) { return is_c_local = position != TPosition::GM, 0; }
    int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetScaleAType(TPosition, CubeFormat, bool = false) { return 0; }
    int32_t SetScaleBType(TPosition, CubeFormat, bool = true) { return 0; }
    int32_t SetMadType(MatrixMadType type) { return has_scales = type == MatrixMadType::MXMODE, 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetShape(int32_t rows, int32_t cols, int32_t depth) { return m = rows, n = cols, k = depth, 0; }
    int32_t SetOrgShape(int32_t rows, int32_t cols, int32_t ka, int32_t kb = 0) {
        return t.M = rows, t.N = cols, t.Ka = ka, t.Kb = kb ?: ka, 0;
    }
    int32_t SetFixSplit(int32_t rows = -1, int32_t cols = -1, int32_t depth = -1) {
        return t.baseM = rows, t.baseN = cols, t.baseK = depth, 0;
    }
    int32_t EnableBias(bool has = false) { return t.isBias = has, 0; }
    int32_t SetBias(bool has = false) { return EnableBias(has); }
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t = -1, int32_t = -1, int32_t = -1) { return l1_bytes = l1, 0; }
    int32_t SetTraverse(MatrixTraverse order) { return t.iterateOrder = order == MatrixTraverse::FIRSTN, 0; }
    void SetMatmulConfigParams(const MatmulConfigParams& p) { SetTraverse(p.traverse); }
    void SetMatmulConfigParams(int32_t = 1, bool = false, ScheduleType = {}, MatrixTraverse order = {}, bool = false) {
        SetTraverse(order);
    }
    int32_t SetBatchNum(int32_t count) { return t.BatchNum = count, 0; }
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t rows, int32_t cols, int32_t depth) {
        return SetALayout(batchA, rows, 1, 1, depth), SetBLayout(batchB, cols, 1, 1, depth),
               SetCLayout(tiletime::most(batchA, batchB), rows, 1, 1, cols);
    }
#define TILETIME_LAYOUT(X, S, D)                                                                  \
    int32_t Set##X##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {               \
        t.X##LayoutInfoB = b, t.X##LayoutInfo##S = s, t.X##LayoutInfoN = n, t.X##LayoutInfoG = g, \
        t.X##LayoutInfo##D = d;                                                                   \
        return 0;                                                                                 \
    }
    TILETIME_LAYOUT(A, S, D)
    TILETIME_LAYOUT(B, S, D)
    TILETIME_LAYOUT(C, S1, S2)
#undef TILETIME_LAYOUT
    int32_t GetBaseM() const { return t.baseM; }
    int32_t GetBaseN() const { return t.baseN; }
    int32_t GetBaseK() const { return t.baseK; }

    int64_t GetTiling(TCubeTiling& chosen) {
        using namespace tiletime;
        if (m <= 0) m = t.M, n = t.N, k = t.Ka;
        if (m <= 0 || n <= 0 || k <= 0 || cores <= 0) return -1;
        if (t.M <= 0) SetOrgShape(m, n, k);
        chosen = t;
        split(chosen);
        const long bits = most(a_bits, b_bits), unit = has_scales ? 64 : most(16, 256 / bits),
                   sums = ask("L0C") / 4 / (is_c_local && is_950 ? 2 : 1);
        if (t.baseM <= 0)
            chosen.baseM = least(round_up(chosen.singleCoreM, 16),
                                 t.baseN > 0 ? least(sums / t.baseN, 256) / 16 * 16 : sums / 256);
        if (t.baseN <= 0)
            chosen.baseN = least(round_up(chosen.singleCoreN, unit), least(sums / chosen.baseM, 256) / unit * unit);
        if (t.baseK <= 0)
            chosen.baseK = least(round_up(chosen.singleCoreK, unit),
                                 most(32768 * 8 / bits / most(chosen.baseM, chosen.baseN) / unit, 1) * unit);
        if (chosen.baseM <= 0 || chosen.baseN <= 0 || 4l * chosen.baseM * chosen.baseN > ask("L0C")) return -1;
        fill_l1(chosen, a_bits, b_bits, l1_bytes > 0 ? l1_bytes : ask("L1"), has_scales);
        t = chosen;
        fprintf(stderr,
                "note: tiletime's GetTiling gives each of %d cores %d x %d x %d, in base blocks of %d x %d x %d\n",
                t.usedCoreNum, t.singleCoreM, t.singleCoreN, t.singleCoreK, t.baseM, t.baseN, t.baseK);
        return 0;
    }
};

class MultiCoreMatmulTiling : public MatmulApiTiling {
  public:
    using MatmulApiTiling::MatmulApiTiling;
    int32_t SetDim(int32_t count) { return cores = count, 0; }
    int32_t SetSingleShape(int32_t rows = -1, int32_t cols = -1, int32_t depth = -1) {
        return t.singleCoreM = rows, t.singleCoreN = cols, t.singleCoreK = depth, 0;
    }
    // Hints for the vendor's search.
    int32_t SetAlignSplit(int32_t, int32_t, int32_t) { return 0; }
    int32_t SetSingleRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) {
        return 0;
    }
    void EnableMultiCoreSplitK(bool splits) { splits_k = splits; }
    int32_t GetSingleShape(int32_t& rows, int32_t& cols, int32_t& depth) const {
        return rows = t.singleCoreM, cols = t.singleCoreN, depth = t.singleCoreK, 0;
    }
    int32_t GetCoreNum(int32_t& all, int32_t& down, int32_t& across) const {
        return all = t.usedCoreNum, down = tiletime::ceil_div(m, t.singleCoreM),
               across = tiletime::ceil_div(n, t.singleCoreN), 0;
    }
};
using BatchMatmulTiling = MatmulApiTiling;
}  // namespace matmul_tiling
