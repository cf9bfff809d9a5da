"""Programs that leave the heap's hooks and the timer little room, and must run all the same."""

import platform

import pytest
from harness import PROF, TRACE, calls, query, report, run, unsanitized
from native import NATIVE, compile_c, deny_perf, leaked_stacks, record_heap

pytestmark = unsanitized

SANDBOX = """#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define ON(call, verdict) \\
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)
#define FILTER(others, ...) \\
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), __VA_ARGS__, \\
                                BPF_STMT(BPF_RET | BPF_K, others)}; \\
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
int main(int count, char** words) {
  if (count > 1) return !malloc(1);
  if (!malloc(1001)) return 1;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ENTER;
  for (volatile int turn = 0; turn < 100000; ++turn) free(malloc(8));
  for (volatile int turn = 0; turn < 30000000;) ++turn;
  syscall(SYS_exit, !malloc(1002));
}
"""

DEADLY = {
    "strict": "prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)",
    "strict_by_seccomp": "syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL)",
    "only_exit": """FILTER(SECCOMP_RET_KILL_PROCESS, ON(exit, SECCOMP_RET_ALLOW))
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)""",
    "no_sockets_after_exec": """FILTER(SECCOMP_RET_ALLOW, ON(socket, SECCOMP_RET_TRAP))
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        execl(words[0], words[0], "again", NULL)""",
}


def sandboxed(entry):
    return compile_c("sandboxed", SANDBOX.replace("ENTER", entry))


def sizes():
    return [size for (size,) in query("select bytes from allocation where bytes > 1000 order by 1")]


@pytest.mark.parametrize("case", DEADLY)
@pytest.mark.parametrize(
    "flags", [["--heap"], ["--sample", 1000], ["--heap-sample", 1, "--sample", 1000]]
)
def test_recording_ends_at_a_sandbox_that_would_kill_for_it(case, flags):
    run(*deny_perf(), PROF, "run", "-o", TRACE, *flags, "--", sandboxed(DEADLY[case]))
    [warning] = [one for one in report("info")["warnings"] if "estimates" not in one]
    assert "sandboxed entered a seccomp sandbox" in warning
    assert sizes() == ([] if flags[0] == "--sample" else [1001])


def test_recording_goes_on_in_a_sandbox_that_allows_it():
    deny_perf()
    entry = """syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL);
        FILTER(SECCOMP_RET_ALLOW, ON(ptrace, SECCOMP_RET_KILL), ON(socket, SECCOMP_RET_ERRNO | 1))
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 2"""
    assert record_heap(sandboxed(entry)).stderr == ""
    assert sizes() == [1001, 1002]


FIBERS = """#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
char* map(size_t bytes, int access) {
  return mmap(0, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
void run_on(char* stack, size_t bytes, void (*work)(void)) {
  ucontext_t fiber, back;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
  fiber.uc_link = &back;
  makecontext(&fiber, work, 0);
  swapcontext(&back, &fiber);
}
void* volatile block;
"""


@pytest.mark.parametrize("flags", [["--heap"], ["--heap-sample", 1]])
def test_a_fiber_with_a_kilobyte_of_stack_can_allocate(flags):
    source = """void work(void) {
      for (int turn = 0; turn < 20000; ++turn) free(realloc(malloc(8), 80));
      munmap(map(4096, PROT_READ), 4096);
      block = malloc(100001);
    }
    void* start(void* unused) {
      free(malloc(1));  // glibc's first on a thread needs more room itself.
      char* stack = map(8192, PROT_NONE) + 4096;
      mprotect(stack, 4096, PROT_READ | PROT_WRITE);
      run_on(stack, 1024, work);
      return 0;
    }
    int main(void) {
      pthread_t thread;
      start(0);
      return pthread_create(&thread, 0, start, 0) || pthread_join(thread, 0);
    }"""
    program = compile_c("fibers", FIBERS + source, "-Wl,-z,now")
    run(program)
    record_heap(program, flags=flags)
    assert leaked_stacks(100_001)[100_001][0] == "work"
    assert query("select count(*) from allocation where bytes = 80") == [(40_000,)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the function is in x86-64 assembly")
def test_a_wrong_table_can_point_into_a_stack_that_is_gone():
    source = r"""void allocate_with_frame(char*);
    asm(".text; allocate_with_frame: .cfi_startproc; push %rbp; .cfi_def_cfa %rbp, 16;"
        "mov %rdi, %rbp; mov $8, %edi; call malloc@PLT; pop %rbp; ret; .cfi_endproc");
    char* gone;
    void honest(void) { block = malloc(8); }
    void wrong(void) { for (int n = 0; n < 2000; ++n) allocate_with_frame(gone + 65536 - 4096); }
    int main(void) {
      char* stays = map(2 * 65536, PROT_READ | PROT_WRITE);
      gone = stays + 65536;
      run_on(gone, 65536, honest);
      run_on(stays, 65536, wrong);
      munmap(gone, 65536);
      run_on(stays, 65536, wrong);
      return 0;
    }"""
    record_heap(compile_c("stale", FIBERS + source))
    assert query("select count(*) from allocation where bytes = 8") == [(4001,)]


def test_a_child_that_runs_no_fork_handlers_has_its_own_scopes():
    record_heap(NATIVE, "bare_children", 100)
    assert calls() == {"parent": 2, "child": 400}
    assert query(
        """select count(distinct t.process) from span s join track t on t.id = s.track
           where s.name = 'child'"""
    ) == [(4,)]
