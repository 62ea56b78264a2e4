// Matmul. On a cube core its calls do the work, and on a vector core they post it to that core.
#pragma once
#include "tiletime/matmul/engine.h"

namespace AscendC {
template <class A, class B, class C, class Bias = C, const auto& setting = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, class Policy = Impl::Detail::MatmulPolicy>
class Matmul {
    using Job = detail::Job;
    using Mailbox = detail::Mailbox;
    using Result = typename C::T;
    static constexpr bool IS_STATIC = std::is_same_v<std::decay_t<decltype(setting)>, MatmulApiStaticTiling>;
    static constexpr MatmulConfig config_of(const MatmulConfig& config) { return config; }
    static constexpr MatmulConfig config_of(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }
    static constexpr MatmulConfig CONFIG = config_of(setting);
    static constexpr detail::Work WORK = detail::Work::of(CONFIG, IS_STATIC);

    TILETIME_LACKS(GetPhyType(C::pos) == Hardware::L1, "a Matmul with its result in L1");

    TCubeTiling t;
    detail::Engine<A, B, C, Bias, Callbacks, Policy> engine;
    // The settings so far, and the tile that Iterate has chosen. That is computed when it is asked for.
    Job job, chosen;
    long workspace = 0, next_tile = 0, ticket = 0, served = -1, batches_left = 0, next_batch = 0;
    bool awaits_tiling = false;

    long tiles() const { return tt::ceil_div(job.m, t.baseM) * tt::ceil_div(job.n, t.baseN); }
    void set_flag(uint16_t flag, bool value) { job.flags = value ? job.flags | flag : job.flags & ~flag; }

    // Returns the number of the job's last report.
    long submit(const Job& work) {
        if constexpr (tt::on_cube) {
            engine.run(work, t, CONFIG, WORK, work.first > 0, [] {});
        } else if (detail::is_client) {
            if (CONFIG.enableMixDualMaster) __tt_refuse("`enableMixDualMaster` in a kernel with vector cores");
            __tt_work(40);
            Mailbox::own().post(__builtin_bit_cast(detail::JobWords, work).of);
            detail::tickets += work.flags & Job::REPORTS_EACH ? work.count : bool(work.flags & Job::REPORTS_END);
        }
        return detail::tickets;
    }
    static void await(long report) {
        if (!tt::on_cube && detail::is_client) Mailbox::own().await(Mailbox::DONE, report);
    }
    static Job with(Job work, long c, uint8_t atomic, bool is_sequential, uint16_t reports) {
        work.c = c, work.atomic = atomic, work.flags |= reports | (is_sequential ? Job::IS_SEQUENTIAL : 0);
        return work;
    }
    Job all() {
        Job work = job;
        work.first = 0, work.count = tiles(), next_tile = 0;
        return work;
    }

    template <class T>
    static long stage(const LocalTensor<T>& tensor, long which) {
        if (tensor.located().space == tt::Space::L1) return tt::bare(tt::Space::L1, tensor.GetPhyAddr()).pointer;
        if constexpr (tt::on_cube) __tt_refuse("a Matmul operand in UB on a cube core");
        // The server may still be reading the last one.
        if (detail::tickets > 0) await(detail::tickets);
        const tt::Located to{{Mailbox::own().staging(which)}, tt::Space::Gm};
        tt::order(tt::Pipe::V, tt::Pipe::Mte3);
        tt::order(tt::Pipe::Mte2, tt::Pipe::Mte3);
        tt::move(tt::copy{.bytes = tensor.GetLength()}, to, tensor.located());
        tt::order(tt::Pipe::Mte3, tt::Pipe::S);
        return to.pointer;
    }
    static void fetch(const LocalTensor<Result>& dst, long from, long m, long n) {
        if constexpr (tt::on_cube) __tt_refuse("a Matmul result in UB on a cube core");
        const long width =
            C::format == CubeFormat::ND
                ? n * sizeof(Result)
                : tt::round_up(n * sizeof(Result), C::format == CubeFormat::NZ ? 16 * sizeof(Result) : tt::BLOCK);
        // A card's client holds MTE2 until the tensor is free for V.
        tt::order(tt::Pipe::V, tt::Pipe::Mte2);
        tt::order(tt::Pipe::Mte3, tt::Pipe::Mte2);
        tt::move(tt::copy{.bytes = m * width}, dst.located(), {{from}, tt::Space::Gm});
        tt::order(tt::Pipe::Mte2, tt::Pipe::S);
    }
    void fetch_tile(const LocalTensor<Result>& dst, long from, long tile) const {
        const long down = tt::ceil_div(job.m, t.baseM), across = tt::ceil_div(job.n, t.baseN);
        const bool n_first = CONFIG.iterateOrder == IterateOrder::UNDEF ? t.iterateOrder == 1
                                                                        : CONFIG.iterateOrder == IterateOrder::ORDER_N;
        const long i = n_first ? tile / across : tile % down, j = n_first ? tile % across : tile / down;
        fetch(dst, from, tt::least(t.baseM, job.m - i * t.baseM), tt::least(t.baseN, job.n - j * t.baseN));
    }
    // Where the next tile of an Iterate that did not wait lies, once it is there.
    long next_in_workspace() {
        await(ticket - tiles() + next_tile + 1);
        return workspace + next_tile++ * t.baseM * t.baseN * sizeof(Result);
    }

