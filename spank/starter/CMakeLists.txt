# What the starter shares with the coordinator and `sdebug watch`.
add_library(launch_core STATIC
  arrivals.cpp
  hang_action.cpp
  launch_tracker.cpp
  launches.cpp
  listener.cpp
  output_path.cpp
  reports.cpp
  report_saver.cpp
  sdebug_command.cpp
  settings.cpp
  why_answer.cpp
  modules/file.cpp
  modules/terminal.cpp)
target_link_libraries(launch_core PUBLIC source_root layer_formats layer_protocol)


add_library(starter_core OBJECT
  barrier.cpp
  breakpoint.cpp
  caller.cpp
  lost_helpers.cpp
  srun.cpp
  starter.cpp
  tool_daemons.cpp
  tool_presence.cpp
  modules/mpi2dd.cpp
  modules/mpir.cpp)
target_compile_options(starter_core PRIVATE -g)
target_link_libraries(starter_core PUBLIC launch_core ${CMAKE_DL_LIBS})
define_relative_path(starter_core COORDINATOR_PATH ${PLUGIN_DIR} ${HELPER_DIR}/debugger-stop-coordinator)

add_srun_module(debugger_stop_starter exports.map entry.cpp)
target_link_libraries(debugger_stop_starter PRIVATE starter_core)
link_for_quick_start(debugger_stop_starter)
