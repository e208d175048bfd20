# What sdebug and its agent share.
add_library(sdebug_shared STATIC agent/installation.cpp gdb/remote_packets.cpp)
target_link_libraries(sdebug_shared PUBLIC source_root layer_protocol)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp gdb/*.cpp saved/*.cpp target/*.cpp transport/*.cpp)
list(FILTER sources EXCLUDE REGEX remote_packets)
add_library(sdebug_core OBJECT ${sources})
target_link_libraries(sdebug_core PUBLIC sdebug_shared layer_formats slurm_library)
define_relative_path(sdebug_core AGENT_PATH ${PLUGIN_DIR} ${HELPER_DIR}/sdebug-agent)

add_executable(sdebug main.cpp cli/command_line.cpp cli/prompt.cpp cli/shell.cpp watch/await_launch.cpp
               watch/host.cpp watch/own_script.cpp watch/step_watch.cpp watch/watch.cpp)
target_link_libraries(sdebug PRIVATE sdebug_core launch_core CLI11::CLI11 PkgConfig::libedit)
target_compile_definitions(sdebug PRIVATE VERSION="${PROJECT_VERSION}")
link_for_quick_start(sdebug)
install(TARGETS sdebug RUNTIME DESTINATION ${PLUGIN_DIR})

add_executable(sdebug-front front/main.cpp front/run.cpp)
set_target_properties(sdebug-front PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME sdebug RUNTIME_OUTPUT_DIRECTORY front)
target_compile_options(sdebug-front PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_libraries(sdebug-front PRIVATE project_headers)
define_relative_path(sdebug-front PLUGIN_FOLDER ${CMAKE_INSTALL_BINDIR} ${PLUGIN_DIR})
install(TARGETS sdebug-front)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS agent/*.cpp)
list(FILTER sources EXCLUDE REGEX "agent/(installation|main).cpp")
add_library(agent_core STATIC ${sources})
target_link_libraries(agent_core PUBLIC sdebug_shared layer_inspect_cores layer_inspect_failures layer_inspect_progress
                      layer_inspect_stops layer_tracer)

add_executable(sdebug-agent agent/main.cpp)
target_link_libraries(sdebug-agent PRIVATE agent_core)
link_for_quick_start(sdebug-agent)
# Users may not read it, so the kernel starts it as not dumpable. The helper runs it outside the job's cgroups.
install(TARGETS sdebug-agent RUNTIME DESTINATION ${HELPER_DIR}
        PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
