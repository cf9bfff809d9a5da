#pragma once

#include <unistd.h>

namespace prof::cuda {

// Of NVIDIA's driver: on Linux, under WSL, or on a Tegra.
inline bool has_device_node() {
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         access("/dev/nvmap", F_OK) == 0;
}

}  // namespace prof::cuda
