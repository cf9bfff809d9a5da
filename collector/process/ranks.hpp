// A process's place in a job, from the variables that torchrun, MPI and Slurm set.
#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace prof::tree {
class TraceBuilder;
}

namespace prof::process {

struct Rank {
  std::int64_t number = 0;
  std::int64_t world_size = 0;  // 0 if the launcher does not say
};

// Of this process. Outside a job, both are 0.
Rank own_rank();

// Gives the process its rank, and the trace the size of the largest job that it has seen.
void note_rank(tree::TraceBuilder& builder, Process& process,
               const std::vector<std::string>& environment);

// A name that no other rank of the job makes out of `path`, as run.rank3.profdb is for run.profdb.
// That is `path` itself if the last number in its file name is the rank.
std::filesystem::path own_file(std::filesystem::path path, const Rank& rank);

}  // namespace prof::process
