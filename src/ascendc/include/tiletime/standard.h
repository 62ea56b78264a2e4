// The C++ library's headers that ours need, or that a program would include anyway. See preamble.rs.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <iosfwd>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#ifdef TILETIME_WITH_HOST
#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <set>
#include <vector>
#endif
