// The types of the register API, its masks, and the call of a vector function.
#pragma once
#include "tiletime/basic/common.h"
#include "tiletime/registers.h"

namespace AscendC {
enum class SpecialPurposeReg { AR = 74 };
template <SpecialPurposeReg>
int64_t GetSpr() {
    return tt::squeezed_bytes;
}
}  // namespace AscendC

namespace AscendC::Reg {
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
using AscendC::ReduceType;

struct DefaultType;
struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <class T, const RegTrait& trait = RegTraitNumOne>
struct RegTensor : tt::Vector<T> {
    TILETIME_LACKS(trait.REG_NUM != 1, "a `RegTensor` of two registers");
};
using MaskReg = tt::Predicate;

// The type of a register's lanes, unless the call states one.
template <class Stated, class Tensor>
using LaneOf = std::conditional_t<std::is_same_v<Stated, DefaultType>, typename Tensor::ActualT, Stated>;

template <class T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& = RegTraitNumOne>
MaskReg CreateMask() {
    MaskReg mask;
    tt::simd<T>(tt::PATTERNS[int(pattern)], {}, mask);
    return mask;
}
template <class T, const RegTrait& = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& left) {
    return tt::next_lanes<T>(left);
}
template <class T, int16_t part, class U>
void MaskGenWithRegTensor(MaskReg& dst, U& src) {
    tt::store_register<0, uint8_t>(tt::vec::interim(), {}, src);
    tt::simd<uint8_t>("mem_bar.store_load", {});
    // Each bit goes to every byte of its lane, and one load doubles them.
    tt::simd<uint8_t>("pld.us", {}, dst, tt::vec::interim() + part * 2 / sizeof(T) * 16);
    if constexpr (sizeof(T) == 4) {
        tt::simd<uint8_t>("mem_bar.all", {});
        tt::simd<uint8_t>("pst", {}, tt::vec::interim(), dst);
        tt::simd<uint8_t>("mem_bar.store_load", {});
        tt::simd<uint8_t>("pld.us", {}, dst, tt::vec::interim() + part % 2 * 16);
    }
    tt::simd<uint8_t>("mem_bar.all", {});
}
template <SpecialPurposeReg>
void ClearSpr() {
    tt::squeezed_bytes = 0;
}
}  // namespace AscendC::Reg

namespace AscendC {
namespace MicroAPI = Reg;
using Reg::ClearSpr;
}  // namespace AscendC

// A SIMT function takes its threads first.
template <auto function, class... Arguments>
void asc_vf_call(dim3 threads, Arguments&&... arguments) {
    cce::async_invoke<function>(threads, arguments...);
}
template <auto function, class... Arguments,
          class = std::enable_if_t<std::is_invocable_v<decltype(function), Arguments&...>>>
void asc_vf_call(Arguments&&... arguments) {
    if constexpr (!tiletime::on_cube) function(arguments...);
}
namespace AscendC {
template <auto function, class... Arguments>
void VF_CALL(Arguments&&... arguments) {
    asc_vf_call<function>(arguments...);
}
}  // namespace AscendC
