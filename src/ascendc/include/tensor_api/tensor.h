// The Tensor API's copies and products. The memories and patterns of two tensors choose the instruction.
#pragma once
#include "kernel_operator.h"
#include "tiletime/tensors/layouts.h"

namespace AscendC::Te {

enum class RoundMode : uint8_t { DEFAULT, HYBRID };
enum class MmadType : uint8_t { NORMAL, MX };
enum DualDstMode : uint8_t { DUAL_DST_DISABLE, DUAL_DST_SPLIT_M, DUAL_DST_SPLIT_N };

struct CopyTrait {
    RoundMode roundMode = RoundMode::DEFAULT;
    bool enableRelu = false, enableChannelSplit = false;
    DualDstMode dualDstCtl = DUAL_DST_DISABLE;
};
struct MmadTrait {
    int32_t fmOffset = 0;
    bool kDirectionAlign = false, cmatrixSource = false, disableGemv = true;
    MmadType mmadType = MmadType::NORMAL;
};
template <class Trait>
struct Default {
    using TraitType = Trait;
    static constexpr Trait value{};
};

struct FixpipeParams {
    constexpr FixpipeParams(uint8_t unitFlag = 0, bool subBlockId = false)
        : unitFlag(unitFlag), subBlockId(subBlockId) {}
    uint8_t unitFlag;
    bool subBlockId;
};
TILETIME_PARAMETERS(MmadParams, uint16_t m, n, k; uint8_t unitFlag; bool cmatrixInitVal);

#define TILETIME_PATH(Name)              \
    struct Copy##Name {};                \
    using Copy##Name##Trait = CopyTrait; \
    using Copy##Name##TraitDefault = Default<CopyTrait>;
// clang-format off
TILETIME_PATH(GM2L1) TILETIME_PATH(GM2UB) TILETIME_PATH(UB2GM) TILETIME_PATH(UB2UB) TILETIME_PATH(UB2L1)
TILETIME_PATH(L12UB) TILETIME_PATH(L12BT) TILETIME_PATH(L12FB) TILETIME_PATH(L12L0A) TILETIME_PATH(L12L0B)
TILETIME_PATH(L12L0ScaleA) TILETIME_PATH(L12L0ScaleB) TILETIME_PATH(L0C2GM) TILETIME_PATH(L0C2UB) TILETIME_PATH(L0C2L1)
#undef TILETIME_PATH
struct MmadOperation {};
using MmadTraitDefault = Default<MmadTrait>;
// clang-format on

template <class Trait, class Parameters>
struct Atom {
    Parameters parameters;
    constexpr Atom with(const Parameters& others) const { return {others}; }
};
template <class Path, class Trait = Default<CopyTrait>>
constexpr Atom<Trait, FixpipeParams> MakeCopy(Path, Trait = {}) {
    return {};
}
template <class Trait = MmadTraitDefault>
constexpr Atom<Trait, MmadParams> MakeMmad(MmadOperation, Trait = {}) {
    return {};
}

namespace detail {

// `Scale` is nothing, the bits of one scale, or a tensor in L1 with one for each column.
template <class Trait, class To, class From, class... Scale>
void let_out(const To& dst, const From& src, const FixpipeParams& p, const Scale&... scale) {
    using Layout = tt::FixpipeLayout;
    constexpr CopyTrait trait = Trait::value;
    constexpr bool by_column = (std::is_class_v<Scale> || ...);
    TILETIME_LACKS(trait.roundMode == RoundMode::HYBRID, "hybrid rounding");
    // Each vector core takes half of a result that is divided between them.
    const long m = tt::least(src.frame.rows, dst.frame.rows << (trait.dualDstCtl == DUAL_DST_SPLIT_M));
    const long n = tt::least(src.frame.cols, dst.frame.cols << (trait.dualDstCtl == DUAL_DST_SPLIT_N));
    const long strip = trait.enableChannelSplit ? 8 : tt::most(16, To::PANEL);
    tt::fixpipe op{.m = m,
                   .n = n,
                   .src_pitch = src.pitch(),
                   .dst_stride = dst.pitch() * (To::Pattern::HAS_PANELS ? strip * To::BITS / 8 : 1),
                   .layout = To::Pattern::HAS_PANELS      ? (trait.enableChannelSplit ? Layout::NzSplit : Layout::Nz)
                             : To::Pattern::IS_TRANSPOSED ? Layout::Dn
                                                          : Layout::Nd,
                   .relu = trait.enableRelu,
                   .target = To::SPACE != tt::Space::Ub ? 0
                             : trait.dualDstCtl         ? trait.dualDstCtl + 1
                                                        : p.subBlockId,
                   .unit_flag = tt::unit_flag_of(p.unitFlag)};
    if constexpr (by_column) {
        op.scales =
            ((Scale::SPACE == tt::Space::Fb ? scale.at.pointer : AscendC::detail::load_scales(scale.at, n)), ...);
    } else {
        ((op.scale = scale), ...);
    }
    for (long i = 0; i < tt::least(dst.frame.batches, src.frame.batches); ++i) {
        tt::carry_out<typename To::elementType, typename From::elementType>(op, dst.matrix(i), src.matrix(i),
                                                                            by_column          ? VDEQF16
                                                                            : sizeof...(Scale) ? DEQF16
                                                                                               : NoQuant);
    }
}

template <class To, class From>
void copy_matrix(const To& dst, const From& src, long index) {
    using T = typename From::elementType;
    constexpr bool transposes = To::Pattern::IS_TRANSPOSED != From::Pattern::IS_TRANSPOSED;
    const tt::Located to = dst.matrix(index), from = src.matrix(index);
    const long rows = tt::least(dst.frame.rows, src.frame.rows), cols = tt::least(dst.frame.cols, src.frame.cols);
    const auto [outer, inner] = From::stored(rows, cols);
    const long bytes = inner * From::BITS / 8, panels = tt::ceil_div(inner, From::PANEL);
    if constexpr (To::SPACE == tt::Space::L0a || To::SPACE == tt::Space::L0b) {
        constexpr long square = tt::most(From::PANEL, 16);
        if constexpr (From::Pattern::HAS_PAIRS)
            return tt::load_mx_scales(to, from, 0, 0, panels, outer, src.pitch(), dst.pitch());
        tt::load_window<T>(to, from, 0, 0, tt::round_up(outer, transposes ? square : 16) / 16,
                           transposes ? tt::round_up(inner, square) / From::PANEL : panels, src.pitch() / 16,
                           dst.pitch() / 16, transposes);
    } else if constexpr (To::Pattern::HAS_PANELS && !From::Pattern::HAS_PANELS && From::SPACE == tt::Space::Gm) {
        const auto [high, wide] = To::stored(rows, cols);
        tt::move(tt::nd2nz{.dtype = To::Pattern::HAS_PAIRS ? tt::DType::U16 : tt::moved_as<T>,
                           .rows = high,
                           .cols = From::BITS == 4 ? wide / 2 : wide,
                           .src_stride = src.pitch(),
                           .pitch = dst.pitch(),
                           .transpose = transposes,
                           .bypass_l2 = from.bypasses_l2},
                 to, from);
    } else {
        TILETIME_LACKS(transposes || To::Pattern::HAS_PANELS != From::Pattern::HAS_PANELS,
                       "a `Copy` between these layouts on this path");
        if (To::Pattern::HAS_PANELS) {
            const long length = tt::least(tt::round_up(outer, 16), tt::least(src.pitch(), dst.pitch()));
            return tt::copy_bursts(to, from, panels, length, src.pitch() - length, dst.pitch() - length);
        }
        // Only global memory takes rows of any length.
        const bool is_exact = To::SPACE == tt::Space::Gm || From::SPACE == tt::Space::Gm;
        const bool is_packed = outer > 1 && dst.pitch() == bytes;
        tt::copy_rows({.bytes = is_exact ? bytes : tt::round_up(bytes, tt::BLOCK),
                       .rows = outer,
                       .dst_stride = dst.pitch(),
                       .src_stride = src.pitch(),
                       .dtype = sizeof(T) < 8 ? tt::moved_as<T> : tt::DType::U32,
                       .widen = To::BITS > From::BITS,
                       .pad = From::SPACE == tt::Space::Gm && !is_packed ? tt::Pad::Value : tt::Pad::None},
                      to, from);
    }
}

}  // namespace detail

template <class Trait, class To, class From, class... Scale>
void Copy(const Atom<Trait, FixpipeParams>& atom, const To& dst, const From& src, const Scale&... scale) {
    TILETIME_LACKS(!tt::is_950 && sizeof(To), "the Tensor API on the 910B, which has none,");
    __tt_work(4);
    if constexpr (From::SPACE == tt::Space::L0c) {
        if (tt::on_cube) detail::let_out<Trait>(dst, src, atom.parameters, scale...);
    } else {
        TILETIME_LACKS(sizeof...(Scale), "a `Copy` with a coordinate");
        for (long i = 0; i < tt::least(dst.frame.batches, src.frame.batches); ++i) detail::copy_matrix(dst, src, i);
    }
}

template <class Trait, class C, class A, class B, class... Bias>
void Mmad(const Atom<Trait, MmadParams>& atom, const C& c, const A& a, const B& b, const Bias&... bias) {
    TILETIME_LACKS(((Bias::SPACE != tt::Space::Bt) || ...), "a bias outside the bias table");
    const MmadParams& p = atom.parameters;
    tt::multiply<typename A::elementType, typename B::elementType>({.m = p.m,
                                                                    .k = p.k,
                                                                    .n = p.n,
                                                                    .clear = p.cmatrixInitVal && sizeof...(Bias) == 0,
                                                                    .bias = (bias.at.pointer + ... + 0),
                                                                    .scaled = Trait::value.mmadType == MmadType::MX,
                                                                    .gemv = p.m == 1 && !Trait::value.disableGemv,
                                                                    .unit_flag = tt::unit_flag_of(p.unitFlag)},
                                                                   c.at, a.at, b.at);
}

}  // namespace AscendC::Te
