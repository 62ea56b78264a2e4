// The C API.
#pragma once
#include "tiletime/c_api/moves.h"
#include "tiletime/c_api/vector.h"
#if TILETIME_ARCH == 3510
#include "tiletime/c_api/registers.h"
#endif
