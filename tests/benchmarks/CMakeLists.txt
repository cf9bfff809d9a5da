# The programs that scripts/bench times.
function(prof_benchmark name)
  add_executable(bench-${name} ${name}.cpp)
  target_link_libraries(bench-${name} PRIVATE prof_options Threads::Threads ${ARGN})
  target_include_directories(bench-${name} PRIVATE "${PROJECT_SOURCE_DIR}")
endfunction()

prof_benchmark(record prof::tracer prof_nvtx_headers)
prof_benchmark(read prof::collector)
prof_benchmark(memory prof::memstats)
prof_benchmark(torch_cache prof_torch_cache)
prof_benchmark(stepped prof::tracer)
prof_benchmark(embedded prof::collector prof::metrics)

pkg_check_modules(lttng IMPORTED_TARGET lttng-ust)
if(lttng_FOUND)
  prof_benchmark(lttng prof::tracer PkgConfig::lttng)
endif()

if(TARGET prof_viewer)
  prof_benchmark(dense prof_tree)
  prof_benchmark(view prof_viewer)
endif()
