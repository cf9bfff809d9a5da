# The agent that `prof run` brings into Python programs. One build serves CPython 3.10 and later.
set(site "${CMAKE_INSTALL_LIBDIR}/prof/python")

add_library(prof_python_agent MODULE
  calls.cpp cpython.cpp frames.cpp gc_pauses.cpp module.cpp stack_sender.cpp
  ../torch/cpu_memory.cpp ../torch/import_table.cpp ../torch/operators.cpp)
prof_guest_library(prof_python_agent exports.map)
target_link_libraries(prof_python_agent PRIVATE prof_torch_cache Python::Module ${CMAKE_DL_LIBS})
target_compile_options(prof_python_agent PRIVATE -fno-plt -fno-tree-vectorize)
set_target_properties(prof_python_agent PROPERTIES
  PREFIX "" OUTPUT_NAME native SUFFIX .abi3.so INSTALL_RPATH "$ORIGIN/../../.."
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${site}/_prof_agent")
install(TARGETS prof_python_agent LIBRARY DESTINATION "${site}/_prof_agent")

# In the build tree too, which has the shape of an installed one.
function(prof_agent_files folder pattern)
  file(GLOB files CONFIGURE_DEPENDS "${pattern}")
  foreach(file ${files})
    configure_file("${file}" "${PROJECT_BINARY_DIR}/${site}/${folder}/" COPYONLY)
  endforeach()
  install(FILES ${files} DESTINATION "${site}/${folder}")
endfunction()
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${site}/_prof_agent/shim")
prof_agent_files(. site/*.py)
prof_agent_files(_prof_agent site/_prof_agent/*.py)
prof_agent_files(_prof_agent/shim ../torch/shim/*)
