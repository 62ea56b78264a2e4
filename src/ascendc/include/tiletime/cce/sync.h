// The compiler's intrinsics for flags, barriers and locks.
#pragma once

namespace tiletime {
// A wait on the 910B names no mode, so each flag's is that of this core's last signal, or else 2.
// Direct signals (mode 4) have counters of their own.
static uint64_t modes_signalled;
inline void signal_cores(long mode, pipe_t pipe, long id) {
    if (mode != 4) modes_signalled = (modes_signalled & ~(7ul << id % 16 * 4)) | uint64_t(mode ^ 2) << id % 16 * 4;
    if (has_pipe(pipe_of(pipe))) issue(set_cross{cross_mode(mode), pipe_of(pipe), id});
}
inline void await_cores(bool is_direct, pipe_t pipe, long id) {
    const long holds = is_950 && pipe != PIPE_ALL ? pipe_of(pipe) : Pipe::S;
    if (has_pipe(holds))
        issue(wait_cross{cross_mode(is_direct ? 4 : (modes_signalled >> id % 16 * 4 & 7) ^ 2), holds, id});
}

}  // namespace tiletime

inline void set_flag(pipe_t from, pipe_t to, int id) {
    tiletime::set(tiletime::pipe_of(from), tiletime::pipe_of(to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int id) {
    tiletime::wait(tiletime::pipe_of(from), tiletime::pipe_of(to), id);
}
inline void pipe_barrier(pipe_t pipe) { tiletime::drain(pipe); }
inline void get_buf(pipe_t pipe, int id, bool deferred) {
    if (tiletime::has_pipe(tiletime::pipe_of(pipe)))
        issue(tiletime::isa::get_buf{tiletime::pipe_of(pipe), id, deferred});
}
inline void rls_buf(pipe_t pipe, int id, bool deferred) {
    if (tiletime::has_pipe(tiletime::pipe_of(pipe)))
        issue(tiletime::isa::rls_buf{tiletime::pipe_of(pipe), id, deferred});
}
inline void set_ffts_base_addr(uint64_t) {}
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
    tiletime::signal_cores(message >> 4 & 3, pipe, message >> 8 & 15);
}
inline void wait_flag_dev(int64_t id) { tiletime::await_cores(false, PIPE_S, id); }
inline void wait_flag_dev(pipe_t pipe, int64_t id) { tiletime::await_cores(false, pipe, id); }
inline void set_intra_block(pipe_t pipe, int64_t id) { tiletime::signal_cores(4, pipe, id); }
inline void wait_intra_block(pipe_t pipe, int64_t id) { tiletime::await_cores(true, pipe, id); }

enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
inline void dsb(mem_dsb_t) { issue(tiletime::isa::dsb{}); }
