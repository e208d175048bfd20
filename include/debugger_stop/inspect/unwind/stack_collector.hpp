#pragma once

#include "debugger_stop/inspect/unwind/capture.hpp"

namespace debugger_stop {

struct NamingStyle {
    bool with_lines = true;
    /// Keeps what is otherwise folded away: libc's start-up, the insides of MPI calls, and deep recursion.
    bool full = false;
};

/// Turns backtraces into frames of a StackMerger, naming each distinct address once.
class StackNamer {
public:
    StackNamer(StackMerger& merger, NamingStyle style) : merger_(merger), style_(style) {}

    /// Outermost first.
    std::vector<std::uint32_t> frames_of(const ThreadStack& stack);

    /// Differs between two looks at a thread if it has made progress. Polling inside an MPI call is none. For
    /// the main thread, a change to the program's own variables counts, so that a loop that sleeps is seen to
    /// turn.
    std::size_t progress_mark(const ThreadStack& stack, bool is_main_thread);

    /// The function of a location, from the symbol table alone.
    const std::string& function_at(Location location);
    /// Empty unless that function is one of MPI's.
    const std::string& mpi_call_at(Location location);

private:
    /// Each part is filled on demand: symbols and lines are dear, and most frames are folded away.
    struct Description {
        std::optional<std::string> function;
        std::optional<std::string> mpi_call;
        std::vector<std::uint32_t> frames;
    };

    void append_frames(Location location, std::vector<std::uint32_t>& frames);
    std::uint32_t remark(const std::string& text) { return merger_.intern(Frame::remark(text)); }

    StackMerger& merger_;
    NamingStyle style_;
    std::map<Location, Description> descriptions_;
};

/// Leaves one turn of each cycle that repeats more than a few times, followed by an empty entry.
std::vector<std::optional<Location>> fold_recursion(std::span<const Location> calls);

}  // namespace debugger_stop
