// `prof summary --view samples`.
#pragma once

#include <prof/stacks.hpp>

#include "cli/terminal.hpp"

namespace prof::cli {

void print_samples(Output& out, const SampleSummary& summary);
void write_samples_json(Output& out, const SampleSummary& summary);

}  // namespace prof::cli
