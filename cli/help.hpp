// What each --help says besides its options.
#pragma once

namespace prof::cli::help {

struct Page {
  const char* purpose;
  const char* examples;
};

constexpr Page kProf{
    "Records a whole run as a tree of spans, and says where the time and memory went.",
    R"(Examples:
  prof run -o run.profdb -- ./train --epochs 3
  prof summary run.profdb
  prof view run.profdb

prof COMMAND --help says more.)"};

constexpr Page kRun{"Run a command, and record it and the processes that it starts",
                    R"(The command follows the options: prof run [OPTIONS] -- COMMAND...

FILE ends in .profdb, .json, .json.gz or .sqlite. In it, %h, %p and %r stand for
the host, the pid and the rank. Under a launcher, each rank adds .rankN to a name
that another could have too. prof ends with the command's status, or 128 + its
signal; 125, 126 and 127 mean that it could not be started.

Examples:
  prof run -- make -j8
  prof run --heap -- sqlite3 big.db .dump
  prof run -o train.profdb -- python -m nvtx train.py
  prof run -o 'job-%h-%r.profdb' --level operator -- ./executor
  prof run --steps 10:13 -- ./executor
  prof run --keep-last 200MB --slow-step 50ms -- ./server)"};

constexpr Page kPause{"Pause a prof run that is under way", R"(Examples:
  prof pause run.profdb)"};

constexpr Page kResume{"Resume a prof run that is paused", R"(Examples:
  prof run --paused -o run.profdb -- ./server &
  prof resume run.profdb; sleep 5; prof pause run.profdb)"};

constexpr Page kTrigger{"Save what a prof run with --keep-last holds now",
                        R"(The copy is FILE's name with .trigger-1, .trigger-2 and so on.

Examples:
  prof trigger server.profdb "latency alarm")"};

constexpr Page kInfo{"Show what is in a trace, how the run ended and what was lost",
                     R"(Examples:
  prof info run.profdb
  prof info run.profdb --check --json)"};

constexpr Page kDoctor{
    "Say where the time went, and what to do about it",
    R"(Findings come first, the costliest on top. Then come each device's time, the
ranks' waits and the critical path.

Examples:
  prof doctor run.profdb
  prof doctor kineto.json.gz --range 2s: --json
  prof view run.profdb --tab doctor)"};

constexpr Page kSummary{"Show calls and time by name",
                        R"(Total counts a recursive name once. Self leaves out the spans inside.

Examples:
  prof summary run.profdb --sort self --top 10
  prof summary run.profdb --range 2s:2.5s
  prof summary run.profdb --view samples
  prof summary run.profdb --view phases
  prof summary run.profdb --view operators --sort device
  prof summary run.profdb --view kernels
  prof summary run.profdb --view executor --class "Plan::run=executor")"};

constexpr Page kTree{"Show the node tree, merged by path",
                     R"(Examples:
  prof tree run.profdb --depth 3
  prof tree run.profdb --bottom-up
  prof tree run.profdb --range 10s: --json)"};

constexpr Page kDiff{
    "Say what became slower, faster, larger or smaller",
    R"(It compares host time, device time and peak memory, by name and by call path. Where
both runs have steps, times are for one step, and the spread between steps tells a
change from noise.

Examples:
  prof diff main.profdb branch.profdb
  prof diff main.profdb branch.profdb --fail-above 10 --markdown > comment.md
  prof diff run.profdb run.profdb --old-range :60s --new-range 1h:
  prof view branch.profdb --diff main.profdb)"};

constexpr Page kQuery{"Ask a trace anything in SQL",
                      R"(The main tables, with times in nanoseconds:
  span     id parent track name kind start_ns duration_ns self_ns depth finished args
  kernel   span name start_ns duration_ns device stream grid_x ... occupancy
  transfer span kind direction bytes start_ns duration_ns ...
  allocation, segment
           process allocator device address bytes alloc_ns free_ns span scope ...
  sample   track time_ns span stack
  frame    id parent function file line module ...
  executor process class count total_ns normalized_ns
  instant  track name time_ns args span
  counter  process name time_ns value
  track    id process kind name tid
  process  id pid name host rank command exit_code signal cpu_ns ...
  loss     process cause count time_ns

Examples:
  prof query run.profdb "select name, args from span order by self_ns desc limit 5"
  prof query run.profdb "select name, max(value) from counter group by name" --json)"};

constexpr Page kExport{"Save a trace, or a time range of it, in another format",
                       R"(Examples:
  prof export run.profdb -o run.json.gz                 # for ui.perfetto.dev
  prof export run.profdb -o run.sqlite                  # plain tables
  prof export run.profdb -o cpu.folded                  # for flame graph tools
  prof export run.profdb -o peak.folded --stacks peak
  prof export run.profdb -o kernels --artifacts         # IR, source and PTX
  prof export run.profdb -o cut.profdb --range 60s:61s  # a small trace)"};

constexpr Page kImport{
    "Keep another tool's trace as a .profdb",
    R"(FILE is Chrome trace-event JSON (PyTorch, Paddle, TensorFlow, JAX, ONNX Runtime and
others), an Nsight Systems SQLite export, a PyTorch memory snapshot, or an export of
prof's, gzipped or not. The other commands take these too.

Examples:
  prof import rank0.pt.trace.json.gz -o rank0.profdb)"};

constexpr Page kMerge{
    "Put the traces of a job's ranks on one timeline",
    R"(Offset and drift between the hosts' clocks are corrected from the collectives
that the ranks have in common. A rank that has no trace is named.

Examples:
  mpirun -n 4 prof run -o run.profdb -- ./solver
  prof merge run.rank*.profdb -o job.profdb
  prof merge traces/*.pt.trace.json.gz -o job.profdb --json)"};

constexpr Page kMem{
    "Say where memory went, and why it ran out",
    R"(These read the heap of a run with --heap, the allocators that call prof::Allocator's
hooks, and a device's own.

Examples:
  prof mem stats run.profdb
  prof mem oom run.profdb
  prof mem blocks run.profdb --at peak)"};

constexpr Page kMemStats{"Show totals, peaks and fragmentation, with a plot",
                         R"(Examples:
  prof mem stats run.profdb
  prof mem stats run.profdb --allocator cuda:0 --range 10s:20s)"};

constexpr Page kMemPeak{"Show what was live at the peak, and who made it",
                        R"(Examples:
  prof mem peak run.profdb --top 5
  prof mem peak run.profdb --range 60s:    # leaves out the start)"};

constexpr Page kMemLeaks{"Show what keeps growing, and what was never freed",
                         R"(Examples:
  prof mem leaks run.profdb
  prof mem leaks run.profdb --json)"};

constexpr Page kMemSites{"Show who allocates most often, and whose blocks are short-lived",
                         R"(A temporary block is freed before any other is allocated.

Examples:
  prof mem sites run.profdb
  prof mem sites run.profdb --sort temporary --allocator heap)"};

constexpr Page kMemBlocks{"Show the blocks at an instant, as a map and a table",
                          R"(Examples:
  prof mem blocks run.profdb --at 1.5s
  prof mem blocks run.profdb --at oom --show free --sort size)"};

constexpr Page kMemLog{"List each allocation and free, with the totals after it",
                       R"(Examples:
  prof mem log run.profdb --range 1.5s:1.6s --top 0)"};

constexpr Page kMemOom{
    "Say why a request failed, and what would have worked",
    R"(FILE can also be the snapshot that a program saves when it fails with no recording.

Examples:
  prof mem oom run.profdb
  prof mem oom prof-oom-4711-Xq3f9a.json)"};

constexpr Page kMemWhatIf{"Replay the requests against other policies, or another capacity",
                          R"(Examples:
  prof mem whatif run.profdb
  prof mem whatif run.profdb --capacity 40GiB --policy split_limit --split-limit 128MiB
  prof mem whatif memory.pickle --policy torch --split-limit 512MiB)"};

constexpr Page kView{
    "Open a trace in the viewer",
    R"(FILE is anything that the other commands read, even while it is being recorded.
In the window, F1 lists the shortcuts.

Examples:
  prof view run.profdb
  prof view rank0.pt.trace.json.gz --find nccl
  prof view run.profdb --tab memory --range 2s:3s --screenshot memory.png)"};

constexpr Page kDevices{"List the devices here, and say which can be traced",
                        R"(Examples:
  prof devices
  prof devices gpu:0 --json
  prof devices --plugin ./libmy-device.so)"};

}  // namespace prof::cli::help
