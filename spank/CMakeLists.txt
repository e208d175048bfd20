# Builds a shared object that exports only what `exports` lists.
function(add_srun_module target exports)
  add_library(${target} MODULE ${ARGN})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  set_target_properties(${target} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  # Debuggers take MPIR's types from our debug information, so every build type needs it.
  target_compile_options(${target} PRIVATE -g)
  install(TARGETS ${target} LIBRARY DESTINATION ${PLUGIN_DIR})
endfunction()

# Every srun and slurmstepd of a site loads the plugin, so it links to libc alone.
add_srun_module(debugger_stop exports.map coordinator_process.cpp dispatch.cpp helper_process.cpp
                job_environment.cpp local.cpp remote.cpp site.cpp)
set_target_properties(debugger_stop PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET default)
target_compile_options(debugger_stop PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS
                       -D_GLIBCXX_NO_ASSERTIONS)
target_link_libraries(debugger_stop PRIVATE project_headers ${CMAKE_DL_LIBS})
define_relative_path(debugger_stop HELPER_PATH ${PLUGIN_DIR} ${HELPER_DIR}/debugger-stop-helper)
define_relative_path(debugger_stop COORDINATOR_PATH ${PLUGIN_DIR} ${HELPER_DIR}/debugger-stop-coordinator)

add_library(spare-the-job MODULE spare_the_job.cpp)
set_target_properties(spare-the-job PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET default)
target_compile_options(spare-the-job PRIVATE -fno-exceptions)
target_link_libraries(spare-the-job PRIVATE slurm_headers)
install(TARGETS spare-the-job LIBRARY DESTINATION ${PLUGIN_DIR})

add_subdirectory(starter)
