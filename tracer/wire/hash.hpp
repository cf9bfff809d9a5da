// xxHash, compiled in so that short names hash without a call.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
