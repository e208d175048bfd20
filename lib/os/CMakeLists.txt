# Control of other processes' threads and memory. It reads none of their files.
set(processor_file processor_${CMAKE_SYSTEM_PROCESSOR}.cpp)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${processor_file})
  message(FATAL_ERROR "debugger-stop runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_library(os STATIC
  descriptor.cpp
  detour.cpp
  interrupted_call.cpp
  memory.cpp
  pause.cpp
  short_transfer.cpp
  system_call.cpp
  trap.cpp
  ${processor_file})
target_link_libraries(os PUBLIC common)
