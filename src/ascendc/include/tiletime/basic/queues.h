// TPipe, its queues and its buffers.
//
// A queue passes a buffer from a producing pipe to a consuming one with a flag, and back with another.
// The 950's vector cores have a lock for each buffer instead. The state of each buffer is the core's,
// by the buffer's id, since a tensor may be freed through another queue than it came from.
#pragma once
#include "tiletime/basic/sync.h"

namespace AscendC {
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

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
static uint8_t ids_made;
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
        first = ids_made + number > BUFFER_IDS ? 0 : ids_made;
        ids_made = first + number;
        pointer = __tt_place(space_of(position), cursor, bytes, number, false);
        cursor += bytes * number;
        busy &= ~ids();
        __tt_hold(ids(), HELD);
        for (long i = 0; USES_LOCKS && are_queued && i < number; ++i) guards[first + i] = AllocMutexID() % LOCKS;
    }
};
}  // namespace detail

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
    static constexpr detail::Route ROUTE = detail::route_of(src, dst);
    // Depth 0 is the form whose calls work on a tensor in place.
    static constexpr int ROOM = depth == 0 ? 2 : depth;
    struct Entry {
        detail::Storage storage;
        uint16_t flag = 0;
    } entries[ROOM];
    uint8_t queued = 0, turn = 0;

    bool push(const detail::Storage& storage, detail::Route route) {
        __tt_work(15);
        if (queued == ROOM) {
            __tt_fault("flag", "EnQue finds the queue of {} full, and loses its oldest tensor",
                       "DeQue first, or raise the queue's depth, which is its second template argument",
                       storage.pointer);
        }
        Entry entry{storage};
        if (storage.alias & slots.ids())
            entry.storage = slots.slot(storage.id - slots.first, POSITION), entry.storage.bytes = storage.bytes;
        if (detail::USES_LOCKS) {
            detail::pass_lock(route.producer, storage.id, true);
        } else {
            entry.flag = detail::signal(route.producer, route.consumer);
        }
#pragma unroll
        for (int i = 0; i < ROOM; ++i) {
            if (i == queued || ROOM == 1) entries[i] = entry;
        }
        __tt_hold(storage.alias, detail::QUEUED);
        return ++queued;
    }
    detail::Storage pop(detail::Route route) {
        __tt_work(19);
        if (queued == 0) {
            __tt_fault("flag", "DeQue finds the queue of {} empty", "EnQue a tensor first: each EnQue serves one DeQue",
                       slots.pointer);
        }
        const Entry oldest = entries[0];
#pragma unroll
        for (int i = 1; i < ROOM; ++i) entries[i - 1] = entries[i];
        --queued;
        detail::USES_LOCKS ? detail::pass_lock(route.consumer, oldest.storage.id, false) : detail::receive(oldest.flag);
        __tt_hold(oldest.storage.alias, detail::HELD);
        return oldest.storage;
    }

  public:
    static constexpr TPosition POSITION = ROUTE.position;
    detail::Slots slots;

    void place(uint32_t& cursor, uint8_t count, uint32_t bytes) {
        slots.place(POSITION, cursor, count, bytes, true);
        queued = turn = 0;
    }

    template <class T>
    LocalTensor<T> AllocTensor() {
        __tt_work(26);
        const uint64_t idle = (~detail::busy & slots.ids()) >> slots.first, later = idle & ~tt::low_bits(turn);
        if (slots.count == 0) {
            __tt_fault("deadlock", "AllocTensor searches for ever, as its queue has no buffers",
                       "give the queue to InitBuffer first", 0);
        } else if (idle == 0) {
            __tt_fault("deadlock", "AllocTensor searches for ever, as no buffer of {} is free",
                       "FreeTensor each tensor after its last use, or give InitBuffer more buffers", slots.pointer);
        }
        const long index = slots.count == 1 ? 0 : __builtin_ctzl((later ?: idle) | 1ul << 63);
        const detail::Storage storage = slots.slot(index, POSITION);
        turn = index + 1;
        detail::busy |= storage.alias;
        if (detail::USES_LOCKS) {
            detail::pass_lock(ROUTE.producer, storage.id, false);
        } else if (detail::returning & storage.alias) {
            detail::receive(detail::guards[storage.id]);
            detail::returning &= ~storage.alias;
        }
        __tt_hold(storage.alias, detail::HELD);
        return LocalTensor<T>(storage);
    }
    template <class T>
    void AllocTensor(LocalTensor<T>& tensor) {
        tensor = AllocTensor<T>();
    }
    template <class T>
    void FreeTensor(const LocalTensor<T>& tensor) {
        __tt_work(10);
        const detail::Storage& storage = tensor.storage;
        if (!(detail::busy & storage.alias)) {
            __tt_fault("flag", "FreeTensor gets a tensor of {} that is not allocated", "free each tensor once",
                       storage.pointer);
        }
        detail::busy &= ~storage.alias;
        if (detail::USES_LOCKS) {
            detail::pass_lock(ROUTE.consumer, storage.id, true);
        } else {
            detail::guards[storage.id] = detail::signal(ROUTE.consumer, ROUTE.producer);
            detail::returning |= storage.alias;
        }
        __tt_hold(storage.alias, detail::FREED);
    }

    template <class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        return push(tensor.storage, ROUTE);
    }
    template <TPosition from, TPosition to, class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        return push(tensor.storage, detail::route_of(from, to));
    }
    template <class T>
    LocalTensor<T> DeQue() {
        return LocalTensor<T>(pop(ROUTE));
    }
    template <class T>
    void DeQue(LocalTensor<T>& tensor) {
        tensor = DeQue<T>();
    }
    template <TPosition from, TPosition to, class T>
    LocalTensor<T> DeQue() {
        return LocalTensor<T>(pop(detail::route_of(from, to)));
    }

    bool VacantInQue() const { return queued < ROOM; }
    bool HasTensorInQue() const { return queued > 0; }
    int32_t GetTensorCountInQue() const { return queued; }
    bool HasIdleBuffer() const { return ~detail::busy & slots.ids(); }
    void FreeAllEvent() { detail::drain_freed(slots.ids()); }
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<detail::source_of(position), detail::is_outward(position) ? TPosition::GM : position,
                             depth, mask> {};
