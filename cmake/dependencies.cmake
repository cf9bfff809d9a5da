# scripts/setup installs all of these.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(SQLite3 3.32 REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PROF_CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_path(PROF_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# From a CUDA toolkit, or else from NVIDIA's wheel, which scripts/setup unpacks into the cache.
set(prof_cache "$ENV{XDG_CACHE_HOME}")
if(NOT prof_cache)
  set(prof_cache "$ENV{HOME}/.cache")
endif()
find_path(PROF_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda "${prof_cache}/prof-dev/nvtx/nvidia/cu13"
  PATH_SUFFIXES include)
if(PROF_NVTX_INCLUDE_DIR)
  add_library(prof_nvtx_headers INTERFACE)
  target_include_directories(prof_nvtx_headers SYSTEM INTERFACE "${PROF_NVTX_INCLUDE_DIR}")
  target_link_libraries(prof_nvtx_headers INTERFACE ${CMAKE_DL_LIBS})
endif()
