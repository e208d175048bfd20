#pragma once

#include <set>

#include "debugger_stop/inspect/threads/thread_wait.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {

/// Tells from one look to the next whether a process gets on.
///
/// Only its working threads count. The main thread is one, and so is a thread whose end or mutex a working
/// thread waits for. Where a working thread waits for something that any other may bring about, the others
/// count while they run or write. So a heartbeat beside a thread that is blocked in MPI or in a read does
/// not.
class ProgressMeter {
public:
    /// What is new since the last look, from the weakest evidence to the strongest.
    enum class Change : std::uint8_t {
        none,
        place,    ///< A thread is somewhere for the first time, which also happens to one that polls.
        state,    ///< It has stayed at a new place, or has new registers or variables at a known one.
        advance,  ///< It has completed an MPI call, started a collective, written something, or read much.
    };

    /// The thread that tells most about the process: the main one, or the one that this waits for.
    struct Lead {
        Position position;
        ThreadWait wait;
        std::string beyond;       ///< As in RankProfile::Pastime.
        bool loads_data = false;  ///< It is a DataLoader's worker, at work on a batch.
    };

    struct Look {
        Change change = Change::none;
        Lead lead;
        std::string obstacle;  ///< Why nothing can be told.
    };

    Look look(ThreadStacks& stacks, StackCollector& collector);

private:
    class Round;

    struct History {
        std::map<std::size_t, std::set<std::size_t>> states_by_place;
        std::size_t state_count = 0;
        std::optional<std::size_t> place_of_blocking_call;
        std::optional<std::size_t> new_place;  ///< Where it was at the last look, if for the first time.
        std::optional<Traffic> traffic;
        std::optional<std::uint64_t> times_run;
    };

    std::map<pid_t, History> threads_;
    std::set<std::size_t> data_digests_;
    std::optional<std::pair<std::uint64_t, std::uint64_t>>
        recorded_;                                      ///< Its progress, and its futile polls.
    std::optional<std::uint64_t> collectives_started_;  ///< In PyTorch's flight recorders.
    std::optional<std::chrono::steady_clock::time_point> last_futile_poll_;
};

}  // namespace debugger_stop