template <TPosition position, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<position, TPosition::TSCM, depth, mask>;

template <TPosition position = TPosition::LCM>
class TBuf {
  public:
    static constexpr TPosition POSITION = position;
    detail::Slots slots;

    template <class T>
    LocalTensor<T> Get() const {
        return LocalTensor<T>(slots.slot(0, position));
    }
    template <class T>
    LocalTensor<T> Get(uint32_t count) const {
        return GetWithOffset<T>(count, 0);
    }
    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes) const {
        detail::Storage storage = slots.slot(0, position);
        storage.pointer += bytes, storage.bytes = tt::bytes_of<T>(count);
        return LocalTensor<T>(storage);
    }
    template <class T>
    LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }
    template <class T>
    void FreeTensor(const LocalTensor<T>&) const {}
};

namespace detail {
// What TPipe and TBufPool share. `Owner::cursor` says where the next buffer goes.
template <class Owner>
class Arena {
    uint32_t& cursor(TPosition position) { return static_cast<Owner*>(this)->cursor(position); }

  public:
    template <class Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes) {
        uint32_t next = cursor(Queue::POSITION);
        if (Queue::POSITION == TPosition::TSCM) next = top_of_l1 -= count * tt::round_up(bytes, tt::BLOCK);
        queue.place(next, count, bytes);
        if (Queue::POSITION != TPosition::TSCM) cursor(Queue::POSITION) = next;
        return static_cast<Owner*>(this)->adopt(queue.slots.ids()), true;
    }
    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t bytes) {
        buffer.slots.place(position, cursor(position), 1, bytes, false);
        return true;
    }
    template <class Pool>
    bool InitBufPool(Pool& pool, uint32_t bytes) {
        pool.start = pool.next = cursor(Pool::POSITION);
        return cursor(Pool::POSITION) += tt::round_up(bytes, tt::BLOCK), true;
    }
    template <class Pool, class Shared>
    bool InitBufPool(Pool& pool, uint32_t, Shared& shared) {
        return pool.start = pool.next = shared.start, true;
    }
};
}  // namespace detail

template <TPosition position, uint32_t buffers = 4>
class TBufPool : public detail::Arena<TBufPool<position, buffers>> {
  public:
    static constexpr TPosition POSITION = position;
    uint32_t start = 0, next = 0;
    uint64_t ids = 0;

    uint32_t& cursor(TPosition) { return next; }
    void adopt(uint64_t more) { ids |= more; }
    void Reset() {
        detail::drain_freed(std::exchange(ids, 0));
        PipeBarrier<detail::USES_LOCKS ? PIPE_ALL : PIPE_V>();
        next = start;
    }
};

class TPipe : public detail::Arena<TPipe> {
    // A cube core's first flags from M to MTE1 start set, for the loads of Matmul.
    static constexpr int PRESET = tt::on_cube ? 3 : 0;

    void restart() {
        __builtin_memset(detail::cursors, 0, sizeof detail::cursors);
        __builtin_memset(detail::flags_taken, 0, sizeof detail::flags_taken);
        detail::flags_taken[int(HardEvent::M_MTE1)] = tt::low_bits(PRESET);
        detail::top_of_l1 = TOTAL_L1_SIZE;
        detail::busy = detail::returning = detail::ids_made = detail::locks_taken = 0;
    }

  public:
    TPipe() { Init(); }
    ~TPipe() { Destroy(); }
    uint32_t& cursor(TPosition position) { return detail::cursors[detail::space_of(position)]; }
    void adopt(uint64_t) {}

    void Init() {
        if (std::exchange(detail::is_open, true)) return Reset();
        __tt_work(11);
        tt::reset_mask();
        tt::mode::atomic = tt::Reduce::None;
        restart();
        for (int id = 0; id < PRESET; ++id) SetFlag<HardEvent::M_MTE1>(id);
    }
    void Reset() {
        detail::drain_freed(~0ul);
        PipeBarrier<detail::USES_LOCKS ? PIPE_ALL : PIPE_V>();
        restart();
    }
    void Destroy() {
        if (!std::exchange(detail::is_open, false)) return;
        __tt_work(12);
        detail::drain_freed(~0ul);
        for (int id = 0; id < PRESET; ++id) WaitFlag<HardEvent::M_MTE1>(id);
        PipeBarrier<PIPE_ALL>();
    }

    template <HardEvent event>
    TEventID AllocEventID() {
        return detail::take_flag(int(event));
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id) {
        detail::flags_taken[int(event)] &= ~(1 << id);
    }
    TEventID FetchEventID(HardEvent event) { return detail::free_flag(int(event)); }
    template <HardEvent event>
    TEventID FetchEventID() {
        return FetchEventID(event);
    }
};

// All of UB above the last buffer.
template <class T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor) {
    const uint32_t start = detail::cursors[tt::Space::Ub];
    tensor.storage = {{tt::bare(tt::Space::Ub, start).pointer, detail::alias_of(detail::BUFFER_IDS - 1)},
                      TOTAL_UB_SIZE - start};
    return true;
}
}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    static char any;
    return reinterpret_cast<AscendC::TPipe*>(&any);
}
namespace AscendC {
using ::GetTPipePtr;
}
