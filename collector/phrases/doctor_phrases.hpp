// The words of a diagnosis that the command line and the viewer both use.
#pragma once

#include <prof/doctor.hpp>

#include <string>

namespace prof::phrases {

// As in "cuda:0", "rank 1" or "rank 1, cuda:0". It may be empty.
std::string place_of(std::optional<std::int64_t> rank, const std::string& device);
// As in "Many tiny copies: 12.0 ms, 4.1% (cuda:0)".
std::string headline_of(const Finding& finding);
// As in "12.0 ms (4.1%)".
std::string part_of(std::int64_t part_ns, std::int64_t whole_ns);
// As in "host late 3.00 ms, between queued work 20.0 us".
std::string describe_idle(const TimeSplit& split);
// As in "Critical path: 20.0 ms, of which compute 75.0%, host 25.0%".
std::string describe_path(const CriticalPath& path);
std::string explain_no_findings(const Diagnosis& diagnosis);

}  // namespace prof::phrases
