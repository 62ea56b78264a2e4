// Registers of the 950's SIMD functions, and the one way in which their operations reach the front end.
#pragma once
#include "tiletime/basic/common.h"

namespace tiletime {
// A register is its handle. A copy is a new register, which costs nothing.
template <bool is_mask>
struct Register {
    long handle = __tt_register();

    Register() = default;
    Register(const Register& other) { *this = other; }
    Register& operator=(const Register& other) {
        __tt_simd(is_mask ? "pmov" : "vmov", DType::U8, false, -1, 1l, handle, 1l, other.handle);
        return *this;
    }
};

// An operand of an operation: a register, or the bits of a scalar or a pointer.
struct Value {
    long is_register, number;
    template <bool is_mask>
    Value(const Register<is_mask>& it) : is_register(true), number(it.handle) {}
    Value(long bits) : is_register(false), number(bits) {}
    Value(At at) : Value(at.pointer) {}
};
// Which lanes an operation works on, and whether the others keep their value.
struct Under {
    long handle = -1;
    bool merges = false;
    Under() = default;
    Under(const Register<true>& mask, bool merges = false) : handle(mask.handle), merges(merges) {}
};

// The operands are the results and then the arguments. The front end ignores those that are left over.
template <class T>
[[gnu::always_inline]] inline void simd(const char* op, Under mask, Value a = 0l, Value b = 0l, Value c = 0l,
                                        Value d = 0l, Value e = 0l) {
    __tt_simd(op, moved_as<T>, mask.merges, mask.handle, a.is_register, a.number, b.is_register, b.number,
              c.is_register, c.number, d.is_register, d.number, e.is_register, e.number);
}
template <class To, class From>
void simd_convert(long rounding, bool saturates, long part, Under mask, Value dst, Value src) {
    __tt_simd_convert(dtype_of<To>, rounding, saturates, part, dtype_of<From>, mask.merges, mask.handle, 1l, dst.number,
                      1l, src.number);
}
}  // namespace tiletime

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
struct RegTensor : tt::Register<false> {
    TILETIME_LACKS(trait.REG_NUM != 1, "a `RegTensor` of two registers");
    using ActualT = T;
};
using MaskReg = tt::Register<true>;

// The type of a register's lanes, unless the call states one.
template <class Stated, class Tensor>
using LaneOf = std::conditional_t<std::is_same_v<Stated, DefaultType>, typename Tensor::ActualT, Stated>;

template <class T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& = RegTraitNumOne>
MaskReg CreateMask() {
    constexpr const char* names[] = {"pset.all", "pset.vl1",  "pset.vl2",  "pset.vl3",  "pset.vl4",
                                     "pset.vl8", "pset.vl16", "pset.vl32", "pset.vl64", "pset.vl128",
                                     "pset.m3",  "pset.m4",   "pset.h",    "pset.q",    "pset.none"};
    MaskReg mask;
    tt::simd<T>(names[int(pattern)], {}, mask);
    return mask;
}
template <class T, const RegTrait& = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& left) {
    MaskReg mask;
    tt::simd<T>("pfirst", {}, mask, long(left));
    left -= tt::least(left, 256 / sizeof(T));
    return mask;
}
}  // namespace AscendC::Reg

namespace AscendC {
namespace MicroAPI = Reg;
}

// A SIMT function takes its threads first.
template <auto function, class... Arguments>
void asc_vf_call(dim3 threads, Arguments&&... arguments) {
    if constexpr (!tiletime::on_cube) {
        __tt_simt_threads(threads.x, threads.y, threads.z);
        function(arguments...);
    }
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
