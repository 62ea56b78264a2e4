// What a Matmul asks of the cube core.
#pragma once

namespace AscendC::detail {
// Some base tiles of one product, and where they go. It is also the message that a client posts.
struct Job {
    enum Flag : uint16_t {
        TRANSPOSES_A = 1,
        TRANSPOSES_B = 2,
        ACCUMULATES = 4,
        // The tiles lie one after another, each with its own width as its pitch.
        IS_SEQUENTIAL = 8,
        SCALES_BY_COLUMN = 16,
        USES_HF32 = 32,
        ROUNDS_AWAY = 64,
        // The client waits for each tile, or for the last.
        REPORTS_EACH = 128,
        REPORTS_END = 256,
        BYPASSES_A = 512,
        BYPASSES_B = 1024,
        TRANSPOSES_SCALES_A = 2048,
        TRANSPOSES_SCALES_B = 4096,
        // It has no tiles, and its numbers are a tiling.
        INITIALISES = 8192,
    };
    long object = 0, a = 0, b = 0, bias = 0, scale = 0, c = 0;
    // The whole shapes, which are pitches, and this core's part.
    int32_t whole_m = 0, whole_n = 0, whole_ka = 0, whole_kb = 0, whole_c = 0, m = 0, n = 0, k = 0;
    int32_t first = 0, count = 0;
    uint16_t flags = 0, atomic = 0;
    // The one base block along K that it takes, if it takes only one.
    int32_t step = -1;
    // The scales of A and B, or the two numbers that callbacks get.
    long extra_a = 0, extra_b = 0;
};
struct JobWords {
    long of[sizeof(Job) / 8];
};

}  // namespace AscendC::detail
