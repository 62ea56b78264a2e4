// Flags and barriers between cores.
#pragma once
#include "tiletime/basic/sync.h"
#include "tiletime/matmul/mailbox.h"

namespace AscendC {
template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id) {
    tt::signal_cores(mode, pipe, id);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) {
    tt::await_cores(mode == 4, pipe, id);
}

template <bool isAIVOnly = true, const auto&... config>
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

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };
// Each core that arrives counts its rounds in a word of its own, and each that waits reads them all.
template <PipeMode>
class GroupBarrier {
    tt::At words;
    uint32_t arriving, waiting, round = 0;

  public:
    GroupBarrier(uint8_t* workspace, uint32_t arriveSize, uint32_t waitSize)
        : words(tt::at(workspace)), arriving(arriveSize), waiting(waitSize) {}
    void Arrive(uint32_t index) { detail::announce(words + index * 512, ++round); }
    void Wait(uint32_t) {
        ++round;
        for (long core = 0; core < arriving; ++core) detail::await(words + core * 512, round);
    }
    uint64_t GetWorkspaceLen() const { return tt::most(arriving, waiting) * 512; }
};

// Launches do not overlap here, and the cores' flags need no address.
template <auto...>
void SetNextTaskStart() {}
template <auto...>
void WaitPreTaskEnd() {}
inline void SetSyncBaseAddr(uint64_t) {}
inline void WaitEvent(uint16_t id) { CrossCoreWaitFlag(id); }
template <pipe_t pipe>
void NotifyEvent(uint16_t id) {
    CrossCoreSetFlag<2, pipe>(id);
}
}  // namespace AscendC
