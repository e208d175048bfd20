#pragma once

#include <deque>
#include <memory>

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/inspect/values/scope.hpp"

namespace debugger_stop {

/// The frames of one thread that have variables, for as long as the thread is kept still.
class ThreadScopes {
public:
    /// Frames beyond these are left out.
    static constexpr std::size_t most_calls = 1000;

    ThreadScopes(ThreadStacks& threads, ThreadStack& stack, StackCollector& collector, Bindings& bindings);
    ThreadScopes(const ThreadScopes&) = delete;

    /// The native frames of the program's own, innermost first: not those of MPI, libc and other runtimes.
    const std::vector<const NativeFrame*>& own_frames() const { return own_frames_; }

    /// The innermost call in that frame that is the program's, as the thread has arrived there.
    SourceSpot spot_in(const NativeFrame& frame) const;

    /// Calls `use` with each of the program's own scopes from the innermost, until it returns true. Returns
    /// whether it has. Frames of Python's libraries and of C++'s headers are left out, unless
    /// `with_frameworks`.
    bool any(bool with_frameworks, const std::function<bool(const Scope&)>& use);

    /// For the variables that need no frame.
    const Scope& outermost() const { return *without_frame_; }

    /// For StackCollector::frames_of.
    std::vector<FrameVariable> variables_of(const StackCollector::FrameSource& source,
                                            WantedVariables wanted);

private:
    const Scope& scope_of(const NativeFrame& frame, SourceSpot spot) {
        return native_scopes_.emplace_back(frame, spot, bindings_);
    }
    const Scope& python_scope(std::size_t index) {
        return python_scopes_.emplace_back(*objects_, stack_.python, index);
    }

    ThreadStack& stack_;
    Bindings& bindings_;
    std::optional<ArrivalMark> mark_;
    std::vector<NativeFrame> frames_;
    std::vector<const NativeFrame*> own_frames_;
    NativeFrame no_frame_;
    std::optional<NativeScope> without_frame_;
    std::optional<PythonObjects> objects_;
    std::deque<NativeScope> native_scopes_;
    std::deque<PythonScope> python_scopes_;
};

/// The innermost calls of a thread, each linked to its caller.
std::vector<NativeFrame> native_frames(const Registers& registers, AddressSpace& space, MemoryCopy& memory,
                                       std::size_t most);

}  // namespace debugger_stop
