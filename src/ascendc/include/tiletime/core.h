// What every layer of the API shares: element types, operands and flags.
#pragma once
#include "tiletime/intrinsics.h"
#include "tiletime/modes.h"

namespace tiletime {
#ifdef __DAV_CUBE__
constexpr bool on_cube = true;
#else
constexpr bool on_cube = false;
#endif
constexpr bool is_950 = TILETIME_ARCH == 3510;

// A float of one byte, or two of half a byte.
template <long dtype, bool is_scaled = false>
struct Narrow {
    uint8_t bits;
    Narrow() = default;
    Narrow(float value) : bits(__tt_cast(DType::F32, dtype, __builtin_bit_cast(uint32_t, value))) {}
    template <class = void>
    Narrow(const __ubuf__ Narrow& other) : bits(other.bits) {}
    operator float() const { return __builtin_bit_cast(float, uint32_t(__tt_cast(dtype, DType::F32, bits))); }
};
struct Int4 {
    int8_t bits;
    Int4() = default;
    constexpr Int4(int value) : bits(value & 15) {}
    template <class = void>
    Int4(const __ubuf__ Int4& other) : bits(other.bits) {}
};

// Those two are built into the vendor's compiler, but are structs here, whose `=` cannot write to UB. Where clang
// says so, assignments.rs turns `a = b` into `a |= Assigned{} = b`.
template <class T>
struct Assigning {
    T& value;
};
struct Assigned {
    template <class T>
    auto operator=(T&& value) const {
        return Assigning<std::remove_reference_t<T>>{value};
    }
};
template <class T, class U>
void operator|=(T& to, Assigning<U> from) {
    to = from.value;
}
template <class T, class U, class = decltype(T::bits)>
void operator|=(__ubuf__ T& to, Assigning<U> from) {
    to.bits = T(from.value).bits;
}

template <class T>
struct Identity {
    using type = T;
};
// A parameter of this type converts its argument, and takes no part in deduction.
template <class T>
using Same = typename Identity<T>::type;

template <class T>
constexpr long dtype_of = std::is_signed_v<T> ? (sizeof(T) == 1   ? DType::I8
                                                 : sizeof(T) == 2 ? DType::I16
                                                 : sizeof(T) == 4 ? DType::I32
                                                                  : DType::I64)
                          : sizeof(T) == 2    ? DType::U16
                          : sizeof(T) == 4    ? DType::U32
                          : sizeof(T) == 8    ? DType::U64
                                              : DType::U8;
template <class T>
constexpr long dtype_of<const T> = dtype_of<T>;
template <class T>
constexpr long dtype_of<volatile T> = dtype_of<T>;
template <long dtype, bool is_scaled>
constexpr long dtype_of<Narrow<dtype, is_scaled>> = dtype;
template <>
inline constexpr long dtype_of<Int4> = DType::I4;
template <>
inline constexpr long dtype_of<half> = DType::F16;
template <>
inline constexpr long dtype_of<bfloat16_t> = DType::Bf16;
template <>
inline constexpr long dtype_of<float> = DType::F32;
template <>
inline constexpr long dtype_of<double> = DType::F64;

template <class T>
constexpr long bits_of =
    dtype_of<T> == DType::I4 || dtype_of<T> == DType::E2m1 || dtype_of<T> == DType::E1m2 ? 4 : 8 * sizeof(T);
// The unsigned type that a move of T can take.
template <class T>
using Word = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
template <class T>
constexpr long moved_as = bits_of<T> == 4 ? DType::U8 : dtype_of<T>;

template <class T>
constexpr long bytes_of(long count) {
    return bits_of<T> == 4 ? count / 2 : count * long(sizeof(T));
}
constexpr long ceil_div(long a, long b) { return (a + b - 1) / b; }
constexpr long round_up(long a, long b) { return ceil_div(a, b) * b; }
constexpr long least(long a, long b) { return a < b ? a : b; }
constexpr long most(long a, long b) { return a > b ? a : b; }

template <class T>
long to_bits(T value) {
    return __builtin_bit_cast(Word<T>, value);
}
// C++ has no conversion between half and bfloat16_t.
template <class T, class U>
T converted(U value) {
    if constexpr (std::is_same_v<U, half> || std::is_same_v<U, bfloat16_t>)
        return T(float(value));
    else
        return T(value);
}
template <class T>
T from_bits(long bits) {
    return __builtin_bit_cast(T, Word<T>(bits));
}

// An operand: its pointer, and the alias mask of its tensor. A raw pointer has no mask.
struct At {
    long pointer = 0, alias = 0;
    At operator+(long bytes) const { return {pointer + bytes, alias}; }
};
inline At at(const volatile void* pointer) { return {long(pointer)}; }
inline At at(const volatile __ubuf__ void* pointer) { return {__tt_locate_ub(pointer)}; }
inline At at(const volatile __cbuf__ void* pointer) { return {__tt_locate_l1(pointer)}; }
inline At at(const volatile __ca__ void* pointer) { return {__tt_locate_l0a(pointer)}; }
inline At at(const volatile __cb__ void* pointer) { return {__tt_locate_l0b(pointer)}; }
inline At at(const volatile __cc__ void* pointer) { return {__tt_locate_l0c(pointer)}; }
inline At at(const volatile __biasbuf__ void* pointer) { return {__tt_locate_bt(pointer)}; }
inline At at(const volatile __fbuf__ void* pointer) { return {__tt_locate_fb(pointer)}; }
inline At bare(long space, long address) { return {__tt_memory(space) + address}; }

// Precedes work on a pipe that writes `dst` and reads the others.
inline void touch(long pipe, At dst, At a = {}, At b = {}, At c = {}) {
    __tt_touch(pipe, dst.alias, dst.pointer, a.alias, a.pointer, b.alias, b.pointer, c.alias, c.pointer);
}

template <class T>
T load(At from, long caching = Caching::Cached) {
    touch(Pipe::S, {}, from);
    return from_bits<T>(__tt_load(moved_as<T>, from.pointer, caching));
}
template <class T>
void store(At to, T value, long caching = Caching::Cached) {
    touch(Pipe::S, to);
    __tt_store(moved_as<T>, to.pointer, to_bits(value), caching);
}

constexpr long pipe_of(pipe_t pipe) { return pipe == PIPE_FIX ? long(Pipe::Fix) : long(pipe); }
// Calls that name a pipe of the other kind of core do nothing.
constexpr bool has_pipe(long pipe) {
    return on_cube ? pipe != Pipe::V : pipe != Pipe::M && pipe != Pipe::Mte1 && pipe != Pipe::Fix;
}
inline void set(long from, long to, long id) {
    if (has_pipe(from) && has_pipe(to)) issue(set_flag{from, to, id});
}
inline void wait(long from, long to, long id) {
    if (has_pipe(from) && has_pipe(to)) issue(wait_flag{from, to, id});
}
// Holds `to` until the earlier work of `from` is done, by the flag that is kept from kernels.
inline void order(long from, long to) {
    set(from, to, 7);
    wait(from, to, 7);
}
inline void drain(pipe_t pipe) {
    if (pipe == PIPE_ALL) {
        issue(barrier_all{});
    } else if (has_pipe(pipe_of(pipe)) && pipe != PIPE_S && !(is_950 && pipe == PIPE_V)) {
        issue(barrier{pipe_of(pipe)});
    }
}

// Where the host is told that the flags between cores lie. A store there is a signal.
constexpr uint64_t FLAGS_ADDRESS = 0xff750000;

constexpr long cross_mode(long number) { return number == 4 ? long(CrossMode::Direct) : number; }

// The type T, but in a function template not before it is instantiated. Clang binds a call whose template takes a
// static by reference too early, and then crashes or reads zeros. rewrite.rs gives such statics this type.
template <class T, size_t of_function>
using Late = std::enable_if_t<of_function != 0, T>;

// A constant whose type tells it from the others of its kind.
template <class Kind, int number>
using Tag = std::integral_constant<Kind, Kind(number)>;

// Runs the lambda that __VEC_SCOPE__ makes of its block.
struct Scope {
    template <class F>
    void operator<<(F body) const {
        body();
    }
};
}  // namespace tiletime

