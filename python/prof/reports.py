"""The types of the reports, which are what the commands print with --json.

Times are nanoseconds from the start of the trace, and `process` is the id of a Process.
"""

from typing import Any, Literal, TypedDict

Kind = Literal[
    "scope",
    "step",
    "operator",
    "operator_phase",
    "data_load",
    "forward",
    "backward",
    "optimize",
    "communication",
    "python",
    "python_scope",
    "eager_launch",
    "planned_launch",
    "runtime",
    "kernel",
    "memcpy",
    "memset",
    "overhead",
    "device_scope",
    "device_wait",
    "summary",
    "executor",
    "compute",
    "shape_inference",
    "data_transform",
    "garbage_collection",
    "scheduling",
    "device_allocate",
    "device_free",
    "task_enqueue",
    "job",
]


class Process(TypedDict):
    id: int
    parent_process: int | None
    pid: int
    name: str
    command: str
    host: str
    rank: int | None
    began_ns: int
    ended_ns: int
    running: bool
    exit_code: int | None
    signal: int | None
    cpu_ns: int
    peak_resident_bytes: int
    read_bytes: int
    written_bytes: int


class Device(TypedDict):
    id: int
    process: int
    type: str
    ordinal: int
    name: str
    properties: dict[str, Any]


class Loss(TypedDict):
    process: int
    cause: str
    count: int
    time_ns: int


class Info(TypedDict):
    format_version: int
    complete: bool
    start_ns: int
    duration_ns: int
    tracks: int
    spans: int
    unfinished_spans: int
    device_spans: int
    instants: int
    counter_samples: int
    memory_events: int
    dropped_events: int
    stalls: int
    stall_ns: int
    samples: int
    warnings: list[str]
    properties: dict[str, str]
    losses: list[Loss]
    processes: list[Process]
    devices: list[Device]


class Culprit(TypedDict):
    name: str
    time_ns: int
    count: int
    span: int | None
    start_ns: int
    end_ns: int


class Finding(TypedDict):
    id: str
    title: str
    cost_ns: int
    share: float
    evidence: str
    advice: str
    process: int
    rank: int | None
    device: str | None
    culprits: list[Culprit]


class _TimeSplit(TypedDict):
    start_ns: int
    window_ns: int
    compute_ns: int
    exposed_communication_ns: int
    exposed_transfer_ns: int
    idle_ns: int
    idle_host_ns: int
    idle_data_ns: int
    idle_stream_ns: int
    idle_queue_ns: int
    idle_unknown_ns: int


class StepTime(_TimeSplit):
    step: int
    span: int
    end_ns: int


class DeviceTime(_TimeSplit):
    rank: int | None
    device: str
    name: str
    process: int
    communication_ns: int
    transfer_ns: int
    idle_scopes: list[Culprit]
    step_count: int
    steps: list[StepTime]


class CriticalPath(TypedDict):
    process: int
    rank: int | None
    start_ns: int
    duration_ns: int
    host_ns: int
    untraced_ns: int
    compute_ns: int
    communication_ns: int
    transfer_ns: int
    gap_ns: int
    owners: list[Culprit]


class RankWaits(TypedDict):
    rank: int
    process: int
    collectives: int
    last_arrivals: int
    waited_ns: int
    caused_ns: int


class Diagnosis(TypedDict):
    findings: list[Finding]
    critical_path: CriticalPath | None
    ranks: list[RankWaits]
    devices: list[DeviceTime]


class SummaryRow(TypedDict):
    name: str
    kind: Kind
    calls: int
    total_ns: int
    self_ns: int
    min_ns: int
    max_ns: int
    mean_ns: int
    p50_ns: int
    p99_ns: int
    device_ns: int
    share: float
    first_ns: int
    unfinished: int


class Summary(TypedDict):
    view: Literal["spans", "scopes", "kernels"]
    start_ns: int
    duration_ns: int
    names: int
    rows: list[SummaryRow]


class KindRow(TypedDict):
    name: Kind
    calls: int
    total_ns: int
    self_ns: int
    device_ns: int
    share: float


class KindSummary(TypedDict):
    view: Literal["kinds"]
    rows: list[KindRow]


class PhaseRow(TypedDict):
    process: int
    name: Literal["data_load", "forward", "backward", "optimize", "other"]
    steps: int
    host_ns: int
    device_ns: int
    share: float
    inferred: bool


