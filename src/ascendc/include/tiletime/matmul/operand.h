// How an operand of Matmul gets through L1 into L0.
#pragma once
#include "tiletime/basic/fixpipe.h"
#include "tiletime/basic/pipe.h"
#include "tiletime/matmul/config.h"
#include "tiletime/matmul/job.h"

namespace AscendC::detail {
// A flag that a pipe has set, and that another has yet to wait for.
struct Pending {
    uint16_t flag = 0;
    void set(long from, long to) { flag = signal(from, to); }
    void await() {
        if (flag) receive(std::exchange(flag, 0));
    }
};

// One operand's blocks in L1. A copy brings a group of them along K. Groups stay where all that is used
// again has room, and else two slots alternate.
template <class Type, bool is_a, auto callback>
struct Operand {
    using T = typename Type::T;
    static constexpr long C0 = 256 / tt::bits_of<T>, SQUARE = tt::most(C0, 16);
    // Whether the kernel has put all of it in L1, in the NZ layout.
    static constexpr bool IS_RESIDENT = GetPhyType(Type::pos) == Hardware::L1;
    long start, slot_bytes, slots, group_k;
    // The first group in L1 and how many follow it, if groups stay.
    long held_from = 0, held = 0;
    bool stays = false, turn = false;
    Pending released[2];
    // The group that is being read.
    long at, pitch;

    long place(long address, long base, long base_k, long step, long depth) {
        group_k = base_k * step, slots = tt::most(depth / step, 1), start = address;
        slot_bytes = tt::bytes_of<T>(tt::round_up(base, SQUARE) * tt::round_up(group_k, SQUARE));
        return IS_RESIDENT ? address : address + slots * slot_bytes;
    }
    void drain() { released[0].await(), released[1].await(); }
    void begin(long tiles, long k, bool advances) {
        held = 0, stays = IS_RESIDENT || tt::ceil_div(k, group_k) * (advances ? tiles : 1) <= slots;
        if (!stays) tt::order(tt::Pipe::Mte1, tt::Pipe::Mte2);
    }

    // Makes the group at `k0` of the tile `index` current. The tile has `outer` rows or columns from `first`.
    void fetch(const Job& job, bool is_k_major, long index, long first, long outer, long k0) {
        const tt::Located source{
            {is_a ? job.a : job.b}, tt::Space::Gm, bool(job.flags & (is_a ? Job::BYPASSES_A : Job::BYPASSES_B))};
        const long whole_outer = is_a ? job.whole_m : job.whole_n, whole_k = is_a ? job.whole_ka : job.whole_kb,
                   k = job.k;
        const long groups = tt::ceil_div(k, group_k), number = index * groups + k0 / group_k,
                   depth = tt::least(group_k, k - k0);
        const long rows = is_k_major ? depth : outer, cols = is_k_major ? outer : depth;
        const long row = is_k_major ? k0 : first, col = is_k_major ? first : k0;
        if constexpr (IS_RESIDENT) {
            pitch = tt::round_up(is_k_major ? k : is_a ? job.m : job.n, is_k_major ? SQUARE : 16);
            at = source.pointer - tt::bare(tt::Space::L1, 0).pointer + (col / C0 * pitch + row) * tt::BLOCK;
            return;
        }
        pitch = tt::round_up(rows, is_k_major ? SQUARE : 16);
        if (stays) {
            const bool is_held = number >= held_from && number < held_from + held;
            if (!is_held && (held == 0 || number != held_from + held || (k0 == 0 && held + groups > slots))) {
                tt::order(tt::Pipe::Mte1, tt::Pipe::Mte2);
                held_from = number, held = 0;
            }
            at = start + (number - held_from) * slot_bytes;
            if (is_held) return;
            ++held;
        } else {
            turn = slots > 1 && !turn;
            at = start + turn * slot_bytes;
            turn ? released[1].await() : released[0].await();
        }
        const tt::Located l1{tt::bare(tt::Space::L1, at), tt::Space::L1};
        if constexpr (!std::is_null_pointer_v<decltype(callback)>) {
            const LocalTensor<int8_t> block(Storage{l1, uint32_t(slot_bytes), TPosition::A1});
            const long along = k0 / group_k;
            callback(block, (void*)source.pointer, is_a ? index : along, is_a ? along : index, is_a ? outer : depth,
                     is_a ? depth : outer, job.extra_a, job.extra_b);
        } else if constexpr (Type::format == CubeFormat::NZ) {
            const long height = tt::round_up(is_k_major ? whole_k : whole_outer, 16), copied = tt::round_up(rows, 16);
            tt::copy_bursts(l1, source + (col / C0 * height + row) * tt::BLOCK, tt::ceil_div(cols, C0), copied,
                            height - copied, pitch - copied);
        } else {
            // The 950 takes an operand in UB to be this core's part, in rows of whole blocks.
            const long width = tt::is_950 && GetPhyType(Type::pos) == Hardware::UB
                                   ? tt::round_up(is_k_major ? (is_a ? job.m : job.n) : k, C0)
                               : is_k_major ? whole_outer
                                            : whole_k;
            tt::move(tt::nd2nz{.dtype = tt::moved_as<T>,
                               .rows = rows,
                               .cols = tt::bytes_of<T>(cols) / sizeof(T),
                               .src_stride = tt::bytes_of<T>(width),
                               .pitch = pitch,
                               .bypass_l2 = source.bypasses_l2},
                     l1, source + tt::bytes_of<T>(row * width + col));
        }
        tt::order(tt::Pipe::Mte2, tt::Pipe::Mte1);
    }
    void release() {
        if (!stays)
            turn ? released[1].set(tt::Pipe::Mte1, tt::Pipe::Mte2) : released[0].set(tt::Pipe::Mte1, tt::Pipe::Mte2);
    }

