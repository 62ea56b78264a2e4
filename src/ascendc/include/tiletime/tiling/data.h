// Tiling structures. One declaration serves the host, with its accessors, and the kernel.
#pragma once

#define BEGIN_TILING_DATA_DEF(Name)                                             \
    struct Name {                                                               \
        size_t GetDataSize() const { return sizeof(Name); }                     \
        void SaveToBuffer(void* to, size_t room) const {                        \
            if (room >= sizeof(Name)) __builtin_memcpy(to, this, sizeof(Name)); \
        }
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define TILING_DATA_FIELD_DEF(Type, name)                   \
    Type name = {};                                         \
    constexpr void set_##name(Type value) { name = value; } \
    constexpr Type get_##name() const { return name; }
#define TILING_DATA_FIELD_DEF_ARR(Type, length, name)                                    \
    Type name[length] = {};                                                              \
    void set_##name(const Type* values) { __builtin_memcpy(name, values, sizeof name); } \
    Type* get_##name() { return name; }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
// This stands inside `namespace optiling`, and a kernel sees the structure outside it. Of several, the
// first that is registered under an operator's own name is a kernel's default.
#ifdef TILETIME_OPERATOR
#define REGISTER_TILING_DATA_CLASS(Operator, Name) \
    }                                              \
    using optiling::Name;                          \
    namespace optiling {                           \
    Name registered_tiling(::tiletime::Rank<__COUNTER__ + 64 * ::tiletime::is_secondary(#Operator)>);
#else
#define REGISTER_TILING_DATA_CLASS(Operator, Name)
#endif

namespace tiletime {
template <int rank>
struct Rank : Rank<rank + 1> {};
template <>
struct Rank<128> {};
// A nested structure is registered as `NameOp`, and that of one tiling key as `Operator_key`.
template <size_t size>
constexpr bool is_secondary(const char (&name)[size]) {
    return (size > 3 && name[size - 3] == 'O' && name[size - 2] == 'p') || __builtin_char_memchr(name, '_', size);
}
}  // namespace tiletime

// clang-format off
#define TILETIME_CUBE_TILING(FIELD)                                                                                  \
    FIELD(usedCoreNum) FIELD(M) FIELD(N) FIELD(Ka) FIELD(Kb) FIELD(singleCoreM) FIELD(singleCoreN)                   \
    FIELD(singleCoreK) FIELD(baseM) FIELD(baseN) FIELD(baseK) FIELD(depthA1) FIELD(depthB1) FIELD(stepM)             \
    FIELD(stepN) FIELD(isBias) FIELD(transLength) FIELD(iterateOrder) FIELD(shareMode) FIELD(shareL1Size)            \
    FIELD(shareL0CSize) FIELD(shareUbSize) FIELD(batchM) FIELD(batchN) FIELD(singleBatchM) FIELD(singleBatchN)       \
    FIELD(stepKa) FIELD(stepKb) FIELD(depthAL1CacheUB) FIELD(depthBL1CacheUB) FIELD(dbL0A) FIELD(dbL0B) FIELD(dbL0C) \
    FIELD(ALayoutInfoB) FIELD(ALayoutInfoS) FIELD(ALayoutInfoN) FIELD(ALayoutInfoG) FIELD(ALayoutInfoD)              \
    FIELD(BLayoutInfoB) FIELD(BLayoutInfoS) FIELD(BLayoutInfoN) FIELD(BLayoutInfoG) FIELD(BLayoutInfoD)              \
    FIELD(CLayoutInfoB) FIELD(CLayoutInfoS1) FIELD(CLayoutInfoN) FIELD(CLayoutInfoG) FIELD(CLayoutInfoS2)            \
    FIELD(BatchNum) FIELD(mxTypePara)
#define TILETIME_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name)

namespace AscendC::tiling {
BEGIN_TILING_DATA_DEF(TCubeTiling)
TILETIME_CUBE_TILING(TILETIME_FIELD)
END_TILING_DATA_DEF;
}  // namespace AscendC::tiling
// clang-format on

using AscendC::tiling::TCubeTiling;
namespace optiling {
using ::TCubeTiling;
}

namespace tiletime {
// The steps and depths that fill L1 for a tiling whose shapes and base block are chosen.
constexpr void fill_l1(TCubeTiling& t, long a_bits, long b_bits, long l1_bytes, bool has_scales) {
    const long scales = has_scales ? 2 * ceil_div(t.singleCoreK, 64) * (t.baseM + t.baseN) + 16 * t.baseN : 0;
    const long a_block = long(t.baseM) * t.baseK * a_bits / 8, b_block = long(t.baseN) * t.baseK * b_bits / 8;
    const long blocks_k = ceil_div(t.singleCoreK, t.baseK), room = l1_bytes - (t.isBias ? 4096 : 0) - scales;
    long step = 1;
    while (step < blocks_k && 2 * (2 * step) * (a_block + b_block) <= room) step *= 2;
    // What is left goes to the smaller blocks.
    const long spare = (room - 2 * step * most(a_block, b_block)) / (2 * least(a_block, b_block));
    const long longer = spare >= 2 * step ? 2 * step : step;
    t.stepKa = least(a_block <= b_block ? longer : step, blocks_k);
    t.stepKb = least(a_block <= b_block ? step : longer, blocks_k);
    t.stepM = t.stepN = 1, t.depthA1 = 2 * t.stepKa, t.depthB1 = 2 * t.stepKb;
    t.dbL0A = a_block <= 32768 ? 2 : 1, t.dbL0B = b_block <= 32768 ? 2 : 1;
    t.dbL0C = 8l * t.baseM * t.baseN <= (is_950 ? 256 : 128) * 1024 ? 2 : 1;
}
}  // namespace tiletime
