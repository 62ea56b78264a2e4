// Queues and TBuf.
//
// A queue passes a buffer from a producing pipe to a consuming one with a flag, and back with another.
// The 950's vector cores have a lock for each buffer instead.
#pragma once
#include "tiletime/basic/slots.h"

namespace AscendC {
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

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
        if (storage.alias & slots.ids()) entry.storage.pointer = slots.slot(storage.id - slots.first, POSITION).pointer;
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

    // For a pool of the kernel's own, which names each buffer's address in turn.
    void InitStartBufHandle(TBufHandle, uint8_t count, uint32_t) { slots.count = count; }
    template <class Owner>
    void InitBufHandle(Owner* owner, uint32_t index, TBufHandle, uint32_t address, uint32_t bytes) {
        if (index == 0)
            place(address, slots.count, bytes), owner->pool.adopt(slots);
        else if (address != uint64_t(__tt_pointer(slots.slot(index, POSITION).pointer)))
            __tt_refuse("a queue whose buffers are not adjacent");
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
    void check() const {
        if (slots.count == 0)
            __tt_warn("uninit", "a tensor comes from a TBuf that has no memory", "give the TBuf to InitBuffer first",
                      0);
    }

  public:
    static constexpr TPosition POSITION = position;
    detail::Slots slots;

    template <class T>
    LocalTensor<T> Get() const {
        check();
        return LocalTensor<T>(slots.slot(0, position));
    }
    template <class T>
    LocalTensor<T> Get(uint32_t count) const {
        return GetWithOffset<T>(count, 0);
    }
    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes) const {
        check();
        detail::Storage storage = slots.slot(0, position);
        storage.pointer += bytes, storage.bytes = tt::bytes_of<T>(count);
        return LocalTensor<T>(storage);
    }
    template <class T>
    LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <class Owner>
    void InitBufHandle(Owner* owner, uint32_t, TBufHandle, uint32_t address, uint32_t bytes) {
        slots.place(position, address, 1, bytes, false), owner->pool.adopt(slots);
    }

    // A TBuf orders nothing.
    template <class T>
    void FreeTensor(const LocalTensor<T>&) const {}
    template <class T>
    void EnQue(const LocalTensor<T>&) const {}
    template <class T>
    LocalTensor<T> DeQue() const {
        return Get<T>();
    }
};

}  // namespace AscendC
