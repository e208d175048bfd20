add_library(helper_core OBJECT
  agent_server.cpp
  crash_reporter.cpp
  hang_detector.cpp
  inspection_client.cpp
  local_launch.cpp
  node_launches.cpp
  node_ranks.cpp
  program_scans.cpp
  session.cpp
  watcher.cpp)
target_link_libraries(helper_core PUBLIC source_root layer_tracer)

add_executable(debugger-stop-helper main.cpp privileged/dead_mans_switch.cpp
               privileged/identity.cpp privileged/stage.cpp privileged/stop_at_exec.cpp)
target_link_libraries(debugger-stop-helper PRIVATE helper_core PkgConfig::libcap)
link_for_quick_start(debugger-stop-helper)
install(TARGETS debugger-stop-helper RUNTIME DESTINATION ${HELPER_DIR})
