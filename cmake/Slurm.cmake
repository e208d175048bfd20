# The site's own Slurm: the one whose srun is on the PATH, unless CMAKE_PREFIX_PATH names another.
find_program(SRUN srun)
if(SRUN)
  file(REAL_PATH ${SRUN} srun)
  cmake_path(GET srun PARENT_PATH commands)
  cmake_path(GET commands PARENT_PATH prefix)
endif()
find_path(SLURM_INCLUDE_DIR slurm/spank.h HINTS ${prefix}/include)
# A compiler with its own C library does not know Debian's folder.
find_library(SLURM_LIBRARY slurm HINTS ${prefix} PATH_SUFFIXES lib64 lib lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(NOT SLURM_INCLUDE_DIR OR NOT SLURM_LIBRARY)
  message(FATAL_ERROR "Slurm's headers or its library were not found. They are in libslurm-dev or slurm-devel. "
                      "If they are not beside srun, set CMAKE_PREFIX_PATH to the folder with include/slurm.")
endif()

# Slurm's headers alone: beside them may be those of another C library than the compiler's.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/slurm_headers)
file(CREATE_LINK ${SLURM_INCLUDE_DIR}/slurm ${PROJECT_BINARY_DIR}/include/slurm_headers/slurm SYMBOLIC)
add_library(slurm_headers INTERFACE)
target_include_directories(slurm_headers SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/include/slurm_headers)

# The static library that needs it may come later on the line.
# It may need a later C library than the compiler's, which the system then has.
add_library(slurm_library INTERFACE)
target_link_libraries(slurm_library INTERFACE -Wl,--push-state,--no-as-needed ${SLURM_LIBRARY} -Wl,--pop-state)
target_link_options(slurm_library INTERFACE LINKER:--allow-shlib-undefined)
