// Who waits for whom, and whether for ever.
//
// A rank outside MPI goes on, and so may any that waits only for such ranks. Whoever is left is stuck. That
// is worked out twice: with every doubt settled in the job's favour, and against it. The first gives
// `deadlock`, and the difference `unknown`.
#pragma once

#include <memory>

#include "debugger_stop/analysis/wait.hpp"

namespace debugger_stop {

/// One look at a step. A rank that is in none of these was not asked about.
struct Evidence {
    std::size_t rank_count = 0;
    std::vector<RankActivity> looks;  ///< In the order of their ranks.
    RankSet exited;
    RankSet unread;
};

/// The second look, with every rank that has moved since the first as if it were outside MPI. The first must
/// have ended on all nodes before the second began: the ranks that stood still then did so at one and the
/// same time.
Evidence confirmed(const Evidence& first, Evidence second);

enum class Verdict : std::uint8_t { none, unknown, deadlock };

constexpr std::string_view name_of(Verdict verdict) {
    return verdict == Verdict::none ? "none" : verdict == Verdict::unknown ? "unknown" : "deadlock";
}

struct Waiter : Wait {
    Verdict verdict = Verdict::none;
    /// For a collective: the ranks outside it that hold it up. Null if it is held up only from within.
    std::shared_ptr<const RankSet> latecomers;

    /// The ranks that it waits for.
    RankSet on() const;
};

/// It points into the Evidence that it was made from.
struct Diagnosis {
    Verdict verdict = Verdict::none;
    std::vector<Waiter> waiters;  ///< In the order of their ranks.
    RankSet deadlocked;
    std::vector<std::vector<Rank>> cycles;
};

Diagnosis diagnose(const Evidence& evidence);

}  // namespace debugger_stop
