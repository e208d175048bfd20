#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// What a Runtime has found in one rank.
struct RankReading {
    QueueReading reading;
    std::string call;  ///< Empty outside the runtime's calls.
    Frame caller;
    std::string doubt;  ///< These four are as in RankActivity.
    std::uint64_t mark = 0;
    std::uint64_t futile_polls = 0;
    std::optional<std::uint64_t> other_work;
};

struct RankToRead {
    Rank rank = 0;
    AddressSpace& space;
    StackCollector& collector;
    Pool<Frame>& places;     ///< For the frames that its queues refer to.
    bool with_call = false;  ///< Else only the queues are wanted.
    bool is_stopped = false;
};

/// One build of a library through which ranks wait for each other, as loaded by any number of a node's ranks.
/// Each kind is one back end. Nothing else knows them by name.
class Runtime {
public:
    virtual ~Runtime() = default;

    /// The rank's pending operations, its progress counter and its call. What cannot be read is said in the
    /// result.
    virtual RankReading read(const RankToRead& rank) = 0;
};

// Two doubts that any runtime may have.
inline constexpr const char* has_other_threads_doubt = "another of its threads may yet call MPI";
inline constexpr const char* has_called_back_doubt = "MPI has called back into the program";

}  // namespace debugger_stop
