// The commands of `prof mem`. They throw Error for bad input.
#pragma once

#include <prof/memory_report.hpp>
#include <prof/stacks.hpp>

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace prof::cli::mem {

struct Arguments {
  std::optional<std::string> allocator;
  std::optional<std::size_t> top;
  std::optional<std::string> at;
  prof_block_filter show = PROF_BLOCKS_ALL;
  std::optional<std::string> pool;
  bool largest_first = false;
  ActivityKey activity = ActivityKey::Allocations;
  std::optional<Policy> policy;
  std::optional<std::string> capacity;
  std::optional<std::string> segment;
  std::optional<std::string> split_limit;
};

// What every report starts from.
struct Context {
  Trace trace;
  std::vector<AllocatorInfo> allocators;  // those that were asked for
  const Arguments& arguments;
  bool json;
  Output& out;
};
using Report = void (*)(const Context&);

void run(Report report, const Input& input, const Arguments& arguments);

// For JSON all of the context's allocators. For text, the few that reserved most, with a message.
std::vector<AllocatorInfo> to_report(const Context& context);

void stats(const Context& context);
void peak(const Context& context);
void leaks(const Context& context);
void sites(const Context& context);
void blocks(const Context& context);
void log(const Context& context);
void oom(const Context& context);
void what_if(const Context& context);

// For the end of `prof run`: the verdict on the last failure of each allocator that had any.
void print_verdicts(Output& out, const Trace& trace);

}  // namespace prof::cli::mem
