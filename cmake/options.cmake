# How the project's own code is compiled. None of it reaches those who link the libraries.
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installed one, so `prof` finds its libraries in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")

add_library(prof_options INTERFACE)
target_compile_options(prof_options INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers
  -Wno-cpp  # Debian's Abseil includes <ciso646>, which warns.
  -fno-semantic-interposition "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/="
  $<$<BOOL:${PROF_WERROR}>:-Werror>)
target_compile_definitions(prof_options INTERFACE PROF_VERSION="${PROJECT_VERSION}")

# Most of a file's time goes on its headers. Private names must then differ within the target.
function(prof_compile_together)
  set_target_properties(${ARGV} PROPERTIES
    UNITY_BUILD ${PROF_UNITY} UNITY_BUILD_BATCH_SIZE 12 UNITY_BUILD_RELOCATABLE ON)
  if(PROF_UNITY_PREFIX)
    set_target_properties(${ARGV} PROPERTIES UNITY_BUILD_FILENAME_PREFIX ${PROF_UNITY_PREFIX})
  endif()
endfunction()

if(PROF_SANITIZE)
  add_compile_options(-fsanitize=${PROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${PROF_SANITIZE})
endif()
