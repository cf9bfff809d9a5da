# The samples use public headers only. This folder also builds alone, against an installed prof.
if(NOT TARGET prof::tracer)
  cmake_minimum_required(VERSION 4.4)
  project(prof_samples LANGUAGES C CXX)
  set(CMAKE_CXX_STANDARD 23)
  find_package(prof REQUIRED)
  find_package(Threads REQUIRED)
endif()

function(prof_sample name library)
  add_executable(prof-sample-${name} ${ARGN})
  target_link_libraries(prof-sample-${name} PRIVATE ${library} Threads::Threads
    $<TARGET_NAME_IF_EXISTS:prof_options>)
endfunction()

prof_sample(executor "prof::collector;prof::metrics"
  executor/caching_allocator.cpp executor/executor.cpp executor/main.cpp executor/mistakes.cpp
  executor/model.cpp executor/operators.cpp executor/options.cpp executor/self_profile.cpp
  executor/thread_pool.cpp)
find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  target_sources(prof-sample-executor PRIVATE executor/device.cpp executor/kernel_compiler.cpp)
  target_link_libraries(prof-sample-executor PRIVATE OpenCL::OpenCL)
else()
  target_sources(prof-sample-executor PRIVATE executor/no_device.cpp)
endif()

prof_sample(primes prof::tracer primes.c)
prof_sample(embedded prof::collector embedded.cpp)

# A plug-in needs prof's header, and none of its libraries.
add_library(prof-sample-disk MODULE disk_plugin.c)
target_include_directories(prof-sample-disk PRIVATE
  $<TARGET_PROPERTY:prof::tracer,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(prof-sample-disk PRIVATE ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:prof_options>)

if(COMMAND prof_cuda_program)
  prof_cuda_program(prof-sample-streams streams.cu)
endif()
