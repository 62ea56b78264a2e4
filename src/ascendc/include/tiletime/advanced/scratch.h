// What the high-level calls are built from: rows of floats in scratch memory, and steps on them that
// each wait for the one before. The vendor's sequences are not documented, so these are our own.
#pragma once
#include "tiletime/basic/pipe.h"
#include "tiletime/basic/vector.h"

namespace AscendC::detail {
// What tiling asks for. A smaller scratch tensor is passed over.
constexpr long LEAST_SCRATCH = 1536;

inline void begin_call() {
    __tt_assume("the instructions inside high-level calls such as Sigmoid and SoftMax are tiletime's own");
    __tt_work(30);
    tt::reset_mask();
}

struct Scratch {
    tt::At at;
    long bytes = 0;

    // The tensor that the caller gives, or else the end of UB, down to the last buffer.
    static Scratch of(const LocalTensor<uint8_t>& given = {}, long wanted = LEAST_SCRATCH) {
        begin_call();
        if (given.GetLength() >= wanted) return {given.at(), given.GetLength() / tt::BLOCK * tt::BLOCK};
        const long end = TOTAL_UB_SIZE, start = is_open ? cursors[tt::Space::Ub] : TOTAL_UB_SIZE - TMP_UB_SIZE;
        if (!tt::on_cube && end - start < wanted) {
            __tt_fault("capacity", "a high-level call finds no UB above the last buffer",
                       "pass it a scratch tensor of the size that its tiling function gives", 0);
        }
        return {{tt::bare(tt::Space::Ub, start).pointer, alias_of(tt::vec::SCRATCH_ID)}, end - start};
    }
};

// Floats that lie side by side. Each step writes this row.
struct Floats {
    using Unary = tt::VectorUnaryOp;
    using Binary = tt::VectorBinaryOp;
    using Scalar = tt::VectorScalarOp;
    tt::At at;
    long count;
    // Whether they are all one number, of which a block is kept.
    bool is_uniform = false;

    operator Strided() const { return is_uniform ? Strided(at, 0, 0) : Strided(at); }
    Floats done() const { return tt::drain(PIPE_V), *this; }
#define TILETIME_STEP(name, Op) \
    Floats name(Floats x) const { return tt::vec::unary<float>(Unary::Op, {count}, at, x), done(); }
    TILETIME_STEP(copy, Vcopy)
    TILETIME_STEP(abs, Vabs)
    TILETIME_STEP(exp, Vexp)
    TILETIME_STEP(ln, Vln)
    TILETIME_STEP(sqrt, Vsqrt)
#undef TILETIME_STEP
#define TILETIME_STEP(name, Op) \
    Floats name(Floats a, Floats b) const { return tt::vec::binary<float>(Binary::Op, {count}, at, a, b), done(); }
    TILETIME_STEP(add, Vadd)
    TILETIME_STEP(sub, Vsub)
    TILETIME_STEP(mul, Vmul)
    TILETIME_STEP(div, Vdiv)
    TILETIME_STEP(max, Vmax)
#undef TILETIME_STEP
#define TILETIME_STEP(name, Op) \
    Floats name(Floats a, float b) const { return tt::vec::scalar(Scalar::Op, {count}, at, a, b), done(); }
    TILETIME_STEP(add, Vadds)
    TILETIME_STEP(mul, Vmuls)
    TILETIME_STEP(max, Vmaxs)
    TILETIME_STEP(min, Vmins)
#undef TILETIME_STEP
    Floats fill(float value) const { return tt::vec::duplicate({count}, at, value), done(); }
    Floats round(Floats x, long rounding) const {
        return tt::vec::convert<float, float>(rounding, {count}, at, x.at), done();
    }

