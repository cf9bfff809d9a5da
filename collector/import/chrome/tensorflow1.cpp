// TensorFlow 1's timeline. What an event is, only the name of its process says:
//
//   /job:localhost/replica:0/task:0/device:GPU:0 Compute    the host's side of that device's ops
//   /device:GPU:0/stream:15 Compute                         the work on one stream
//   /device:GPU:0/stream:all Compute                        all kernels again
//   /device:GPU:0/memcpy Compute                            all copies again
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "collector/import/chrome/framework.hpp"
#include "tracer/wire/hash.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::string_view kSuffix = " Compute";

std::optional<std::int64_t> number_after(std::string_view text, std::string_view mark) {
  const std::size_t place = text.find(mark);
  if (place == std::string_view::npos) return std::nullopt;
  text.remove_prefix(place + mark.size());
  return parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
}

class TensorFlow1 : public Dialect {
 public:
  using Dialect::Dialect;

  bool read(const Event& event, Reading& reading) override {
    if (event.category != "Op" || event.phase != 'X') return false;
    Catalog& catalog = context_.catalog;
    const std::string& process = catalog.party(event.pid).name;
    if (!process.ends_with(kSuffix)) return false;
    catalog.party("").name = "tensorflow";
    const std::string place = absl::AsciiStrToLower(process);
    const std::optional<std::int64_t> device = number_after(place, "gpu:");
    const std::optional<std::int64_t> stream = number_after(place, "/stream:");
    const bool has_all_kernels = place.contains("/stream:all");

    if (device && (has_all_kernels || place.contains("/memcpy"))) {
      reading.kind = Kind::DeviceScope;
      reading.track = catalog.stream({.pid = event.pid}, *device, 0,
                                     has_all_kernels ? "all kernels" : "all copies");
      reading.copy_args(event);
      return true;
    }
    if (device && stream) {
      const prof_work work{
          .kind = event.name.starts_with("MEMCPY") ? PROF_WORK_COPY : PROF_WORK_KERNEL,
          .device = static_cast<std::uint32_t>(*device),
          .stream = static_cast<std::uint32_t>(*stream),
          .direction = direction_in(event.name)};
      read_as_work(context_, event, work, reading);
    } else {
      reading.kind = Kind::Operator;
      catalog.name_thread(
          event.pid, event.tid,
          fmt::format("{} lane {}", process.substr(0, process.size() - kSuffix.size()), event.tid));
    }
    reading.copy_args(event);
    // Work has the name of the graph's node that launched it.
    const std::string node = event.text("name");
    if (device) reading.correlation = XXH3_64bits(node.data(), node.size());
    return true;
  }

  // They are all parts of one process.
  void read_metadata(const Event& event) override {
    if (event.name != "process_name") return;
    Catalog::Party& party = context_.catalog.party(event.pid);
    const std::string& name = party.name;
    if (name == "Allocators") allocators_ = &party;
    if (!name.starts_with('/') || !(name.ends_with(kSuffix) || name.ends_with(" Tensors"))) return;
    context_.rely_on(event);
    party.is_heading = true;
    if (allocators_ != nullptr) allocators_->is_heading = true;
  }

 private:
  Catalog::Party* allocators_ = nullptr;
};

}  // namespace

std::unique_ptr<Dialect> tensorflow1_dialect(Context& context) {
  return std::make_unique<TensorFlow1>(context);
}

}  // namespace prof::import::chrome
