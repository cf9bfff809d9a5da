# The layout of what the recorder and the collector share.
add_library(prof_wire INTERFACE)
target_include_directories(prof_wire INTERFACE include "${PROJECT_SOURCE_DIR}")
target_include_directories(prof_wire SYSTEM INTERFACE "${PROF_XXHASH_INCLUDE_DIR}")

# A library that is loaded into users' programs exports only `map`, needs no libstdc++ at run
# time, and stays loaded, since threads hold pointers into it.
function(prof_guest_library target map)
  set(map "${CMAKE_CURRENT_SOURCE_DIR}/${map}")
  target_link_libraries(${target} PRIVATE prof_options prof_wire Threads::Threads)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${map}"
    LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now $<$<NOT:$<BOOL:$<1:${PROF_SANITIZE}>>>:-static-libstdc++>)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden LINK_DEPENDS "${map}" INSTALL_RPATH "$ORIGIN")
endfunction()

# Reads call frame tables, for the recorder and for the collector.
add_library(prof_unwind STATIC unwind/call_frame_info.cpp)
target_link_libraries(prof_unwind PUBLIC prof_wire PRIVATE prof_options)
target_compile_options(prof_unwind PRIVATE -fno-exceptions)
set_target_properties(prof_unwind PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(prof_tracer SHARED
  recorder/api.cpp
  recorder/chunk_supply.cpp
  recorder/code_map.cpp
  recorder/collector_link.cpp
  recorder/hook_calls.cpp
  recorder/leave_run.cpp
  recorder/listeners.cpp
  recorder/mirror.cpp
  recorder/name_cache.cpp
  recorder/process_recorder.cpp
  recorder/static_names.cpp
  recorder/thread_chunk.cpp
  recorder/thread_slot.cpp
  recorder/thread_stack.cpp
  recorder/thread_writer.cpp)
prof_guest_library(prof_tracer recorder/exports.map)
target_link_libraries(prof_tracer PRIVATE prof_unwind)
# A vector load of words that were just stored one by one stalls the processor.
target_compile_options(prof_tracer PRIVATE -fno-exceptions -fno-rtti -fno-tree-vectorize)
target_compile_features(prof_tracer INTERFACE cxx_std_17)
prof_public_library(prof_tracer tracer)

# One that `prof run` has the program load: libprof-NAME, from the folder NAME.
function(prof_injected_library target name)
  cmake_parse_arguments(LIBRARY "" "" "SOURCES;USES" ${ARGN})
  list(TRANSFORM LIBRARY_SOURCES PREPEND "${name}/")
  add_library(${target} SHARED ${LIBRARY_SOURCES})
  prof_guest_library(${target} ${name}/exports.map)
  target_link_libraries(${target} PRIVATE ${LIBRARY_USES} ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME prof-${name})
  install(TARGETS ${target} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endfunction()

# Checks and calls a plug-in's table, for the host in the program and for `prof devices`.
add_library(prof_plugin STATIC devices/names.cpp devices/plugin.cpp)
target_link_libraries(prof_plugin PUBLIC prof_wire ${CMAKE_DL_LIBS} PRIVATE prof_options)
set_target_properties(prof_plugin PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(prof_device_host SHARED
  devices/artifacts.cpp
  devices/device_call.cpp
  devices/host.cpp
  devices/keepsakes.cpp
  devices/queries.cpp
  devices/registry.cpp
  devices/source_log.cpp
  devices/start.cpp
  devices/stream_timer.cpp
  devices/tracing.cpp)
if(TARGET prof_nvtx_headers)
  target_sources(prof_device_host PRIVATE devices/nvtx_client.cpp)
  target_link_libraries(prof_device_host PRIVATE prof_nvtx_headers)
else()
  target_sources(prof_device_host PRIVATE devices/no_nvtx_client.cpp)
endif()
prof_guest_library(prof_device_host devices/exports.map)
target_link_libraries(prof_device_host PUBLIC prof_tracer PRIVATE prof_plugin)
prof_public_library(prof_device_host devices)

add_library(prof_metrics SHARED
  metrics/api.cpp
  metrics/cell.cpp
  metrics/metric.cpp
  metrics/prometheus.cpp
  metrics/sampler.cpp
  metrics/thread_numbers.cpp)
prof_guest_library(prof_metrics metrics/exports.map)
target_link_libraries(prof_metrics PUBLIC prof_tracer)
prof_public_library(prof_metrics metrics)

# What the two libraries that hook libc share.
add_library(prof_preload OBJECT preload/preload.cpp preload/process_hooks.cpp preload/seccomp_filter.cpp)
target_link_libraries(prof_preload PRIVATE prof_options prof_wire)
set_target_properties(prof_preload PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

prof_injected_library(prof_timer timer SOURCES timer.cpp USES prof_preload prof_tracer)

if(TARGET prof_cupti_headers)
  prof_injected_library(prof_cuda cuda
    SOURCES activity_decoder.cpp api_calls.cpp buffer_dump.cpp buffer_pool.cpp cupti_library.cpp cupti_tracer.cpp
      driver.cpp modules.cpp nvml.cpp occupancy.cpp plugin.cpp
    USES prof_device_host prof_cupti_headers)
endif()

if(PROF_OPENCL_INCLUDE_DIR)
  prof_injected_library(prof_opencl opencl
    SOURCES api.cpp command_hooks.cpp command_log.cpp devices.cpp memory_hooks.cpp plugin.cpp
      program_artifacts.cpp program_hooks.cpp queue_hooks.cpp
    USES prof_device_host)
  target_include_directories(prof_opencl SYSTEM PRIVATE "${PROF_OPENCL_INCLUDE_DIR}")
endif()

if(PROF_NVTX_INCLUDE_DIR)
  prof_injected_library(prof_nvtx nvtx
    SOURCES domains.cpp event.cpp injection.cpp push_stack.cpp
    USES prof_tracer prof_nvtx_headers)
endif()
