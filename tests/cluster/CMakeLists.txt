# Each file is one suite, which ctest runs in a sandbox of its own.
set(suites
  Calls transparency_test.cpp
  Comparison comparison_test.cpp
  Continuing continuing_test.cpp
  Crashes incidents_test.cpp
  Deadlocks deadlock_test.cpp
  Debugging gdb_test.cpp
  Ending ending_test.cpp
  Launching launching_test.cpp
  Manual manual_test.cpp
  Mpir mpir_test.cpp
  Queues queues_test.cpp
  Refusing refusing_test.cpp
  Sdebug sdebug_test.cpp
  Soak soak_test.cpp
  Stacks stacks_test.cpp
  Survival survival_test.cpp
  Trust trust_test.cpp
  Upheavals site_test.cpp
  Watching watching_test.cpp)

# The suites Yama and Cgroups need a virtual machine: see ./dev kernel.
add_executable(cluster-tests cluster.cpp tour_test.cpp yama_test.cpp)
target_link_libraries(cluster-tests PRIVATE test_support GTest::gmock GTest::gtest_main)
target_compile_options(cluster-tests PRIVATE -O0 -g1)
target_precompile_headers(cluster-tests PRIVATE cluster.hpp)
install_in_sandbox(TARGETS cluster-tests DESTINATION bin)

function(add_suite suite)
  add_test(NAME cluster.${suite} COMMAND ${PROJECT_SOURCE_DIR}/tests/sandbox/sandbox ${PROJECT_BINARY_DIR}
                                         cluster-tests --gtest_filter=${suite}.*)
  set_tests_properties(cluster.${suite} PROPERTIES TIMEOUT 600 FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

while(suites)
  list(POP_FRONT suites suite source)
  target_sources(cluster-tests PRIVATE ${source})
  add_suite(${suite})
endwhile()

add_suite(Children)
add_suite(FalseAlarms)
add_suite(GdbDeaths)
add_suite(Hangs)
add_suite(MpirEdges)
add_suite(OutsideTheStep)
add_suite(PairDeadlocks)
add_suite(Patience)
add_suite(PyTorch)
add_suite(SdebugTrouble)
add_suite(StacksEdges)
add_suite(Unwatchable)
add_suite(Wrappers)
set_tests_properties(cluster.PyTorch PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests.*SKIPPED")

add_test(NAME cluster.Neighbours COMMAND env "SETTINGS=neighbours private_tmp" ${PROJECT_SOURCE_DIR}/tests/sandbox/sandbox
                                         ${PROJECT_BINARY_DIR} cluster-tests --gtest_filter=Neighbours.*:Tour.*)

# These mostly wait for Slurm's clocks, so they start first and run beside the others.
add_suite(TimeLimit)
set_tests_properties(cluster.TimeLimit cluster.PairDeadlocks cluster.FalseAlarms cluster.Soak PROPERTIES COST 1000)

add_test(NAME sandbox COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../sandbox/test-sandbox ${PROJECT_BINARY_DIR})
