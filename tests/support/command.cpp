#include "tests/support/command.hpp"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop::testing {
namespace {

using Clock = std::chrono::steady_clock;

/// What the sandbox's as-user does, without a script's start-up time to blur the benchmarks.
void log_in(const std::string& user) {
    const passwd* account = getpwnam(user.c_str());
    const std::string profile = read_file("/opt/sandbox/etc/profile").value();
    if (account->pw_uid == 0) return;
    clearenv();
    for (const std::string_view line : split(profile, "\n")) {
        if (!line.starts_with('#')) putenv(strndup(line.data(), line.size()));
    }
    setenv("HOME", account->pw_dir, 1);
    setenv("USER", account->pw_name, 1);
    check(initgroups(account->pw_name, account->pw_gid), "initgroups");
    check(setgid(account->pw_gid), "setgid");
    check(setuid(account->pw_uid), "setuid");
    check(chdir(account->pw_dir), "chdir");
}

std::string trimmed_output(Command command) {
    const Outcome outcome = command.finish();
    if (outcome.status != 0)
        throw Error("a command failed with {}: {}{}", outcome.status, outcome.out, outcome.err);
    return std::string(trim(outcome.out));
}

}  // namespace

Command::Command(const std::vector<std::string>& arguments, const std::string& user) {
    std::signal(SIGPIPE, SIG_IGN);
    Pipe in;
    Pipe out;
    Pipe err;
    for (const Pipe* pipe : {&in, &out, &err}) fcntl(pipe->read_end.get(), F_SETPIPE_SZ, 1 << 20);
    const pid_t pid = check(fork(), "fork");
    if (pid == 0) {
        setsid();
        for (const int signal : {SIGPIPE, SIGINT, SIGQUIT}) std::signal(signal, SIG_DFL);
        dup2(in.read_end.get(), STDIN_FILENO);
        dup2(out.write_end.get(), STDOUT_FILENO);
        dup2(err.write_end.get(), STDERR_FILENO);
        log_in(user);
        std::vector<char*> words;
        words.reserve(arguments.size() + 1);
        for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
        words.push_back(nullptr);
        execvp(words[0], words.data());
        _exit(127);
    }
    process_.emplace(pid);
    input_ = std::move(in.write_end);
    out_ = std::move(out.read_end);
    err_ = std::move(err.read_end);
}

Command::~Command() {
    // When srun is killed, slurmstepd tries to reach it for over a second. slurmd's order to terminate can
    // then arrive just as slurmstepd ends, on which Slurm 22.05 deadlocks and drains the node.
    if (!process_->signal(SIGTERM)) return;
    if (!process_->exits_within(5s)) process_->signal(SIGKILL);
    waitpid(process_->pid(), nullptr, 0);
}

void Command::type(std::string_view text) const {
    if (!write_all(input_.get(), text)) throw_errno("the command takes no input");
}

bool Command::pump(Clock::time_point deadline) {
    if (!out_ && !err_) return false;
    std::array<pollfd, 2> streams{{{out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}}};
    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now()).count();
    if (poll(streams.data(), streams.size(), static_cast<int>(std::max<long>(left, 0))) <= 0) return false;
    const auto take = [](Fd& stream, std::string& text) {
        std::array<char, 65536> buffer;
        const ssize_t size = read(stream.get(), buffer.data(), buffer.size());
        if (size > 0) text.append(buffer.data(), size);
        if (size <= 0) stream = {};
    };
    if (streams[0].revents != 0) take(out_, outcome_.out);
    if (streams[1].revents != 0) take(err_, outcome_.err);
    return true;
}

std::string Command::await(const std::string& stream, std::size_t& seen, std::string_view text,
                           Duration limit) {
    const auto deadline = Clock::now() + limit;
    std::size_t found = 0;
    while ((found = stream.find(text, seen)) == std::string::npos) {
        if (!pump(deadline))
            throw Error("never saw '{}' in:\n-- out\n{}-- err\n{}", text, outcome_.out, outcome_.err);
    }
    const std::size_t from = std::exchange(seen, found + text.size());
    return stream.substr(from, seen - from);
}

std::string Command::await_out(std::string_view text, Duration limit) {
    return await(outcome_.out, out_seen_, text, limit);
}

std::string Command::await_err(std::string_view text, Duration limit) {
    return await(outcome_.err, err_seen_, text, limit);
}

const Outcome& Command::so_far() {
    while (pump(Clock::now())) {
    }
    return outcome_;
}

Outcome Command::finish(Duration limit) {
    close_input();
    const auto deadline = Clock::now() + limit;
    while (pump(deadline)) {
    }
    if (out_ || err_)
        throw Error("the command did not end:\n-- out\n{}-- err\n{}", outcome_.out, outcome_.err);
    int status = 0;
    check(waitpid(pid(), &status, 0), "waitpid");
    outcome_.status = WaitStatus(status).shell_status();
    return outcome_;
}

std::string output_of(const std::string& script, const std::string& user) {
    return trimmed_output(start(script, user));
}

std::string on_node(const std::string& node, const std::string& script) {
    return trimmed_output(Command({"on-node", node, "bash", "-c", script}, "root"));
}

}  // namespace debugger_stop::testing
