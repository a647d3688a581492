// SPDX-License-Identifier: GPL-2.0-or-later
/* uthash, set up once: XXH3 as its hash function, and the project's way to run out of memory. */
#pragma once

#include "common/base/util.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#define HASH_FUNCTION(key, length, result) ((result) = (unsigned int)XXH3_64bits((key), (length)))
#define uthash_fatal(message) must(NULL)
#include <uthash.h>
