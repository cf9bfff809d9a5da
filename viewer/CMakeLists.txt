# The models know nothing of widgets, so they are tested without them.
add_library(prof_viewer_model STATIC
  model/artifact_sheets.cpp
  model/block_layout.cpp
  model/document.cpp
  model/flame.cpp
  model/info_sheet.cpp
  model/memory_sheets.cpp
  model/outline.cpp
  model/report_model.cpp
  model/reports.cpp
  model/session.cpp
  model/sheet.cpp
  model/span_sheet.cpp
  model/text.cpp
  model/ticks.cpp
  model/tile.cpp
  model/tile_store.cpp
  model/track_list.cpp
  model/viewport.cpp
  model/workers.cpp)
target_link_libraries(prof_viewer_model PUBLIC prof_phrases Qt6::Core PRIVATE prof_options)
target_compile_definitions(prof_viewer_model PUBLIC QT_NO_KEYWORDS)

add_library(prof_viewer STATIC
  paint/labels.cpp
  paint/shapes.cpp
  paint/theme.cpp
  panels/block_map.cpp
  panels/diff_panel.cpp
  panels/doctor_panel.cpp
  panels/flame_panel.cpp
  panels/flame_view.cpp
  panels/histogram.cpp
  panels/info_panel.cpp
  panels/memory_panel.cpp
  panels/memory_plot.cpp
  panels/panel.cpp
  panels/report_view.cpp
  panels/sheet_view.cpp
  panels/sql_panel.cpp
  panels/summary_panel.cpp
  panels/tree_chooser.cpp
  panels/tree_panel.cpp
  timeline/headings.cpp
  timeline/hover.cpp
  timeline/overview.cpp
  timeline/row_painter.cpp
  timeline/time_canvas.cpp
  timeline/timeline.cpp
  timeline/timeline_paint.cpp
  window/main_window.cpp
  window/menus.cpp
  window/shortcuts.cpp
  window/status_bar.cpp)
target_link_libraries(prof_viewer PUBLIC prof_viewer_model Qt6::Widgets PRIVATE prof_options)
prof_compile_together(prof_viewer_model prof_viewer)

add_executable(prof-view main.cpp)
target_link_libraries(prof-view PRIVATE prof_viewer prof_options)
target_link_options(prof-view PRIVATE LINKER:--as-needed)
install(TARGETS prof-view RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
