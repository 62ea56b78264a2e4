// The cube core's side of Matmul: base tiles of a product, each over all of K.
#pragma once
#include "tiletime/matmul/operand.h"

namespace AscendC::detail {
// Every object of a core uses the same part of L1 and L0C, one at a time.
static long matmul_start = -1, matmul_objects, matmul_owner;

// The scalar operations of a step along K, and of each group of blocks that it asks for. They are fitted to the
// scalar unit's times in asc-devkit's matmul_high_performance. A static tiling spares about 40% of them.
struct Work {
    long step, fetch;

    static constexpr Work of(const MatmulConfig& config, bool is_static) {
        const long share = is_static ? 6 : 10;
        return {32 * share, (config.doMultiDataLoad ? 50 : 28) * share};
    }
};

template <class A, class B, class C, class Bias, class Callbacks, class Policy>
class Engine {
    using Sum = typename GetMmDstType<typename A::T>::Type;
    using Result = typename C::T;
    static constexpr bool MAY_SCALE =
        !std::is_same_v<Result, Sum> && (std::is_same_v<Sum, int32_t> || sizeof(Result) == 1);
    static constexpr bool STAYS = C::pos == TPosition::CO1;
    static constexpr long HALF_OF_L0 = 32 * 1024;
    Operand<A, true, Callbacks::copy_a> a;
    Operand<B, false, Callbacks::copy_b> b;
    long number = 0, extras = 0, bias_from = -1, bias_room = 0;
    bool l0_turn = false, sum_turn = false, was_whole = false;
    Pending sum_read[2];

    long load_bias(const Job& job, long col, long n) {
        using T = typename Bias::T;
        const tt::Located l1{tt::bare(tt::Space::L1, extras), tt::Space::L1},
            table{tt::bare(tt::Space::Bt, 0), tt::Space::Bt};
        if (bias_from < 0 || col < bias_from || col + n > bias_from + bias_room) {
            tt::order(tt::Pipe::Mte1, tt::Pipe::Mte2);
            const long count = tt::least(bias_room, job.n - col);
            tt::move(
                tt::nd2nz{
                    .dtype = tt::dtype_of<T>, .rows = 1, .cols = count, .src_stride = count * sizeof(T), .pitch = 1},
                l1, {{job.bias + col * sizeof(T)}, tt::Space::Gm});
            tt::order(tt::Pipe::Mte2, tt::Pipe::Mte1);
            bias_from = col;
        }
        tt::order(tt::Pipe::M, tt::Pipe::Mte1);
        tt::copy_rows({.bytes = tt::round_up(n, 16) * sizeof(T), .dtype = tt::dtype_of<T>, .widen = sizeof(T) == 2},
                      table, l1 + (col - bias_from) * sizeof(T));
        return table.pointer;
    }

    void write(const Job& job, long c, tt::Located sums, long pitch, long row, long col, long m, long n, long unit_flag,
               const MatmulConfig& config) {
        TILETIME_LACKS(!std::is_null_pointer_v<decltype(Callbacks::copy_out)>,
                       "a Matmul with a callback for its result");
        using Layout = tt::FixpipeLayout;
        constexpr long size = sizeof(Result);
        const bool is_sequential = job.flags & Job::IS_SEQUENTIAL, by_column = job.flags & Job::SCALES_BY_COLUMN;
        tt::fixpipe op{
            .m = m, .n = n, .src_pitch = pitch, .relu = config.enableRelu, .scale = job.scale, .unit_flag = unit_flag};
        if constexpr (C::format == CubeFormat::NZ) {
            const long strip = config.isEnableChannelSplit ? 8 : tt::most(16, 32 / size),
                       height = is_sequential ? m : job.whole_m;
            op.layout = config.isEnableChannelSplit ? Layout::NzSplit : Layout::Nz,
            op.dst_stride = height * strip * size;
            c += is_sequential ? 0 : (col * height + row * strip) * size;
        } else if constexpr (C::format == CubeFormat::COLUMN_MAJOR) {
            op.layout = Layout::Dn, op.dst_stride = (is_sequential ? m : job.whole_m) * size;
            c += is_sequential ? 0 : col * op.dst_stride + row * size;
        } else {
            op.dst_stride = (is_sequential ? n : job.whole_c ?: job.whole_n) * size;
            if (C::format == CubeFormat::ND_ALIGN) op.dst_stride = tt::round_up(op.dst_stride, tt::BLOCK);
            c += is_sequential ? 0 : row * op.dst_stride + col * size;
        }
        if (MAY_SCALE && by_column) {
            const tt::Located l1{tt::bare(tt::Space::L1, extras + bias_room * sizeof(typename Bias::T)), tt::Space::L1};
            tt::order(tt::Pipe::Fix, tt::Pipe::Mte2);
            tt::move(tt::nd2nz{.dtype = tt::DType::U32, .rows = 1, .cols = 2 * n, .src_stride = 8 * n, .pitch = 1}, l1,
                     {{job.scale + 8 * col}, tt::Space::Gm});
            tt::order(tt::Pipe::Mte2, tt::Pipe::Fix);
            op.scales = load_scales(l1, n);
        }
        tt::drain(PIPE_FIX);
        const long mode = tt::mode::atomic;
        if (job.atomic) tt::mode::atomic = job.atomic;
        tt::carry_out<Result, Sum>(op, {{c}, tt::Space::Gm}, sums, !MAY_SCALE ? NoQuant : by_column ? VDEQF16 : DEQF16);
        tt::mode::atomic = mode;
    }

