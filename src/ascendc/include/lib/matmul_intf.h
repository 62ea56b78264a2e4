// Matmul. It has names outside any namespace, which only programs that ask for it must avoid.
#pragma once
#include "kernel_operator.h"
#include "tiletime/matmul/server.h"

// Arguments of two types get these, whose 16 bits are the vendor's.
namespace AscendC {
constexpr uint16_t CeilDiv(uint16_t a, uint16_t b) { return Std::ceil_division(a, b); }
constexpr uint16_t CeilAlign(uint16_t a, uint16_t b) { return Std::ceil_align(a, b); }
}  // namespace AscendC
