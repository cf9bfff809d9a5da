// The few things that scenarios.cpp does with a GPU. real_gpu.cu does them through the CUDA
// runtime, for scripts/gpu-check; stand_in/ acts them out, for machines with none.
#pragma once

#include <cstddef>

namespace gpu {

using Stream = void*;
using Graph = void*;

// They are named tiny, spin, hang and fault. spin takes a millisecond, and hang a minute.
enum class Kernel { Tiny, Spin, Hang, Fault };

void start();
// Destroys the context and its streams, and starts again.
void reset();
Stream create_stream();
// Returns false if the launch is refused.
bool launch(Kernel kernel, Stream stream, int blocks = 1, int threads = 32, int shared_bytes = 0);
// Of Kernel::Tiny, from 0 to 1.
double occupancy(int threads, int shared_bytes);

// Null if there is no room.
void* allocate(std::size_t bytes);
void release(void* block);
void* allocate_async(std::size_t bytes, Stream stream);
void release_async(void* block, Stream stream);

enum class Direction { ToDevice, ToHost, OnDevice };
void copy(Direction direction, void* target, const void* source, std::size_t bytes, Stream stream);
void fill(void* block, int value, std::size_t bytes, Stream stream);

void make_wait(Stream waiting, Stream other);
// Return false if a kernel has failed.
bool wait(Stream stream);
bool wait_for_all();

void begin_capture(Stream stream);
Graph end_capture(Stream stream);
void replay(Graph graph, Stream stream);

// Returns false if it does not compile.
bool load_ptx(const char* ptx);

void start_profiler();
void stop_profiler();

}  // namespace gpu
