#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop {

struct Pipe {
    Pipe();

    Fd read_end;
    Fd write_end;
};

/// A program that we started. It inherits neither our descriptors nor our handling of signals.
class Child {
public:
    static constexpr int dev_null = -1;

    struct Options {
        std::vector<std::string> arguments;  ///< The first is looked up on PATH.
        std::optional<std::vector<std::string>> environment;
        std::vector<int> descriptors{dev_null, 1, 2};  ///< Ours, that become its 0, 1, 2 and so on.
        bool own_session = false;                      ///< Out of reach of the terminal's Ctrl-C.
        int signal_when_orphaned = 0;                  ///< It gets this if the starting thread ends first.
        std::vector<int> ignored_signals;
    };

    /// Throws if the program cannot be run.
    explicit Child(const Options& options);
    /// Takes charge of one that we have forked.
    explicit Child(pid_t forked) : process_(forked) {}
    Child(Child&&) = default;
    /// Kills it, unless it has been waited for or abandoned.
    ~Child();

    const Process& process() const { return process_; }
    WaitStatus wait();
    /// Leaves it to finish in its own time.
    void abandon() { owned_ = false; }

private:
    Process process_;
    bool owned_ = true;
};

struct Transcript {
    int status = 0;
    std::string output;  ///< Standard output and error together.
};

/// Throws only if the program cannot be run.
Transcript run_to_end(std::vector<std::string> arguments,
                      std::optional<std::vector<std::string>> environment = {});

}  // namespace debugger_stop
