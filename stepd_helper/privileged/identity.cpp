#include "stepd_helper/privileged/identity.hpp"

#include <fcntl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <memory>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

/// The step's cgroup does not limit slurmstepd's children. The helper needs a few megabytes. Its agent, which
/// holds debug information, raises its own limit to the hard one.
constexpr rlimit memory_limit{.rlim_cur = rlim_t{256} << 20, .rlim_max = rlim_t{2} << 30};

void set_capabilities(const char* text) {
    const std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)> wanted(cap_from_text(text),
                                                                                    cap_free);
    check(cap_set_proc(wanted.get()), "cannot set the capabilities to '{}'", text);
}

}  // namespace

void set_signals_and_limits() {
    // Slurm may send the step's signals to the helper too.
    ignore_signals();
    const sigset_t awaited = signal_set({SIGCHLD, SIGCONT});
    check(sigprocmask(SIG_SETMASK, &awaited, nullptr), "sigprocmask");

    rlimit memory{};
    check(getrlimit(RLIMIT_DATA, &memory), "getrlimit");
    memory = {std::min(memory.rlim_max, memory_limit.rlim_cur),
              std::min(memory.rlim_max, memory_limit.rlim_max)};
    check(setrlimit(RLIMIT_DATA, &memory), "cannot limit memory");
    raise_descriptor_limit();
}

void face_the_oom_killer() {
    const Fd oom_score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
    if (!write_all(oom_score.get(), "0")) throw_errno("cannot reset oom_score_adj");
}

bool become_user_with_ptrace(uid_t uid, gid_t gid, std::span<const gid_t> groups) {
    const bool may_trace = cap_get_bound(CAP_SYS_PTRACE) == 1;
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs");
    for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
        check(cap_drop_bound(capability), "cannot empty the capability bounding set");
    }
    // These two keep the permitted capabilities, and until those shrink the user cannot trace us.
    check(cap_setgroups(gid, groups.size(), groups.data()), "cannot change to gid {}", gid);
    check(cap_setuid(uid), "cannot change to uid {}", uid);
    check(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "cannot become non-dumpable");
    set_capabilities(may_trace ? "cap_sys_ptrace=ep" : "=");
    return may_trace;
}

void drop_all_capabilities() { set_capabilities("="); }

}  // namespace debugger_stop
