// The part of the MPIR Process Acquisition Interface that srun itself defines.
//
// Packaged srun is stripped. These declarations put the types back, through the debug information of whatever
// uses them. They are weak because slurmstepd, which loads the plugin too, lacks the symbols.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, modernize-use-using): the specification fixes these.
#pragma GCC visibility push(default)
extern "C" {

typedef struct {
    char* host_name;
    char* executable_name;
    int pid;
} MPIR_PROCDESC;

[[gnu::weak]] extern MPIR_PROCDESC* MPIR_proctable;
[[gnu::weak]] extern int MPIR_proctable_size;
[[gnu::weak]] extern volatile int MPIR_debug_state;
[[gnu::weak]] extern volatile int MPIR_being_debugged;
[[gnu::weak]] extern int MPIR_i_am_starter;
[[gnu::weak]] extern int MPIR_acquired_pre_main;
[[gnu::weak]] extern int MPIR_partial_attach_ok;
[[gnu::weak]] void MPIR_Breakpoint();

enum { MPIR_NULL = 0, MPIR_DEBUG_SPAWNED = 1, MPIR_DEBUG_ABORTING = 2 };
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, modernize-use-using)
