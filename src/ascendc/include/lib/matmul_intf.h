// Matmul. It has names outside any namespace, which only programs that ask for it must avoid.
#pragma once
#include "kernel_operator.h"
#include "tiletime/matmul/server.h"
