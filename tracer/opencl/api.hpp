#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace prof::opencl {

// What lies below the layer: calls through it are not traced. Outside a layer, as in
// `prof devices`, load_api() fills in the part that the device entries use.
extern cl_icd_dispatch api;

// Throws if there is no loader.
void load_api();

// As in "CL_OUT_OF_RESOURCES". Empty for a rare one.
std::string_view error_name(cl_int error);
// Throws backend::Failure.
void check(cl_int error);

// For the clGet*Info functions. Zero, or empty, if the query fails.
template <class Value, class Query, class Object>
Value info_of(Query query, Object object, cl_uint what) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    if (query(object, what, 0, nullptr, &size) != CL_SUCCESS || size == 0) return value;
    value.resize(size);
    query(object, what, size, value.data(), nullptr);
    value.resize(std::min(value.find('\0'), size));
  } else {
    query(object, what, sizeof(std::array<Value, 1>), &value, nullptr);
  }
  return value;
}

// Those of all platforms, in the order that gives them their numbers.
const std::vector<cl_device_id>& all_devices();
// A sub-device has its parent's.
std::uint32_t number_of(cl_device_id device);

}  // namespace prof::opencl
