#include "debugger_stop/os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/wait_until.hpp"

namespace debugger_stop {
namespace {

/// Of the line that starts with `label`. 0 if there is none.
std::uint64_t last_number_in(std::string_view text, std::string_view label) {
    for (const std::string_view line : split(text, "\n")) {
        if (line.starts_with(label))
            return parse_number<std::uint64_t>(split(line, " \t").back()).value_or(0);
    }
    return 0;
}

}  // namespace

/// The kernel's limit on a program's arguments and environment together.
constexpr std::size_t most_bytes_for_exec = 6 << 20;

sigset_t signal_set(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals) sigaddset(&set, signal);
    return set;
}

std::optional<ProcessStatus> ProcessStatus::read(pid_t pid) {
    const auto contents = read_file(fmt::format("/proc/{}/status", pid));
    if (!contents) return std::nullopt;

    // Fields are asked for in the file's order. The kernel escapes newlines in the name on the first line.
    std::string_view rest = *contents;
    const auto field = [&](std::string_view label) {
        rest.remove_prefix(std::min(rest.find(label), rest.size()));
        rest.remove_prefix(std::min(label.size(), rest.size()));
        return rest.substr(0, rest.find('\n'));
    };
    const auto number = [&](std::string_view label) { return parse_number<int>(field(label)).value_or(0); };
    const auto mask = [&](std::string_view label) {
        return parse_number<std::uint64_t>(field(label), 16).value_or(0);
    };

    const std::string_view state = field("\nState:\t");
    if (state.empty()) return std::nullopt;
    ProcessStatus status;
    status.state = state[0];
    status.process = number("\nTgid:\t");
    status.parent = number("\nPPid:\t");
    status.tracer = number("\nTracerPid:\t");
    status.users = field("\nUid:\t");
    const auto kilobytes = [&](std::string_view label) {
        return rest.contains(label) ? parse_number<std::size_t>(split(field(label), " ").at(0)).value_or(0)
                                    : 0;
    };
    status.peak_bytes = kilobytes("\nVmHWM:\t") * 1024;
    status.library_kilobytes = kilobytes("\nVmLib:\t");
    status.threads = number("\nThreads:\t");
    status.pending.bits = mask("\nSigPnd:\t");
    status.pending.bits |= mask("\nShdPnd:\t");
    status.blocked.bits = mask("\nSigBlk:\t");
    status.ignored.bits = mask("\nSigIgn:\t");
    status.caught.bits = mask("\nSigCgt:\t");
    status.has_seccomp_filter = number("\nSeccomp:\t") != 0;
    return status;
}

ProcessState ProcessStatus::rank_state() const {
    // A main thread that called pthread_exit is a zombie while the other threads run on.
    if ((state == 'Z' || state == 'X') && threads <= 1) return ProcessState::exited;
    if (tracer != 0 || state == 't') return ProcessState::traced;
    return state == 'T' || pending.has(SIGSTOP) ? ProcessState::stopped : ProcessState::running;
}

bool ProcessStatus::ignores(int signal) const {
    const bool is_ignored_by_default =
        signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
    return ignored.has(signal) || (is_ignored_by_default && !caught.has(signal));
}

std::vector<pid_t> threads_of(pid_t process) {
    return numbers_in_folder(fmt::format("/proc/{}/task", process));
}

void ignore_signals() {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, signal == SIGCHLD ? SIG_DFL : SIG_IGN);
}

std::optional<std::uint64_t> times_run(pid_t thread) {
    const std::string counts = read_file(fmt::format("/proc/{}/schedstat", thread)).value_or("");
    const auto runs = parse_number<std::uint64_t>(trim(counts.substr(counts.rfind(' ') + 1)));
    return runs != 0 ? runs : std::nullopt;
}

pid_t living_thread_of(pid_t process) {
    const auto threads = ProcessStatus::of(process).state == 'Z' ? threads_of(process) : std::vector<pid_t>();
    return threads.empty() ? process : threads.back();
}

