// TPipe and TBufPool, which give queues their memory.
#pragma once
#include "tiletime/basic/queues.h"

namespace AscendC {
namespace detail {
// How many TPipes were made, and which of them has given out UB.
static uint8_t pipes, filling_ub;

// What TPipe and TBufPool share. `Owner::cursor` says where the next buffer goes.
template <class Owner>
class Arena {
    uint32_t& cursor(TPosition position) { return static_cast<Owner*>(this)->cursor(position); }

  public:
    template <class Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes) {
        uint32_t next = cursor(Queue::POSITION);
        if (Queue::POSITION == TPosition::TSCM) {
            // Each vector core of a block has its own part of L1.
            const long all = count * tt::round_up(bytes, tt::BLOCK);
            next = (top_of_l1 -= all * GetSubBlockNum()) + all * GetSubBlockIdx();
        }
        queue.place(next, count, bytes);
        if (Queue::POSITION != TPosition::TSCM) cursor(Queue::POSITION) = next;
        return static_cast<Owner*>(this)->adopt(queue.slots), true;
    }
    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t bytes) {
        // Kernels claim all of the fixpipe's buffer, of which only the part for scales is modelled.
        if (space_of(position) == tt::Space::Fb && cursor(position) == 0)
            bytes = tt::least(bytes, tt::is_950 ? 4096 : 2048);
        buffer.slots.place(position, cursor(position), 1, bytes, false);
        return static_cast<Owner*>(this)->adopt(buffer.slots), true;
    }
    template <class Part>
    bool InitBufPool(Part& part, uint32_t bytes) {
        const uint32_t start = cursor(Part::POSITION), size = tt::round_up(bytes, tt::BLOCK);
        return part.pool = {start, start, size, part.pool.ids}, cursor(Part::POSITION) += size, true;
    }
    template <class Part, class Shared>
    bool InitBufPool(Part& part, uint32_t bytes, Shared& shared) {
        return part.pool = {shared.pool.start, shared.pool.start, tt::round_up(bytes, tt::BLOCK), part.pool.ids}, true;
    }
};

// A part of a memory that is filled anew after each `Reset`.
struct Pool {
    uint32_t start = 0, next = 0, size = 0;
    uint64_t ids = 0;

    void adopt(const Slots& slots) {
        ids |= slots.ids();
        if (next - start > size)
            __tt_warn("capacity", "{} ends past the end of its TBufPool", "give InitBufPool more bytes", slots.pointer);
    }
    void Reset() {
        drain_freed(ids);
        release_ids(std::exchange(ids, 0));
        PipeBarrier<USES_LOCKS ? PIPE_ALL : PIPE_V>();
        next = start;
    }
};
}  // namespace detail

template <TPosition position, uint32_t buffers = 4>
class TBufPool : public detail::Arena<TBufPool<position, buffers>> {
  public:
    static constexpr TPosition POSITION = position;
    detail::Pool pool;

    uint32_t& cursor(TPosition) { return pool.next; }
    void adopt(const detail::Slots& slots) { pool.adopt(slots); }
    void Reset() { pool.Reset(); }
};

class TPipe : public detail::Arena<TPipe> {
    // A cube core's first flags from M to MTE1 start set, for the loads of Matmul.
    static constexpr int PRESET = tt::on_cube ? 3 : 0;
    // Tells this from a kernel's other pipes. It is 0 through `GetTPipePtr`.
    uint8_t serial = ++detail::pipes;

    void restart() {
        detail::filling_ub = 0;
        __builtin_memset(detail::cursors, 0, sizeof detail::cursors);
        __builtin_memset(detail::flags_taken, 0, sizeof detail::flags_taken);
        detail::flags_taken[int(HardEvent::M_MTE1)] = tt::low_bits(PRESET);
        detail::top_of_l1 = TOTAL_L1_SIZE;
        detail::busy = detail::returning = detail::ids_taken = detail::locked = detail::locks_taken = 0;
    }

  public:
    TPipe() { Init(); }
    ~TPipe() { Destroy(); }
    uint32_t& cursor(TPosition position) {
        if (serial && detail::space_of(position) == tt::Space::Ub) {
            if (detail::filling_ub && detail::filling_ub != serial)
                __tt_fault("overlap", "two TPipes give out UB, and each starts at address 0",
                           "make one TPipe, and pass a pointer to it around", 0);
            detail::filling_ub = serial;
        }
        return detail::cursors[detail::space_of(position)];
    }
    void adopt(const detail::Slots&) {}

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
        const bool was_open = detail::is_open;
        DestroyWithoutPipeAll();
        if (was_open) PipeBarrier<PIPE_ALL>();
    }
    void DestroyWithoutPipeAll() {
        if (!std::exchange(detail::is_open, false)) return;
        __tt_work(12);
        detail::drain_freed(~0ul);
        for (int id = 0; id < PRESET; ++id) WaitFlag<HardEvent::M_MTE1>(id);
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
    tensor.storage = {{tt::bare(tt::Space::Ub, start).pointer, detail::alias_of(tt::vec::SCRATCH_ID)},
                      tt::most(long(TOTAL_UB_SIZE) - start, 0)};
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

// The members of a pool whose `InitBuffer` is the kernel's own. A buffer's handle carries nothing here.
#define EXTERN_IMPL_BUFPOOL(Name, position, buffers)                               \
  public:                                                                          \
    static constexpr ::AscendC::TPosition POSITION = position, poolPos = position; \
    ::AscendC::detail::Pool pool;                                                  \
    uint8_t handles = 0;                                                           \
    void Init() { pool = {}, handles = 0; }                                        \
    void Reset() { pool.Reset(), handles = 0; }                                    \
    ::AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }                \
    uint32_t GetCurAddr() const { return pool.next; }                              \
    void SetCurAddr(uint32_t address) { pool.next = address; }                     \
    uint8_t GetCurBufSize() const { return handles; }                              \
    void SetCurBufSize(uint8_t count) { handles = count; }
