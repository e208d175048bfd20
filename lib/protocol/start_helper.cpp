#include "debugger_stop/protocol/start_helper.hpp"

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {

Fd start_unprivileged_helper(StepId step, std::optional<pid_t> task) {
    auto [ours, its] = socket_pair();
    std::vector arguments{installed_beside_us("debugger-stop-helper"), std::to_string(step.job),
                          std::to_string(step.step)};
    if (task) arguments.push_back(std::to_string(*task));
    Child({.arguments = std::move(arguments),
           .environment = std::vector<std::string>(),
           .descriptors = {its.get(), Child::dev_null, Child::dev_null}})
        .abandon();
    return std::move(ours);
}

}  // namespace debugger_stop
