# The samples use public headers only. This folder also builds alone, against an installed prof.
if(NOT TARGET prof::tracer)
  cmake_minimum_required(VERSION 3.22)
  project(prof_samples LANGUAGES C CXX)
  set(CMAKE_CXX_STANDARD 20)
  find_package(prof REQUIRED)
  find_package(Threads REQUIRED)
endif()

function(prof_sample name library)
  add_executable(prof-sample-${name} ${ARGN})
  target_link_libraries(prof-sample-${name} PRIVATE ${library} Threads::Threads
    $<TARGET_NAME_IF_EXISTS:prof_options>)
endfunction()

prof_sample(executor prof::tracer
  executor/executor.cpp executor/main.cpp executor/model.cpp executor/operators.cpp
  executor/thread_pool.cpp)
prof_sample(primes prof::tracer primes.c)
prof_sample(embedded prof::collector embedded.cpp)
