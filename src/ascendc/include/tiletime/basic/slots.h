// What TPipe knows of a core's buffers and flags.
//
// The state of each buffer is the core's, by the buffer's id, since a tensor may be freed through another
// queue than it came from.
#pragma once
#include "tiletime/basic/sync.h"

namespace AscendC {
namespace detail {
constexpr bool USES_LOCKS = tt::is_950 && !tt::on_cube;
enum Life : long { HELD, QUEUED, FREED };

// TPipe keeps nothing in its object, so that the address of that can be handed round at no cost.
static bool is_open;
// For each pair of pipes, the flags that are taken.
static uint16_t flags_taken[64];
// The buffers that are allocated, and those whose way back has a flag set.
static uint64_t busy, returning;
// For each buffer its lock, or its flag on the way back as a pair of pipes times 16 plus an id.
static uint16_t guards[BUFFER_IDS];
// The ids that buffers have, and those of the buffers that have locks.
static uint64_t ids_taken, locked;
// For each memory, its first free byte; and the last of L1, from which TSCM grows down.
static uint32_t cursors[tt::Space::Ss], top_of_l1;

inline TEventID free_flag(long pair) { return __builtin_ctz(~uint32_t(flags_taken[pair])); }
inline TEventID take_flag(long pair) {
    const TEventID id = free_flag(pair);
    flags_taken[pair] |= 1 << id;
    return id;
}
inline uint16_t signal(long from, long to) {
    if (!tt::has_pipe(from) || !tt::has_pipe(to)) return pair_of(from, to) * 16;
    const TEventID id = take_flag(pair_of(from, to));
    tt::set(from, to, id);
    return pair_of(from, to) * 16 + id;
}
inline void receive(uint16_t flag) {
    tt::wait(flag / 128, flag / 16 % 8, flag % 16);
    flags_taken[flag / 16] &= ~(1 << flag % 16);
}
inline void pass_lock(long pipe, long id, bool deferred) {
    if (!tt::has_pipe(pipe)) return;
    issue(tt::get_buf{pipe, guards[id], deferred});
    issue(tt::rls_buf{pipe, guards[id], deferred});
}
// Waits for the flags of those of some buffers that were freed.
inline void drain_freed(uint64_t buffers) {
    for (uint64_t rest = returning & buffers; rest != 0; rest &= rest - 1) {
        __tt_work(12);
        receive(guards[__builtin_ctzl(rest)]);
    }
    returning &= ~buffers;
}

// The first of so many free ids in a row. Once ids grow scarce, TBufs share that of the scratch memory,
// which only orders a little more.
inline uint8_t take_ids(long count, bool are_queued) {
    constexpr long SCARCE = 32;
    if (!are_queued && __builtin_popcountl(ids_taken) >= SCARCE) return tt::vec::SCRATCH_ID;
    uint64_t starts = ~ids_taken & tt::low_bits(tt::vec::SCRATCH_ID);
    for (long i = 1; i < count; ++i) starts &= starts >> 1;
    if (starts == 0) __tt_refuse("a kernel with this many buffers in its queues");
    const uint8_t first = __builtin_ctzl(starts | 1ul << tt::vec::SCRATCH_ID);
    ids_taken |= tt::low_bits(count) << first;
    return first;
}
inline void release_ids(uint64_t ids) {
    for (uint64_t rest = USES_LOCKS ? locked & ids : 0; rest != 0; rest &= rest - 1)
        ReleaseMutexID(guards[__builtin_ctzl(rest)]);
    ids_taken &= ~ids, locked &= ~ids;
}

// The pipes at the two ends of a queue, and where its buffers lie.
struct Route {
    long producer, consumer;
    TPosition position;
};
constexpr Route route_of(TPosition from, TPosition to) {
    using P = tt::Pipe;
    const Hardware source = GetPhyType(from), target = GetPhyType(to);
    if (source == Hardware::L0C) return {P::M, P::Fix, from};
    if (source == Hardware::UB && target == Hardware::L1) return {P::Mte3, P::Mte1, to};
    if (source == Hardware::UB) return {target == Hardware::UB ? P::Mte2 : P::V, P::Mte3, from};
    if (source == Hardware::GM)
        return {P::Mte2, target == Hardware::UB ? P::V : target == Hardware::L1 ? P::Mte1 : P::M, to};
    if (target == Hardware::GM) return {P::Mte2, P::Mte3, from};
    return {P::Mte1, target == Hardware::FIXBUF ? P::Fix : P::M, to};
}
constexpr bool is_outward(TPosition position) { return position == TPosition::VECOUT || position == TPosition::CO1; }
constexpr TPosition source_of(TPosition position) {
    const Hardware memory = GetPhyType(position);
    return is_outward(position)                               ? position
           : memory == Hardware::UB || memory == Hardware::L1 ? TPosition::GM
                                                              : TPosition::A1;
}

// Buffers of equal size that lie side by side, and have ids in a row.
struct Slots {
    long pointer = 0;
    uint32_t bytes = 0;
    uint8_t first = 0, count = 0;

    uint64_t ids() const { return tt::low_bits(count) << first; }
    Storage slot(long index, TPosition position) const {
        return {{pointer + index * bytes, alias_of(first + index)}, bytes, position, uint8_t(first + index)};
    }
    // Places them at `cursor`, and moves that on.
    void place(TPosition position, uint32_t& cursor, uint8_t number, uint32_t length, bool are_queued) {
        __tt_work(1 + 12 * number);
        bytes = tt::round_up(length, tt::BLOCK), count = number;
        first = take_ids(number, are_queued);
        pointer = __tt_place(space_of(position), cursor, bytes, number, false);
        cursor += bytes * number;
        busy &= ~ids();
        __tt_hold(ids(), HELD);
        if (!USES_LOCKS || !are_queued) return;
        locked |= ids();
        for (long i = 0; i < number; ++i) guards[first + i] = AllocMutexID() % LOCKS;
    }
};
}  // namespace detail
}  // namespace AscendC
