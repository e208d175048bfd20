#pragma once

#include <sys/types.h>

#include <span>

namespace debugger_stop {

/// Undoes what a child of slurmstepd inherits: blocked signals, shelter from the OOM killer, and no limit on
/// memory. Leaves SIGCHLD blocked, to be waited for, and ignores every other signal.
void shed_what_slurmstepd_passed_on();

/// From root to this user, with CAP_SYS_PTRACE as the only capability, and no way to regain another.
void become_user_with_ptrace(uid_t uid, gid_t gid, std::span<const gid_t> groups);

void drop_all_capabilities();

}  // namespace debugger_stop
