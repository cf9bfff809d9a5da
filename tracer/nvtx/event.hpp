#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <prof/prof.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "tracer/nvtx/domains.hpp"

namespace prof::nvtx {

// An NVTX event as a name and arguments: `domain`, `category`, `color` and `payload`.
class Event {
 public:
  Event(const Domain* domain, const nvtxEventAttributes_t* attributes);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::span<const prof_arg> args() const { return {args_.data(), arg_count_}; }

 private:
  // Fills in the next argument where it lies, since copying a fresh one stalls the processor.
  prof_arg& add(std::string_view key, prof_arg_type type, std::uint64_t bits);
  void add_text(std::string_view key, std::string_view text);
  void read_message(const nvtxEventAttributes_t& attributes);
  void read_payload(const nvtxEventAttributes_t& attributes);

  std::string_view name_;
  std::string converted_name_;
  std::array<char, sizeof "#rrggbb" - 1> color_{'#'};
  std::array<prof_arg, 4> args_;
  std::size_t arg_count_ = 0;
};

}  // namespace prof::nvtx
