# Builds a CUDA program where there is an nvcc. It is tried first, since one that does not suit this
# compiler must not stop prof from building. The PTX for sm_75 runs on every later GPU.
find_program(PROF_NVCC nvcc ${prof_cuda_places} PATH_SUFFIXES bin)
if(PROF_NVCC AND NOT DEFINED PROF_NVCC_STATUS)
  execute_process(COMMAND "${PROF_NVCC}" -arch=sm_75 -x cu -c /dev/null -o "${PROJECT_BINARY_DIR}/nvcc-trial.o"
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  set(PROF_NVCC_STATUS "${status}" CACHE INTERNAL "0 if nvcc works")
endif()

function(prof_cuda_program name)
  if(NOT PROF_NVCC OR NOT PROF_NVCC_STATUS EQUAL 0)
    return()
  endif()
  set(output "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  add_custom_command(OUTPUT "${output}" DEPENDS ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    COMMAND "${PROF_NVCC}" -O2 -std=c++17 -arch=sm_75 -o "${output}" ${ARGN} -ldl)
  add_custom_target(${name}-program ALL DEPENDS "${output}")
endfunction()
