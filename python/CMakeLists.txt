# The Python package. pip installs it with the whole prefix inside; any other build leaves one that
# can be imported from python/ in the build folder.
set(package "${CMAKE_CURRENT_BINARY_DIR}/prof")

# What `import prof` loads: the calls that mark a program, and nothing but the recorder.
Python_add_library(prof_python_marks MODULE WITH_SOABI
  marks/arguments.cpp marks/module.cpp marks/scope.cpp)
target_link_libraries(prof_python_marks PRIVATE prof_tracer)
target_compile_options(prof_python_marks PRIVATE -fno-exceptions -fno-rtti -fno-plt)
target_link_options(prof_python_marks PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

nanobind_add_module(prof_python_native NB_SUPPRESS_WARNINGS NB_DOMAIN prof
  native/devices.cpp native/errors.cpp native/interpreter.cpp native/memory.cpp native/metrics.cpp
  native/module.cpp native/nodes.cpp native/profiler.cpp native/query.cpp native/shared_trace.cpp
  native/trace.cpp)
target_link_libraries(prof_python_native PRIVATE prof_collector prof_metrics)
prof_compile_together(prof_python_native)
# It is not this project's to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(name marks native)
  set(module prof_python_${name})
  target_link_libraries(${module} PRIVATE prof_options)
  target_include_directories(${module} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_options(${module} PRIVATE LINKER:--as-needed)
  set_target_properties(${module} PROPERTIES
    OUTPUT_NAME _${name} LIBRARY_OUTPUT_DIRECTORY "${package}" CXX_VISIBILITY_PRESET hidden
    INSTALL_RPATH "$ORIGIN/_prefix/${CMAKE_INSTALL_LIBDIR}")
endforeach()
add_custom_target(prof_python DEPENDS prof_python_marks prof_python_native prof prof_python_agent)

add_executable(prof_python_launcher launcher.c)
target_link_libraries(prof_python_launcher PRIVATE prof_options)
target_compile_definitions(prof_python_launcher PRIVATE
  PROF_PYTHON="python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
set_target_properties(prof_python_launcher PROPERTIES
  OUTPUT_NAME prof RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")

if(SKBUILD)
  install(TARGETS prof_python_marks prof_python_native DESTINATION "${SKBUILD_PLATLIB_DIR}/prof")
  install(TARGETS prof_python_launcher DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  return()
endif()

file(MAKE_DIRECTORY "${package}/_prefix")
foreach(folder "${CMAKE_INSTALL_BINDIR}" "${CMAKE_INSTALL_LIBDIR}")
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/${folder}" "${package}/_prefix/${folder}" SYMBOLIC)
endforeach()
file(GLOB sources CONFIGURE_DEPENDS prof/*.py prof/*.pyi prof/py.typed)
foreach(source ${sources})
  get_filename_component(name "${source}" NAME)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()

# Rewrites the stub that is checked in. A test compares the two.
add_custom_target(prof_python_stub
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}" "${Python_EXECUTABLE}" -B
    -m nanobind.stubgen -q -m prof._native -p "${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt"
    -o "${CMAKE_CURRENT_SOURCE_DIR}/prof/_native.pyi"
  DEPENDS prof_python_marks prof_python_native)
