#include "sdebug/watch/own_script.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <string>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

/// An interactive shell has only options.
bool has_operand(pid_t process) {
    const std::string command_line = command_line_of(process);
    const auto words = split(command_line, {"\0", 1});
    return words.size() > 1 && !words.back().starts_with('-');
}

/// Empty unless the descriptor is a pipe's.
std::string pipe_of(pid_t process, int descriptor) {
    const std::string target = read_link(fmt::format("/proc/{}/fd/{}", process, descriptor)).value_or("");
    return target.starts_with("pipe:") ? target : "";
}

bool is_sdebug(pid_t process) { return executable_of(process) == executable_of(getpid()); }

bool has_launcher(pid_t process) {
    if (is_sdebug(process)) return false;
    return runs_program(process, "srun") || launcher_run_by(process) ||
           std::ranges::any_of(children_of(process), has_launcher);
}

}  // namespace

std::optional<OwnScript> OwnScript::find() {
    OwnScript script;
    for (pid_t process = getpid(); process > 1; process = ProcessStatus::of(process).parent) {
        if (is_one_of(file_name(program_name(process)), "slurmstepd salloc"))
            return script.line_.size() > 1 && has_operand(script.line_.back()) ? std::optional(script)
                                                                               : std::nullopt;
        script.line_.push_back(process);
    }
    return std::nullopt;
}

OwnScript::Activity OwnScript::activity() const {
    Activity found;
    std::set<std::string> our_pipes;
    for (std::size_t level = 1; level < line_.size(); ++level) {
        bool is_later = false;
        for (const pid_t command : children_of(line_[level])) {  // Oldest first.
            is_later |= command == line_[level - 1];
            if (command == line_[level - 1] || is_sdebug(command) ||
                our_pipes.contains(pipe_of(command, STDIN_FILENO))) {
                our_pipes.insert({pipe_of(command, STDOUT_FILENO), pipe_of(command, STDERR_FILENO)});
                our_pipes.erase("");
            } else if (ProcessStatus::of(command).state != 'Z') {
                found.has_launcher |= has_launcher(command);
                (is_later ? found.has_later_command : found.has_earlier_command) = true;
            }
        }
    }
    // A script may end in `exec srun`.
    found.has_launcher |= runs_program(line_.back(), "srun") || launcher_run_by(line_.back());
    return found;
}

}  // namespace debugger_stop