    // Brings a tile's scales for all of K to `address` in L1. They move in pairs, each for 64 of K.
    static void fetch_scales(const Job& job, long address, long first, long outer) {
        const bool is_k_major = bool(job.flags & (is_a ? Job::TRANSPOSES_SCALES_A : Job::TRANSPOSES_SCALES_B)) == is_a;
        const long pairs = tt::ceil_div(job.k, 64), all_pairs = tt::ceil_div(is_a ? job.whole_ka : job.whole_kb, 64);
        const long from = (is_a ? job.extra_a : job.extra_b) + 2 * first * (is_k_major ? 1 : all_pairs);
        tt::move(tt::nd2nz{.dtype = tt::DType::U16,
                           .rows = pairs,
                           .cols = outer,
                           .src_stride = 2 * (is_k_major ? (is_a ? job.whole_m : job.whole_n) : all_pairs),
                           .pitch = pairs,
                           .transpose = !is_k_major},
                 {tt::bare(tt::Space::L1, address), tt::Space::L1}, {{from}, tt::Space::Gm});
    }

    // Loads `k` values from `offset` in the current group. The 910B's L0A has its fractals row by row.
    void load(long address, bool is_k_major, long offset, long outer, long k) const {
        constexpr long space = is_a ? tt::Space::L0a : tt::Space::L0b;
        const long high = tt::ceil_div(outer, 16), deep = tt::ceil_div(is_k_major ? tt::round_up(k, SQUARE) : k, C0);
        const bool by_rows = is_a && !tt::is_950;
        tt::move(
            tt::load_tile{.dtype = tt::dtype_of<T>,
                          .down = is_k_major ? tt::round_up(k, SQUARE) / 16 : high,
                          .across = is_k_major ? tt::round_up(outer, SQUARE) / C0 : deep,
                          .src_pitch = pitch / 16,
                          .dst_pitch = by_rows ? 1 : high,
                          .transpose = is_k_major,
                          .dst_row_step = by_rows ? deep : 1},
            {tt::bare(space, address), space},
            {tt::bare(tt::Space::L1, at + (is_k_major ? offset : offset / C0 * pitch) * tt::BLOCK), tt::Space::L1});
    }
};
}  // namespace AscendC::detail
