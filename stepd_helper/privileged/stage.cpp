// The helper's first stage:
//
//   1. As root, read slurmstepd's description of the step, and become its user, keeping CAP_SYS_PTRACE.
//   2. Seize each task that slurmstepd names. They wait for slurmstepd, and some may still be root.
//   3. Drop the capability, and let slurmstepd release the tasks.
//   4. Say hello to the starter; or, if step 2 has failed, tell it why.
//   5. Turn each task's exec into a plain stop.
//
// A trace that was made with the capability lets a setuid program keep its privileges. So until step 5 is
// over we read nothing from the starter or from a task, and the only text of the user's that we use is a
// port.

#include "stepd_helper/privileged/stage.hpp"

#include <csignal>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "debugger_stop/protocol/stepd.hpp"
#include "stepd_helper/privileged/dead_mans_switch.hpp"
#include "stepd_helper/privileged/identity.hpp"
#include "stepd_helper/privileged/stop_at_exec.hpp"

namespace debugger_stop {
namespace {

template <typename T>
void receive_from_stepd(T* values, std::size_t count = 1) {
    if (!stepd::receive_all(stepd::helper_socket, values, count)) {
        throw Error("no word from slurmstepd, which alone starts this program");
    }
}

/// Returns whether we may trace.
bool become_the_steps_user(stepd::Setup& setup) {
    receive_from_stepd(&setup);
    if (setup.version != stepd::protocol_version)
        throw Error("the plugin and the helper are of different releases");
    std::vector<gid_t> groups(setup.group_count);
    receive_from_stepd(groups.data(), groups.size());
    return become_user_with_ptrace(setup.uid, setup.gid, groups);
}

void send_to_starter(const Fd& starter, std::string_view bytes) {
    if (!write_all(starter.get(), bytes)) throw_errno("lost srun before the tasks were stopped");
}

Fd call_starter(const stepd::Setup& setup, const HelperMessage& greeting, Duration timeout) {
    const auto port = parse_number<std::uint16_t>(view(setup.contact.port), 16).value_or(0);
    Fd starter = connect_to_srun(setup.srun_address.data(), port, timeout);
    send_to_starter(starter, std::string(view(setup.contact.helper_token)) + frame(encode(greeting)));
    return starter;
}

/// slurmstepd is waiting for the same news, and must get it in any case.
void refuse(const stepd::Setup& setup, const std::string& problem) try {
    call_starter(setup, Refusal{setup.node.data(), problem}, std::chrono::seconds(2));
} catch (const std::exception&) {
}

}  // namespace

StoppedTasks run_privileged_stage() {
    if (!close_from(stepd::helper_socket + 1)) throw_errno("cannot close slurmstepd's descriptors");
    check(chdir("/"), "chdir");
    set_signals_and_limits();
    face_the_oom_killer();
    stepd::Setup setup;
    const bool may_trace = become_the_steps_user(setup);

    StoppedTasks result{.step = setup.step,
                        .starter_token = setup.contact.starter_token,
                        .signal_on_failure = setup.contact.is_best_effort() ? SIGCONT : SIGKILL};
    Hello hello{.node = setup.node.data(), .step = setup.step};
    try {
        if (!may_trace) throw Error("{}", lacks_ptrace_capability);
        while (result.tasks.size() < setup.task_count) {
            receive_from_stepd(&hello.pids.emplace_back());
            seize_until_exec(result.tasks.emplace_back(hello.pids.back()), !setup.contact.is_best_effort());
        }
    } catch (const std::exception& error) {
        drop_all_capabilities();
        refuse(setup, error.what());
        throw;
    }
    drop_all_capabilities();
    arm_dead_mans_switch();
    const stepd::HelperStatus success;
    if (!stepd::send_all(stepd::helper_socket, &success)) throw Error("slurmstepd has gone");

    result.starter = call_starter(setup, hello, launch_timeout);
    const std::string heartbeat = frame(encode<HelperMessage>(Heartbeat{}));
    try {
        stop_all_at_exec(result.tasks, heartbeat_period, [&] { send_to_starter(result.starter, heartbeat); });
    } catch (...) {  // Nobody would continue those that are already stopped.
        for (const Process& task : result.tasks) task.signal(result.signal_on_failure);
        throw;
    }
    return result;
}

}  // namespace debugger_stop
