add_library(prof_cli STATIC
  breakdown_views.cpp
  control_command.cpp
  device_views.cpp
  devices_command.cpp
  diff_command.cpp
  doctor_command.cpp
  executor_views.cpp
  export_command.cpp
  info_command.cpp
  input.cpp
  mem/blocks.cpp
  mem/common.cpp
  mem/look_alikes.cpp
  mem/oom.cpp
  mem/plots.cpp
  mem/selection.cpp
  mem/sites.cpp
  mem/stats.cpp
  mem/what_if.cpp
  merge_command.cpp
  query_command.cpp
  reports.cpp
  run_command.cpp
  sample_view.cpp
  summary_command.cpp
  terminal.cpp
  text_table.cpp
  tree_command.cpp
  view_command.cpp
  window_options.cpp)
target_link_libraries(prof_cli PUBLIC prof_merge prof_phrases prof_run PRIVATE prof_options)
prof_compile_together(prof_cli)
file(RELATIVE_PATH prof_bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(prof_cli PRIVATE PROF_BIN_TO_LIB="${prof_bin_to_lib}")

add_executable(prof main.cpp)
target_include_directories(prof SYSTEM PRIVATE "${PROF_CLI11_INCLUDE_DIR}")
target_link_libraries(prof PRIVATE prof_cli prof_options)
target_link_options(prof PRIVATE LINKER:--as-needed)
foreach(library nvtx heap timer device_host cuda opencl python_agent)
  if(TARGET prof_${library})
    add_dependencies(prof prof_${library})
  endif()
endforeach()
install(TARGETS prof RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
