# The block model, with no I/O, for the hooks in the program and for the diagnosis of a trace.
add_library(prof_block_model STATIC model/block_map.cpp model/cover.cpp model/fit.cpp)
target_include_directories(prof_block_model PUBLIC include "${PROJECT_SOURCE_DIR}")
target_link_libraries(prof_block_model PUBLIC nlohmann_json::nlohmann_json PRIVATE prof_options)
set_target_properties(prof_block_model PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(prof_memstats SHARED
  hooks/api.cpp
  hooks/inventory.cpp
  hooks/lister.cpp
  hooks/oom_snapshot.cpp
  hooks/owner.cpp
  hooks/registry.cpp
  hooks/sole_user.cpp
  hooks/text_dump.cpp
  hooks/tracker.cpp)
prof_guest_library(prof_memstats hooks/exports.map)
target_link_libraries(prof_memstats PUBLIC prof_tracer PRIVATE prof_block_model)
target_compile_options(prof_memstats PRIVATE -fno-plt)
prof_public_library(prof_memstats memstats)

# The mirror of PyTorch's CUDA caching allocator, for a library that is loaded into programs.
add_library(prof_torch_cache STATIC torch/cuda_host.cpp torch/device_mirror.cpp)
target_link_libraries(prof_torch_cache PUBLIC prof_memstats prof_wire PRIVATE prof_options)
target_compile_options(prof_torch_cache PRIVATE -fno-plt)
set_target_properties(prof_torch_cache PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

prof_injected_library(prof_heap heap
  SOURCES interposer.cpp malloc.cpp mmap.cpp new.cpp sampling.cpp spare_stack.cpp
  USES prof_preload prof_tracer)
target_compile_options(prof_heap PRIVATE -fno-plt -fno-builtin -fno-tree-vectorize -fsized-deallocation)
# These run before a sanitizer has started, and in front of its malloc. Exceptions would bring
# libstdc++'s reserve for them, a leak that is not the program's.
foreach(library prof_heap prof_preload prof_timer)
  target_compile_options(${library} PRIVATE -fno-sanitize=all -fno-exceptions)
endforeach()