std::string own_name_of_thread(pid_t process, pid_t thread) {
    const auto name_of = [](pid_t task) {
        return read_file(fmt::format("/proc/{}/comm", task)).value_or("");
    };
    const std::string name = thread != process ? name_of(thread) : "";
    return name.empty() || name == name_of(process) ? "" : std::string(trim(name));
}

pid_t id_within_namespace(pid_t thread) {
    return static_cast<pid_t>(
        last_number_in(read_file(fmt::format("/proc/{}/status", thread)).value_or(""), "NSpid:"));
}

Traffic Traffic::of(pid_t process, pid_t thread) {
    const std::string text = read_file(fmt::format("/proc/{}/task/{}/io", process, thread)).value_or("");
    return {last_number_in(text, "rchar:"), last_number_in(text, "wchar:")};
}

std::vector<pid_t> children_of(pid_t process) {
    std::vector<pid_t> children;
    for (const pid_t thread : threads_of(process)) {
        const std::string list =
            read_file(fmt::format("/proc/{}/task/{}/children", process, thread)).value_or("");
        for (const std::string_view word : split(list, " "))
            children.push_back(parse_number<pid_t>(word).value());
    }
    return children;
}

std::vector<pid_t> descendants_of(pid_t process) {
    std::vector<pid_t> descendants;
    for (const pid_t child : children_of(process)) {
        descendants.push_back(child);
        std::ranges::copy(descendants_of(child), std::back_inserter(descendants));
    }
    return descendants;
}

std::vector<pid_t> family_of(pid_t process) {
    std::vector<pid_t> family = descendants_of(process);
    family.insert(family.begin(), process);
    return family;
}

std::string executable_of(pid_t process) {
    const auto of = [](pid_t thread) { return read_link(fmt::format("/proc/{}/exe", thread)); };
    const auto path = of(process);
    return (path || errno != ENOENT ? path : of(living_thread_of(process))).value_or("");
}

std::string program_name(pid_t process) {
    const std::string path = executable_of(process);
    return !path.empty() ? path
                         : std::string(trim(read_file(fmt::format("/proc/{}/comm", process)).value_or("")));
}

std::string command_line_of(pid_t process) {
    return read_file(fmt::format("/proc/{}/cmdline", process), most_bytes_for_exec).value_or("");
}

std::string environment_of(pid_t process) {
    return read_file(fmt::format("/proc/{}/environ", living_thread_of(process)), most_bytes_for_exec)
        .value_or("");
}

std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name) {
    for (const std::string_view entry : split(environment, {"\0", 1})) {
        if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
            return entry.substr(name.size() + 1);
    }
    return std::nullopt;
}

std::string path_through(pid_t process, std::string_view path) {
    return fmt::format("/proc/{}/{}{}", process, path.starts_with('/') ? "root" : "cwd/", path);
}

std::string followed_path_through(pid_t process, std::string_view path) {
    if (!path.starts_with('/')) return path_through(process, path);
    std::string done;
    std::string rest(path);
    for (int links = 0; !rest.empty() && links < MAXSYMLINKS;) {
        const std::string part = rest.substr(0, rest.find('/'));
        rest.erase(0, part.size() + 1);
        if (part == "..") done.resize(std::min(done.rfind('/'), done.size()));
        if (part.empty() || part == "." || part == "..") continue;
        const auto target = read_link(path_through(process, fmt::format("{}/{}", done, part)));
        if (!target) {
            done += '/' + part;
            continue;
        }
        ++links;
        if (target->starts_with('/')) done.clear();
        rest.insert(0, *target + '/');
    }
    return path_through(process, fmt::format("{}{}{}", done, done.empty() || !rest.empty() ? "/" : "", rest));
}

bool runs_program(pid_t process, std::string_view name) {
    while (name.starts_with("./") || name.starts_with("../")) name.remove_prefix(name.find('/') + 1);
    const auto is_named = [&](std::string_view path) {
        return path == name || (path.ends_with(name) && path[path.size() - name.size() - 1] == '/');
    };
    if (is_named(executable_of(process))) return true;

    // comm is the name that was executed, before links and "#!" were followed, but is cut at 15 bytes.
    const std::string comm = read_file(fmt::format("/proc/{}/comm", process)).value_or("");
    if (trim(comm) != file_name(name).substr(0, 15)) return false;
    const std::string command_line = command_line_of(process);
    return trim(comm) == name || std::ranges::any_of(split(command_line, {"\0", 1}), is_named);
}

