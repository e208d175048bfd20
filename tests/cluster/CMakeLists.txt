file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cluster-tests ${sources})
target_link_libraries(cluster-tests PRIVATE test_support layer_formats layer_protocol slurm_library GTest::gmock)
target_compile_options(cluster-tests PRIVATE -O0 -g1)
target_precompile_headers(cluster-tests PRIVATE cluster.hpp)
install_in_sandbox(TARGETS cluster-tests DESTINATION bin)

configure_file(suites.cmake.in suites.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/suites.cmake)

add_test(NAME sandbox COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../sandbox/test-sandbox ${PROJECT_BINARY_DIR})
