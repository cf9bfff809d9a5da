#include "collector/process/command_line.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "tests/support/temp_folder.hpp"

namespace prof::process {
namespace {

using Words = std::vector<std::string>;

TEST(CommandLine, LosesAssignmentsAndTheValuesOfVariables) {
  const Words environment{"TOKEN=hunter2hunter2", "ONE=1"};
  const Words words{"/bin/env",
                    "key=a b",
                    "sh",
                    "-c",
                    "i=0; AB='b c' run; echo",
                    "--epochs=1",
                    "lr=0.1",
                    "CC=g++ -w",
                    "-Hx:hunter2hunter2"};
  EXPECT_EQ(without_environment(words, environment),
            "env key=... sh -c 'i=0; AB=... run; echo' --epochs=1 lr=0.1 CC=... -Hx:$TOKEN");
}

TEST(CommandLine, AChildKeepsOnlyItsNameAndAFile) {
  const test::TempFolder folder;
  std::ofstream(folder / "main.cpp") << "";
  const Words words{"/usr/lib/cc1plus", "-quiet", "secret", folder / "main.cpp",
                    folder / "absent.s"};
  EXPECT_EQ(name_with_file(words, {}, getpid()), "cc1plus main.cpp");
  EXPECT_EQ(name_with_file(words, Words{"SOURCE=main.cpp"}, getpid()), "cc1plus $SOURCE");
}

}  // namespace
}  // namespace prof::process
