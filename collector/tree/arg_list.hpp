#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace prof::tree {

// One argument, already as JSON.
struct Arg {
  std::string_view key;  // with its quotes and the colon
  std::string_view value;
  bool append = false;  // to a list under the key
};

// The members of a span's JSON object, as they are set one by one.
class ArgList {
 public:
  static constexpr std::size_t kMaxKeys = 1024;
  static constexpr std::size_t kMaxBytes = 2 << 20;

  // Returns false, and changes nothing, if that would pass a limit.
  bool set(const Arg& arg);

  // Several at once, whose keys no other has, before or after.
  void add(std::string_view members);

  [[nodiscard]] std::string_view text() const { return text_; }
  void clear() {
    text_.clear();
    members_.clear();
  }

 private:
  struct Member {
    std::uint32_t size;  // with the comma that follows, or would follow
    std::uint32_t key_size;
    bool is_open_list;
  };

  std::string text_;
  std::vector<Member> members_;
};

}  // namespace prof::tree
