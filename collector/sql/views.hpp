// The tables that are other ways to look at `span`.
#pragma once

#include <array>
#include <string_view>

namespace prof::sql {

struct View {
  std::string_view name;
  std::string_view select;
};

// In traces from ROCm, the grid and the block are arguments of the launch.
#define PROF_LAUNCH_COLUMN(path, name)                                                    \
  "  ifnull(json_extract(s.args, '$." path "'),\n    (SELECT json_extract(args, '$." path \
  "') FROM span WHERE id = s.parent)) AS " name ",\n"

constexpr std::array<View, 3> kViews{{
    {"kernel",
     R"sql(
SELECT s.id AS span, s.name, s.start_ns, s.duration_ns,
  json_extract(s.args, '$.device') AS device, json_extract(s.args, '$.stream') AS stream,
)sql" PROF_LAUNCH_COLUMN("grid[0]", "grid_x") PROF_LAUNCH_COLUMN("grid[1]", "grid_y")
         PROF_LAUNCH_COLUMN("grid[2]", "grid_z") PROF_LAUNCH_COLUMN("block[0]", "block_x")
             PROF_LAUNCH_COLUMN("block[1]", "block_y") PROF_LAUNCH_COLUMN("block[2]", "block_z")
                 R"sql(
  json_extract(s.args, '$."static shared memory"') AS static_shared_bytes,
  json_extract(s.args, '$."dynamic shared memory"') AS dynamic_shared_bytes,
  json_extract(s.args, '$."registers per thread"') AS registers_per_thread,
  json_extract(s.args, '$."local memory per thread"') AS local_bytes_per_thread,
  json_extract(s.args, '$."blocks per SM"') AS blocks_per_sm,
  json_extract(s.args, '$."warps per SM"') AS warps_per_sm,
  json_extract(s.args, '$."theoretical occupancy %"') / 100.0 AS occupancy
FROM span s JOIN track t ON t.id = s.track WHERE t.kind = 'stream' AND s.kind = 'kernel')sql"},

    {"transfer", R"sql(
SELECT s.id AS span, s.kind, json_extract(s.args, '$.direction') AS direction,
  json_extract(s.args, '$.bytes') AS bytes, s.start_ns, s.duration_ns,
  json_extract(s.args, '$.device') AS device, json_extract(s.args, '$.stream') AS stream,
  json_extract(s.args, '$.source') AS source, json_extract(s.args, '$.target') AS target,
  json_extract(s.args, '$."memory bandwidth (GB/s)"') AS gb_per_s
FROM span s JOIN track t ON t.id = s.track WHERE t.kind = 'stream' AND s.kind IN ('memcpy', 'memset'))sql"},

    {"job", R"sql(
SELECT id AS span, track, name AS type, json_extract(args, '$.micro_batch') AS micro_batch,
  start_ns, duration_ns
FROM span WHERE kind = 'job')sql"},
}};

#undef PROF_LAUNCH_COLUMN

}  // namespace prof::sql
