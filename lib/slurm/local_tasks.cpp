// slurmstepd's protocol is not public. These two exchanges are the same in every release from 22.05 to 26.05.

#include "debugger_stop/slurm/local_tasks.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/os/wait_until.hpp"

namespace debugger_stop::slurm {
namespace {

/// slurmstepd accepts any version from its oldest on.
constexpr int our_protocol_version = 0xffff;
constexpr int request_task_info = 14;
constexpr int request_list_pids = 15;
constexpr std::uint32_t most_tasks = 1 << 16;

struct [[gnu::packed]] TaskInfo {
    std::uint32_t number_on_node;
    std::uint32_t number_in_step;
    pid_t pid;
    std::uint8_t has_exited;
    int exit_status;
};

/// Its socket is SPOOL/NODE_JOB.STEP, with .COMPONENT after it in a heterogeneous step.
Fd connect_to_slurmstepd(const std::string& node, StepId step) {
    const std::string name = fmt::format("{}_{}.{}.", node, step.job, step.step);
    bool sees_any = false;
    for (const std::string& path : local_socket_names()) {
        sees_any |= file_name(path).starts_with(node + "_");
        if (!file_name(path + ".").starts_with(name)) continue;
        Fd socket = connect_locally(path);
        if (!socket && errno != ENOENT && errno != ECONNREFUSED)
            throw_errno("cannot connect to {}", printable(path));
        // Any user can make a socket of that name elsewhere.
        if (const auto user = peer_user(socket); user == uid_t{0} || user == geteuid()) return socket;
    }
    if (!sees_any)
        throw Error("no socket of slurmstepd's can be seen, not even that of the agent's own step");
    return {};
}

template <typename Value>
bool receive(const Fd& socket, Value* values, std::size_t count = 1) {
    const std::size_t size = sizeof(Value) * count;
    return size == 0 || recv(socket.get(), values, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

/// Empty if the step is not on this node.
template <typename Item>
std::vector<Item> ask_for_list(const std::string& node, StepId step, int request) {
    const Fd socket = connect_to_slurmstepd(node, step);
    if (!socket) return {};
    fcntl(socket.get(), F_SETFL, 0);

    // It hangs up if the step ends here meanwhile, and then its socket goes too.
    const auto hung_up = [&] {
        if (!wait_until(std::chrono::seconds(1), [&] { return !connect_to_slurmstepd(node, step); }))
            throw Error("slurmstepd does not list its tasks");
        return std::vector<Item>();
    };
    int its_protocol_version = 0;
    std::uint32_t count = 0;
    if (!write_all(socket.get(), bytes_of(our_protocol_version)) || !receive(socket, &its_protocol_version) ||
        !write_all(socket.get(), bytes_of(request)) || !receive(socket, &count))
        return hung_up();
    std::vector<Item> items(std::min(count, most_tasks));
    return receive(socket, items.data(), items.size()) ? items : hung_up();
}

}  // namespace

std::vector<pid_t> local_processes(const std::string& node, StepId step) {
    return ask_for_list<pid_t>(node, step, request_list_pids);
}

std::vector<LocalTask> local_tasks(const std::string& node, StepId step) {
    const auto infos = ask_for_list<TaskInfo>(node, step, request_task_info);
    std::vector<LocalTask> tasks;
    for (std::uint32_t i = 0; i < infos.size(); ++i) {
        if (infos[i].number_on_node != i || infos[i].has_exited > 1)
            throw Error(
                "slurmstepd lists its tasks in a form that this release of debugger-stop does not know");
        if (infos[i].has_exited == 0) tasks.push_back({Task{infos[i].number_in_step}, infos[i].pid});
    }
    return tasks;
}

}  // namespace debugger_stop::slurm
