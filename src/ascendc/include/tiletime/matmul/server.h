// REGIST_MATMUL_OBJ, after which a cube core serves its vector cores until they quit.
#pragma once
#include "tiletime/matmul/matmul.h"

namespace AscendC {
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
        each_matmul([](auto& object, long number, const TCubeTiling* tiling) { object.enlist(number, tiling); }, 0,
                    objects...);
        is_client = !tt::on_cube && goes_on;
        if constexpr (tt::on_cube) {
            if (!goes_on) serve(objects...);
        }
    }
    ~Registration() {
        if (std::exchange(is_client, false)) Mailbox::own().post({Mailbox::QUIT});
    }

    // Fills L1 for a client, whose queue cannot order this core's pipes.
    static void load(const JobWords& words) {
        const long kind = words.of[0], to = words.of[1], from = words.of[2], rows = words.of[3], length = words.of[4],
                   src = words.of[5], dst = words.of[6];
        const tt::Located l1{{to}, tt::Space::L1}, source{{from}, tt::Space::Gm};
        tt::order(tt::Pipe::Mte1, tt::Pipe::Mte2);
        if (kind == Mailbox::LOAD_ROWS) tt::copy_bursts(l1, source, rows, length, src, dst);
        if (kind == Mailbox::LOAD_MATRIX) tt::move(tt::nd2nz{0, 0, tt::DType::U8, rows, length, src, dst}, l1, source);
        tt::order(tt::Pipe::Mte2, tt::Pipe::Mte1);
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
            if (job.object <= Mailbox::LOAD_ROWS) {
                load(words);
                continue;
            }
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