class PhaseSummary(TypedDict):
    view: Literal["phases"]
    rows: list[PhaseRow]


class OverlapRow(TypedDict):
    process: int
    place: str
    compute_ns: int
    communication_ns: int
    overlap_ns: int
    exposed_ns: int
    hidden_share: float


class OverlapSummary(TypedDict):
    view: Literal["overlap"]
    rows: list[OverlapRow]


class OperatorPart(TypedDict):
    name: str
    kind: Kind
    calls: int
    total_ns: int


class OperatorRow(SummaryRow):
    phases: list[OperatorPart]
    kernels: list[OperatorPart]


class OperatorSummary(TypedDict):
    view: Literal["operators"]
    names: int
    rows: list[OperatorRow]


class ScopeMemoryRow(TypedDict):
    name: str
    kind: Kind
    allocator: str
    place: str
    allocations: int
    allocated_bytes: int
    kept_bytes: int


class ScopeMemorySummary(TypedDict):
    view: Literal["memory"]
    rows: list[ScopeMemoryRow]


class Change(TypedDict):
    name: str
    percent: float | None
    trend: Literal["same", "slower", "faster", "larger", "smaller"]
    fails: bool


class TypicalStep(TypedDict):
    start_ns: int
    end_ns: int


class TimeChange(Change):
    kind: Kind
    on: Literal["host", "device"]
    old_ns: int
    new_ns: int
    own_ns: int
    noise_ns: int
    old_mean_ns: int
    new_mean_ns: int
    old_calls: float
    new_calls: float
    evidence: TypicalStep | None


class PathTimeChange(TimeChange):
    path: list[str]


class MemoryChange(Change):
    old_bytes: int
    new_bytes: int
    own_bytes: int
    noise_bytes: int


class PathMemoryChange(MemoryChange):
    path: list[str]


class PeakChange(MemoryChange):
    regressions: list[MemoryChange]
    improvements: list[MemoryChange]
    path_regressions: list[PathMemoryChange]
    path_improvements: list[PathMemoryChange]


class Diff(TypedDict):
    old_steps: int
    new_steps: int
    fail_above: float | None
    failed: bool
    warnings: list[str]
    time: TimeChange
    device_time: TimeChange | None
    regressions: list[TimeChange]
    improvements: list[TimeChange]
    path_regressions: list[PathTimeChange]
    path_improvements: list[PathTimeChange]
    memory: list[PeakChange]


class SampleRow(TypedDict):
    name: str
    module: str
    inlined: bool
    self_samples: int
    total_samples: int


class SampleSummary(TypedDict):
    view: Literal["samples"]
    samples: int
    cut_samples: int
    period_ns: int
    problem: str | None
    rows: list[SampleRow]


class ProcessSummary(TypedDict):
    view: Literal["processes"]
    rows: list[Process]


class TransferRow(TypedDict):
    name: str
    kind: Kind
    direction: str
    source: str
    target: str
    calls: int
    bytes: int
    total_ns: int
    bytes_per_s: float


class TransferSummary(TypedDict):
    view: Literal["transfers"]
    rows: list[TransferRow]


class DeviceRow(TypedDict):
    device: str
    name: str
    process: int
    kernels: int
    transfers: int
    window_ns: int
    busy_ns: int
    kernel_ns: int
    transfer_ns: int
    utilization: float
    share: float


class DeviceSummary(TypedDict):
    view: Literal["devices"]
    rows: list[DeviceRow]


class ClassRow(TypedDict):
    process: int | None
    name: str
    count: int
    total_ns: int
    normalized_ns: int | None
    share: float | None


class OperatorCost(TypedDict):
    process: int | None
    op_id: int | None
    name: str
    calls: int
    host_ns: int
    device_ns: int
    mean_ns: float
    placement: str


class Job(TypedDict):
    process: int | None
    track: int | None
    type: str
    micro_batch: int | None
    start_ns: int
    end_ns: int


class TuningCache(TypedDict):
    process: int | None
    name: str
    step: int | None
    size: int
    hits: int
    misses: int
    hit_rate: float


class ExecutorSummary(TypedDict):
    view: Literal["executor"]
    duration_ns: int
    peak_bytes: dict[str, int]
    rows: list[ClassRow]
    operators: list[OperatorCost]
    jobs: list[Job]
    tuning_caches: list[TuningCache]


