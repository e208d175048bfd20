add_executable(bench incidents.cpp launch.cpp main.cpp measure.cpp queues.cpp races.cpp scale.cpp sdebug.cpp stacks.cpp)
target_link_libraries(bench PRIVATE test_support sdebug_core)
install_in_sandbox(TARGETS bench DESTINATION bin)
