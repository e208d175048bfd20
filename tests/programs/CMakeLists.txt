# Things to debug. The sandbox has them, and their source, in /opt/sandbox/programs.
pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich REQUIRED IMPORTED_TARGET mpich)
set_property(TARGET PkgConfig::mpich PROPERTY INTERFACE_COMPILE_OPTIONS "")  # Debian's leak its LTO flags.
set_property(TARGET PkgConfig::mpich PROPERTY INTERFACE_LINK_OPTIONS "")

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

add_program(hello hello.c)
add_program(hello-static hello.c LINK -static)
set_target_properties(hello-static PROPERTIES POSITION_INDEPENDENT_CODE OFF)
add_program(setuid-root hello.c)
add_program(describe describe.c)
add_program(ring ring.c LINK PkgConfig::openmpi)
add_program(ring-mpich ring.c LINK PkgConfig::mpich)
add_program(mpi2dd-tool mpi2dd-tool.c)
add_program(waiter-plain waiter.c LINK Threads::Threads)
add_program(family family.c LINK Threads::Threads)
add_program(ticker ticker.c LINK Threads::Threads)
# sdebug's own code is linked in only to make it large: tens of megabytes of C++ debug information.
add_program(solver solver.cpp FLAGS -O2 -DOMPI_SKIP_MPICXX -Wno-attributes LINK PkgConfig::openmpi sdebug_core)
target_link_options(solver PRIVATE LINKER:--no-gc-sections)
add_program(waiter waiter.c FLAGS -O2 -fomit-frame-pointer LINK Threads::Threads)
add_program(awkward awkward.c FLAGS -fno-stack-protector)

enable_language(Fortran)
add_program(heat heat.f90)

add_library(callback MODULE callback.c)
target_compile_options(callback PRIVATE -g -O2)
install_in_sandbox(TARGETS callback DESTINATION programs)

add_program(doomed doomed.cpp FLAGS -DOMPI_SKIP_MPICXX LINK PkgConfig::openmpi Threads::Threads)
add_program(doomed-mpich doomed.cpp FLAGS -DMPICH_SKIP_MPICXX LINK PkgConfig::mpich Threads::Threads)
add_program(brittle brittle.f90 FLAGS -fcheck=bounds)
add_program(worker worker.c FLAGS -O2 LINK PkgConfig::openmpi Threads::Threads)

add_program(halo halo.c LINK PkgConfig::openmpi Threads::Threads)
add_program(halo-mpich halo.c FLAGS $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow> LINK PkgConfig::mpich Threads::Threads)
add_library(bad-queues MODULE bad-queues.c)
target_compile_options(bad-queues PRIVATE -O0 -D_GNU_SOURCE)
install_in_sandbox(TARGETS bad-queues DESTINATION programs)