  public:
    void place(const TCubeTiling& t, const MatmulConfig& config) {
        __tt_work(180);
        if (matmul_start < 0 || cursors[tt::Space::L1] == 0) matmul_start = cursors[tt::Space::L1];
        const long step_a = config.doMultiDataLoad ? tt::most(t.stepKa, 1) : 1,
                   step_b = config.doMultiDataLoad ? tt::most(t.stepKb, 1) : 1;
        extras =
            b.place(a.place(matmul_start, t.baseM, t.baseK, step_a, t.depthA1), t.baseN, t.baseK, step_b, t.depthB1);
        const long scales = MAY_SCALE ? 8 * t.baseN : 0, left = 512 * 1024 - extras - scales;
        bias_room = tt::round_up(t.baseN, 16) * (left >= 16 * t.baseN ? 4 : 1);
        cursors[tt::Space::L1] = tt::most(cursors[tt::Space::L1], extras + (t.isBias ? bias_room * 4 : 0) + scales);
        number = ++matmul_objects;
    }
    void end() {
        a.drain(), b.drain();
        sum_read[0].await(), sum_read[1].await();
    }

    // `report` is called when a tile has been written and the client waits for it.
    template <class Report>
    void run(const Job& job, const TCubeTiling& t, const MatmulConfig& config, Work work, bool continues,
             Report report) {
        const long base_m = t.baseM, base_n = t.baseN, base_k = t.baseK;
        const long down = tt::ceil_div(job.m, base_m), across = tt::ceil_div(job.n, base_n);
        const bool n_first = config.iterateOrder == IterateOrder::UNDEF ? t.iterateOrder == 1
                                                                        : config.iterateOrder == IterateOrder::ORDER_N;
        const bool a_is_k_major = bool(job.flags & Job::TRANSPOSES_A) != (A::format == CubeFormat::COLUMN_MAJOR);
        const bool b_is_k_major = !(job.flags & Job::TRANSPOSES_B) != (B::format == CubeFormat::COLUMN_MAJOR);
        const bool l0_alternates = tt::bytes_of<typename A::T>(tt::most(base_m, base_n) * base_k) <= HALF_OF_L0;
        const bool uses_unit_flag =
            config.enUnitFlag && job.c && !(job.flags & Job::ACCUMULATES) && C::format == CubeFormat::ND && !MAY_SCALE;
        if (matmul_owner && matmul_owner != number) tt::drain(PIPE_ALL);
        if (!continues || matmul_owner != number) {
            a.drain(), b.drain();
            a.begin(down, job.k, !n_first), b.begin(across, job.k, n_first);
            bias_from = -1;
        }
        matmul_owner = number;
        tt::mode::hf32 = job.flags & Job::USES_HF32, tt::mode::hf32_ties_away = job.flags & Job::ROUNDS_AWAY;

        for (long tile = job.first; tile < job.first + job.count; ++tile) {
            const long i = n_first ? tile / across : tile % down, j = n_first ? tile % across : tile / down;
            if (!Policy::computes(i, j) && job.count > 1) continue;
            const long m = tt::least(base_m, job.m - i * base_m), n = tt::least(base_n, job.n - j * base_n);
            // A transposed load moves whole squares, so the product takes their further rows or columns too.
            // The chip would take a single row for a vector.
            const long rows = a_is_k_major && a.SQUARE > 16 && tt::is_950 ? tt::round_up(m, a.SQUARE) : tt::most(m, 2);
            const long cols = b_is_k_major && b.SQUARE > 16 ? tt::round_up(n, b.SQUARE) : n;
            if (!(job.flags & Job::ACCUMULATES)) sum_turn = t.dbL0C == 2 && !sum_turn;
            const tt::Located sums{STAYS ? tt::At{job.c} : tt::bare(tt::Space::L0c, sum_turn * (TOTAL_L0C_SIZE / 2)),
                                   tt::Space::L0c};
            // The unit flag guards L0C only between tiles of one shape.
            const bool is_whole = uses_unit_flag && rows == base_m && cols == base_n && n == cols && m == rows;
            sum_turn ? sum_read[1].await() : sum_read[0].await();
            if (!is_whole && was_whole) tt::order(tt::Pipe::Fix, tt::Pipe::M);
            was_whole = is_whole;
            const long k_start = tt::most(job.step, 0) * base_k,
                       k_end = job.step < 0 ? job.k : tt::least(k_start + base_k, job.k);
            const long bias =
                job.bias && k_start == 0 && !(job.flags & Job::ACCUMULATES) ? load_bias(job, j * base_n, n) : 0;
            const long pairs = tt::ceil_div(job.k, 64), a_scales = extras + 4 * bias_room,
                       b_scales = a_scales + 2 * pairs * base_m;
            if constexpr (A::has_scales) {
                tt::order(tt::Pipe::Mte1, tt::Pipe::Mte2);
                a.fetch_scales(job, a_scales, i * base_m, m), b.fetch_scales(job, b_scales, j * base_n, n);
                tt::order(tt::Pipe::Mte2, tt::Pipe::Mte1);
            }
            for (long k0 = k_start; k0 < k_end; k0 += base_k) {
                __tt_work(work.step);
                const long k = tt::least(base_k, job.k - k0), in_a = k0 % a.group_k, in_b = k0 % b.group_k;
                const bool is_last = k0 + k == k_end;
                if (in_a == 0 || k0 == k_start)
                    __tt_work(work.fetch), a.fetch(job, a_is_k_major, i, i * base_m, m, k0 - in_a);
                if (in_b == 0 || k0 == k_start)
                    __tt_work(work.fetch), b.fetch(job, b_is_k_major, j, j * base_n, n, k0 - in_b);
                l0_turn = l0_alternates && !l0_turn;
                const long l0 = l0_turn * HALF_OF_L0;
                WaitFlag<HardEvent::M_MTE1>(l0_turn);
                a.load(l0, a_is_k_major, in_a, rows, k);
                b.load(l0, b_is_k_major, in_b, cols, k);
                if constexpr (A::has_scales) {
                    const auto load_scales = [&](long space, long from, long outer) {
                        tt::load_mx_scales(tt::bare(space, l0), tt::bare(tt::Space::L1, from), 0, k0 / 64,
                                           tt::ceil_div(outer, 16), tt::ceil_div(k, 64), pairs, tt::ceil_div(k, 64));
                    };
                    load_scales(tt::Space::L0a, a_scales, m), load_scales(tt::Space::L0b, b_scales, n);
                }
                if (is_last || in_a + k == a.group_k) a.release();
                if (is_last || in_b + k == b.group_k) b.release();
                tt::order(tt::Pipe::Mte1, tt::Pipe::M);
                const bool starts = k0 == k_start && !(job.flags & Job::ACCUMULATES);
                tt::multiply<typename A::T, typename B::T>({.m = rows,
                                                            .k = k,
                                                            .n = cols,
                                                            .clear = starts && !bias,
                                                            .bias = starts ? bias : 0,
                                                            .scaled = A::has_scales,
                                                            .unit_flag = !is_whole ? tt::UnitFlag::Off
                                                                         : is_last ? tt::UnitFlag::Flip
                                                                                   : tt::UnitFlag::Keep},
                                                           sums, tt::bare(tt::Space::L0a, l0),
                                                           tt::bare(tt::Space::L0b, l0), a_is_k_major);
                if (tt::ceil_div(rows, 16) * tt::ceil_div(cols, 16) < 10) tt::drain(PIPE_M);
                SetFlag<HardEvent::M_MTE1>(l0_turn);
            }
            if (!job.c || STAYS) continue;
            __tt_work(config.doMultiDataLoad ? 36 : 8);
            if (!is_whole) tt::order(tt::Pipe::M, tt::Pipe::Fix);
            const long skipped =
                job.flags & Job::IS_SEQUENTIAL ? (tile - job.first) * base_m * base_n * sizeof(Result) : 0;
            write(job, job.c + skipped, sums, tt::round_up(rows, 16), i * base_m, j * base_n, m, n,
                  is_whole ? tt::UnitFlag::Flip : tt::UnitFlag::Off, config);
            if (!is_whole)
                sum_turn ? sum_read[1].set(tt::Pipe::Fix, tt::Pipe::M) : sum_read[0].set(tt::Pipe::Fix, tt::Pipe::M);
            if (job.flags & Job::REPORTS_EACH) report();
        }
        if (job.flags & Job::REPORTS_END) report();
    }
};
}  // namespace AscendC::detail
