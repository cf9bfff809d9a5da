// Writes kernel artifacts as a tree of files. Every name in it comes from a program, or from
// whoever made the trace.
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <prof/file_exists.hpp>
#include <prof/kernel_groups.hpp>

#include "collector/base/json_report.hpp"
#include "collector/base/system.hpp"

namespace prof {
namespace {

namespace fs = std::filesystem;

// One part of a path, which is never hidden, never an option, and never "..".
std::string plain_name(std::string_view given) {
  constexpr std::size_t kLongest = 100;
  std::string name(given.substr(0, kLongest));
  std::ranges::replace_if(
      name,
      [](char letter) {
        return !absl::ascii_isalnum(static_cast<unsigned char>(letter)) && letter != '.' &&
               letter != '-';
      },
      '_');
  return name.empty() || name.front() == '.' || name.front() == '-' ? '_' + name : name;
}

class Folder {
 public:
  Folder(Descriptor descriptor, fs::path path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {
    if (!descriptor_) throw_system_error("cannot write to the folder " + path_.string());
  }

  // Names that come out alike, even only in their case, get numbers.
  Folder add_folder(std::string_view wanted) {
    const std::string name = take_name(wanted, "");
    if (mkdirat(descriptor_.get(), name.c_str(), 0700) != 0 && errno != EEXIST)
      throw_system_error("cannot make " + (path_ / name).string());
    return {
        Descriptor(openat(descriptor_.get(), name.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
        path_ / name};
  }

  std::string add_file(std::string_view stem, std::string_view extension,
                       std::string_view content) {
    std::string name = take_name(stem, extension);
    // What is there may be a link to a file elsewhere.
    unlinkat(descriptor_.get(), name.c_str(), 0);
    const Descriptor file(
        openat(descriptor_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), content))
      throw_system_error("cannot write " + (path_ / name).string());
    return name;
  }

 private:
  std::string take_name(std::string_view wanted, std::string_view extension) {
    const std::string stem = plain_name(wanted);
    std::string name = stem + std::string(extension);
    // plain_name() leaves no plus, so this is free.
    if (const int count = ++taken_[absl::AsciiStrToLower(name)]; count > 1)
      return fmt::format("{}+{}{}", stem, count, extension);
    return name;
  }

  Descriptor descriptor_;
  fs::path path_;
  std::map<std::string, int> taken_;
};

std::string_view extension_of(const ArtifactInfo& artifact, std::string_view device) {
  if (artifact.failure) return ".failed.log";
  if (artifact.form == ArtifactForm::Dot) return ".dot";
  const bool is_cuda = device.starts_with("cuda");
  if (artifact.kind == ArtifactKind::Binary && is_cuda) return ".cubin";
  if (artifact.form == ArtifactForm::Serialized) return ".bin";
  if (artifact.kind == ArtifactKind::Ptx) return ".ptx";
  if (artifact.kind != ArtifactKind::Source) return ".txt";
  if (is_cuda) return ".cu";
  return device.starts_with("opencl") ? ".cl" : ".txt";
}

std::size_t write_group(const Trace& trace, const KernelGroupInfo& group, Folder folder) {
  Json description = to_json(group);
  for (std::size_t index = 0; index < group.artifacts.size(); ++index) {
    const ArtifactInfo& artifact = group.artifacts[index];
    const std::string stem = std::string(to_string(artifact.kind)) +
                             (artifact.stage.empty() ? "" : '.' + artifact.stage);
    description["artifacts"][index]["file"] = folder.add_file(
        stem, extension_of(artifact, group.device), read_artifact(trace, artifact.id));
  }
  folder.add_file("group", ".json",
                  description.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  return group.artifacts.size() + 1;
}

}  // namespace

std::size_t export_artifacts(const Trace& trace, const fs::path& folder, bool replace) {
  const std::vector<KernelGroupInfo> groups = kernel_groups(trace);
  if (groups.empty()) throw Error(trace.path().string() + " has no kernel artifacts");
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    throw_system_error("cannot make the folder " + folder.string());
  Folder root(Descriptor(open(folder.c_str(), O_DIRECTORY | O_CLOEXEC)), folder);
  if (!replace && !fs::is_empty(folder)) throw FileExists(folder.string() + " is not empty");

  std::map<std::string, std::vector<const KernelGroupInfo*>> by_device;
  for (const KernelGroupInfo& group : groups) by_device[group.device].push_back(&group);
  std::size_t files = 0;
  for (const auto& [device, its_groups] : by_device) {
    Folder of_device = root.add_folder(device);
    for (const KernelGroupInfo* group : its_groups)
      files += write_group(trace, *group, of_device.add_folder(group->name));
  }
  return files;
}

}  // namespace prof
