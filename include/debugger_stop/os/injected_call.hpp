// InjectedCall has a thread make one system call of ours, and then go on from where it was.
//
// It needs no tracer once it is set up, so our death cannot harm the thread. A few instructions, which we
// write into the unused end of the process's vDSO, make the call and restore the registers from a frame on
// the thread's own stack. The thread's result register then holds the call's result, or 0 if that is an
// error, plus a number of our choice.
#pragma once

#include <string>

#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

class InjectedCall {
public:
    /// For a tracee in a ptrace-stop, which is to go on with these registers.
    InjectedCall(pid_t thread, const Registers& registers);

    /// Reserves a place on the stack for data that the call refers to.
    Address push(std::string_view bytes);

    /// A sixth argument of the call must be an int, and 0. `replaced` is the call whose registers are to be
    /// restored. Returns false, and leaves the thread as it was, if its memory cannot be written.
    bool start(const SystemCall& call, const SystemCall& replaced, Address added_to_result);

    /// An injected call that a thread is in.
    struct Progress {
        enum class Stage { before_call, at_result, restoring };

        Stage stage = Stage::before_call;
        SystemCall replaced;
        Address added_to_result = 0;
        Registers registers;  ///< As they will be when it is over, if the call does nothing more.

        /// Ends the injected call at once.
        void abandon(pid_t thread) const;
    };

    /// Takes the thread's present registers, of which those in a BlockedThread are enough.
    static std::optional<Progress> progress_of(pid_t thread, const Registers& registers);

private:
    pid_t thread_;
    Registers registers_;
    Address bottom_;
    std::string pushed_;  ///< What is to lie from `bottom_` upwards.
};

}  // namespace debugger_stop