    // Elements of any type as floats, which are these unless the elements are floats already. Bytes
    // pass through halves, which lie after this row.
    template <class T>
    Floats read(tt::At from) const {
        if constexpr (std::is_same_v<T, float>) return {from, count};
        if constexpr (sizeof(T) == 1) {
            const tt::At halves = at + tt::round_up(4 * count, tt::BLOCK);
            tt::vec::convert_packed<half, T>(tt::Rounding::NearestEven, {count}, halves, from), done();
            return read<half>(halves);
        }
        return tt::vec::convert_packed<float, T>(tt::Rounding::NearestEven, {count}, at, from), done();
    }
    template <class T>
    void write(tt::At to, long rounding = tt::Rounding::NearestEven) const {
        if constexpr (std::is_same_v<T, float>) {
            if (to.pointer != at.pointer) Floats{to, count}.copy(*this);
        } else if constexpr (std::is_same_v<T, int8_t>) {
            const tt::At halves = at + tt::round_up(4 * count, tt::BLOCK);
            round(*this, rounding).write<half>(halves);
            tt::vec::convert_packed<T, half>(rounding, {count}, to, halves), done();
        } else {
            tt::vec::convert_packed<T, float>(rounding, {count}, to, at), done();
        }
    }
};

// Calls `compute(result, x, y, a, b)` on each stretch of the tensors, with two rows to work in. Only
// its last step may write the result, since that may be an argument too.
template <class T, class Compute>
void map(const LocalTensor<T>& dst, const LocalTensor<T>& x, const LocalTensor<T>& y, Scratch scratch, long count,
         Compute compute) {
    constexpr bool is_float = std::is_same_v<T, float>;
    const long stretch = scratch.bytes / (is_float ? 2 : 4) / 256 * 64;
    for (long first = 0; !tt::on_cube && first < count; first += stretch) {
        const auto row = [&](long index) {
            return Floats{scratch.at + index * stretch * 4, tt::least(stretch, count - first)};
        };
        tt::drain(PIPE_V);
        const Floats a = row(2).template read<T>(x[first].at());
        const Floats b = y.at().pointer == x.at().pointer ? a : row(3).template read<T>(y[first].at());
        const Floats result = is_float ? Floats{dst[first].at(), a.count} : a;
        compute(result, a, b, row(0), row(1));
        result.template write<T>(dst[first].at());
    }
}

// Scratch memory for work on long rows, a stretch at a time: some numbers, and rows to work in.
struct Bench {
    static constexpr long NUMBERS = 256 + tt::BLOCK, ROWS = 512;
    Scratch scratch;
    long stretch;

    explicit Bench(Scratch scratch) : scratch(scratch), stretch((scratch.bytes - ROWS) / 4 / 256 * 64) {
        tt::drain(PIPE_V);
    }
    // One of seven numbers, and one of four rows.
    Floats number(long index) const { return {scratch.at + (NUMBERS + index * tt::BLOCK), 8, true}; }
    Floats row(long index, long count) const { return {scratch.at + (ROWS + index * stretch * 4), count}; }
    template <class T>
    Floats read(long index, const LocalTensor<T>& from, long first, long count) const {
        return row(index, count).template read<T>(from[first].at());
    }

    template <class Step>
    void each(long length, Step step) const {
        for (long first = 0; first < length; first += stretch) step(first, tt::least(stretch, length - first));
    }
    // The sum of what `terms(first, count)` gives for each stretch.
    template <class Terms>
    Floats sum(long index, long length, Terms terms) const {
        const Floats total = number(index), part{scratch.at, 8, true};
        total.fill(0);
        each(length, [&](long first, long count) {
            tt::vec::reduce<float>(tt::VectorReduceOp::Vcadd, {count}, scratch.at + 256, 1, terms(first, count),
                                   tt::ReduceOrder::OnlyValue, true),
                total.done();
            tt::vec::spread<float>(1, scratch.at, scratch.at + 256), total.done();
            total.add(total, part);
        });
        return total;
    }
    // One element of a tensor, which may lie anywhere in a block, from a number and into one.
    template <class T>
    void put(const LocalTensor<T>& dst, long index, Floats value) const {
        value.write<T>(scratch.at);
        tt::vec::reduce<T>(tt::VectorReduceOp::Vcmax, {1}, dst[index].at(), 1, scratch.at), value.done();
    }
    template <class T>
    Floats get(long index, const LocalTensor<T>& src, long element) const {
        tt::order(tt::Pipe::V, tt::Pipe::S);
        return number(index).fill(src.GetValue(element));
    }
};

// The optional last arguments of a call, in any order: a scratch tensor, a count and the others.
template <class Wanted, class... Rest>
Wanted among(Wanted otherwise, const Rest&... rest) {
    const auto take = [&](const auto& one) {
        using Given = std::decay_t<decltype(one)>;
        if constexpr (std::is_same_v<Given, Wanted> ||
                      (std::is_arithmetic_v<Wanted> && std::is_convertible_v<Given, Wanted>))
            otherwise = one;
    };
    return (take(rest), ..., otherwise);
}
template <class... Rest>
Scratch scratch_among(const Rest&... rest) {
    return Scratch::of(among(LocalTensor<uint8_t>(), rest...));
}
}  // namespace AscendC::detail

// A call takes no struct of a kernel's among those, so it yields to the kernel's own function of that name.
namespace tiletime {
std::false_type is_of_api(...);
template <class T>
constexpr bool is_optional =
    !std::is_class_v<T> || std::is_convertible_v<T, float> || decltype(is_of_api((T*)nullptr))::value;
template <class... Rest>
using IfOptional = std::enable_if_t<(is_optional<Rest> && ...)>;
}  // namespace tiletime
namespace AscendC {
std::true_type is_of_api(const void*);
namespace tiling {
using AscendC::is_of_api;
}
}  // namespace AscendC
