include(CMakePackageConfigHelpers)

# Installs libprof-NAME with the headers in the calling folder's include/, as prof::NAME.
function(prof_public_library target name)
  add_library(prof::${name} ALIAS ${target})
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} OUTPUT_NAME prof-${name} SOVERSION ${PROJECT_VERSION_MAJOR})
  # A wheel turns each link into a copy.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION})
  endif()
  install(TARGETS ${target} EXPORT prof LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
  install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
endfunction()

set(prof_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/prof")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/profConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
install(EXPORT prof NAMESPACE prof:: FILE profConfig.cmake DESTINATION "${prof_package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/profConfigVersion.cmake" DESTINATION "${prof_package_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")
