# The diagnosis of a stored trace. It is part of prof::collector, whose CMakeLists.txt adds it.
add_library(prof_diagnosis STATIC
  blame.cpp
  blocks.cpp
  failures.cpp
  growth.cpp
  leaks.cpp
  ledger.cpp
  moment.cpp
  page_map.cpp
  simulator.cpp
  stacks.cpp
  steps.cpp
  timeline.cpp
  torch_advice.cpp
  torch_counters.cpp
  torch_replay.cpp
  torch_simulator.cpp
  usage.cpp
  what_if.cpp)
target_link_libraries(prof_diagnosis PUBLIC prof_analysis PRIVATE prof_options)
prof_compile_together(prof_diagnosis)
set_target_properties(prof_diagnosis PROPERTIES POSITION_INDEPENDENT_CODE ON)
