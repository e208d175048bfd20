#pragma once

#include <sys/ptrace.h>
#include <sys/wait.h>

namespace debugger_stop {

/// What waitpid says about a child, or about a tracee that was attached with PTRACE_SEIZE.
class WaitStatus {
public:
    enum class Kind {
        ended,        ///< It exited or was killed.
        signal_stop,  ///< A signal is about to be delivered; the tracer must pass it on or it is lost.
        group_stop,   ///< A stopping signal has taken effect.
        event_stop,   ///< A PTRACE_EVENT_*, which includes the answer to PTRACE_INTERRUPT.
        call_stop,    ///< The entry to or exit from a system call, with PTRACE_O_TRACESYSGOOD.
    };

    explicit WaitStatus(int raw) : raw_(raw) {}
    /// From what waitid gives.
    explicit WaitStatus(const siginfo_t& news)
        : raw_(news.si_code == CLD_EXITED                                 ? W_EXITCODE(news.si_status, 0)
               : news.si_code == CLD_KILLED || news.si_code == CLD_DUMPED ? news.si_status
                                                                          : W_STOPCODE(news.si_status)) {}

    bool operator==(const WaitStatus&) const = default;

    Kind kind() const {
        if (!WIFSTOPPED(raw_)) return Kind::ended;
        if (event() == 0) return stop_signal() == (SIGTRAP | 0x80) ? Kind::call_stop : Kind::signal_stop;
        return event() == PTRACE_EVENT_STOP && stop_signal() != SIGTRAP ? Kind::group_stop : Kind::event_stop;
    }
    int event() const { return raw_ >> 16; }
    int stop_signal() const { return WSTOPSIG(raw_); }
    /// The signal that a tracer must deliver when it resumes the tracee, or 0.
    int signal_to_pass() const { return kind() == Kind::signal_stop ? stop_signal() : 0; }
    /// The signal that killed the process, or 0.
    int fatal_signal() const { return WIFSIGNALED(raw_) ? WTERMSIG(raw_) : 0; }
    /// The status as a shell gives it: the exit code, or 128 plus the fatal signal.
    int shell_status() const { return WIFSIGNALED(raw_) ? 128 + WTERMSIG(raw_) : WEXITSTATUS(raw_); }

private:
    int raw_;
};

}  // namespace debugger_stop
