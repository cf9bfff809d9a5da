#include "tracer/cuda/buffer_dump.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace prof::cuda {
namespace {

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

void dump_buffer(const std::string& folder, const Cupti& cupti, std::uint64_t started_ns,
                 std::span<std::uint8_t> buffer) {
  if (buffer.empty()) return;
  DumpHeader header{
      .cupti_version = cupti.version, .started_ns = started_ns, .buffer_bytes = buffer.size()};
  cupti.timestamp(&header.saved_ns);
  std::string copy(reinterpret_cast<const char*>(buffer.data()), buffer.size());
  std::string names;
  for (CUpti_Activity* record = nullptr;
       cupti.next_record(buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS;) {
    ++header.records;
    const auto offset =
        static_cast<std::size_t>(reinterpret_cast<std::uint8_t*>(record) - buffer.data());
    const auto zero_pointers = [&](std::initializer_list<std::size_t> fields) {
      for (const std::size_t field : fields)
        copy.replace(offset + field, sizeof(void*), sizeof(void*), '\0');
    };
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      using Kernel = CUpti_ActivityKernel9;
      const char* name = reinterpret_cast<const Kernel*>(record)->name;
      const std::string text = name != nullptr ? name : "";
      names += bytes_of(DumpedName{.record_offset = offset, .size = text.size()}) + text;
      ++header.names;
      zero_pointers({offsetof(Kernel, name), offsetof(Kernel, reserved0),
                     offsetof(Kernel, pAccessPolicyWindow)});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      zero_pointers({offsetof(CUpti_ActivityMemcpy5, reserved0)});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
      zero_pointers({offsetof(CUpti_ActivityMemcpyPtoP4, reserved0)});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      zero_pointers({offsetof(CUpti_ActivityMemset4, reserved0)});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
      zero_pointers({offsetof(CUpti_ActivityMemory3, name)});
      if (cupti.version >= 24) zero_pointers({offsetof(CUpti_ActivityMemory4, source)});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD && cupti.version >= 22) {
      zero_pointers({offsetof(CUpti_ActivityOverhead3, overheadData)});
    }
  }
  // One write, so that entries from different threads do not mix.
  const std::string entry = bytes_of(header) + copy + names;
  const std::string path = folder + "/" + std::to_string(getpid()) + ".cupti";
  const int file = open(path.c_str(), O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = write(file, entry.data(), entry.size());
  close(file);
}

}  // namespace prof::cuda
