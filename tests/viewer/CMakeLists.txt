find_package(GTest REQUIRED)
find_package(Qt6 REQUIRED COMPONENTS Test)

add_library(prof_viewer_test_support STATIC known_trace.cpp)
target_link_libraries(prof_viewer_test_support PUBLIC prof_test_support prof_viewer_model GTest::gmock
  PRIVATE prof_options)

prof_test(viewer-model-tests
  SOURCES layout_test.cpp report_test.cpp session_test.cpp view_test.cpp
  USES prof_viewer_test_support Qt6::Test)

# One X server for all of these, which xdotool sends real events through.
add_executable(viewer-window-tests window_test.cpp)
target_link_libraries(viewer-window-tests PRIVATE prof_viewer prof_viewer_test_support prof_options)
add_test(NAME viewer.window
  COMMAND xvfb-run --auto-servernum "--server-args=-screen 0 1920x1080x24 -nolisten tcp"
    $<TARGET_FILE:viewer-window-tests>)
set_tests_properties(viewer.window PROPERTIES TIMEOUT 600 ENVIRONMENT QT_QPA_PLATFORM=xcb)
