#include "debugger_stop/tracer/thread_control.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

using Move = ThreadControl::Move;
using State = ThreadControl::State;
using Exec = ThreadControl::Circumstances::Exec;

const WaitStatus interrupted(W_STOPCODE(SIGTRAP) | PTRACE_EVENT_STOP << 16);
const WaitStatus at_system_call(W_STOPCODE(SIGTRAP | 0x80));
WaitStatus at_signal(int signal) { return WaitStatus(W_STOPCODE(signal)); }

TEST(ThreadControl, AThreadThatNothingHoldsIsResumedWithItsSignal) {
    ThreadControl thread;
    EXPECT_EQ(thread.did_stop(at_signal(SIGUSR1)), State::running);
    EXPECT_EQ(thread.next_move({}), Move::resume);
    EXPECT_EQ(thread.signal(), SIGUSR1);
    EXPECT_EQ(thread.state(), State::running);
}

TEST(ThreadControl, AThreadStaysUntilItsLastHoldIsRemoved) {
    ThreadControl thread;
    EXPECT_TRUE(thread.add_hold(Hold::look));
    thread.did_stop(interrupted);
    EXPECT_EQ(thread.next_move({}), Move::hold);
    EXPECT_FALSE(thread.add_hold(Hold::look));
    thread.remove_hold(Hold::look);
    EXPECT_EQ(thread.next_move({}), Move::none);
    thread.remove_hold(Hold::look);
    EXPECT_EQ(thread.next_move({}), Move::resume);
}

TEST(ThreadControl, ASignalWaitsOnlyForTheReportOfItsOwnFailure) {
    for (const auto& [hold, move] :
         {std::pair(Hold::look, Move::resume_and_interrupt), {Hold::failure, Move::hold}}) {
        ThreadControl thread;
        thread.did_stop(at_signal(SIGSEGV));
        EXPECT_FALSE(thread.add_hold(hold));
        EXPECT_EQ(thread.next_move({}), move);
    }
}

TEST(ThreadControl, NoThreadIsDetachedInASystemCallsStopOrWithOurTrapPending) {
    ThreadControl thread;
    EXPECT_TRUE(thread.request_detach(DetachMode::running));
    thread.did_stop(at_system_call);
    EXPECT_EQ(thread.next_move({}), Move::resume_and_interrupt);
    thread.did_stop(interrupted);
    EXPECT_EQ(thread.next_move({.has_trap_pending = [] { return true; }}), Move::resume_to_its_trap);
    thread.did_stop(interrupted);
    EXPECT_EQ(thread.next_move({.is_stepping = true}), Move::resume_to_its_trap);
    thread.did_stop(interrupted);
    EXPECT_EQ(thread.next_move({}), Move::detach);
}

TEST(ThreadControl, ASetuidProgramIsDetachedOnlyWhenItsSecondExecIsReady) {
    ThreadControl thread(State::running, DetachMode::running);
    thread.did_stop(at_system_call);
    EXPECT_EQ(thread.next_move({Exec::being_repeated}), Move::resume);
    thread.did_stop(at_system_call);
    EXPECT_EQ(thread.next_move({Exec::ready}), Move::detach);
}

TEST(ThreadControl, ANewThreadNeedsNoInterruptAndADetachIntoAStopIsNeverWeakened) {
    ThreadControl thread(State::newborn);
    EXPECT_FALSE(thread.request_detach(DetachMode::stopped));
    EXPECT_FALSE(thread.request_detach(DetachMode::running));
    EXPECT_EQ(thread.detach_mode(), DetachMode::stopped);
    EXPECT_EQ(thread.did_stop(interrupted), State::newborn);
}

}  // namespace

}  // namespace debugger_stop
