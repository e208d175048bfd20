add_executable(debugger-stop-coordinator coordinator.cpp host.cpp main.cpp)
target_link_libraries(debugger-stop-coordinator PRIVATE launch_core ${SLURM_LIBRARY})
# Only a static library that comes later on the line needs libslurm.
target_link_options(debugger-stop-coordinator PRIVATE LINKER:--no-as-needed)
define_relative_path(debugger-stop-coordinator PLUGIN_FOLDER ${HELPER_DIR} ${PLUGIN_DIR})
link_for_quick_start(debugger-stop-coordinator)
install(TARGETS debugger-stop-coordinator RUNTIME DESTINATION ${HELPER_DIR})
