#pragma once

namespace prof::store {

// The name of a SQLite VFS that keeps the main file a valid trace on its own.
//
// A checkpoint copies pages in order, the header first, so a kill or a full disk in the middle
// would leave a file that opens only with its -wal beside it. This VFS writes the new pages at
// once and holds back those that overwrite, until every new one is in place. With the URI
// parameter `outlive_kill=1`, a helper process writes those, so even a SIGKILL cannot part them.
const char* ordered_vfs();

}  // namespace prof::store
