# The same scenarios twice: on a real GPU, and on the stand-in.
prof_cuda_program(gpu-scenarios real_gpu.cu scenarios.cpp)

if(NOT TARGET prof_cuda OR NOT PROF_CUPTI_LIBRARY)
  return()
endif()

add_library(cupti-peer MODULE cupti_peer.cpp)
target_link_libraries(cupti-peer PRIVATE prof_cupti_headers prof_plugin prof_wire prof_options ${CMAKE_DL_LIBS})

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/stand-in")
add_library(stand_in_cupti SHARED stand_in/cupti.cpp stand_in/driver.cpp)
target_link_libraries(stand_in_cupti PUBLIC prof_cupti_headers prof_wire Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE prof_options)
target_compile_definitions(stand_in_cupti PRIVATE STAND_IN_REAL_CUPTI="${PROF_CUPTI_LIBRARY}")
set_target_properties(stand_in_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)

add_executable(stand-in-scenarios scenarios.cpp stand_in/gpu.cpp)
target_link_libraries(stand-in-scenarios PRIVATE stand_in_cupti prof_nvtx_headers prof_options)
target_link_options(stand-in-scenarios PRIVATE LINKER:--no-as-needed)

foreach(name cuda nvidia-ml)
  add_library(stand_in_${name} SHARED stand_in/forward.cpp)
  target_link_libraries(stand_in_${name} PRIVATE stand_in_cupti)
  target_link_options(stand_in_${name} PRIVATE LINKER:--no-as-needed)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1)
  target_link_libraries(stand-in-scenarios PRIVATE stand_in_${name})
endforeach()
