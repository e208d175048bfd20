#include "stepd_helper/rank_phase.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

using enum RankEvent;

RankPhase after(RankPhase phase, std::initializer_list<RankEvent> events) {
    for (const RankEvent event : events) phase = next_phase(phase, event);
    return phase;
}

TEST(RankPhase, OnlyAContinueThatIsForCrashesLetsAKeptRankDie) {
    EXPECT_EQ(after(RankPhase::running, {crash_kept, continue_requested, debugger_gone, watch_released}),
              RankPhase::kept_at_crash);
    EXPECT_EQ(after(RankPhase::kept_at_crash, {crash_continue_requested}), RankPhase::continue_pending);
}

TEST(RankPhase, ARankIsContinuedWhetherItsDebuggerGoesBeforeOrAfterItHasStopped) {
    EXPECT_EQ(after(RankPhase::running, {debugger_wants_it, watch_stopped}), RankPhase::stopped);
    EXPECT_EQ(after(RankPhase::running, {debugger_wants_it, watch_stopped, debugger_gone}),
              RankPhase::continue_pending);
    EXPECT_EQ(after(RankPhase::running, {debugger_wants_it, user_stopped, debugger_gone, watch_stopped}),
              RankPhase::continue_pending);
}

TEST(RankPhase, ADebuggerThatHasGoneDoesNotUndoItsUsersStopOrALaterOne) {
    EXPECT_EQ(after(RankPhase::running, {user_stopped, debugger_gone}), RankPhase::stopped_by_user);
    EXPECT_EQ(after(RankPhase::running, {debugger_gone, watch_stopped}), RankPhase::stopped);
}

TEST(RankPhase, AContinueBeforeARankHasArrivedDoesNotUndoItsStop) {
    EXPECT_EQ(after(RankPhase::stopped, {runs, continue_requested, watch_stopped}), RankPhase::stopped);
}

TEST(RankPhase, NoSequenceOfEventsLeavesAStopThatNothingCanUndoOrRevivesARank) {
    auto random = seeded_random();
    for (int round = 0; round < 1000; ++round) {
        RankPhase phase = RankPhase::stopped;
        for (int step = 0; step < 8; ++step) {
            const auto event = static_cast<RankEvent>(random() % (static_cast<unsigned>(task_ended) + 1));
            const RankPhase before = std::exchange(phase, next_phase(phase, event));
            ASSERT_TRUE(before != RankPhase::exited || phase == RankPhase::exited);
            ASSERT_EQ(needs_sigcont(phase),
                      next_phase(phase, crash_continue_requested) == RankPhase::continue_pending);
            // Only the rank's running or ending, or a new hand-over, releases us from a stop.
            ASSERT_TRUE(!needs_sigcont(before) || needs_sigcont(phase) || event == runs ||
                        event == runs_unwatched || event == task_ended || event == debugger_wants_it);
        }
    }
}

}  // namespace

}  // namespace debugger_stop
