#include "collector/store/ordered_vfs.hpp"

#include <sched.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <new>
#include <string>
#include <vector>

namespace prof::store {
namespace {

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr bool kCanShareMemoryWithHelper = false;  // The sanitizers take any clone() for a fork.
#else
constexpr bool kCanShareMemoryWithHelper = true;
#endif

struct HeldPage {
  sqlite3_int64 offset;
  std::string bytes;
};

// Lives behind the system VFS's own file object.
struct OrderedFile {
  sqlite3_file* file;
  const sqlite3_io_methods* system;
  sqlite3_io_methods methods;
  bool outlive_kill;
  sqlite3_int64 hold_below = 0;
  std::vector<HeldPage> held{};
  int status = SQLITE_OK;
};

sqlite3_vfs* system_vfs() {
  static sqlite3_vfs* const vfs = sqlite3_vfs_find("unix");
  return vfs;
}

std::size_t own_offset() {
  constexpr std::size_t kAlignment = alignof(OrderedFile);
  return (static_cast<std::size_t>(system_vfs()->szOsFile) + kAlignment - 1) / kAlignment *
         kAlignment;
}

OrderedFile& own_part(sqlite3_file* file) {
  return *reinterpret_cast<OrderedFile*>(reinterpret_cast<char*>(file) + own_offset());
}

void write_held(OrderedFile& own) {
  for (const HeldPage& page : own.held) {
    if (own.status != SQLITE_OK) break;
    own.status = own.system->xWrite(own.file, page.bytes.data(),
                                    static_cast<int>(page.bytes.size()), page.offset);
  }
}

// The helper shares our memory and descriptors, leaves our process group, and sends no SIGCHLD.
bool write_held_in_helper(OrderedFile& own) {
  alignas(64) std::array<char, 64 << 10> stack;
  const auto helper = [](void* argument) {
    setpgid(0, 0);
    write_held(*static_cast<OrderedFile*>(argument));
    return 0;
  };
  const pid_t pid =
      clone(helper, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_FILES, &own);
  int status = -1;
  return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, __WCLONE)) == pid && status == 0;
}

int on_write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  OrderedFile& own = own_part(file);
  if (own.status != SQLITE_OK) return own.status;
  if (offset >= own.hold_below) return own.status = own.system->xWrite(file, data, size, offset);
  try {
    own.held.push_back({.offset = offset,
                        .bytes = {static_cast<const char*>(data), static_cast<std::size_t>(size)}});
  } catch (const std::bad_alloc&) {
    own.status = SQLITE_NOMEM;
  }
  return own.status;
}

int on_control(sqlite3_file* file, int operation, void* argument) {
  OrderedFile& own = own_part(file);
  if (operation == SQLITE_FCNTL_CKPT_START) {
    if (own.status == SQLITE_OK) own.status = own.system->xFileSize(file, &own.hold_below);
  } else if (operation == SQLITE_FCNTL_CKPT_DONE) {
    if (!kCanShareMemoryWithHelper || !own.outlive_kill || !write_held_in_helper(own))
      write_held(own);
    own.held.clear();
    own.hold_below = 0;
  }
  return own.system->xFileControl(file, operation, argument);
}

// SQLite ignores what CKPT_DONE returns, but truncates before it counts a checkpoint as done.
int on_truncate(sqlite3_file* file, sqlite3_int64 size) {
  const OrderedFile& own = own_part(file);
  return own.status != SQLITE_OK ? own.status : own.system->xTruncate(file, size);
}

int on_close(sqlite3_file* file) {
  OrderedFile& own = own_part(file);
  file->pMethods = own.system;
  own.~OrderedFile();
  return file->pMethods->xClose(file);
}

int on_open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* out_flags) {
  const int status = system_vfs()->xOpen(system_vfs(), name, file, flags, out_flags);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return status;
  auto* own = new (&own_part(file))
      OrderedFile{.file = file,
                  .system = file->pMethods,
                  .methods = *file->pMethods,
                  .outlive_kill = sqlite3_uri_boolean(name, "outlive_kill", 0) != 0};
  own->methods.xWrite = on_write;
  own->methods.xFileControl = on_control;
  own->methods.xTruncate = on_truncate;
  own->methods.xClose = on_close;
  file->pMethods = &own->methods;
  return status;
}

}  // namespace

const char* ordered_vfs() {
  static sqlite3_vfs vfs;
  static const char* const name = [] {
    vfs = *system_vfs();
    vfs.zName = "prof-ordered";
    vfs.szOsFile = static_cast<int>(own_offset() + sizeof(OrderedFile));
    vfs.xOpen = on_open;
    sqlite3_vfs_register(&vfs, 0);
    return vfs.zName;
  }();
  return name;
}

}  // namespace prof::store