class PrecisionRow(TypedDict):
    name: str
    calls: int
    fp16: int
    bf16: int
    fp32: int
    other: int


class PrecisionSummary(TypedDict):
    view: Literal["precision"]
    rows: list[PrecisionRow]


class Artifact(TypedDict):
    id: int
    kind: str
    stage: str
    form: str
    bytes: int
    failure: str | None
    command: str


class KernelGroup(TypedDict):
    id: int
    process: int
    device: str
    name: str
    hash: str
    architecture: str
    kernels: list[str]
    cache: str
    is_handwritten: bool
    artifacts: list[Artifact]


class ArtifactSummary(TypedDict):
    view: Literal["artifacts"]
    rows: list[KernelGroup]


class TreeNode(TypedDict):
    id: int
    parent: int | None
    depth: int
    name: str
    kind: Kind
    calls: int
    total_ns: int
    self_ns: int
    device_ns: int
    allocations: int
    allocated_bytes: int
    share: float
    unfinished: int


class CallTree(TypedDict):
    paths: int
    omitted_spans: int
    nodes: list[TreeNode]


class _FrameExtras(TypedDict, total=False):
    module: str
    offset: int
    inlined: bool


class Frame(_FrameExtras):
    function: str
    file: str
    line: int


class Site(TypedDict):
    """Who made a block. The stack is innermost first."""

    scope: str
    path: list[str]
    tag: str | None
    stack: list[Frame]


class _PlacedExtras(TypedDict, total=False):
    estimated: bool


class _Placed(_PlacedExtras):
    process: int
    device: int | None
    place: str


class _Allocator(_Placed):
    name: str


class _OfAllocator(_Placed):
    allocator: str


class Bucket(TypedDict):
    up_to_bytes: int
    count: int


class Tally(TypedDict):
    count: int
    bytes: int
    largest_bytes: int
    histogram: list[Bucket]


class Pool(TypedDict):
    name: str
    segments: int
    blocks: int
    bytes: int
    fragmentation: float
    used: Tally
    free: Tally


class ActionTotal(TypedDict):
    action: str
    calls: int
    gained_bytes: int
    total_ns: int


class AllocatorStats(_Allocator):
    is_driver: bool
    allocations: int
    frees: int
    peak_allocated_bytes: int
    peak_reserved_bytes: int
    peak_ns: int
    allocated_bytes: int
    requested_bytes: int
    reserved_bytes: int
    free_bytes: int
    largest_free_bytes: int
    fragmentation: float
    capacity_bytes: int | None
    offloaded_bytes: int
    failure_count: int
    anomaly_count: int
    pools: list[Pool]
    pools_at_peak: list[Pool] | None
    actions: list[ActionTotal]


class DeviceLedger(TypedDict):
    process: int
    device: int
    place: str
    time_ns: int
    driver_bytes: int
    live_bytes: int
    cached_bytes: int
    outside_bytes: int
    unexplained_bytes: int


# Its keys depend on its "kind".
Incident = dict[str, Any]


class MemStats(TypedDict):
    allocators: list[AllocatorStats]
    devices: list[DeviceLedger]
    anomalies: list[Incident]


class SiteUse(_OfAllocator, Site):
    bytes: int
    count: int


class _PeakExtras(_OfAllocator, Site, total=False):
    error_bytes: int


class Peak(_PeakExtras):
    time_ns: int
    allocated_bytes: int
    reserved_bytes: int
    span: int | None


class MemPeak(TypedDict):
    sites: list[SiteUse]
    peaks: list[Peak]


class Leak(SiteUse):
    state: str
    bytes_per_step: float | None
    bytes_per_second: float | None
    freed_at_end: bool


class AllocatorSteps(_Allocator):
    steps: int


class MemLeaks(TypedDict):
    sites: list[Leak]
    steady: list[Leak]
    allocators: list[AllocatorSteps]


class _Activity(TypedDict):
    allocations: int
    bytes: int
    temporary: int | None


class SiteActivity(_OfAllocator, _Activity, Site):
    """What one site allocated."""


class AllocatorActivity(_Allocator, _Activity):
    sites: int


class MemSites(TypedDict):
    sites: list[SiteActivity]
    allocators: list[AllocatorActivity]


class Segment(TypedDict):
    address: int
    bytes: int
    pool: str
    stream: int
    used_bytes: int
    largest_free_bytes: int


