# Builds a CUDA program where there is an nvcc. Each nvcc refuses compilers newer than itself, so
# older ones are tried too, and prof builds even if none suits. The PTX for sm_75 runs on every
# later GPU.
find_program(PROF_NVCC nvcc ${prof_cuda_places} PATH_SUFFIXES bin)
function(prof_suits_nvcc result compiler)
  execute_process(COMMAND "${PROF_NVCC}" -ccbin "${compiler}" -arch=sm_75 -x cu -c /dev/null
    -o "${PROJECT_BINARY_DIR}/nvcc-trial.o" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
if(PROF_NVCC)
  find_program(PROF_NVCC_HOST NAMES "${CMAKE_CXX_COMPILER}" g++-15 g++-14 g++-13 g++-12
    VALIDATOR prof_suits_nvcc)
endif()

function(prof_cuda_program name)
  if(NOT PROF_NVCC_HOST)
    return()
  endif()
  set(output "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  add_custom_command(OUTPUT "${output}" DEPENDS ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    COMMAND "${PROF_NVCC}" -ccbin "${PROF_NVCC_HOST}" -O2 -std=c++20 -arch=sm_75 -o "${output}" ${ARGN} -ldl)
  add_custom_target(${name}-program ALL DEPENDS "${output}")
endfunction()
