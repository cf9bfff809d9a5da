#include "collector/import/chrome/framework.hpp"

#include <algorithm>
#include <array>

namespace prof::import::chrome {

prof_direction direction_in(std::string_view name) {
  using Marks = std::array<std::string_view, 3>;
  constexpr std::array<std::pair<prof_direction, Marks>, 5> kDirections{{
      {PROF_HOST_TO_DEVICE, {"HtoD", "H2D", "HostToDevice"}},
      {PROF_DEVICE_TO_HOST, {"DtoH", "D2H", "DeviceToHost"}},
      {PROF_DEVICE_TO_DEVICE, {"DtoD", "D2D", "DeviceToDevice"}},
      {PROF_HOST_TO_HOST, {"HtoH", "H2H", "HostToHost"}},
      {PROF_PEER_TO_PEER, {"PtoP", "P2P", "PeerToPeer"}},
  }};
  for (const auto& [direction, marks] : kDirections) {
    for (const std::string_view mark : marks) {
      if (name.contains(mark)) return direction;
    }
  }
  return PROF_DIRECTION_UNKNOWN;
}

void read_as_work(Context& context, const Event& event, const prof_work& work, Reading& reading,
                  std::uint64_t bytes) {
  // Some producers spread a stream over several tids.
  reading.track = context.catalog.stream({.pid = event.pid}, work.device, work.stream);
  reading.kind = drain::kind_of(work);
  reading.flags = store::Row::kOnDevice;
  reading.args = drain::args_of(work);
  drain::add_bytes(reading.args, bytes, event.duration.value_or(0));
}

void read_as_step(Context& context, const Event& event, std::int64_t number, Reading& reading) {
  reading.kind = Kind::Step;
  reading.track = context.catalog.steps(event);
  drain::add_member(reading.args, "step", number);
}

void copy_args_except(const Event& event, std::initializer_list<std::string_view> keys,
                      Reading& reading) {
  for (const Arg& arg : event.args) {
    if (std::ranges::find(keys, arg.key) == keys.end()) append_arg(reading.args, arg);
  }
}

Json json_arg(const Event& event, std::string_view key) {
  const Arg* arg = event.find(key);
  return Json::parse(arg != nullptr ? arg->value : "", nullptr, false);
}

void Inputs::add_to(Reading& reading) const {
  if (!shapes.empty()) append_arg(reading.args, {"shapes", dump(shapes)});
  if (!dtypes.empty()) append_arg(reading.args, {"dtypes", dump(dtypes)});
}

}  // namespace prof::import::chrome
