# Things to debug. The sandbox has them, and their source, in /opt/sandbox/programs.
pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)

function(add_program name source)
  cmake_parse_arguments(program "" "" "FLAGS;LINK" ${ARGN})
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -g -O0 -D_GNU_SOURCE ${program_FLAGS}
                         -fdebug-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}=/opt/sandbox/programs)
  set_property(TARGET ${name} PROPERTY Fortran_MODULE_DIRECTORY modules)
  target_link_libraries(${name} PRIVATE ${program_LINK})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  install_in_sandbox(TARGETS ${name} DESTINATION programs)
  install_in_sandbox(FILES ${source} DESTINATION programs)
endfunction()

add_program(ring ring.c LINK PkgConfig::openmpi)
if(ONLY_DEMO)
  return()
endif()

pkg_check_modules(mpich REQUIRED IMPORTED_TARGET mpich)
set_property(TARGET PkgConfig::mpich PROPERTY INTERFACE_COMPILE_OPTIONS "")  # Debian's leak its LTO flags.
set_property(TARGET PkgConfig::mpich PROPERTY INTERFACE_LINK_OPTIONS "")

add_program(hello hello.c)
add_program(hello-static hello.c LINK -static)
set_target_properties(hello-static PROPERTIES POSITION_INDEPENDENT_CODE OFF)
add_program(setuid-root hello.c)
add_program(describe describe.c)
add_program(ring-mpich ring.c LINK PkgConfig::mpich)
add_program(mpi2dd-tool mpi2dd-tool.c)
add_program(waiter-plain waiter.c LINK Threads::Threads)
add_program(family family.c LINK Threads::Threads)
add_program(stray stray.c LINK Threads::Threads)
add_program(ticker  ticker.c LINK Threads::Threads)
# sdebug's own code is linked in only to make it large: tens of megabytes of C++ debug information.
add_program(solver solver.cpp FLAGS -O2 -DOMPI_SKIP_MPICXX -Wno-attributes LINK PkgConfig::openmpi sdebug_core)
target_link_options(solver PRIVATE LINKER:--no-gc-sections)
# For ./dev dwarf alone: the same with that code twenty times, which is over 300 MB of DWARF.
string(REPEAT "$<TARGET_OBJECTS:sdebug_core>;" 20 copies)
add_custom_target(huge-program
  COMMAND ${CMAKE_CXX_COMPILER} -o solver-huge -Wl,--allow-multiple-definition,--gc-sections $<TARGET_OBJECTS:solver>
          ${copies} ${openmpi_LDFLAGS}
  COMMAND_EXPAND_LISTS DEPENDS solver)
install_in_sandbox(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/solver-huge DESTINATION programs OPTIONAL)
pkg_check_modules(fuse REQUIRED IMPORTED_TARGET fuse3)
add_program(logging-fs logging-fs.c LINK PkgConfig::fuse)
add_program(waiter waiter.c FLAGS -O2 -fomit-frame-pointer LINK Threads::Threads)
add_program(blocked blocked.c LINK Threads::Threads)
add_program(streamer streamer.c LINK Threads::Threads)
add_program(loader loader.c)
add_program(hello-asan hello.c FLAGS -fsanitize=address LINK -fsanitize=address)
add_program(hello-static-asan hello.c FLAGS -fsanitize=address LINK -fsanitize=address -static-libasan)
add_program(awkward awkward.c FLAGS -fno-stack-protector)

enable_language(Fortran)
add_program(heat heat.f90)

install_in_sandbox(FILES frames.py member.py train.py training.py melt.lammps Churn.java DESTINATION programs)

add_library(callback MODULE callback.c)
target_compile_options(callback PRIVATE -g -O2)
install_in_sandbox(TARGETS callback DESTINATION programs)

add_program(doomed doomed.cpp FLAGS -DOMPI_SKIP_MPICXX LINK PkgConfig::openmpi Threads::Threads)
add_program(doomed-mpich doomed.cpp FLAGS -DMPICH_SKIP_MPICXX LINK PkgConfig::mpich Threads::Threads)
add_program(brittle brittle.f90 FLAGS -fcheck=bounds)
add_program(worker worker.c FLAGS -O2 LINK PkgConfig::openmpi Threads::Threads)

add_program(member member.c LINK PkgConfig::openmpi)
add_program(member-mpich member.c LINK PkgConfig::mpich)
add_program(halo halo.c LINK PkgConfig::openmpi Threads::Threads)
add_program(halo-mpich halo.c LINK PkgConfig::mpich Threads::Threads)
add_program(calls calls.c FLAGS -O2 LINK PkgConfig::openmpi)
add_program(sleeper sleeper.c FLAGS -O2 LINK Threads::Threads)
add_program(stall stall.c LINK PkgConfig::openmpi Threads::Threads)
add_program(stall-mpich stall.c LINK PkgConfig::mpich Threads::Threads)
add_program(stall-asan stall.c FLAGS -fsanitize=address LINK -fsanitize=address PkgConfig::openmpi Threads::Threads)
add_library(pmpi-tool SHARED pmpi-tool.c)
target_compile_options(pmpi-tool PRIVATE -D_GNU_SOURCE)
target_link_libraries(pmpi-tool PRIVATE PkgConfig::openmpi)
install_in_sandbox(TARGETS pmpi-tool DESTINATION programs)
install_in_sandbox(FILES stall.F90 DESTINATION programs)  # The tests compile it with each MPI's own modules.
add_library(bad-queues MODULE bad-queues.c)
target_compile_options(bad-queues PRIVATE -O0 -D_GNU_SOURCE)
install_in_sandbox(TARGETS bad-queues DESTINATION programs)

foreach(number 1 2)
  add_library(neighbour-${number} MODULE neighbour.c)
  target_compile_options(neighbour-${number} PRIVATE -D_GNU_SOURCE -DNAME=neighbour${number})
  target_link_libraries(neighbour-${number} PRIVATE project_headers)
  install_in_sandbox(TARGETS neighbour-${number} DESTINATION programs)
endforeach()

# The real helper, with another number in its protocol.
set(protocol include/debugger_stop/protocol/starter.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${protocol})
file(READ ${PROJECT_SOURCE_DIR}/${protocol} text)
string(REPLACE "starter_protocol_version = " "starter_protocol_version = 1000 + " text "${text}")
file(CONFIGURE OUTPUT ${protocol} CONTENT "${text}" @ONLY)
get_target_property(sources debugger-stop-helper SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/stepd_helper/)
add_executable(helper-of-another-release ${sources})
target_include_directories(helper-of-another-release BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(helper-of-another-release PRIVATE helper_core PkgConfig::libcap)
set_target_properties(helper-of-another-release PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
install_in_sandbox(TARGETS helper-of-another-release DESTINATION programs)
