# scripts/fuzz links these with libFuzzer. Here they are only kept compiling.
add_library(fuzz-targets OBJECT pickle.cpp trace_events.cpp)
target_link_libraries(fuzz-targets PRIVATE prof_import prof_options)
