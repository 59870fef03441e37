/* What the entry points of LLVM's runtime share. Intel's has the same, and Clang, Flang and Intel's compilers call them. */
#pragma once
#include "../core/base.h"

/* Nearly all begin with a place in the source, and the runtime's number for the thread. */
#define WHO void *place, int32_t thread
