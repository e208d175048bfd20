# Symbols and stacks, for those that can afford libdw.
set(processor_file processor_${CMAKE_SYSTEM_PROCESSOR}.cpp)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${processor_file})
  message(FATAL_ERROR "debugger-stop runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_library(inspect STATIC
  address_space.cpp
  binary.cpp
  capture.cpp
  function_finder.cpp
  memory.cpp
  names.cpp
  source_index.cpp
  stack_namer.cpp
  unwind.cpp
  unwind_rule.cpp
  ${processor_file})
target_link_libraries(inspect PUBLIC common PkgConfig::libdw)
