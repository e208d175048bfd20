file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE starter_core sdebug_core agent_core layer_tracer GTest::gmock GTest::gtest_main)
target_compile_options(unit-tests PRIVATE -O0 -g1)
target_compile_definitions(unit-tests PRIVATE TEST_PROGRAMS="${PROJECT_BINARY_DIR}/tests/programs"
                           SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
target_precompile_headers(unit-tests PRIVATE unit.hpp)
add_dependencies(unit-tests awkward waiter waiter-plain)
add_test(NAME unit COMMAND unit-tests)

add_test(NAME build-types COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-build-types ${PROJECT_SOURCE_DIR})
add_test(NAME library-order COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-library-order ${PROJECT_SOURCE_DIR})

add_subdirectory(ptrace_forms)
