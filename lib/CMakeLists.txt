choose_ptrace_form(PTRACE_FORM)

add_library(common STATIC
  atomic_file.cpp
  child.cpp
  duration.cpp
  event_loop.cpp
  file.cpp
  fmt.cpp
  frames.cpp
  helper_codecs.cpp
  local_protocol.cpp
  process.cpp
  process_table.cpp
  rank_set.cpp
  side_step.cpp
  slurm.cpp
  socket.cpp
  srun_port.cpp
  stack_set.cpp
  stack_tree.cpp
  step_parts.cpp
  text.cpp
  wire.cpp)
target_compile_definitions(common PUBLIC ${PTRACE_FORM})
target_include_directories(common SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
# Not libslurm: srun brings its own copy, and the helper needs none.
target_link_libraries(common PUBLIC project_headers fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
set_source_files_properties(fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(os)
add_subdirectory(inspect)
