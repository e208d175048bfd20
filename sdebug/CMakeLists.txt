# What sdebug and its agent share.
add_library(sdebug_shared STATIC file_identity.cpp installation.cpp lines.cpp protocol.cpp remote_packets.cpp selection.cpp)
target_link_libraries(sdebug_shared PUBLIC common)

add_library(sdebug_core OBJECT
  commands/continue_stop.cpp
  commands/deadlock.cpp
  commands/doctor.cpp
  commands/gdb.cpp
  commands/gdbserver.cpp
  commands/queues.cpp
  commands/ranks.cpp
  commands/stacks.cpp
  debug_session.cpp
  diagnosis.cpp
  fleet.cpp
  formats/deadlock_report.cpp
  formats/queue_report.cpp
  formats/stack_report.cpp
  library_locator.cpp
  matching.cpp
  missing.cpp
  mpi_survey.cpp
  output.cpp
  prompt_sockets.cpp
  step_name.cpp
  survey.cpp
  target.cpp
  wait.cpp
  wait_graph.cpp)
target_link_libraries(sdebug_core PUBLIC sdebug_shared ${SLURM_LIBRARY})
define_relative_path(sdebug_core AGENT_PATH ${CMAKE_INSTALL_BINDIR} ${HELPER_DIR}/sdebug-agent)

# The HTML page is compiled in, with its script.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formats/stack_page.html formats/stack_page.js)
file(READ formats/stack_page.js script)
file(READ formats/stack_page.html page)
string(REPLACE "@script@" "${script}" page "${page}")
configure_file(formats/stack_page.hpp.in generated/stack_page.hpp @ONLY)
target_include_directories(sdebug_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(sdebug main.cpp)
target_link_libraries(sdebug PRIVATE sdebug_core CLI11::CLI11)
target_compile_definitions(sdebug PRIVATE VERSION="${PROJECT_VERSION}")
link_for_quick_start(sdebug)
install(TARGETS sdebug)

add_executable(sdebug-agent
  agent/checks.cpp
  agent/confined.cpp
  agent/control.cpp
  agent/debug_server.cpp
  agent/for_helper/program_surveyor.cpp
  agent/for_helper/serve.cpp
  agent/gdbserver_proxy.cpp
  agent/helper_link.cpp
  agent/main.cpp
  agent/mpi/call.cpp
  agent/mpi/gate.cpp
  agent/mpi/image.cpp
  agent/mpi/look.cpp
  agent/mpi/open_mpi.cpp
  agent/mpi/open_mpi_types.cpp
  agent/mpi/queue_library.cpp
  agent/mpi/queue_reader.cpp
  agent/mpi/types.cpp
  agent/node_step.cpp
  agent/python_frames.cpp
  agent/stacks.cpp
  agent/trap_sweeper.cpp)
target_link_libraries(sdebug-agent PRIVATE sdebug_shared inspect ${CMAKE_DL_LIBS})
link_for_quick_start(sdebug-agent)
# Users may not read it, so the kernel starts it as not dumpable. The helper runs it outside the job's cgroups.
install(TARGETS sdebug-agent RUNTIME DESTINATION ${HELPER_DIR}
        PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
