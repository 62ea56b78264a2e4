// The C API's calls on the 950's registers.
#pragma once
#include "tiletime/c_api/common.h"
#include "tiletime/reg/arrange.h"
#include "tiletime/reg/memory.h"

#define TILETIME_MASKS(suffix, T)                                                                             \
    inline vector_bool asc_update_mask_##suffix(uint32_t& left) { return AscendC::Reg::UpdateMask<T>(left); } \
    TILETIME_FORWARDS(asc_create_mask_##suffix, pset_##suffix)
TILETIME_MASKS(b8, uint8_t)
TILETIME_MASKS(b16, uint16_t)
TILETIME_MASKS(b32, uint32_t)
#undef TILETIME_MASKS

#define TILETIME_RENAMED(name, ...)                                                             \
    template <class First, class... Operands, class = std::enable_if_t<std::is_class_v<First>>> \
    void asc_##name(First& first, Operands&&... operands) {                                     \
        AscendC::Reg::__VA_ARGS__(first, operands...);                                          \
    }
#define TILETIME_RELATION(name, RELATION)                                                  \
    TILETIME_RENAMED(name, Compare<AscendC::Reg::DefaultType, AscendC::CMPMODE::RELATION>) \
    TILETIME_RENAMED(name##_scalar, Compares<AscendC::Reg::DefaultType, AscendC::CMPMODE::RELATION>)
// clang-format off
TILETIME_RENAMED(abs, Abs) TILETIME_RENAMED(exp, Exp) TILETIME_RENAMED(ln, Ln) TILETIME_RENAMED(neg, Neg)
TILETIME_RENAMED(not, Not) TILETIME_RENAMED(relu, Relu) TILETIME_RENAMED(sqrt, Sqrt) TILETIME_RENAMED(add, Add)
TILETIME_RENAMED(and, And) TILETIME_RENAMED(div, Div) TILETIME_RENAMED(max, Max) TILETIME_RENAMED(min, Min)
TILETIME_RENAMED(mul, Mul) TILETIME_RENAMED(or, Or) TILETIME_RENAMED(sub, Sub) TILETIME_RENAMED(xor, Xor)
TILETIME_RENAMED(add_scalar, Adds) TILETIME_RENAMED(max_scalar, Maxs) TILETIME_RENAMED(min_scalar, Mins)
TILETIME_RENAMED(mul_scalar, Muls) TILETIME_RENAMED(select, Select) TILETIME_RENAMED(duplicate, Duplicate)
TILETIME_RENAMED(duplicate_scalar, Duplicate) TILETIME_RENAMED(reduce_sum, ReduceSum)
TILETIME_RENAMED(reduce_max, ReduceMax) TILETIME_RENAMED(reduce_min, ReduceMin) TILETIME_RENAMED(load, Load)
TILETIME_RELATION(eq, EQ) TILETIME_RELATION(ne, NE) TILETIME_RELATION(lt, LT) TILETIME_RELATION(le, LE)
TILETIME_RELATION(gt, GT) TILETIME_RELATION(ge, GE)
TILETIME_RENAMED(leakyrelu, LeakyRelu) TILETIME_RENAMED(axpy, Axpy) TILETIME_RENAMED(madd, MulDstAdd)
TILETIME_RENAMED(mula, MulAddDst) TILETIME_RENAMED(abs_sub, AbsSub) TILETIME_RENAMED(exp_sub, ExpSub)
TILETIME_RENAMED(arange, Arange) TILETIME_RENAMED(intlv, Interleave) TILETIME_RENAMED(deintlv, DeInterleave)
TILETIME_RENAMED(shiftleft_scalar, ShiftLefts) TILETIME_RENAMED(shiftright_scalar, ShiftRights)
TILETIME_RENAMED(copy, Move) TILETIME_RENAMED(gather, Gather)
#undef TILETIME_RELATION
#undef TILETIME_RENAMED
TILETIME_FORWARDS(asc_mem_bar, mem_bar);
// clang-format on

template <class Register, class T>
void asc_loadalign(Register& dst, __ubuf__ T* src, int32_t offset = 0) {
    AscendC::Reg::LoadAlign(dst, src + offset);
}
template <class T, class Register>
void asc_storealign(__ubuf__ T* dst, Register& src, const vector_bool& mask) {
    AscendC::Reg::StoreAlign(dst, src, mask);
}
template <class T, class Register>
void asc_store(__ubuf__ T* dst, Register& src, uint32_t count = 256 / sizeof(T)) {
    AscendC::Reg::Store(dst, src, count);
}
