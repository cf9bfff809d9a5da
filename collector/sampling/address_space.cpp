#include "collector/sampling/address_space.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cstring>

#include "tracer/wire/clock.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::sampling {
namespace {

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

std::optional<std::string> version_of(const std::optional<struct stat>& status) {
  if (!status) return std::nullopt;
  return fmt::format("{} {} {}", status->st_ino, status->st_size, modified_ns(*status));
}

// The kernel's copy of a stack ends at a page that was never touched, as in a large local array.
// Reading that maps the shared page of zeros there, so the samples after this one are whole.
void touch(pid_t pid, std::uint64_t address, std::size_t bytes) {
  std::string unused(bytes, '\0');
  const iovec here{unused.data(), bytes};
  const iovec there{reinterpret_cast<void*>(address), bytes};  // NOLINT(*-int-to-ptr)
  process_vm_readv(pid, &here, 1, &there, 1, 0);
}

}  // namespace

const symbols::FrameIndex& Binary::frames() {
  if (frames_) return *frames_;
  const bool is_same =
      symbols::is_vdso(path_) || (version_ && version_of(status_of(path_)) == version_);
  const std::unique_ptr<symbols::ElfFile> file = is_same ? symbols::ElfFile::open(path_) : nullptr;
  is_readable_ = file != nullptr;
  if (!file) return frames_.emplace();
  build_id_ = file->build_id();
  return frames_.emplace(*file);
}

std::shared_ptr<Binary> Binaries::find(const Event& event, const event::Code& code) {
  std::string path(code.path);
  if (!symbols::is_vdso(path) && (!path.starts_with('/') || path.starts_with("//"))) return nullptr;
  std::optional<struct stat> status = status_of(path);
  if (!status || status->st_ino != code.inode) {
    // The process has another root, or the file was replaced. But some file systems simply give
    // stat() other numbers.
    const std::string inside = fmt::format("/proc/{}/root{}", event.pid, path);
    const std::optional<struct stat> other = status_of(inside);
    const std::int64_t mapped_ns =
        wire::read_ns(CLOCK_REALTIME) - wire::monotonic_ns() + event.monotonic_ns;
    if (other && other->st_ino == code.inode) {
      path = inside;
      status = other;
    } else if (status && modified_ns(*status) > mapped_ns) {
      status.reset();
    }
  }
  if (known_.size() > limit_) {
    constexpr std::size_t kSpare = 256;
    absl::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
    limit_ = 2 * known_.size() + kSpare;
  }
  const std::optional<std::string> version = version_of(status);
  std::shared_ptr<Binary>& binary = known_[std::pair(path, version.value_or(""))];
  if (!binary) binary = std::make_shared<Binary>(path, version);
  return binary;
}

void AddressSpace::map(const event::Code& code, std::shared_ptr<Binary> binary) {
  const std::uint64_t end = code.address + code.bytes;
  for (auto old = by_end_.upper_bound(code.address);
       old != by_end_.end() && old->second.start < end; old = by_end_.upper_bound(code.address)) {
    const auto [old_end, was] = *old;
    by_end_.erase(old);
    if (was.start < code.address) by_end_[code.address] = was;
    if (old_end > end) by_end_[old_end] = {end, was.offset + end - was.start, was.binary};
  }
  if (binary) by_end_[end] = {code.address, code.offset, std::move(binary)};
}

std::vector<SampledFrame> AddressSpace::unwind(pid_t pid, const event::Sample& sample) const {
  std::vector<SampledFrame> frames;
  if (sample.is_in_kernel) frames.push_back({nullptr, wire::kInKernel});
  // In an exec or an exit there is no program to speak of.
  if (sample.is_in_kernel && sample.stack.empty()) return frames;

  const auto read = [&](std::uint64_t address, std::uint64_t& word) {
    const std::uint64_t offset = address - sample.registers.sp;
    if (offset > sample.stack.size() || sample.stack.size() - offset < sizeof word) {
      if (sample.stack.size() <= offset && offset < sample.room)
        touch(pid, sample.registers.sp + sample.stack.size(), offset - sample.stack.size() + 1);
      return false;
    }
    std::memcpy(&word, sample.stack.data() + offset, sizeof word);
    return true;
  };
  unwind::Registers registers = sample.registers;
  unwind::Step outcome = unwind::Step::Caller;
  while (outcome == unwind::Step::Caller && frames.size() < wire::kMaxFrames) {
    const auto found = by_end_.upper_bound(registers.pc);
    if (found == by_end_.end() || found->second.start > registers.pc) {
      frames.push_back({nullptr, wire::kUnknownCode});
      break;
    }
    const Mapping& mapping = found->second;
    const symbols::FrameIndex& index = mapping.binary->frames();
    const std::uint64_t offset = registers.pc - mapping.start + mapping.offset;
    frames.push_back({mapping.binary, index.address_of(offset).value_or(offset)});
    unwind::Slots slots;
    outcome = unwind::step(index.describe(frames.back().address).rule, registers, slots, read);
  }
  if (outcome != unwind::Step::Outermost) frames.push_back({nullptr, wire::kCutStack});
  return frames;
}

}  // namespace prof::sampling
