// The API of Ascend C kernels.
#pragma once
#include "tiletime/advanced/math.h"
#include "tiletime/advanced/rows.h"
#include "tiletime/basic/copy.h"
#include "tiletime/basic/cube.h"
#include "tiletime/basic/gather.h"
#include "tiletime/basic/img2col.h"
#include "tiletime/basic/operators.h"
#include "tiletime/basic/queues.h"
#include "tiletime/basic/reduce.h"
#include "tiletime/basic/scalar.h"
#include "tiletime/basic/sync.h"
#include "tiletime/basic/vector.h"
#include "tiletime/matmul/matmul.h"
#include "tiletime/reg/compute.h"
#include "tiletime/reg/memory.h"
#if TILETIME_ARCH == 3510
#include "tiletime/simt.h"
#endif
