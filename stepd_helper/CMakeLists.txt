add_library(helper_core OBJECT
  agent_server.cpp
  crash_reporter.cpp
  hang_detector.cpp
  inspector.cpp
  node_ranks.cpp
  program_surveys.cpp
  session.cpp
  tracer/admit_debuggers.cpp
  tracer/breakpoints.cpp
  tracer/fatal_event.cpp
  tracer/repeated_exec.cpp
  tracer/tracer.cpp
  tracer/wait_tracker.cpp
  watcher.cpp)
target_link_libraries(helper_core PUBLIC os)

add_executable(debugger-stop-helper main.cpp privileged/dead_mans_switch.cpp
               privileged/identity.cpp privileged/stage.cpp privileged/stop_at_exec.cpp)
target_link_libraries(debugger-stop-helper PRIVATE helper_core PkgConfig::libcap)
link_for_quick_start(debugger-stop-helper)
install(TARGETS debugger-stop-helper RUNTIME DESTINATION ${HELPER_DIR})