    // The elements between two matrices of a batch, and the pitch of each if its layout sets one.
    struct Batched {
        long step, pitch;
    };
    static Batched batched(LayoutMode layout, long size, long b, long n, long g, long d, long stride) {
        if (layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD)
            return {d, (layout == LayoutMode::SBNGD ? b : 1) * n * g * d};
        return {stride ?: size, 0};
    }

    // The element at which a matrix of a layout starts.
    static long start_of(LayoutMode layout, long index, long size, long s, long heads, long d) {
        return layout == LayoutMode::BSNGD   ? (index / heads * s * heads + index % heads) * d
               : layout == LayoutMode::SBNGD ? index * d
                                             : index * size;
    }

  public:
    ~Matmul() {
        if constexpr (tt::on_cube) engine.end();
    }

    void Init(const TCubeTiling* tiling, TPipe* = nullptr) {
        __tt_assume(
            "Matmul's loads and messages are tiletime's own, after the vendor's documents, and so is any tiling from "
            "GetTiling");
        if (tiling) t = *tiling;
        if constexpr (IS_STATIC) {
#define TILETIME_TAKE(name) t.name = setting.name > 0 && !(tiling && &t.name <= &t.Kb) ? setting.name : t.name;
            TILETIME_CUBE_TILING(TILETIME_TAKE)
#undef TILETIME_TAKE
        }
        SetOrgShape(t.M, t.N, t.Ka, t.Kb);
        SetSingleShape(t.singleCoreM, t.singleCoreN, t.singleCoreK);
        if constexpr (tt::on_cube) engine.place(t, CONFIG);
        if (!tt::on_cube && awaits_tiling) {
            submit({job.object, 0, 0, 0, 0, 0, t.baseM, t.baseN, t.baseK, t.stepKa, t.stepKb, t.depthA1, t.depthB1,
                    t.dbL0C, t.iterateOrder, t.isBias, Job::INITIALISES});
        }
    }
    void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) {
        job.whole_m = m, job.whole_n = n, job.whole_ka = ka, job.whole_kb = kb, job.whole_c = kc;
    }
    void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    void SetTail(int m = -1, int n = -1, int k = -1) {
        job.m = m < 0 ? job.m : m, job.n = n < 0 ? job.n : n, job.k = k < 0 ? job.k : k, next_tile = 0;
    }
    void SetTensorA(const GlobalTensor<typename A::T>& a, bool transposes = false) {
        job.a = a.pointer, next_tile = 0;
        set_flag(Job::TRANSPOSES_A, transposes), set_flag(Job::BYPASSES_A, a.bypasses_l2);
    }
    void SetTensorB(const GlobalTensor<typename B::T>& b, bool transposes = false) {
        job.b = b.pointer, next_tile = 0;
        set_flag(Job::TRANSPOSES_B, transposes), set_flag(Job::BYPASSES_B, b.bypasses_l2);
    }
    void SetTensorA(const LocalTensor<typename A::T>& a, bool transposes = false) {
        SetTensorA(GlobalTensor<typename A::T>{stage(a, 0)}, transposes);
    }
    void SetTensorB(const LocalTensor<typename B::T>& b, bool transposes = false) {
        SetTensorB(GlobalTensor<typename B::T>{stage(b, 1)}, transposes);
    }
    void SetBias(const GlobalTensor<typename Bias::T>& bias) { job.bias = bias.pointer; }
    void SetBias(const LocalTensor<typename Bias::T>& bias) { job.bias = stage(bias, 2); }
    void DisableBias() { job.bias = 0; }
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(uint64_t scale) { job.scale = scale, set_flag(Job::SCALES_BY_COLUMN, false); }
    void SetQuantVector(const GlobalTensor<uint64_t>& scales) {
        job.scale = scales.pointer, set_flag(Job::SCALES_BY_COLUMN, true);
    }
    void SetTensorScaleA(const GlobalTensor<fp8_e8m0_t>& scales, bool transposes = false) {
        job.extra_a = scales.pointer, set_flag(Job::TRANSPOSES_SCALES_A, transposes);
    }
    void SetTensorScaleB(const GlobalTensor<fp8_e8m0_t>& scales, bool transposes = true) {
        job.extra_b = scales.pointer, set_flag(Job::TRANSPOSES_SCALES_B, transposes);
    }
    void SetUserDefInfo(uint64_t number) { job.extra_a = number; }
    void SetSelfDefineData(uint64_t number) { job.extra_b = number; }
    void SetHF32(bool on = false, int32_t roundsAway = 0) {
        set_flag(Job::USES_HF32, on), set_flag(Job::ROUNDS_AWAY, roundsAway);
    }
    template <class T>
    void SetWorkspace(const GlobalTensor<T>& tensor) {
        workspace = tensor.pointer;
    }
    template <class T>
    void SetWorkspace(const T* address, int) {
        workspace = long(address);
    }
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}
    void SetSubBlockIdx(uint8_t) {}

    template <bool sync = true>
    bool Iterate(bool accumulates = false) {
        if constexpr (!sync && !tt::on_cube) {
            if (!workspace)
                __tt_fault("illegal", "an Iterate that does not wait has nowhere to put its tiles",
                           "call SetWorkspace first", 0);
            ticket = submit(with(all(), workspace, 0, true, Job::REPORTS_EACH));
            return true;
        }
        if (chosen.count && accumulates) submit(chosen);
        chosen = job;
        const long steps = CONFIG.isPartialOutput ? tt::ceil_div(job.k, t.baseK) : 1;
        if (CONFIG.isPartialOutput) chosen.step = next_tile % steps;
        chosen.first = next_tile / steps, chosen.count = chosen.first < tiles(),
        chosen.flags |= accumulates ? Job::ACCUMULATES : 0;
        next_tile = chosen.count ? next_tile + 1 : 0;
        return chosen.count;
    }
    // The next tile goes to a tensor in L0C, which the kernel itself carries out.
    template <bool sync = true, class T>
    bool Iterate(bool accumulates, const LocalTensor<T>& sums) {
        chosen.count = 0;
        if (!Iterate(accumulates)) return false;
        return submit(with(chosen, sums.at().pointer, 0, false, 0)), chosen.count = 0, true;
    }

    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false) {
        TILETIME_LACKS(!sync && !tt::on_cube, "`GetTensorC` into global memory after an `Iterate` that does not wait");
        await(submit(with(chosen, c.pointer, atomic, isSequential, Job::REPORTS_END)));
        chosen.count = 0;
    }
    template <bool sync = true>
    void GetTensorC(const LocalTensor<Result>& c, uint8_t = 0, bool = false) {
        if constexpr (sync) {
            GetTensorC(GlobalTensor<Result>{Mailbox::own().staging(3)}, 0, true);
            fetch_tile(c, Mailbox::own().staging(3), chosen.first);
        } else {
            const long from = next_in_workspace();
            fetch_tile(c, from, next_tile - 1);
        }
    }
    template <bool sync = true>
    GlobalTensor<Result> GetTensorC(uint8_t = 0, bool = false) {
        return {next_in_workspace()};
    }

    template <bool sync = true>
    void IterateAll(const GlobalTensor<Result>& c, uint8_t atomic = 0, bool isSequential = false,
                    bool willWait = false) {
        if (isSequential && tiles() > 1) __tt_refuse("`IterateAll` with `enSequentialWrite`");
        ticket = submit(with(all(), c.pointer, atomic, isSequential, sync || willWait ? Job::REPORTS_END : 0));
        if (sync) WaitIterateAll();
    }
    template <bool sync = true>
    void IterateAll(const LocalTensor<Result>& c, uint8_t = 0) {
        Job work = all();
        work.whole_c = job.n;
        await(submit(with(work, Mailbox::own().staging(3), 0, false, Job::REPORTS_END)));
        fetch(c, Mailbox::own().staging(3), C::format == CubeFormat::NZ ? job.whole_m : job.m, job.n);
    }
    void WaitGetTensorC() {}
    void WaitIterateAll() { await(ticket); }

    template <bool sync = true, bool willWait = false>
    void IterateBatch(const GlobalTensor<Result>& c, uint32_t batchA, uint32_t batchB, bool, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t strideC = 0, bool = false, uint8_t atomic = 0) {
        const long count = tt::most(batchA, batchB), m = job.m, n = job.n, k = job.k;
        const Batched a =
            batched(A::layout, m * k, t.ALayoutInfoB, t.ALayoutInfoN, t.ALayoutInfoG, t.ALayoutInfoD, strideA);
        const Batched b =
            batched(B::layout, n * k, t.BLayoutInfoB, t.BLayoutInfoN, t.BLayoutInfoG, t.BLayoutInfoD, strideB);
        const Batched out =
            batched(C::layout, m * n, t.CLayoutInfoB, t.CLayoutInfoN, t.CLayoutInfoG, t.CLayoutInfoS2, strideC);
        for (long i = 0; i < count; ++i) {
            Job work = all();
            work.a += tt::bytes_of<typename A::T>(i / (count / batchA) * a.step),
                work.b += tt::bytes_of<typename B::T>(i / (count / batchB) * b.step);
            work.whole_m = a.pitch ?: m, work.whole_ka = a.pitch ?: k, work.whole_n = b.pitch ?: n,
            work.whole_kb = b.pitch ?: k, work.whole_c = out.pitch ?: n;
            if (work.bias && CONFIG.isBiasBatch) work.bias += i * n * sizeof(typename Bias::T);
            ticket = submit(with(work, c[i * out.step].pointer, atomic, false, i + 1 == count ? Job::REPORTS_END : 0));
        }
        if (sync) WaitIterateBatch();
    }
    // Batch after batch, into the workspace.
    template <bool sync = true, bool willWait = false>
    void IterateNBatch(uint32_t loops, uint32_t batchA, uint32_t batchB, bool isSequential, uint32_t strideA = 0,
                       uint32_t strideB = 0, uint32_t strideC = 0, bool = false, uint8_t atomic = 0) {
        const Job first = job;
        const long count = tt::most(batchA, batchB), m = job.m, n = job.n, k = job.k;
        for (long i = 0; i < loops; ++i) {
            job.a =
                first.a + tt::bytes_of<typename A::T>(start_of(A::layout, i * batchA, strideA ?: m * k, t.ALayoutInfoS,
                                                               t.ALayoutInfoN * t.ALayoutInfoG, t.ALayoutInfoD));
            job.b =
                first.b + tt::bytes_of<typename B::T>(start_of(B::layout, i * batchB, strideB ?: n * k, t.BLayoutInfoS,
                                                               t.BLayoutInfoN * t.BLayoutInfoG, t.BLayoutInfoD));
            if (first.bias && CONFIG.isBiasBatch) job.bias = first.bias + i * count * n * sizeof(typename Bias::T);
            const long c = start_of(C::layout, i * count, strideC ?: m * n, t.CLayoutInfoS1,
                                    t.CLayoutInfoN * t.CLayoutInfoG, t.CLayoutInfoS2);
            IterateBatch<false>(GlobalTensor<Result>{workspace}[c], batchA, batchB, isSequential, strideA, strideB,
                                strideC, false, atomic);
        }
        job = first, batches_left = loops, next_batch = workspace;
        if (sync) WaitIterateBatch();
    }
    template <bool sync = true>
    GlobalTensor<Result> GetBatchTensorC(uint32_t batchA, uint32_t batchB, bool = false) {
        await(ticket - --batches_left);
        return {std::exchange(next_batch, next_batch + tt::most(batchA, batchB) * job.m * job.n * sizeof(Result))};
    }
    void WaitIterateBatch() { await(ticket); }

    void End() {
        __tt_work(55);
        if constexpr (tt::on_cube) engine.end();
    }

    // For the registration. An object that gets no tiling there is sent one by its clients' Init.
    void enlist(long number, const TCubeTiling* tiling) {
        job.object = number, awaits_tiling = !tiling && !IS_STATIC;
        if (!awaits_tiling) Init(tiling);
    }
    template <class Report>
    void serve(const Job& work, long client, Report report) {
        const bool continues = work.first > 0 && served == client;
        served = client;
        if (work.object != job.object) return;
        if (awaits_tiling && work.flags & Job::INITIALISES) {
            t.baseM = work.whole_m, t.baseN = work.whole_n, t.baseK = work.whole_ka, t.stepKa = work.whole_kb,
            t.stepKb = work.whole_c;
            t.depthA1 = work.m, t.depthB1 = work.n, t.dbL0C = work.k, t.iterateOrder = work.first,
            t.isBias = work.count;
            return engine.place(t, CONFIG);
        }
        // Clients that share both operands ask for one product.
        A::ibShare&& B::ibShare&& client == 1 ? report() : engine.run(work, t, CONFIG, WORK, continues, report);
    }
};
template <class A, class B, class C, class Bias = C, const auto& setting = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, class Policy = Impl::Detail::MatmulPolicy>
using MatmulImpl = Matmul<A, B, C, Bias, setting, Callbacks, Policy>;

}  // namespace AscendC
