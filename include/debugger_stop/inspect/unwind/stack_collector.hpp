#pragma once

#include <functional>
#include <map>
#include <span>
#include <variant>

#include "debugger_stop/inspect/unwind/capture.hpp"
#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// The stacks of all threads of one process.
struct ProcessStacks {
    /// Each thread's frames, outermost first. Empty if no thread could be read.
    std::map<pid_t, std::vector<std::uint32_t>> threads;
    std::string obstacle;  ///< Why that is.

    std::chrono::microseconds longest_pause{};
};

/// Takes the stacks of processes, for sdebug, for crash reports and for the search for hangs.
///
/// It reads no debug information: its frames are addresses in files, which a CodeNamer names later. Only the
/// frames that it folds by their function, such as MPI's calls, have their names already.
class StackCollector {
public:
    enum class Detail {

        folded,    ///< Without libc's start-up, the insides of MPI calls and of Python, and deep recursion.
        with_mpi,  ///< The same, but with the insides of MPI calls.
        full,
    };

    /// `with_lines` is for Python's frames, which need no naming.
    explicit StackCollector(Detail detail = Detail::folded, bool with_lines = true)
        : detail_(detail), with_lines_(with_lines) {}

    /// Takes a thread's frames from `frames_of_thread`, if that is given.
    ProcessStacks collect(ThreadStacks& captured,
                          const std::function<std::vector<std::uint32_t>(pid_t)>& frames_of_thread = {});

    /// A native call, or the number of a Python frame.
    using FrameSource = std::variant<Backtrace::Call, std::size_t>;
    using VariablesOf = std::function<std::vector<FrameVariable>(const FrameSource&)>;

    /// Outermost first, as numbers of merger()'s.
    std::vector<std::uint32_t> frames_of(const ThreadStack& stack, const VariablesOf& variables_of = {});
    Detail detail() const { return detail_; }
    StackMerger& merger() { return merger_; }

    /// From the symbol table alone. Empty if that lacks it.
    const std::string& function_at(Location location);
    const std::string& function_of(std::uint32_t frame) { return function_at(locations_[frame]); }
    /// Empty unless that function is one of MPI's.
    const std::string& mpi_call_at(Location location);

private:
    /// Each part is filled on demand, because symbols are slow to read and few frames need them.
    struct Description {
        std::optional<std::string> function;
        std::optional<std::string> mpi_call;
        std::optional<std::uint32_t> frame;
    };

    std::vector<Backtrace::Call> native_calls_of(const ThreadStack& stack);
    /// Frames, and by their places what they stand for. Remarks stand for nothing.
    struct Frames {
        std::vector<std::uint32_t> numbers;
        std::vector<std::optional<FrameSource>> sources;

        void add(std::uint32_t number, std::optional<FrameSource> source = {}) {
            numbers.push_back(number);
            sources.push_back(source);
        }
    };

    Frames with_python_frames(std::span<const Backtrace::Call> calls, const PythonStack& python);
    std::uint32_t with_variables(std::uint32_t number, std::vector<FrameVariable> variables);
    bool is_start_up(Location location);
    std::uint32_t frame_at(Location location);
    std::uint32_t remark(const std::string& text) { return merger_.intern(Frame::remark(text)); }

    Detail detail_;
    bool with_lines_;
    StackMerger merger_;
    std::map<Location, Description> descriptions_;
    std::map<std::uint32_t, Location> locations_;
};

/// A frame that is yet to be named.
Frame unnamed_frame(Location location);

/// The places of the frames to show: one turn of each cycle that repeats more than a few times, followed by
/// an empty entry.
std::vector<std::optional<std::size_t>> fold_recursion(std::span<const std::uint32_t> frames);

}  // namespace debugger_stop
