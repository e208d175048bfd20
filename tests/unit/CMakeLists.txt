add_executable(unit-tests
  barrier_test.cpp
  diagnosis_test.cpp
  duration_test.cpp
  pause_test.cpp
  rank_set_test.cpp
  sdebug_test.cpp
  settings_test.cpp
  stacks_test.cpp
  text_test.cpp
  wire_test.cpp)
target_link_libraries(unit-tests PRIVATE starter_core sdebug_core agent_core GTest::gmock GTest::gtest_main)
target_compile_options(unit-tests PRIVATE -O0 -g1)
target_precompile_headers(unit-tests PRIVATE unit.hpp)
add_test(NAME unit COMMAND unit-tests)

add_test(NAME build-types COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-build-types ${PROJECT_SOURCE_DIR})

add_subdirectory(ptrace_forms)
