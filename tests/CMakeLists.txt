option(ONLY_DEMO "Of the tests, build only what ./dev demo needs")

# Like install, but only tests/sandbox asks for this component.
macro(install_in_sandbox)
  install(${ARGN} COMPONENT sandbox EXCLUDE_FROM_ALL)
endmacro()

# The compiler's own libraries may be newer than those that the sandbox or a virtual machine has.
set(CMAKE_INSTALL_RPATH /opt/sandbox/lib)
foreach(library libasan.so.8 libgcc_s.so.1 libstdc++.so.6)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  install_in_sandbox(FILES ${path} DESTINATION lib RENAME ${library})
endforeach()

add_library(launch-barrier MODULE sandbox/launch-barrier.c)
target_link_libraries(launch-barrier PRIVATE slurm_headers)
install_in_sandbox(TARGETS launch-barrier DESTINATION programs)
install_in_sandbox(PROGRAMS sandbox/demo DESTINATION programs)
add_subdirectory(programs)
if(ONLY_DEMO)
  return()
endif()

find_package(GTest REQUIRED)
add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(simulation)
add_subdirectory(cluster)
add_subdirectory(bench)
file(GLOB pages CONFIGURE_DEPENDS ../README.md ../docs/*.md ../docs/man/*)
install_in_sandbox(FILES ${pages} DESTINATION manual)