using float8_e4m3_t = tiletime::Narrow<tiletime::DType::E4m3>;
using float8_e5m2_t = tiletime::Narrow<tiletime::DType::E5m2>;
using float8_e8m0_t = tiletime::Narrow<tiletime::DType::E8m0>;
using hifloat8_t = tiletime::Narrow<tiletime::DType::Hif8>;
using float4_e2m1x2_t = tiletime::Narrow<tiletime::DType::E2m1>;
using float4_e1m2x2_t = tiletime::Narrow<tiletime::DType::E1m2>;
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;

using fp4x2_e2m1_t = float4_e2m1x2_t;
using fp4x2_e1m2_t = float4_e1m2x2_t;
using int4x2_t = tiletime::Int4;

static int64_t block_idx, block_num;

namespace tiletime {
static dim3 threadIdx, blockDim, blockIdx, gridDim;

inline long vector_index() {
    const long block = __tt_builtin(Builtin::Block);
    return on_cube ? block : block * __tt_vectors() + __tt_builtin(Builtin::SubBlock);
}
inline void begin_threads() {
    threadIdx = dim3(__tt_simt_thread(0), __tt_simt_thread(1), __tt_simt_thread(2));
    blockDim = dim3(__tt_simt_extent(0), __tt_simt_extent(1), __tt_simt_extent(2));
}
inline void begin_kernel() {
    block_idx = __tt_builtin(Builtin::Block);
    block_num = __tt_builtin(Builtin::Blocks);
    const long x = __tt_simt_extent(3), y = __tt_simt_extent(4);
    gridDim = dim3(x, y, block_num / (x * y));
    blockIdx =
        x == block_num ? dim3(vector_index(), 0, 0) : dim3(block_idx % x, block_idx / x % y, block_idx / (x * y));
    begin_threads();
    reset_modes();
}
}  // namespace tiletime