class _BlockExtras(TypedDict, total=False):
    requested_bytes: int
    alloc_ns: int
    span: int | None
    scope: str
    site: int
    tag: str | None
    mobility: str


class Block(_BlockExtras):
    """`site` is an index into its allocator's sites."""

    address: int
    bytes: int
    free: bool
    pool: str
    stream: int


class AllocatorBlocks(_Allocator):
    time_ns: int
    allocated_bytes: int
    free_bytes: int
    largest_free_bytes: int
    matches: int
    sites: list[Site]
    segments: list[Segment]
    blocks: list[Block]


class MemBlocks(TypedDict):
    allocators: list[AllocatorBlocks]


class LogEvent(TypedDict):
    allocator: str
    process: int | None
    place: str
    sequence: int
    time_ns: int
    type: str
    address: int
    bytes: int
    label: str
    track: int | None
    span: int | None
    allocated_bytes: int
    reserved_bytes: int


class MemLog(TypedDict):
    events: list[LogEvent]


class _BlamedExtras(Site, total=False):
    bytes_per_step: float
    addresses: list[int]


class Blamed(_BlamedExtras):
    bytes: int
    count: int


class Remedy(TypedDict):
    name: str
    gained_bytes: int
    fits: bool
    in_effect: bool
    advice: str | None


class Failure(_OfAllocator, Site):
    time_ns: int
    span: int | None
    requested_bytes: int
    pool: str
    stream: int
    allocated_bytes: int
    reserved_bytes: int
    capacity_bytes: int | None
    free_bytes: int
    largest_free_bytes: int
    largest_usable_bytes: int
    verdict: Literal["fragmentation", "leak", "capacity"]
    explanation: str
    blamed: list[Blamed]
    remedies: list[Remedy]
    attempts: list[Incident]


class MemOom(TypedDict):
    failure_count: int
    failures: list[Failure]


class Outcome(TypedDict):
    peak_reserved_bytes: int
    fails: bool
    failures: int
    first_failure_ns: int | None
    first_failure_bytes: int | None


class _PolicyExtras(TypedDict, total=False):
    compared_blocks: int
    blocks_as_recorded: int


class PolicyOutcome(Outcome, _PolicyExtras):
    policy: str
    repacks_blocks: bool


class ReplayedPool(TypedDict):
    name: str
    segment_bytes: int


class Replay(_Allocator):
    capacity_bytes: int | None
    lower_bound_bytes: int
    alignment_bytes: int
    repacks_blocks: bool
    pools: list[ReplayedPool]
    recorded: Outcome
    policies: list[PolicyOutcome]


class MemWhatIf(TypedDict):
    allocators: list[Replay]


class _MachineDeviceExtras(TypedDict, total=False):
    name: str
    driver_version: str
    runtime_version: str
    library_version: str
    compute_capability: list[int]
    max_grid: list[int]
    memory_bytes: int
    used_bytes: int
    free_bytes: int
    busy_percent: int
    sm_count: int
    warp_size: int
    max_threads_per_block: int
    max_threads_per_sm: int
    max_blocks_per_sm: int
    max_registers_per_block: int
    max_registers_per_sm: int
    max_shared_bytes_per_block: int
    max_shared_bytes_per_block_opt_in: int
    max_shared_bytes_per_sm: int
    reserved_shared_bytes_per_block: int
    min_chunk_bytes: int
    max_chunk_bytes: int
    padding_bytes: int
    first_allocation_bytes: int
    growth_allocation_bytes: int
    max_allocation_bytes: int


class MachineDevice(_MachineDeviceExtras):
    """What a device does not tell is left out."""

    device: str
    type: str
    ordinal: int
    is_current: bool
    is_gpu: bool
    is_integrated: bool
    is_multi_gpu_board: bool
    has_fp16: bool
    has_bf16: bool


class Tracer(TypedDict):
    type: str | None
    library: str
    can_trace: bool
    reason: str | None


class Machine(TypedDict):
    devices: list[MachineDevice]
    tracers: list[Tracer]


class MergeInput(TypedDict):
    file: str
    ranks: list[int]
    host: str
    placed_by: Literal["reference", "same_clock", "collectives", "own_clock", "start"]
    start_ns: int
    offset_ns: int
    drift_ppm: float
    matches: int
    spread_ns: int


class Merge(TypedDict):
    path: str
    bytes: int
    world_size: int
    missing_ranks: list[int]
    warnings: list[str]
    inputs: list[MergeInput]
