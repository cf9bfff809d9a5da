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
    LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now $<$<NOT:$<BOOL:${PROF_SANITIZE}>>:-static-libstdc++>)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden LINK_DEPENDS "${map}" INSTALL_RPATH "$ORIGIN")
endfunction()

add_library(prof_tracer SHARED
  recorder/api.cpp
  recorder/chunk_supply.cpp
  recorder/collector_link.cpp
  recorder/name_cache.cpp
  recorder/process_recorder.cpp
  recorder/static_names.cpp
  recorder/thread_chunk.cpp
  recorder/thread_writer.cpp)
prof_guest_library(prof_tracer recorder/exports.map)
target_compile_options(prof_tracer PRIVATE -fno-exceptions -fno-rtti)
target_compile_features(prof_tracer INTERFACE cxx_std_17)
prof_public_library(prof_tracer tracer)

if(PROF_NVTX_INCLUDE_DIR)
  add_library(prof_nvtx MODULE nvtx/domains.cpp nvtx/event.cpp nvtx/injection.cpp nvtx/push_stack.cpp)
  prof_guest_library(prof_nvtx nvtx/exports.map)
  target_link_libraries(prof_nvtx PRIVATE prof_tracer prof_nvtx_headers)
  set_target_properties(prof_nvtx PROPERTIES OUTPUT_NAME prof-nvtx)
  install(TARGETS prof_nvtx LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
