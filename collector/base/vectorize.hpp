#pragma once

// Compiles a function for wider vectors too, and picks the widest when the program loads. The
// sanitizers cannot run code that early.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define PROF_VECTORIZE [[gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#else
#define PROF_VECTORIZE
#endif
