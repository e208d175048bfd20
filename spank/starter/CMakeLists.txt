add_library(starter_core OBJECT
  arrivals.cpp
  barrier.cpp
  listener.cpp
  lost_helpers.cpp
  output_path.cpp
  reports.cpp
  sdebug_command.cpp
  settings.cpp
  srun.cpp
  starter.cpp
  tool_daemons.cpp
  tool_presence.cpp
  modules/file.cpp
  modules/mpi2dd.cpp
  modules/mpir.cpp
  modules/terminal.cpp)
target_compile_options(starter_core PRIVATE -g)
target_link_libraries(starter_core PUBLIC source_root layer_formats layer_protocol ${CMAKE_DL_LIBS})
define_relative_path(starter_core SDEBUG_PATH ${PLUGIN_DIR} ${CMAKE_INSTALL_BINDIR}/sdebug)

add_srun_module(debugger_stop_starter exports.map entry.cpp)
target_link_libraries(debugger_stop_starter PRIVATE starter_core)
link_for_quick_start(debugger_stop_starter)
