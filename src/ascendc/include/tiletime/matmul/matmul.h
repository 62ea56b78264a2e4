// Matmul. On a cube core its calls do the work, and on a vector core they post it to that core.
#pragma once
#include "tiletime/matmul/engine.h"

namespace AscendC {
template <class A, class B, class C, class Bias = C, const auto& setting = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class Matmul {
    using Job = detail::Job;
    using Mailbox = detail::Mailbox;
    using Result = typename C::T;
    static constexpr bool IS_STATIC = std::is_same_v<std::decay_t<decltype(setting)>, MatmulApiStaticTiling>;
    static constexpr MatmulConfig config_of(const MatmulConfig& config) { return config; }
    static constexpr MatmulConfig config_of(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }
    static constexpr MatmulConfig CONFIG = config_of(setting);
    TILETIME_LACKS(Callbacks::has_any, "a Matmul with callbacks");
    TILETIME_LACKS(CONFIG.isPartialOutput, "a Matmul with `isPartialOutput`");
    TILETIME_LACKS(CONFIG.enableMixDualMaster, "a Matmul with `enableMixDualMaster`");
    TILETIME_LACKS(A::ibShare&& B::ibShare, "a Matmul whose vector cores share both operands");
    TILETIME_LACKS(GetPhyType(A::pos) == Hardware::L1 || GetPhyType(B::pos) == Hardware::L1,
                   "a Matmul with an operand in L1");
    TILETIME_LACKS(GetPhyType(C::pos) > Hardware::UB, "a Matmul with its result in L1 or L0C");

    TCubeTiling t;
    detail::Engine<A, B, C, Bias> engine;
    // The settings so far, and the tile that Iterate has chosen. That is computed when it is asked for.
    Job job, chosen;
    long workspace = 0, next_tile = 0, ticket = 0, served = -1;

    long tiles() const { return tt::ceil_div(job.m, t.baseM) * tt::ceil_div(job.n, t.baseN); }
    void set_flag(uint16_t flag, bool value) { job.flags = value ? job.flags | flag : job.flags & ~flag; }

    // Returns the number of the job's last report.
    long submit(const Job& work) {
        if constexpr (tt::on_cube) {
            engine.run(work, t, CONFIG, work.first > 0, [] {});
        } else if (detail::is_client) {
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
        chosen.first = next_tile, chosen.count = next_tile < tiles(),
        chosen.flags |= accumulates ? Job::ACCUMULATES : 0;
        next_tile = chosen.count ? next_tile + 1 : 0;
        return chosen.count;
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
    void WaitIterateBatch() { await(ticket); }

    void End() {
        __tt_work(55);
        if constexpr (tt::on_cube) engine.end();
    }

    // For the registration.
    static constexpr bool has_static_tiling = IS_STATIC;
    void enlist(long number) { job.object = number; }
    template <class Report>
    void serve(const Job& work, long client, Report report) {
        if (work.object == job.object)
            engine.run(work, t, CONFIG, work.first > 0 && std::exchange(served, client) == client, report);
        if (work.first == 0) served = client;
    }
};
template <class A, class B, class C, class Bias = C, const auto& setting = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
using MatmulImpl = Matmul<A, B, C, Bias, setting, Callbacks>;

namespace detail {
// Calls `visit` on each object of a registration, with the tiling after it if there is one.
template <class Visit>
void each_matmul(Visit, long) {}
template <class Visit, class Object, class... Rest>
void each_matmul(Visit visit, long number, Object& object, Rest&&... rest) {
    using Next = std::decay_t<std::tuple_element_t<0, std::tuple<Rest..., int>>>;
    if constexpr (std::is_convertible_v<Next, const TCubeTiling*>) {
        [&](const TCubeTiling* tiling, auto&&... others) {
            visit(object, number, tiling);
            each_matmul(visit, number + 1, others...);
        }(rest...);
    } else {
        visit(object, number, nullptr);
        each_matmul(visit, number + 1, rest...);
    }
}

struct Registration {
    // Whether this core is to go on with the kernel's code.
    bool goes_on;

    template <class... Objects>
    Registration(bool is_cube_only, Objects&&... objects)
        : goes_on(is_cube_only || __tt_vectors() == 0 ? tt::on_cube : !tt::on_cube) {
        each_matmul(
            [](auto& object, long number, const TCubeTiling* tiling) {
                object.enlist(number), tiling ? object.Init(tiling) : start(object);
            },
            0, objects...);
        is_client = !tt::on_cube && goes_on;
        if constexpr (tt::on_cube) {
            if (!goes_on) serve(objects...);
        }
    }
    ~Registration() {
        if (std::exchange(is_client, false)) Mailbox::own().post({Mailbox::QUIT});
    }

    template <class Object>
    static void start(Object& object) {
        Object::has_static_tiling ? object.Init(nullptr)
                                  : __tt_refuse("a Matmul that gets its tiling after `REGIST_MATMUL_OBJ`");
    }

    template <class... Objects>
    static void serve(Objects&... objects) {
        long taken[2] = {}, done[2] = {};
        // A bit for each client that has not quit, and for each of those that is not waiting for others.
        long present = tt::low_bits(__tt_vectors()), active = present;
        for (long client = 0; present != 0;) {
            active = active ?: present;
            if (!(active >> client & 1)) client ^= 1;
            const Mailbox box{client};
            const tt::At message = box.message(taken[client]);
            box.await(Mailbox::POSTED, ++taken[client]);
            JobWords words;
            for (long line = 0; line < sizeof words; line += 64) issue(tt::dcci{false, message.pointer + line});
#pragma unroll
            for (int i = 0; i < sizeof words / 8; ++i) words.of[i] = tt::load<long>(message + 8 * i);
            box.set(Mailbox::TAKEN, taken[client]);
            const Job job = __builtin_bit_cast(Job, words);
            const auto report = [&] {
                tt::order(tt::Pipe::Fix, tt::Pipe::S);
                box.set(Mailbox::DONE, ++done[client]);
            };
            each_matmul([&](auto& object, long, const TCubeTiling*) { object.serve(job, client, report); }, 0,
                        objects...);
            if (job.object < 0) active &= ~(1 << client);
            if (job.object == Mailbox::QUIT) present &= ~(1 << client);
            // A sum that stays in L0C keeps the turn.
            if (job.object < 0 || job.c) client ^= 1;
        }
    }
};
}  // namespace detail
}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}

#define TILETIME_TEXT(...) #__VA_ARGS__
#define TILETIME_EXPANDED(...) TILETIME_TEXT(__VA_ARGS__)
#define TILETIME_IS_DEFINED(name) (sizeof(TILETIME_EXPANDED(name)) != sizeof(#name))
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                                       \
    const ::AscendC::detail::Registration tiletime_registration(TILETIME_IS_DEFINED(ASCENDC_CUBE_ONLY), __VA_ARGS__); \
    if (!tiletime_registration.goes_on) return
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ
