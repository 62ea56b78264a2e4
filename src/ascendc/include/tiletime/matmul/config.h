// The types and the compile-time settings of Matmul. Most settings tune the vendor's implementation
// and change no value; ours accepts and ignores those.
#pragma once
#include "tiletime/basic/common.h"
#include "tiletime/tiling/data.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8 };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255
};

// Kernels fill these in by position, so the order of their fields is the vendor's.
struct MatmulConfig {
    bool doNorm, doBasicBlock, doMultiDataLoad;
    uint32_t basicM, basicN, basicK;
    bool intrinsicsCheck, isNBatch, enVecND2NZ, doSpecialBasicBlock;
    uint32_t doMTE2Preload, singleCoreM, singleCoreN, singleCoreK, stepM, stepN, baseMN, singleCoreMN;
    bool enUnitFlag = true, isPerTensor, hasAntiQuantOffset, doIBShareNorm, doSpecialMDL, enableInit = true;
    BatchMode batchMode;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true,
         enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse, enableL1CacheUB, intraBlockPartSum;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType;
    bool enableDoubleCache, isBiasBatch = true, enableStaticPadZeros, isPartialOutput, enableMixDualMaster,
                            isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad, isCO1Shared;
    uint32_t sharedCO1BufferSize;
    BatchOutMode bmmOutMode;
    bool enableL1BankConflictOptimise, enableRelu;
};

// The parts that GetMMConfig takes. Each passes on the settings that ours reads.
struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;

    constexpr void apply(MatmulConfig& to) const {
        to.singleCoreM = singleCoreM, to.singleCoreN = singleCoreN, to.singleCoreK = singleCoreK;
        to.basicM = basicM, to.basicN = basicN, to.basicK = basicK;
    }
};
struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode;

    constexpr void apply(MatmulConfig& to) const {
        to.isNBatch = isNBatch, to.batchMode = batchMode, to.isBiasBatch = isBiasBatch, to.bmmOutMode = bmmOutMode;
    }
};
struct MatmulFuncParams {
    bool intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType;
    bool enableReuse = true, enableUBReuse, isPartialOutput, isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad,
         enableL1BankConflictOptimise, enableRelu;

    constexpr void apply(MatmulConfig& to) const {
        to.iterateOrder = iterateOrder, to.isPartialOutput = isPartialOutput;
        to.isEnableChannelSplit = isEnableChannelSplit, to.enableRelu = enableRelu;
    }
};
struct MatmulBiasParams {
    bool enableSetBias = true;

    constexpr void apply(MatmulConfig& to) const { to.enableSetBias = enableSetBias; }
};

constexpr MatmulConfig GetNormalConfig(bool = false, bool batchLoop = false, bool = false, BatchMode = {}, bool = true,
                                       IterateOrder order = IterateOrder::UNDEF, ScheduleType = {},
                                       bool enUnitFlag = true, bool enableMixDualMaster = false) {
    MatmulConfig config{};
    config.doNorm = true, config.isNBatch = batchLoop, config.iterateOrder = order;
    config.enUnitFlag = enUnitFlag, config.enableMixDualMaster = enableMixDualMaster;
    return config;
}
constexpr MatmulConfig GetMDLConfig(bool = false, bool = false, uint32_t = 0, bool = false, bool = false, bool = false,
                                    bool enUnitFlag = false, bool = true, bool = true, bool = false,
                                    bool enableMixDualMaster = false, bool = false, bool = false) {
    MatmulConfig config{};
    config.doMultiDataLoad = true, config.enUnitFlag = enUnitFlag, config.enableMixDualMaster = enableMixDualMaster;
    return config;
}
template <class... Settings>
constexpr MatmulConfig GetSpecialMDLConfig(Settings...) {
    return GetMDLConfig();
}
template <class... Settings>
constexpr MatmulConfig GetIBShareNormConfig(Settings...) {
    return GetNormalConfig();
}
template <class... Settings>
constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, Settings...) {
    MatmulConfig config = GetNormalConfig();
    config.basicM = m, config.basicN = n, config.basicK = k;
    return config;
}
template <MatmulConfigMode mode, class... Parts>
constexpr MatmulConfig GetMMConfig(const Parts&... parts) {
    MatmulConfig config = mode == MatmulConfigMode::CONFIG_MDL || mode == MatmulConfigMode::CONFIG_SPECIALMDL
                              ? GetMDLConfig()
                              : GetNormalConfig();
    (parts.apply(config), ...);
    return config;
}
inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(), CFG_IBSHARE_NORM = CFG_NORM;

// A tiling that is known when the kernel is compiled. A field of -1 is not.
struct MatmulApiStaticTiling : TCubeTiling {
    MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {
template <TPosition position, CubeFormat cubeFormat, class Type, bool mayTranspose = false,
          LayoutMode batchLayout = LayoutMode::NONE, bool isShared = false, TPosition = TPosition::GM>
struct MatmulType {
    using T = Type;
    static constexpr TPosition pos = position;
    static constexpr CubeFormat format = cubeFormat;
    static constexpr LayoutMode layout = batchLayout;
    static constexpr bool isTrans = mayTranspose, ibShare = isShared, has_scales = false;
};
template <TPosition position, TPosition scalePosition, CubeFormat format, class Type, bool mayTranspose = false,
          TPosition = TPosition::GM, CubeFormat scaleFormat = CubeFormat::ND, auto... rest>
struct MatmulTypeWithScale : MatmulType<position, format, Type, mayTranspose> {
    TILETIME_LACKS(scalePosition != TPosition::GM || scaleFormat != CubeFormat::ND,
                   "a Matmul with scales that are on chip or in the NZ layout");
    static constexpr bool has_scales = true;
};

// The type of the sums in L0C.
template <class T>
struct GetMmDstType {
    using Type = std::conditional_t<SupportType<T, int8_t, int4b_t>(), int32_t, float>;
};
namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;
}

// Functions of the kernel's that move a base block in Matmul's place.
template <auto out = nullptr, auto a = nullptr, auto b = nullptr>
struct MatmulCallBackFunc {
    static constexpr auto copy_out = out;
    static constexpr auto copy_a = a;
    static constexpr auto copy_b = b;
};

// A policy says which base tiles are computed. The vendor's also differ in the order of their loads.
namespace Impl::Detail {
struct MatmulPolicy {
    static constexpr bool computes(long, long) { return true; }
};
using NBuffer33MatmulPolicy = MatmulPolicy;
using MatmulWithScalePolicy = MatmulPolicy;
struct TrianUpperMatmulPolicy {
    static constexpr bool computes(long row, long col) { return col >= row; }
};
struct TrianLowerMatmulPolicy {
    static constexpr bool computes(long row, long col) { return col <= row; }
};
}  // namespace Impl::Detail

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Bytes = 512 * 1024) {
    MatmulApiStaticTiling t;
    t.cfg = config, t.baseM = config.basicM, t.baseN = config.basicN, t.baseK = config.basicK;
    t.singleCoreK = config.singleCoreK ?: 1 << 20;
    tt::fill_l1(t, tt::bits_of<typename A::T>, tt::bits_of<typename B::T>, l1Bytes, A::has_scales);
    t.M = t.singleCoreM = config.singleCoreM ?: -1, t.N = t.singleCoreN = config.singleCoreN ?: -1;
    t.Ka = t.Kb = t.singleCoreK = config.singleCoreK ?: -1;
    return t;
}
}  // namespace AscendC
