add_library(helper_core OBJECT agent_desk.cpp lookout.cpp node_ranks.cpp sentry.cpp session.cpp
            watch/admit_debuggers.cpp watch/breakpoints.cpp watch/downfall.cpp watch/watcher.cpp)
target_link_libraries(helper_core PUBLIC inspect)

add_executable(debugger-stop-helper main.cpp privileged/dead_mans_switch.cpp
               privileged/identity.cpp privileged/stage.cpp privileged/stop_at_exec.cpp)
target_link_libraries(debugger-stop-helper PRIVATE helper_core PkgConfig::libcap)
link_for_quick_start(debugger-stop-helper)
install(TARGETS debugger-stop-helper RUNTIME DESTINATION ${HELPER_DIR})
