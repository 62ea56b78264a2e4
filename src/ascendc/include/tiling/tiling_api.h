// The host's tiling of Matmul and of the high-level calls.
#pragma once
// Tiling headers count on these coming with it.
#include <array>
#include <map>
#include <string>
#include <vector>

#include "tiletime/advanced/tiling.h"
// An operator's kernel needs only the structures, and has macros with the names of the host's types.
#ifndef TILETIME_OPERATOR
#include "tiletime/advanced/host.h"
#include "tiletime/tiling/matmul.h"
#endif
