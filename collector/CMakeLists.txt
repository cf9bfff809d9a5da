# Each folder is a target that links only earlier ones. Their objects make up both the library
# that programs embed and, with `run`, the `prof` command.
function(prof_collector_part name)
  cmake_parse_arguments(PART "" "" "SOURCES;USES" ${ARGN})
  list(TRANSFORM PART_SOURCES PREPEND "${name}/")
  add_library(prof_${name} STATIC ${PART_SOURCES})
  target_link_libraries(prof_${name} PUBLIC ${PART_USES} PRIVATE prof_options)
  set_target_properties(prof_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()

prof_collector_part(base
  SOURCES arg_members.cpp frame_owner.cpp gzip.cpp json_report.cpp memory_model.cpp model.cpp output_file.cpp
    sqlite.cpp system.cpp text.cpp units.cpp
  USES prof_block_model prof_wire absl::btree absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
    absl::node_hash_map absl::strings fmt::fmt nlohmann_json::nlohmann_json PkgConfig::isal
    PkgConfig::utf8proc SQLite3::SQLite3 Threads::Threads)
target_include_directories(prof_base PUBLIC include)

prof_collector_part(store
  SOURCES artifacts.cpp blob.cpp catalog.cpp chunk_codec.cpp chunk_writer.cpp frame_page.cpp histogram.cpp
    lane_writer.cpp
    live_memory.cpp memory_reader.cpp memory_row.cpp memory_writer.cpp name_page.cpp name_writer.cpp
    new_trace.cpp ordered_vfs.cpp paths.cpp samples.cpp site_writer.cpp size_limit.cpp store_reader.cpp
    sources.cpp store_writer.cpp totals.cpp trace_file.cpp zoom.cpp
  USES prof_base PkgConfig::zstd)

prof_collector_part(tree
  SOURCES arg_list.cpp block_table.cpp counter_lanes.cpp memory_builder.cpp stream_builder.cpp
    trace_builder.cpp track_builder.cpp
  USES prof_store)

prof_collector_part(symbols
  SOURCES debug_info.cpp elf_file.cpp frame_index.cpp module_symbols.cpp symbol_table.cpp symbolizer.cpp
  USES prof_tree prof_unwind PkgConfig::dw)

prof_collector_part(sampling
  SOURCES address_space.cpp cpu_sampler.cpp perf_events.cpp sample_picker.cpp
  USES prof_symbols)

prof_collector_part(drain
  SOURCES artifact_decoder.cpp description.cpp device_clock.cpp device_events.cpp device_source.cpp
    driver_memory.cpp flight_recorder.cpp heap_allocators.cpp
    launch_table.cpp mappings.cpp memory_decoder.cpp memory_events.cpp phase_track.cpp pool_reader.cpp
    process_events.cpp recording.cpp stack_decoder.cpp static_names.cpp thread_decoder.cpp
    trace_clock.cpp work.cpp
  USES prof_symbols simdjson::simdjson)

prof_collector_part(process
  SOURCES command_line.cpp proc_files.cpp process_sampler.cpp process_tree.cpp ranks.cpp
  USES prof_drain)

prof_collector_part(devices SOURCES probe.cpp USES prof_base prof_plugin)

prof_collector_part(run
  SOURCES child.cpp control.cpp injection.cpp listener.cpp reach.cpp run.cpp run_recorder.cpp
    sample_recorder.cpp signal_witness.cpp window_keeper.cpp
  USES prof_devices prof_process prof_sampling)

prof_collector_part(import
  SOURCES
    cache.cpp
    chrome/batch_parser.cpp
    chrome/catalog.cpp
    chrome/clang.cpp
    chrome/document.cpp
    chrome/event.cpp
    chrome/framework.cpp
    chrome/importer.cpp
    chrome/json_text.cpp
    chrome/kineto.cpp
    chrome/memory_notes.cpp
    chrome/onnx_runtime.cpp
    chrome/own_export.cpp
    chrome/paddle.cpp
    chrome/pairs.cpp
    chrome/tensorflow1.cpp
    chrome/xla.cpp
    exported/artifacts.cpp
    exported/memory.cpp
    exported/values.cpp
    exported_tables.cpp
    formats.cpp
    nsys/calls.cpp
    nsys/devices.cpp
    nsys/gpus.cpp
    nsys/importer.cpp
    nsys/nvtx.cpp
    nsys/session.cpp
    oom_snapshot.cpp
    open.cpp
    sorter.cpp
    tables.cpp
    timeline.cpp
    torch/history.cpp
    torch/importer.cpp
    torch/pickle.cpp
    torch/snapshot.cpp
    torch/spans.cpp
    torch/unpickler.cpp
  USES prof_drain simdjson::simdjson ${CMAKE_DL_LIBS})

prof_collector_part(trace
  SOURCES event_scan.cpp kernel_groups.cpp lane_cursor.cpp memory_scan.cpp sweep.cpp trace.cpp
    zoom_query.cpp
  USES prof_import)

prof_collector_part(nodes SOURCES distant_children.cpp forest.cpp node.cpp USES prof_trace)

prof_collector_part(executor SOURCES accounting.cpp operators.cpp schedule.cpp USES prof_trace)

prof_collector_part(sql
  SOURCES executor_tables.cpp frame_table.cpp memory_tables.cpp planner.cpp query.cpp sample_table.cpp table.cpp
    virtual_tables.cpp
  USES prof_executor)

prof_collector_part(arrow SOURCES arrow_query.cpp column.cpp USES prof_sql)

prof_collector_part(analysis
  SOURCES activity.cpp breakdowns.cpp call_tree.cpp device_summary.cpp overlap.cpp path_memory.cpp
    path_totals.cpp phases.cpp sample_timeline.cpp samples.cpp search.cpp span_details.cpp summary.cpp weighted_paths.cpp
  USES prof_sql)

add_subdirectory(../memstats/diagnosis diagnosis)

prof_collector_part(diff SOURCES compare.cpp diff.cpp figures.cpp sides.cpp steps.cpp
  USES prof_diagnosis)
prof_compile_together(prof_diff)

prof_collector_part(export
  SOURCES artifact_folder.cpp chrome_json.cpp export.cpp folded.cpp kineto.cpp memory_cut.cpp
    plain_sqlite.cpp profdb_cut.cpp
  USES prof_diagnosis)

prof_collector_part(merge
  SOURCES clock_fit.cpp collectives.cpp inputs.cpp merge.cpp merged_store.cpp table_copy.cpp
  USES prof_export)
prof_compile_together(prof_merge)

prof_collector_part(doctor
  SOURCES device_time.cpp doctor.cpp findings.cpp path.cpp ranks.cpp roles.cpp steps.cpp tally.cpp
    timeline.cpp
  USES prof_diagnosis)
prof_compile_together(prof_doctor)

prof_collector_part(phrases SOURCES changes.cpp doctor_phrases.cpp phrases.cpp USES prof_diff prof_doctor)

prof_compile_together(prof_sql prof_analysis prof_export)

add_library(prof_collector SHARED profiler/c_api.cpp profiler/profiler.cpp profiler/result_queue.cpp profiler/session.cpp)
foreach(part base store tree symbols drain process import trace nodes executor analysis sql export
    diagnosis doctor diff arrow)
  target_sources(prof_collector PRIVATE $<TARGET_OBJECTS:prof_${part}>)
endforeach()
target_link_libraries(prof_collector
  PUBLIC prof_device_host prof_memstats
  PRIVATE prof_options prof_process prof_analysis prof_export prof_diagnosis)
target_compile_features(prof_collector INTERFACE cxx_std_20)
target_link_options(prof_collector PRIVATE LINKER:--no-undefined,--as-needed,-Bsymbolic-functions
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(prof_collector PROPERTIES INSTALL_RPATH "$ORIGIN"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
prof_public_library(prof_collector collector)
