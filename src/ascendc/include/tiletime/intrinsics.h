// The functions that the front end carries out itself, beside the instructions of isa.h.
//
// A `pointer` is a program's pointer: a number that also names its tensor, buffer or memory. A scalar
// of any type travels as its `bits`. Texts are literals.
#pragma once
#include "tiletime/isa.h"

#define TILETIME_PURE __attribute__((const))
#define TILETIME_EFFECT [[clang::nomerge]]

extern "C" {
// A call keeps its own texts, which must be literals.
TILETIME_EFFECT int printf(const char* format, ...);

// What a function is, and which cores a kernel has for a tiling key, or by default for -1.
void __tt_kernel();
void __tt_simd_function();
void __tt_simt_function();
TILETIME_EFFECT void __tt_cores(long key, long cubes, long vectors);

// Facts of the launch.
TILETIME_PURE long __tt_builtin(long which);
TILETIME_PURE long __tt_cubes();
TILETIME_PURE long __tt_vectors();
TILETIME_PURE long __tt_tiling_key();

// The pointer to address 0 of a memory, to a new buffer, and to a workspace that starts as zeros.
TILETIME_PURE long __tt_memory(long space);
// The pointer to a KiB past the end of UB, which stands for registers.
TILETIME_PURE long __tt_registers();
TILETIME_EFFECT long __tt_place(long space, long address, long bytes, long copies, long may_alias);
TILETIME_EFFECT long __tt_zeroed(const char* name, long bytes);
// Says what type of element a pointer's buffer or tensor has, for messages.
TILETIME_EFFECT void __tt_typed(long pointer, long dtype);
// From a program's pointer to one of C++, and back.
TILETIME_PURE __ubuf__ void* __tt_pointer(long pointer);
TILETIME_PURE long __tt_locate_ub(const volatile __ubuf__ void*);
TILETIME_PURE long __tt_locate_l1(const volatile __cbuf__ void*);
TILETIME_PURE long __tt_locate_l0a(const volatile __ca__ void*);
TILETIME_PURE long __tt_locate_l0b(const volatile __cb__ void*);
TILETIME_PURE long __tt_locate_l0c(const volatile __cc__ void*);
TILETIME_PURE long __tt_locate_bt(const volatile __biasbuf__ void*);
TILETIME_PURE long __tt_locate_fb(const volatile __fbuf__ void*);

// The scalar unit's accesses, and its conversion between any two types.
TILETIME_EFFECT long __tt_load(long dtype, long pointer, long caching);
TILETIME_EFFECT void __tt_store(long dtype, long pointer, long bits, long caching);
TILETIME_PURE long __tt_cast(long from, long to, long bits);

// Charges the scalar operations of the vendor's call. The headers' own code is free.
TILETIME_EFFECT void __tt_work(long operations);
// The vector instructions that a function of the vendor's library takes.
TILETIME_PURE long __tt_math_steps(long function);
// Comes before work on a pipe, with an alias mask and a pointer for the tensor written and each read.
TILETIME_EFFECT void __tt_touch(long pipe, ...);
// Says that the tensors of an alias mask are now held (0), queued (1) or freed (2).
TILETIME_EFFECT void __tt_hold(long alias, long state);

// An error or a warning, in whose message {} stands for the pointer's buffer; a failed
// assertion; a refusal; an assumption.
TILETIME_EFFECT void __tt_warn(const char* code, const char* message, const char* help, long pointer);
TILETIME_EFFECT void __tt_fault(const char* code, const char* message, const char* help, long pointer);
TILETIME_EFFECT void __tt_fail(const char* assertion);
TILETIME_EFFECT void __tt_refuse(const char* what);
TILETIME_EFFECT void __tt_assume(const char* message);

// The handle of a new register, and an operation on registers. After the mask's handle come the
// results and the arguments, each as whether it is a register and then its handle or bits.
TILETIME_EFFECT long __tt_register();
TILETIME_EFFECT void __tt_simd(const char* op, long dtype, long merge, long mask, ...);
TILETIME_EFFECT void __tt_simd_convert(long to, long rounding, long saturate, long part, long dtype, long merge,
                                       long mask, ...);

// The threads of the next SIMT function, and what threads do together. Axes 3 to 5 are the grid's. An
// atomic update may take the bits that it expects, and a shuffle takes a lane.
TILETIME_EFFECT void __tt_simt_threads(long x, long y, long z);
TILETIME_EFFECT long __tt_simt_extent(long axis);
TILETIME_EFFECT long __tt_simt_thread(long axis);
[[clang::nomerge, clang::convergent]] void __tt_simt_fence(long kind);
TILETIME_EFFECT long __tt_simt_atomic(long op, long dtype, long pointer, long bits, ...);
[[clang::nomerge, clang::convergent]] long __tt_simt_warp(long op, long dtype, long bits, ...);
}
