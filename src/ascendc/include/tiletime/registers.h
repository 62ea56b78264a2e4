// Registers of the 950's SIMD functions, and the one way in which their operations reach the front end.
#pragma once
#include "tiletime/hidden.h"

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

template <class T>
struct Vector : Register<false> {
    using ActualT = T;

    Vector() = default;
    // A cast keeps the bits.
    template <class U>
    explicit Vector(const Vector<U>& other) : Register<false>(other) {}
};
using Predicate = Register<true>;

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
    const auto convert = [&](bool saturating, Under lanes, Value from) __attribute__((always_inline)) {
        __tt_simd_convert(dtype_of<To>, rounding, saturating, part, dtype_of<From>, lanes.merges, lanes.handle, 1l,
                          dst.number, 1l, from.number);
    };
    if constexpr (dtype_of<To> == DType::E4m3 || dtype_of<To> == DType::E5m2) {
        if (saturates && mode::keeps_nan) {
            Vector<From> given;
            Predicate is_nan;
            simd<uint8_t>("vmov", {}, given, src), simd<From>("vcmp.ne", mask, is_nan, src, src);
            return convert(true, mask, given), convert(false, {is_nan, true}, given);
        }
    }
    convert(saturates, mask, src);
}

// The names of operations, in the order of the API's enumerations.
constexpr const char* PATTERNS[] = {"pset.all", "pset.vl1",  "pset.vl2",  "pset.vl3",  "pset.vl4",
                                    "pset.vl8", "pset.vl16", "pset.vl32", "pset.vl64", "pset.vl128",
                                    "pset.m3",  "pset.m4",   "pset.h",    "pset.q",    "pset.none"};
constexpr const char* ROUNDINGS[] = {"vround.nearest_even", "vround.nearest_away", "vround.floor",
                                     "vround.ceil",         "vround.toward_zero",  "vround.odd"};
constexpr const char* LOADS[] = {"vld",      "vld.brc",   "vld.us",  "vld.ds", "vld.dintlv",
                                 "vld.unpk", "vld.unpk4", "vld.blk", "vld.e2b"};
constexpr const char* STORES[] = {"vst", "vst.first", "vst.pk", "vst.pk4", "vst.intlv"};

// A distribution of a load or store is two octal digits: its place in those tables, and the bytes of
// its lanes. With 0 bytes they are the pointer's.
template <int dist, class T, int bytes = dist % 8>
using LaneOfDist = std::conditional_t<
    bytes == 0, T,
    std::conditional_t<bytes == 1, uint8_t,
                       std::conditional_t<bytes == 2, uint16_t, std::conditional_t<bytes == 4, uint32_t, uint64_t>>>>;
template <int dist, class T>
void load_register(At from, Value first, Value second = 0l) {
    dist / 8 == 4 ? simd<LaneOfDist<dist, T>>(LOADS[4], {}, first, second, from)
                  : simd<LaneOfDist<dist, T>>(LOADS[dist / 8], {}, first, from);
}
template <int dist, class T>
void store_register(At to, Under mask, Value first, Value second = 0l) {
    simd<LaneOfDist<dist, T>>(STORES[dist / 8], mask, to, first, second);
}

// The first `left` lanes, or all. Those are then taken off.
template <class T>
Predicate next_lanes(uint32_t& left) {
    Predicate mask;
    simd<T>("pfirst", {}, mask, long(left));
    left -= least(left, 256 / sizeof(T));
    return mask;
}

// A stream of unaligned stores keeps its last, partial block in this register until it is flushed. Here
// each store is whole at once, and only a missing flush is noted.
struct Unaligned {
    bool pending = false;
    ~Unaligned() {
        if (pending)
            __tt_fault("uninit", "an unaligned store leaves its last bytes in a register",
                       "end the stream with StoreUnAlignPost", 0);
    }
    template <class T>
    void store(__ubuf__ T* to, Value from, uint32_t count) {
        pending = uint64_t(to + count) % BLOCK;
        simd<T>("vst.unaligned", next_lanes<T>(count), at(to), from);
    }
};

// The register AR: the bytes that squeezes have stored, and the lanes of the last squeeze.
static long squeezed_bytes, squeezed_lanes;
template <class T>
void squeeze(Value dst, Value src, const Predicate& mask, bool counts) {
    simd<T>("vsqz", mask, dst, src);
    if (!counts) return;
    simd<T>("pst.lanes", {}, vec::interim(), mask);
    simd<uint8_t>("mem_bar.all", {});
    squeezed_lanes = 0;
    for (long at = 0; at < 32 / sizeof(T); at += 4)
        squeezed_lanes += __builtin_popcount(load<uint32_t>(vec::interim() + at));
    simd<uint8_t>("mem_bar.all", {});
}
template <class T>
void store_squeezed(__ubuf__ T* to, Value from, Unaligned& stream) {
    stream.store(to + squeezed_bytes / sizeof(T), from, squeezed_lanes);
    squeezed_bytes += squeezed_lanes * sizeof(T);
}
}  // namespace tiletime
