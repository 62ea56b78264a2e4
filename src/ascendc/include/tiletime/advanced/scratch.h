// What the high-level calls are built from: rows of floats in scratch memory, and steps on them that
// each wait for the one before. The vendor's sequences are not documented, so these are our own.
#pragma once
#include "tiletime/basic/queues.h"
#include "tiletime/basic/vector.h"

namespace AscendC::detail {
// What tiling asks for. A smaller scratch tensor is passed over.
constexpr long LEAST_SCRATCH = 2048;

struct Scratch {
    tt::At at;
    long bytes = 0;

    // The tensor that the caller gives, or else the end of UB, down to the last buffer.
    static Scratch of(const LocalTensor<uint8_t>& given = {}) {
        __tt_assume("the instructions inside high-level calls such as Sigmoid and SoftMax are tiletime's own");
        __tt_work(30);
        tt::reset_mask();
        if (given.GetLength() >= LEAST_SCRATCH) return {given.at(), given.GetLength() / tt::BLOCK * tt::BLOCK};
        const long end = TOTAL_UB_SIZE - tt::BLOCK,
                   start = is_open ? cursors[tt::Space::Ub] : end - TMP_UB_SIZE + 2 * tt::BLOCK;
        if (!tt::on_cube && end - start < LEAST_SCRATCH) {
            __tt_fault("capacity", "a high-level call finds no UB above the last buffer",
                       "leave it 2 KiB, or pass it a scratch tensor", 0);
        }
        return {{tt::bare(tt::Space::Ub, start).pointer, alias_of(BUFFER_IDS - 1)}, end - start};
    }
};

// Floats that lie side by side. Each step writes this row.
struct Floats {
    using Unary = tt::VectorUnaryOp;
    using Binary = tt::VectorBinaryOp;
    using Scalar = tt::VectorScalarOp;
    tt::At at;
    long count;

    Floats done() const { return tt::drain(PIPE_V), *this; }
#define TILETIME_STEP(name, Op) \
    Floats name(Floats x) const { return tt::vec::unary<float>(Unary::Op, {count}, at, x.at), done(); }
    TILETIME_STEP(abs, Vabs)
    TILETIME_STEP(exp, Vexp)
    TILETIME_STEP(ln, Vln)
    TILETIME_STEP(sqrt, Vsqrt)
#undef TILETIME_STEP
#define TILETIME_STEP(name, Op)                                                     \
    Floats name(Floats a, Floats b) const {                                         \
        return tt::vec::binary<float>(Binary::Op, {count}, at, a.at, b.at), done(); \
    }
    TILETIME_STEP(add, Vadd)
    TILETIME_STEP(sub, Vsub)
    TILETIME_STEP(mul, Vmul)
    TILETIME_STEP(div, Vdiv)
    TILETIME_STEP(max, Vmax)
#undef TILETIME_STEP
#define TILETIME_STEP(name, Op) \
    Floats name(Floats a, float b) const { return tt::vec::scalar(Scalar::Op, {count}, at, a.at, b), done(); }
    TILETIME_STEP(add, Vadds)
    TILETIME_STEP(mul, Vmuls)
    TILETIME_STEP(max, Vmaxs)
    TILETIME_STEP(min, Vmins)
#undef TILETIME_STEP
    Floats fill(float value) const { return tt::vec::duplicate({count}, at, value), done(); }
    Floats round(Floats x, long rounding) const {
        return tt::vec::convert<float, float>(rounding, {count}, at, x.at), done();
    }
    // By Horner's rule, from the highest power.
    template <class... Rest>
    Floats polynomial(Floats x, float first, float second, Rest... rest) const {
        add(mul(x, first), second);
        return (add(mul(*this, x), float(rest)), ...), *this;
    }

    // Elements of any type as floats, which are these unless the elements are floats already.
    template <class T>
    Floats read(tt::At from) const {
        if constexpr (std::is_same_v<T, float>) return {from, count};
        return tt::vec::convert_packed<float, T>(tt::Rounding::NearestEven, {count}, at, from), done();
    }
    template <class T>
    void write(tt::At to) const {
        if constexpr (!std::is_same_v<T, float>)
            tt::vec::convert_packed<T, float>(tt::Rounding::NearestEven, {count}, to, at), done();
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

// The optional last arguments of a call: a scratch tensor and a count, in either order.
struct Extras {
    LocalTensor<uint8_t> given;
    long count;
    template <class... Rest>
    explicit Extras(long all, const Rest&... rest) : count(all) {
        (take(rest), ...);
    }
    void take(const LocalTensor<uint8_t>& tensor) { given = tensor; }
    void take(long number) { count = number; }
    Scratch scratch() const { return Scratch::of(given); }
};
}  // namespace AscendC::detail
