#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop::testing {

using namespace std::chrono_literals;

/// How long anything may take before a test gives up on it. Never a measure of speed.
inline constexpr Duration patience = 120s;

struct Outcome {
    int status = -1;
    std::string out;
    std::string err;

    friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
        return stream << "status " << outcome.status << "\n-- out\n"
                      << outcome.out << "-- err\n"
                      << outcome.err;
    }
};

/// A program that runs in the sandbox, with its input and output in our hands. Waits throw at their deadline.
class Command {
public:
    explicit Command(const std::vector<std::string>& arguments, const std::string& user = "user1");
    Command(Command&& other) noexcept = default;
    ~Command();

    pid_t pid() const { return process_->pid(); }
    void signal(int signal) const { process_->signal(signal); }
    bool is_running() const { return !process_->has_exited(); }

    void type(std::string_view text) const;
    void close_input() { input_ = {}; }

    /// Each waits for `text` to appear after what was last awaited, and returns all up to its end.
    std::string await_out(std::string_view text, Duration limit = patience);
    std::string await_err(std::string_view text, Duration limit = patience);
    /// All that has been printed until now.
    const Outcome& so_far();
    Outcome finish(Duration limit = patience);

private:
    std::string await(const std::string& stream, std::size_t& seen, std::string_view text, Duration limit);
    /// Returns false once the deadline has passed or both streams are closed.
    bool pump(std::chrono::steady_clock::time_point deadline);

    std::optional<Process> process_;
    Fd input_;
    Fd out_;
    Fd err_;
    Outcome outcome_;
    std::size_t out_seen_ = 0;
    std::size_t err_seen_ = 0;
};

/// bash becomes the script's last command, so a Command's pid is that program's.
inline Command start(const std::string& script, const std::string& user = "user1") {
    return Command({"bash", "-c", script}, user);
}

inline Outcome run(const std::string& script, const std::string& user = "user1") {
    return start(script, user).finish();
}

/// The trimmed output of a script that must succeed.
std::string output_of(const std::string& script, const std::string& user = "user1");

/// Runs a script as root on a node, and returns its trimmed output.
std::string on_node(const std::string& node, const std::string& script);

}  // namespace debugger_stop::testing
