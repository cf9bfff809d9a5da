#include "collector/process/ranks.hpp"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <array>

#include "collector/base/job_properties.hpp"
#include "collector/process/proc_files.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::process {
namespace {

struct Launcher {
  std::string_view rank;
  std::string_view world_size;
};

// Slurm's is the step's size: a batch script has SLURM_NTASKS too, and is only one process.
constexpr std::array<Launcher, 4> kLaunchers{{{"RANK=", "WORLD_SIZE="},
                                              {"OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE="},
                                              {"PMI_RANK=", "PMI_SIZE="},
                                              {"SLURM_PROCID=", "SLURM_STEP_NUM_TASKS="}}};

std::optional<std::int64_t> number_in(const std::vector<std::string>& environment,
                                      std::string_view key) {
  for (const std::string& variable : environment) {
    std::int64_t number = 0;
    if (variable.starts_with(key) && absl::SimpleAtoi(variable.substr(key.size()), &number) &&
        number >= 0)
      return number;
  }
  return std::nullopt;
}

bool ends_in_number(const std::string& name, std::int64_t number) {
  constexpr const char* kDigits = "0123456789";
  const std::string head = name.substr(0, name.find_last_of(kDigits) + 1);
  std::int64_t last = 0;
  return absl::SimpleAtoi(head.substr(head.find_last_not_of(kDigits) + 1), &last) && last == number;
}

// Where one launcher runs another, as srun does torchrun, it is the inner one's.
std::optional<Rank> rank_in(const std::vector<std::string>& environment) {
  for (const Launcher& launcher : kLaunchers) {
    if (const std::optional<std::int64_t> rank = number_in(environment, launcher.rank))
      return Rank{*rank, number_in(environment, launcher.world_size).value_or(0)};
  }
  return std::nullopt;
}

}  // namespace

Rank own_rank() { return rank_in(read_environment(getpid())).value_or(Rank{}); }

void note_rank(tree::TraceBuilder& builder, Process& process,
               const std::vector<std::string>& environment) {
  if (environment.empty()) return;  // It is exiting.
  const std::optional<Rank> rank = rank_in(environment);
  process.rank = rank.transform([](const Rank& known) { return known.number; });
  if (!rank || rank->world_size == 0) return;
  builder.store().database().run(
      "INSERT INTO property VALUES(?1, ?2) ON CONFLICT(key) DO UPDATE SET value = ?2"
      " WHERE CAST(value AS INTEGER) < ?2",
      kWorldSizeProperty, rank->world_size);
}

std::filesystem::path own_file(std::filesystem::path path, const Rank& rank) {
  std::string name = path.filename();
  if (ends_in_number(name, rank.number)) return path;
  const std::size_t last = absl::EndsWithIgnoreCase(name, ".gz") ? name.size() - 4 : name.size();
  name.insert(std::min(name.rfind('.', last), name.size()), ".rank" + std::to_string(rank.number));
  return path.replace_filename(name);
}

}  // namespace prof::process
