// Flags, barriers and locks within a core.
#pragma once
#include "tiletime/basic/tensor.h"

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

}  // namespace AscendC
