#include "cli/text_table.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "collector/base/system.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::cli {
namespace {

std::string table_at(const char* columns) {
  const test::TempFolder folder;
  const Descriptor file(open((folder / "out").c_str(), O_CREAT | O_WRONLY, 0600));
  setenv("COLUMNS", columns, 1);
  Output out(file.get());
  using Style = TextTable::Style;
  TextTable table(out, {{"Name", Style::Text}, {"Calls"}, {"Extra", Style::Number, 1}});
  table.add({"a rather long name of a scope", "1,000", "1"});
  table.add({"\u6f22\n", "2", "2"});
  table.finish();
  out.flush();
  unsetenv("COLUMNS");
  return test::content_of(folder / "out");
}

TEST(TextTable, AlignsByColumnsOnTheScreen) {
  EXPECT_EQ(table_at("80"),
            "Name                           Calls  Extra\n"
            "a rather long name of a scope  1,000      1\n"
            "\u6f22\\n                               2      2\n");
}

TEST(TextTable, DropsColumnsAndShortensTextToFit) {
  EXPECT_EQ(table_at("22"),
            "Name             Calls\n"
            "a rather...cope  1,000\n"
            "\u6f22\\n                 2\n");
}

TEST(ShellWord, QuotesWhatAShellWouldRead) {
  EXPECT_EQ(shell_word("run-1.profdb"), "run-1.profdb");
  EXPECT_EQ(shell_word("-it's $(x).profdb"), R"('./-it'\''s $(x).profdb')");
}

}  // namespace
}  // namespace prof::cli
