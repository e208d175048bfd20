#pragma once

#include <sys/types.h>

#include <span>

namespace debugger_stop {

/// Leaves SIGCHLD and SIGCONT blocked, to be waited for, ignores every other signal, and limits our memory.
void set_signals_and_limits();

/// A child of slurmstepd inherits its shelter from the OOM killer.
void face_the_oom_killer();

/// From root to this user, with CAP_SYS_PTRACE as the only capability, and no way to regain another.
/// Returns false, with no capability, if root did not have that one.
[[nodiscard]] bool become_user_with_ptrace(uid_t uid, gid_t gid, std::span<const gid_t> groups);

void drop_all_capabilities();

}  // namespace debugger_stop
