# The real starter, outside srun.
add_library(stand_in_srun OBJECT stand_in_srun.cpp)
target_link_libraries(stand_in_srun PUBLIC source_root layer_formats layer_protocol slurm_library)

add_executable(simulated-launch simulated_launch.cpp)
target_link_libraries(simulated-launch PRIVATE stand_in_srun starter_core)
install_in_sandbox(TARGETS simulated-launch DESTINATION programs)

# Any compiler can check the fuzz targets; `./dev fuzz` links them with clang.
add_library(fuzz_target OBJECT fuzz_messages.cpp)
target_link_libraries(fuzz_target PUBLIC source_root layer_formats layer_tracer)
add_library(fuzz_readers OBJECT fuzz_readers.cpp)
target_link_libraries(fuzz_readers PUBLIC source_root layer_formats layer_inspect_runtimes)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer")
  add_executable(fuzz-readers)
  target_link_libraries(fuzz-readers PRIVATE fuzz_readers slurm_library)
  target_link_options(fuzz-readers PRIVATE -fsanitize=fuzzer)
  add_executable(fuzz-messages)
  target_link_libraries(fuzz-messages PRIVATE fuzz_target stand_in_srun starter_core helper_core)
  target_link_options(fuzz-messages PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_target PRIVATE -O0)
  target_compile_options(fuzz_readers PRIVATE -O0)
endif()
