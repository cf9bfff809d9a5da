find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

function(prof_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${TEST_SOURCES})
  target_link_libraries(${name} PRIVATE ${TEST_USES} prof_options GTest::gmock_main)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  prof_compile_together(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

add_library(prof_test_support STATIC support/random_trace.cpp)
target_link_libraries(prof_test_support PUBLIC prof_sql PRIVATE prof_options)

prof_test(collector-tests
  SOURCES
    collector/accounting_test.cpp
    collector/args_test.cpp
    collector/clock_test.cpp
    collector/codec_test.cpp
    collector/command_line_test.cpp
    collector/damage_test.cpp
    collector/device_join_test.cpp
    collector/export_test.cpp
    collector/navigation_test.cpp
    collector/nodes_test.cpp
    collector/overlap_test.cpp
    collector/sorter_test.cpp
    collector/sql_test.cpp
    collector/stacks_test.cpp
    collector/text_test.cpp
    collector/trace_test.cpp
    collector/zoom_test.cpp
    cli/text_table_test.cpp
    collector/units_test.cpp
    devices/entries_test.cpp
    memstats/diagnosis_test.cpp
    memstats/model_test.cpp
  USES prof_cli prof_nodes prof_test_support)

# Through the public headers and the shared libraries, as programs use them.
prof_test(library-tests
  SOURCES collector/arrow_test.cpp collector/executor_test.cpp collector/profiler_in_c.c
    collector/profiler_test.cpp
    devices/artifacts_test.cpp memstats/c_api.c memstats/hooks_test.cpp memstats/recording_test.cpp
    memstats/timeline_test.cpp tracer/api_test.cpp tracer/c_api.c tracer/disabled.cpp
    tracer/metrics_test.cpp
  USES prof::collector prof::metrics)
set_source_files_properties(collector/accounting_test.cpp tracer/disabled.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(scenarios
  end_to_end/programs/abuse.cpp
  end_to_end/programs/deaths.cpp
  end_to_end/programs/loads.cpp
  end_to_end/programs/memory.cpp
  end_to_end/programs/processes.cpp
  end_to_end/programs/scenario.cpp
  end_to_end/programs/windows.cpp)
target_link_libraries(scenarios PRIVATE prof::devices prof::memstats prof::metrics prof_wire prof_options
  Threads::Threads)

add_executable(torch-entries end_to_end/programs/torch_entries.cpp)
target_link_libraries(torch-entries PRIVATE prof_torch_cache prof_options Threads::Threads)

add_executable(embedding end_to_end/programs/embedding.cpp)
target_link_libraries(embedding PRIVATE prof::collector prof_options)

if(NOT PROF_SANITIZE)
  add_executable(hooked-malloc end_to_end/programs/hooked_malloc.cpp)
  target_link_libraries(hooked-malloc PRIVATE prof::collector prof_options)
endif()

# For stacks: optimised, with debug information and no frame pointers, whatever the build type.
if(NOT PROF_SANITIZE)
  add_executable(native
    end_to_end/programs/heap.cpp end_to_end/programs/scenario.cpp end_to_end/programs/stacks.cpp)
  target_link_libraries(native PRIVATE prof::memstats prof_wire prof_options Threads::Threads)
  target_compile_options(native PRIVATE -O2 -g -fomit-frame-pointer -fno-builtin -fsized-deallocation)
endif()
add_executable(without-perf end_to_end/programs/without_perf.cpp)
target_link_libraries(without-perf PRIVATE prof_options)

if(TARGET prof_nvtx)
  foreach(name user allocator)
    add_executable(nvtx-${name} end_to_end/programs/nvtx_${name}.cpp)
    target_link_libraries(nvtx-${name} PRIVATE prof_nvtx_headers prof_options Threads::Threads)
  endforeach()
endif()

if(TARGET prof_nvtx)
  add_library(nvtx-printer MODULE end_to_end/programs/nvtx_printer.cpp)
  target_link_libraries(nvtx-printer PRIVATE prof_nvtx_headers prof_options)
endif()

add_subdirectory(fuzz)

add_library(test-plugin MODULE devices/test_plugin.c)
target_link_libraries(test-plugin PRIVATE prof_wire prof_options)

add_library(operators-stand-in MODULE end_to_end/programs/operators_stand_in.c)
target_link_libraries(operators-stand-in PRIVATE prof_wire prof_options)

file(GLOB modules CONFIGURE_DEPENDS end_to_end/test_*.py)
foreach(module ${modules})
  get_filename_component(name "${module}" NAME_WE)
  add_test(NAME end_to_end.${name}
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider "${module}")
  set_tests_properties(end_to_end.${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "PROF_BUILD=${PROJECT_BINARY_DIR};PROF_SANITIZE=${PROF_SANITIZE}")
endforeach()
