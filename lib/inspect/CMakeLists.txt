# Symbols and stacks, for those that can afford libdw.
add_library(inspect STATIC
  address_space.cpp
  binary.cpp
  capture.cpp
  frame_pointer.cpp
  function_finder.cpp
  memory_copy.cpp
  names.cpp
  source_index.cpp
  stack_namer.cpp
  unwind.cpp
  unwind_rule.cpp)
target_link_libraries(inspect PUBLIC os PkgConfig::libdw)
