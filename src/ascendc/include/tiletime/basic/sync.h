// Flags, barriers and locks, within a core and between cores.
#pragma once
#include "tiletime/basic/tensor.h"
#include "tiletime/matmul/mailbox.h"

namespace AscendC {
namespace detail {
constexpr uint8_t pair_of(long from, long to) { return from * 8 + to; }
}  // namespace detail

// Two octal digits: the pipe that sets, and the pipe that waits.
// clang-format off
enum class HardEvent : uint8_t {
    S_V = 001, S_M = 002, S_MTE1 = 003, S_MTE2 = 004, S_MTE3 = 005, S_FIX = 006,
    V_S = 010, V_V = 011, V_M = 012, V_MTE1 = 013, V_MTE2 = 014, V_MTE3 = 015, V_FIX = 016,
    M_S = 020, M_V = 021, M_MTE1 = 023, M_MTE2 = 024, M_FIX = 026,
    MTE1_S = 030, MTE1_V = 031, MTE1_M = 032, MTE1_MTE2 = 034, MTE1_MTE3 = 035, MTE1_FIX = 036,
    MTE2_S = 040, MTE2_V = 041, MTE2_M = 042, MTE2_MTE1 = 043, MTE2_MTE2 = 044, MTE2_MTE3 = 045, MTE2_FIX = 046,
    MTE3_S = 050, MTE3_V = 051, MTE3_MTE1 = 053, MTE3_MTE2 = 054, MTE3_MTE3 = 055, MTE3_FIX = 056,
    FIX_S = 060, FIX_V = 061, FIX_M = 062, FIX_MTE1 = 063, FIX_MTE2 = 064, FIX_MTE3 = 065, FIX_FIX = 066,
    MAX = 077,
};
// clang-format on
enum class MemDsbT { ALL, DDR, UB, SEQ };

// A flag from a pipe to itself does what a barrier does.
template <HardEvent event>
void SetFlag(int32_t id) {
    if constexpr (int(event) / 8 != int(event) % 8) tt::set(int(event) / 8, int(event) % 8, id);
}
template <HardEvent event>
void WaitFlag(int32_t id) {
    if constexpr (int(event) / 8 != int(event) % 8) {
        tt::wait(int(event) / 8, int(event) % 8, id);
    } else {
        tt::drain(event == HardEvent::FIX_FIX ? PIPE_FIX : pipe_t(int(event) / 8));
    }
}
template <pipe_t pipe>
void PipeBarrier() {
    tt::drain(pipe);
}
template <MemDsbT>
void DataSyncBarrier() {
    issue(tt::dsb{});
}
template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id) { tt::set(tt::pipe_of(from), tt::pipe_of(to), id); }
    void WaitFlag(TEventID id) { tt::wait(tt::pipe_of(from), tt::pipe_of(to), id); }
};

using MutexID = uint8_t;
namespace detail {
constexpr int LOCKS = 28;
static uint32_t locks_taken;
}  // namespace detail
struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id) {
        get_buf(pipe, id, false);
    }
    template <pipe_t pipe>
    static void Unlock(MutexID id) {
        rls_buf(pipe, id, false);
    }
};
inline MutexID AllocMutexID() {
    const MutexID id = __builtin_ctzl(~uint64_t(detail::locks_taken));
    detail::locks_taken |= 1ul << id;
    return id;
}
inline void ReleaseMutexID(MutexID id) { detail::locks_taken &= ~(1ul << id); }

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id) {
    tt::signal_cores(mode, pipe, id);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) {
    tt::await_cores(mode == 4, pipe, id);
}

template <bool isAIVOnly = true>
void SyncAll() {
    detail::Mailbox::pause();
    PipeBarrier<PIPE_ALL>();
    if (isAIVOnly || __tt_cubes() == 0) {
        if constexpr (tt::on_cube) return;
        CrossCoreSetFlag<0, PIPE_MTE3>(SYNC_AIV_ONLY_ALL);
        CrossCoreWaitFlag(SYNC_AIV_ONLY_ALL);
    } else if constexpr (tt::on_cube) {
        if (__tt_vectors() > 0) CrossCoreWaitFlag(SYNC_AIV_FLAG);
        CrossCoreSetFlag<0, PIPE_FIX>(SYNC_AIC_FLAG);
        CrossCoreWaitFlag(SYNC_AIC_FLAG);
        if (__tt_vectors() > 0) CrossCoreSetFlag<2, PIPE_FIX>(SYNC_AIC_AIV_FLAG);
    } else {
        CrossCoreSetFlag<2, PIPE_MTE3>(SYNC_AIV_FLAG);
        CrossCoreWaitFlag(SYNC_AIC_AIV_FLAG);
    }
}

namespace detail {
// The calls that meet through a workspace poll it on a card. Here each core has a block of words in
// it, and counts there how often it has arrived.
static int32_t arrivals, turns;
inline void announce(tt::At word, long count) {
    PipeBarrier<PIPE_ALL>();
    issue(tt::set_word{word.pointer, count, tt::DType::I32});
}
inline void await(tt::At word, long count, long relation = tt::CompareOp::Ge) {
    issue(tt::wait_word{count, word.pointer, relation, tt::DType::I32});
}
inline long vector_cores() { return GetBlockNum() * __tt_vectors(); }
}  // namespace detail

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t usedCores = 0) {
    if constexpr (tt::on_cube) return;
    detail::Mailbox::pause();
    detail::announce(workspace.at() + GetBlockIdx() * tt::BLOCK, ++detail::arrivals);
    for (long core = 0; core < (usedCores ?: detail::vector_cores()); ++core) {
        detail::await(workspace.at() + core * tt::BLOCK, detail::arrivals);
    }
}
template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t block, int32_t event) {
    if constexpr (tt::on_cube) return;
    const tt::At word = workspace.at() + (detail::vector_cores() * event + block) * tt::BLOCK;
    detail::await(word, 0, tt::CompareOp::Eq);
    detail::announce(word, 1);
}
template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t block, int32_t event) {
    if constexpr (tt::on_cube) return;
    const tt::At word = workspace.at() + (detail::vector_cores() * event + block) * tt::BLOCK;
    detail::await(word, 1, tt::CompareOp::Eq);
    detail::announce(word, 0);
}
inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&) {
    if constexpr (tt::on_cube) return;
    detail::announce(workspace.at() + GetBlockIdx() * tt::BLOCK, detail::turns = 0);
    SyncAll();
}
inline void WaitPreBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&) {
    PipeBarrier<PIPE_ALL>();
    if (!tt::on_cube && GetBlockIdx() > 0)
        detail::await(workspace.at() + (GetBlockIdx() - 1) * tt::BLOCK, detail::turns + 1);
}
inline void NotifyNextBlock(GlobalTensor<int32_t>& workspace, LocalTensor<int32_t>&) {
    if (!tt::on_cube) detail::announce(workspace.at() + GetBlockIdx() * tt::BLOCK, ++detail::turns);
}

// Launches do not overlap here, and the cores' flags need no address.
template <auto...>
void SetNextTaskStart() {}
template <auto...>
void WaitPreTaskEnd() {}
inline void SetSyncBaseAddr(uint64_t) {}
}  // namespace AscendC
