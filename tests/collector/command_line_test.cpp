#include "collector/process/command_line.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>

#include "tests/support/temp_folder.hpp"

namespace prof::process {
namespace {

using Words = std::vector<std::string>;

TEST(CommandLine, LosesAssignmentsAndTheValuesOfVariables) {
  const std::array<const char*, 3> environment{"TOKEN=hunter2hunter2", "ONE=1", nullptr};
  const Words words{"/bin/env",   "KEY=secret",        "sh", "-c", "go && A='b c' run",
                    "--epochs=1", "-Hx:hunter2hunter2"};
  EXPECT_EQ(without_environment(words, environment.data()),
            "env KEY=... sh -c 'go && A=...' --epochs=1 -Hx:$TOKEN");
}

TEST(CommandLine, AChildKeepsOnlyItsNameAndAFile) {
  const test::TempFolder folder;
  std::ofstream(folder / "main.cpp") << "";
  const Words words{"/usr/lib/cc1plus", "-quiet", "secret", folder / "main.cpp",
                    folder / "absent.s"};
  EXPECT_EQ(name_with_file(words, getpid()), "cc1plus main.cpp");
}

}  // namespace
}  // namespace prof::process
