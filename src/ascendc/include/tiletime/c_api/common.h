// The C API is the compiler's intrinsics under other names. These are for the launch and for ordering.
#pragma once
#include <assert.h>

#include "tiletime/basic/debug.h"

inline void asc_init() { tiletime::reset_modes(); }
inline int64_t asc_get_block_idx() { return get_block_idx(); }
inline int64_t asc_get_block_num() { return get_block_num(); }
inline int64_t asc_get_sub_block_id() { return get_subblockid(); }
inline int64_t asc_get_sub_block_num() { return get_subblockdim(); }
inline uint64_t asc_get_phy_buf_addr(uint64_t offset) { return offset; }
constexpr int64_t asc_get_vf_len() { return 256; }
inline void asc_sync() { pipe_barrier(PIPE_ALL); }
#define asc_sync_pipe pipe_barrier
#define asc_sync_notify set_flag
#define asc_sync_wait wait_flag
#define asc_set_vector_mask set_vector_mask
#define asc_sync_data_barrier dsb
#define asc_get_system_cycle get_sys_cnt
inline void asc_lock(pipe_t pipe, int id) { get_buf(pipe, id, false); }
inline void asc_unlock(pipe_t pipe, int id) { rls_buf(pipe, id, false); }

// A call whose name ends in _sync waits for every pipe afterwards.
#define TILETIME_SYNCED(name)                \
    template <class... Operands>             \
    void name##_sync(Operands... operands) { \
        name(operands...);                   \
        asc_sync();                          \
    }
#define TILETIME_FORWARDS(name, intrinsic)                                  \
    template <class... Operands>                                            \
    auto name(Operands&&... operands) -> decltype(intrinsic(operands...)) { \
        return intrinsic(operands...);                                      \
    }
