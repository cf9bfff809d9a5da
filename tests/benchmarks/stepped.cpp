// bench-stepped STEPS [SCOPE [ROUNDS]]: steps of four sorts of work. SCOPE does a fifth more.
// The work is fixed and its time is not, so whatever else the machine does shows in the trace.
#include <prof/prof.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace {

std::uint32_t next(std::uint32_t state) { return state * 1'664'525 + 1'013'904'223; }

class Work {
 public:
  void hash() {
    for (int round = 0; round < 20'000; ++round) state_ = next(state_) ^ state_ >> 13;
  }
  void scan() { state_ += std::accumulate(large_.begin(), large_.end(), 0U); }
  void sort() {
    for (std::uint32_t& key : keys_) key = state_ = next(state_);
    std::ranges::sort(keys_);
    state_ += keys_.front();
  }
  void multiply() {
    for (std::size_t row = 0; row < kSide; ++row) {
      for (std::size_t inner = 0; inner < kSide; ++inner) {
        for (std::size_t column = 0; column < kSide; ++column)
          product_[row * kSide + column] += large_[row + inner] * keys_[inner + column];
      }
    }
    state_ += product_[state_ % product_.size()];
  }
  [[nodiscard]] std::uint32_t result() const { return state_; }

 private:
  static constexpr std::size_t kSide = 64;

  std::uint32_t state_ = 1;
  std::vector<std::uint32_t> large_ = std::vector<std::uint32_t>(1 << 18, 3);
  std::vector<std::uint32_t> keys_ = std::vector<std::uint32_t>(1000);
  std::vector<std::uint32_t> product_ = std::vector<std::uint32_t>(kSide * kSide);
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  const std::string_view slower = argc > 2 ? argv[2] : "";
  const int rounds = argc > 3 ? std::stoi(argv[3]) : 20;
  constexpr std::array<std::pair<std::string_view, void (Work::*)()>, 4> kScopes{
      {{"hash", &Work::hash},
       {"scan", &Work::scan},
       {"sort", &Work::sort},
       {"multiply", &Work::multiply}}};
  Work work;
  for (int steps = std::stoi(argv[1]); steps > 0; --steps) {
    PROF_SCOPE("iteration");
    for (const auto& [name, function] : kScopes) {
      const prof::Scope scope(name);
      for (int round = name == slower ? rounds * 6 / 5 : rounds; round > 0; --round)
        (work.*function)();
    }
    prof::step();
  }
  const volatile std::uint32_t kept = work.result();
  static_cast<void>(kept);
} catch (const std::exception&) {
  return 2;
}
