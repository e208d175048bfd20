#include "debugger_stop/os/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"

namespace debugger_stop {
namespace {

std::vector<char*> as_c_array(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

/// Between fork and exec in a program with threads, so nothing here may allocate.
bool prepare_child(const Child::Options& options, std::vector<int>& descriptors, int kept) {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    for (const int signal : options.ignored_signals) std::signal(signal, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (options.own_session) setsid();
    prctl(PR_SET_PDEATHSIG, options.signal_when_orphaned);

    // First out of the way, so that putting one in its place cannot close another.
    const int count = static_cast<int>(descriptors.size());
    for (int& fd : descriptors)
        fd = fcntl(fd == Child::dev_null ? open("/dev/null", O_RDWR) : fd, F_DUPFD, count);
    for (int target = 0; target < count; ++target) dup2(descriptors[target], target);
    return close_from(count, kept);
}

/// posix_spawn cannot ask for a signal at the parent's death.
pid_t spawn(const Child::Options& options) {
    const std::vector<char*> arguments = as_c_array(options.arguments);
    const std::vector<char*> environment =
        options.environment ? as_c_array(*options.environment) : std::vector<char*>();
    std::vector<int> descriptors = options.descriptors;
    Pipe failure;

    const pid_t pid = check(fork(), "cannot start {}", in_quotes(options.arguments.at(0)));
    if (pid == 0) {
        const int report =
            fcntl(failure.write_end.get(), F_DUPFD_CLOEXEC, static_cast<int>(descriptors.size()));
        if (prepare_child(options, descriptors, report))
            execvpe(arguments[0], arguments.data(), options.environment ? environment.data() : environ);
        _exit(write(report, &errno, sizeof errno) > 0 ? 127 : 126);
    }
    failure.write_end = {};
    if (int cause = 0; read(failure.read_end.get(), &cause, sizeof cause) > 0) {
        waitpid(pid, nullptr, 0);
        errno = cause;
        throw_errno("cannot run {}", in_quotes(options.arguments[0]));
    }
    return pid;
}

}  // namespace

Pipe::Pipe() {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot open a pipe");
    read_end = Fd(ends[0]);
    write_end = Fd(ends[1]);
}

Child::Child(const Options& options) : process_(spawn(options)) {}

Child::~Child() {
    if (owned_ && process_.signal(SIGKILL)) waitpid(process_.pid(), nullptr, 0);
}

Transcript run_to_end(std::vector<std::string> arguments,
                      std::optional<std::vector<std::string>> environment) {
    Pipe output;
    const int both = output.write_end.get();
    Child child({.arguments = std::move(arguments),
                 .environment = std::move(environment),
                 .descriptors = {Child::dev_null, both, both},
                 .signal_when_orphaned = SIGKILL});
    output.write_end = {};
    std::string text = read_to_end(output.read_end.get()).value_or("");
    return {child.wait().shell_status(), std::move(text)};
}

WaitStatus Child::wait() {
    int status = 0;
    check(TEMP_FAILURE_RETRY(waitpid(process_.pid(), &status, 0)), "waitpid");
    owned_ = false;
    return WaitStatus(status);
}

}  // namespace debugger_stop
