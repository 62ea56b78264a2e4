// How a block's vector cores ask its cube core for products.
//
// Each vector core has a ring of messages in a workspace of ours, and three counters. On a card the
// server polls both rings. Here it serves the two in turn, and a client that is about to wait for other
// cores says so, so that neither values nor time depend on polling.
#pragma once
#include "tiletime/basic/common.h"

namespace AscendC::detail {
// Whether this core is a client, the messages that it has posted, and the reports that it has asked for.
static bool is_client;
static long posted, tickets;

struct Mailbox {
    static constexpr long SLOTS = 64, MESSAGE = 128, COUNTERS = 256, STAGING = 256 * 1024;
    // The first word of a message is one of these, or else the number of a Matmul object.
    static constexpr long QUIT = -1, PAUSE = -2, LOAD_ROWS = -3, LOAD_MATRIX = -4;
    enum Counter : long { POSTED, TAKEN, DONE };
    long client;

    static Mailbox own() { return {GetSubBlockIdx()}; }
    long index() const { return __tt_builtin(tt::Builtin::Block) * 2 + client; }
    tt::At start() const {
        constexpr long size = COUNTERS + SLOTS * MESSAGE;
        return {__tt_zeroed("Matmul's messages", GetBlockNum() * 2 * size) + index() * size};
    }
    tt::At message(long number) const { return start() + (COUNTERS + number % SLOTS * MESSAGE); }
    // Where an operand or a result in UB passes through global memory: A, B, the bias and C.
    long staging(long which) const {
        return __tt_zeroed("Matmul's staging", GetBlockNum() * 8 * STAGING) + (index() * 4 + which) * STAGING;
    }
    void set(Counter counter, long value) const { issue(tt::set_word{start().pointer + counter * 64, value}); }
    void await(Counter counter, long value) const {
        issue(tt::wait_word{value, start().pointer + counter * 64, tt::CompareOp::Ge});
    }

    template <int words>
    void post(const long (&content)[words]) const {
        if (posted >= SLOTS && posted % (SLOTS / 2) == 0) await(TAKEN, posted - SLOTS / 2);
        // A card posts through MTE3, and so after the operands that the core has stored.
        tt::order(tt::Pipe::Mte3, tt::Pipe::S);
#pragma unroll
        for (int i = 0; i < words; ++i) tt::store(message(posted) + 8 * i, content[i], tt::Caching::Bypass);
        set(POSTED, ++posted);
    }
    static void pause() {
        if (!tt::on_cube && is_client) own().post({PAUSE});
    }
};
}  // namespace AscendC::detail
