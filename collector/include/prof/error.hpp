#pragma once

#include <stdexcept>

namespace prof {

// What every function of prof::collector throws. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace prof