bool is_container_starter(std::string_view executable) {
    return is_one_of(file_name(executable), "apptainer singularity starter-suid") ||
           executable.ends_with("/apptainer/bin/starter") || executable.ends_with("/singularity/bin/starter");
}

bool is_containers_program(pid_t process) {
    const std::string parent = program_name(ProcessStatus::of(process).parent);
    if (!is_container_starter(parent) || !file_name(parent).starts_with("starter") ||
        is_container_starter(program_name(process)))
        return false;
    // The commands in an image's own start-up scripts run without these.
    const std::string environment = environment_of(process);
    return variable_in(environment, "APPTAINER_COMMAND") || variable_in(environment, "SINGULARITY_COMMAND");
}

bool is_wrapper(std::string_view executable) {
    return is_container_starter(executable) ||
           is_one_of(
               file_name(executable),
               "sh bash dash zsh ksh csh tcsh env time timeout nice nohup stdbuf numactl taskset bwrap");
}

Process::Process(pid_t pid) : pid_(pid), pidfd_(open_pidfd(pid)) {
    if (!pidfd_ && errno != ESRCH) throw_errno("cannot open a pidfd for process {}", pid);
}

bool Process::exits_within(std::chrono::milliseconds limit) const {
    pollfd exit{pidfd_.get(), POLLIN, 0};
    return !pidfd_ || poll(&exit, 1, static_cast<int>(limit.count())) > 0;
}

bool Process::signal(int signal) const { return signal_pidfd(pidfd_.get(), signal); }

std::optional<ProcessStatus> Process::status() const {
    auto status = ProcessStatus::read(pid_);
    if (status && status->state == 'Z') status = ProcessStatus::read(living_thread_of(pid_));
    return has_exited() ? std::nullopt : status;  // Checked afterwards, in case the pid was reused.
}

ProcessState Process::state() const {
    if (const auto known = status()) return known->rank_state();
    return has_exited() ? ProcessState::exited : ProcessState::running;
}

std::string Process::why_untraceable() const {
    return tracer() != 0 ? "another debugger has it" : why_unreadable();
}

std::string Process::why_unreadable() const {
    if (MemoryFile(pid_) || MemoryFile(living_thread_of(pid_))) return "";
    if (has_exited()) return has_exited_reason;
    if (executable().empty())
        return "it is setuid, execute-only or not dumpable, so only root may look into it";
    return yama_scope() > 0 ? yama_obstacle() : "the kernel refuses access to it";
}

int yama_scope() {
    return parse_number<int>(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0"))).value_or(0);
}

std::string yama_obstacle() {
    if (const int scope = yama_scope(); scope > 1)
        return fmt::format(
            "kernel.yama.ptrace_scope is {}, which forbids debugging; ask for it to be set to 1", scope);
    return "kernel.yama.ptrace_scope is 1, which allows only ranks that were started for it; put sdebug run "
           "before the program, or with the plugin add a --debugger option (--debugger-crash for what a rank "
           "starts), or ask for attach=all-steps in plugstack.conf";
}

ProcessState Process::await_stop_after_detach() const {
    using namespace std::chrono_literals;
    // No second look: between taking its SIGSTOP and stopping, it seems to run again.
    ProcessState seen = ProcessState::running;
    wait_until(2s, [&] { return (seen = state()) != ProcessState::running; });
    return seen;
}

std::optional<ProcessStatus> Process::await_stop() const {
    using namespace std::chrono_literals;
    std::optional<ProcessStatus> known;
    const auto has_stopped = [&] { return !known || known->state == 'T' || known->state == 't'; };
    wait_until(1s, [&] {
        known = status();
        return has_stopped() || !known->pending.has(SIGSTOP);
    });
    // /proc reads the state before the signals, so the process may have stopped between the two.
    return has_stopped() ? known : status();
}

}  // namespace debugger_stop
