# The parts find each other by relative paths, so an installed tree works under any prefix.
set(PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/debugger-stop)
set(HELPER_DIR ${CMAKE_INSTALL_LIBEXECDIR})

# Defines `macro` in `target` as the path of `to` as seen from the folder `from`.
function(define_relative_path target macro from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  target_compile_definitions(${target} PRIVATE ${macro}="${to}")
endfunction()
