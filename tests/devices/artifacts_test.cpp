#include <gmock/gmock.h>
#include <prof/artifacts.hpp>
#include <prof/export.hpp>
#include <prof/kernel_groups.hpp>
#include <prof/navigation.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <set>
#include <thread>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Body>
Trace record(const TempFolder& folder, Body body) {
  Profiler profiler({.output = folder / "run.profdb"});
  profiler.start();
  body();
  return profiler.stop();
}

// The process keeps those of other tests too.
KernelGroupInfo group_named(const Trace& trace, const std::string& name) {
  const std::vector<KernelGroupInfo> groups = kernel_groups(trace);
  return groups.at(static_cast<std::size_t>(
      std::ranges::find(groups, name, &KernelGroupInfo::name) - groups.begin()));
}

TEST(Artifacts, AttachedBeforeTheStartTheyReachTheTraceAndItsExports) {
  const TempFolder folder;
  std::string binary(1'000'003, '\0');
  for (std::size_t index = 0; index < binary.size(); ++index)
    binary[index] = static_cast<char>(index * index >> 3);
  const KernelGroup group("host", "fused",
                          {.kernels = {"_Z5fusedPf"},
                           .hash = "ab",
                           .architecture = "avx2",
                           .cache = CacheResult::Hit,
                           .is_handwritten = true});
  group.attach_ir("input", "replaced");
  group.attach_ir("input", "%0 = add");
  group.attach_ir("input", "digraph {}", ArtifactForm::Dot);
  group.attach(ArtifactKind::Binary, binary);
  const Trace recorded = record(folder, [&] {
    group.attach(ArtifactKind::Source, "// \xff\nvoid fused(float*) {}\n");
    group.fail(ArtifactKind::Ir, {.message = "a cycle", .command = "opt -O3", .log = "line 3"},
               "optimized");
    Scope("fused(float*)", Kind::Kernel).end();
    Scope("other", Kind::Kernel).end();
  });
  export_trace(recorded, folder / "plain.sqlite");
  export_trace(recorded.window({1, INT64_MAX}), folder / "cut.profdb");

  for (const Trace& trace :
       {recorded, Trace::open(folder / "plain.sqlite"), Trace::open(folder / "cut.profdb")}) {
    const KernelGroupInfo read = group_named(trace, "fused");
    EXPECT_EQ(std::tie(read.hash, read.architecture, read.cache, read.is_handwritten),
              std::tuple("ab", "avx2", CacheResult::Hit, true));
    ASSERT_EQ(read.artifacts.size(), 5U);
    EXPECT_TRUE(read_artifact(trace, read.artifacts.back().id) == binary);
    EXPECT_EQ(read_artifact(trace, read.artifacts[3].id), "// \xff\nvoid fused(float*) {}\n");
    EXPECT_EQ(read_ir(trace, read, "input"), "%0 = add");
    EXPECT_EQ(read_ir(trace, read, "input", ArtifactForm::Dot), "digraph {}");
    EXPECT_THAT([&] { read_ir(trace, read, "lowered"); },
                ThrowsMessage<Error>(HasSubstr("it has input, optimized")));
    EXPECT_THAT([&] { read_ir(trace, read, "input", ArtifactForm::Serialized); },
                ThrowsMessage<Error>(HasSubstr("only as dot, text")));
    EXPECT_THAT([&] { read_ir(trace, read, "optimized"); },
                ThrowsMessage<Error>(HasSubstr("failed: a cycle")));
    EXPECT_THAT(rows_of(trace, "select command, content from artifact where failure = 'a cycle'"),
                testing::ElementsAre("opt -O3|line 3"));

    const SpanDetails details =
        span_details(trace, spans_of(trace, {.name = "fused(float*)"}).at(0).id)
            .value_or(SpanDetails{});
    EXPECT_EQ(details.groups.items.at(0).name, "fused");
    EXPECT_EQ(details.source, "void fused(float*) {}\n");
    EXPECT_TRUE(kernel_groups_of(trace, spans_of(trace, {.name = "other"}).at(0).id).empty());
  }
}

TEST(Artifacts, EachKindHasItsSwitchAndFailuresAreAlwaysKept) {
  const TempFolder folder;
  switch_artifacts(ArtifactKind::Ptx, false);
  EXPECT_TRUE(!wants_artifacts(ArtifactKind::Ptx) && wants_artifacts(ArtifactKind::Source));
  const KernelGroup group("cuda:0", "switched");
  group.attach(ArtifactKind::Ptx, "left out");
  group.fail(ArtifactKind::Ptx, {.message = "no"}, "second try");
  switch_artifacts(ArtifactKind::Ptx, true);
  const std::vector<ArtifactInfo> kept = group_named(record(folder, [] {}), "switched").artifacts;
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_EQ(kept[0].failure, "no");
}

TEST(Artifacts, NoNameBecomesAPathOutsideTheFolder) {
  const TempFolder folder;
  const std::vector<std::string> names{
      "..",        ".",   "",    "../../outside", (folder / "outside").string(),
      "a/b",       "a:b", "A:B", "-rf",           std::string(5000, 'x'),
      "group.json"};
  const Trace trace = record(folder, [&] {
    for (const std::string& name : names) KernelGroup(name, name).attach_ir(name, "named " + name);
  });
  const fs::path out = folder / "deep/er/out";
  fs::create_directories(out.parent_path());
  const std::size_t files = export_artifacts(trace, out);
  std::set<std::string> contents;
  std::size_t found = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "")) {
    if (!entry.is_regular_file() || entry.path() == trace.path()) continue;
    EXPECT_EQ(entry.path().parent_path().parent_path().parent_path(), out);
    contents.insert(content_of(entry));
    ++found;
  }
  EXPECT_EQ(found, files);
  for (const std::string& name : names) EXPECT_TRUE(contents.contains("named " + name)) << name;

  EXPECT_THAT([&] { export_artifacts(trace, out); }, ThrowsMessage<Error>(HasSubstr("not empty")));
  fs::create_directory(folder / "elsewhere");
  ASSERT_GT(fs::remove_all(out / "_-rf"), 0U);
  fs::create_directory_symlink(folder / "elsewhere", out / "_-rf");
  EXPECT_THROW(export_artifacts(trace, out, true), Error);
  EXPECT_TRUE(fs::is_empty(folder / "elsewhere"));
}

TEST(Artifacts, AllSourceCanGoToOneFileFromManyThreads) {
  const TempFolder folder;
  testing::internal::CaptureStderr();
  EXPECT_FALSE(log_sources_to(folder / "absent/all.cu"));
  KernelGroup("host", "unlogged").attach(ArtifactKind::Source, "goes on");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("No such file"));

  ASSERT_TRUE(log_sources_to(folder / "all.cu"));
  {
    std::vector<std::jthread> threads;
    for (const char letter : std::string("abcd")) {
      threads.emplace_back([=] {
        for (int round = 0; round < 20; ++round)
          KernelGroup("host", {letter}).attach(ArtifactKind::Source, std::string(20'000, letter));
      });
    }
  }
  log_sources_to("");
  std::ifstream log(folder / "all.cu");
  int entries = 0;
  for (std::string title, source, gap;
       getline(log, title) && getline(log, source) && getline(log, gap); ++entries)
    ASSERT_TRUE(source == std::string(20'000, title.at(3))) << title.substr(0, 20);
  EXPECT_EQ(entries, 80);
}

}  // namespace
}  // namespace prof::test
