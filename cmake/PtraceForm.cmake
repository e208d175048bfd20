include(CheckCXXSourceCompiles)

# Sets `result` to the macro that selects _PTRACE's form for the <sys/ptrace.h> in use.
# Further arguments are folders to search before the system's.
function(choose_ptrace_form result)
  set(CMAKE_REQUIRED_INCLUDES ${ARGN})
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

  # Initialising a function pointer accepts only the exact signature.
  set(PTRACE64 "int (*form)(int, long long, long long, int, int*) = ptrace64;")
  set(FIVE_ARGUMENTS "int (*form)(int, int, int*, int, int*) = ptrace;")
  set(BSD "int (*form)(int, pid_t, caddr_t, int) = ptrace;")
  set(LINUX "long form = ptrace(PTRACE_SEIZE, 0, (void*)0, (void*)0);")

  foreach(form PTRACE64 FIVE_ARGUMENTS BSD LINUX)
    check_cxx_source_compiles("#include <sys/types.h>\n#include <sys/ptrace.h>\n${${form}}" ${result}_IS_${form})
    if(${result}_IS_${form})
      set(${result} PTRACE_FORM_${form} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "This system's ptrace has none of the four forms that _PTRACE knows")
endfunction()
