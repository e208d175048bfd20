# It is preloaded into programs of any age, so it links to libc alone and uses nothing later than glibc 2.17.
add_library(mpi-recorder MODULE abi.cpp collectives.cpp exports.cpp ledger.cpp lookup.cpp messages.cpp requests.cpp)
set_target_properties(mpi-recorder PROPERTIES LINKER_LANGUAGE C UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(mpi-recorder PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS
                       -fasynchronous-unwind-tables -fno-stack-protector)
target_link_libraries(mpi-recorder PRIVATE project_headers)
# Before glibc 2.34, dlsym is in libdl.
target_link_options(mpi-recorder PRIVATE LINKER:--push-state,--no-as-needed,-l:libdl.so.2,--pop-state,-z,defs)
install(TARGETS mpi-recorder LIBRARY DESTINATION ${PLUGIN_DIR})
