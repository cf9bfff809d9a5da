/* The `prof` that pip puts on the PATH. It becomes the real one, which lies inside the package and
 * finds its libraries from there. A Python script would take ten times as long to start, and would
 * change the signals and the locale that `prof run` passes on. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kCannotRun = 126, kNotFound = 127 };

/* From the scripts to the packages: in an environment or a prefix, then with --target or --home. */
static const char* const kPackageFolders[] = {"lib/" PROF_PYTHON "/site-packages",
                                              "lib64/" PROF_PYTHON "/site-packages",
                                              "lib/" PROF_PYTHON "t/site-packages",
                                              "lib/" PROF_PYTHON "/dist-packages",
                                              ".",
                                              "lib/python"};

int main(int argc, char** argv) {
  (void)argc;
  char own[PATH_MAX] = "";
  if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) {
    perror("prof: cannot read /proc/self/exe");
    return kCannotRun;
  }
  const int folder_size = (int)(strrchr(own, '/') - own);
  for (size_t index = 0; index < sizeof kPackageFolders / sizeof *kPackageFolders; ++index) {
    char program[2 * PATH_MAX];
    snprintf(program, sizeof program, "%.*s/../%s/prof/_prefix/bin/prof", folder_size, own,
             kPackageFolders[index]);
    execv(program, argv);
    if (errno == ENOENT || errno == ENOTDIR) continue;
    fprintf(stderr, "prof: cannot start %s: %s\n", program, strerror(errno));
    return kCannotRun;
  }
  fprintf(stderr, "prof: the package is not beside %s; use " PROF_PYTHON " -m prof\n", own);
  return kNotFound;
}
