#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/process_state.hpp"

namespace debugger_stop {

/// Why a process that has ended cannot be read. The reports tell such ranks from others by it.
inline constexpr const char* has_exited_reason = "it has exited";

/// A set of signals, as /proc and ptrace give it.
struct SignalMask {
    std::uint64_t bits = 0;
    bool has(int signal) const { return (bits >> (signal - 1) & 1) != 0; }
};

sigset_t signal_set(std::initializer_list<int> signals);

/// All but SIGCHLD. The kernel overrides this for a real fault.
void ignore_signals();

/// What /proc/PID/status says about a process or thread.
struct ProcessStatus {
    char state = 'Z';  ///< 'R', 'S', 'D', 'T' (group-stop), 't' (ptrace-stop) or 'Z'
    pid_t process = 0;
    pid_t parent = 0;
    pid_t tracer = 0;
    std::string users;                  ///< The real, effective, saved and file-system user ids.
    std::size_t library_kilobytes = 0;  ///< Of code. It changes when a library is loaded or unloaded.
    unsigned threads = 0;
    std::uint64_t peak_bytes = 0;  ///< The most memory that it has had resident.
    SignalMask pending;
    SignalMask blocked;
    SignalMask ignored;
    SignalMask caught;
    bool has_seccomp_filter = false;

    static std::optional<ProcessStatus> read(pid_t pid);
    /// One that has gone looks like a zombie with no parent or tracer.
    static ProcessStatus of(pid_t pid) { return read(pid).value_or(ProcessStatus{}); }
    ProcessState rank_state() const;
    /// By its own choice, or by default.
    bool ignores(int signal) const;
};

/// Empty if the process has gone.
std::vector<pid_t> threads_of(pid_t process);

/// How often the thread has got a processor. A kernel may not count that.
std::optional<std::uint64_t> times_run(pid_t thread);

/// The main thread, unless that has called pthread_exit. /proc then shows no memory for it.
pid_t living_thread_of(pid_t process);

/// Empty if the thread has the name that it got from its process.
std::string own_name_of_thread(pid_t process, pid_t thread);
/// What gettid() gives the thread itself, in its own pid namespace.
pid_t id_within_namespace(pid_t thread);
/// By read(), write() and their kin, but not by send() or recv(). Zeros if the kernel does not count them.
struct Traffic {
    std::uint64_t bytes_read = 0;
    std::uint64_t bytes_written = 0;

    static Traffic of(pid_t process, pid_t thread);
};

std::vector<pid_t> children_of(pid_t process);

/// Everything beneath a process: each child, oldest first, followed by what is beneath that.
std::vector<pid_t> descendants_of(pid_t process);
/// The process itself, and then those.
std::vector<pid_t> family_of(pid_t process);

/// The absolute path of a process's program. Empty if it is setuid or execute-only, or has gone.
std::string executable_of(pid_t process);
/// The same, or else the short name that the kernel shows to everyone.
std::string program_name(pid_t process);

/// Strings that each end in a null byte, as /proc has them. The environment is the one that the program
/// started with, unless it has written over that.
std::string command_line_of(pid_t process);
std::string environment_of(pid_t process);
std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name);

/// A path of the process's, as we can open it: it may have a mount namespace of its own.
std::string path_through(pid_t process, std::string_view path);

/// The same, with its symbolic links followed as the process would. The kernel resolves an absolute one
/// against our root.
std::string followed_path_through(pid_t process, std::string_view path);

/// Whether a process runs the program `name`, which is a file name or the end of a path. A script goes by its
/// own name as well as by its interpreter's.
bool runs_program(pid_t process, std::string_view name);

/// Whether a program is a shell, or something like env that only starts another.
bool is_wrapper(std::string_view executable);

/// Whether a program is Apptainer or Singularity, or the part of those that stays with a container.
bool is_container_starter(std::string_view executable);
/// Whether a process is what such a starter was asked to run, and not one of its own helpers.
bool is_containers_program(pid_t process);

/// kernel.yama.ptrace_scope, which is 0 without Yama; and what a higher one forbids, with the remedy.
int yama_scope();
std::string yama_obstacle();

inline constexpr std::string_view lacks_ptrace_capability =
    "slurmd lacks CAP_SYS_PTRACE; add it to the CapabilityBoundingSet of its service, or to its container";

/// A process, held by a pidfd, so that a reused pid is never mistaken for it.
class Process {
public:
    /// A process that has already gone is not an error: it is one that has exited.
    explicit Process(pid_t pid);

    pid_t pid() const { return pid_; }
    /// Becomes readable when the process exits. Negative if it had gone from the start.
    int pidfd() const { return pidfd_.get(); }

    bool has_exited() const { return exits_within({}); }
    bool exits_within(std::chrono::milliseconds limit) const;
    bool signal(int signal) const;
    /// Nothing if the process has gone, or /proc hides it.
    std::optional<ProcessStatus> status() const;
    ProcessState state() const;
    /// 0 if it has none.
    pid_t tracer() const { return status().value_or(ProcessStatus{}).tracer; }
    std::string executable() const { return executable_of(pid_); }

    /// Why we may not trace it, with the remedy. Empty if we may.
    std::string why_untraceable() const;
    /// The same for reading its memory, which a debugger that has it does not hinder.
    std::string why_unreadable() const;

    /// Waits for a SIGSTOP that is already pending to take effect. Gives up on a process that is stuck in
    /// the kernel, which can run no instruction of its own before it stops. Returns the status that follows.
    std::optional<ProcessStatus> await_stop() const;

    /// When its tracer detaches, a stopped process wakes up in the kernel to stop anew. Until it gets a
    /// processor it looks like any that runs, with no signal pending.
    ProcessState await_stop_after_detach() const;

private:
    pid_t pid_;
    Fd pidfd_;
};

}  // namespace debugger_stop
