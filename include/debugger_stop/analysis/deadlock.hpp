// Who waits for whom, and whether for ever.
//
// A rank outside MPI can go on, and so can any that waits only for such ranks. The rest are stuck. That is
// worked out twice: once assuming the best of all that is not known, and once the worst. Ranks that are stuck
// both times get `deadlock`, and those that are stuck only the second time `unknown`.
#pragma once

#include <memory>

#include "debugger_stop/analysis/wait.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// The second snapshot, with every rank that has moved since the first as if it were outside MPI. The first
/// must have ended on all nodes before the second began: the ranks that stood still then did so at one and
/// the same time.
Snapshot confirmed(const Snapshot& first, Snapshot second);

enum class Verdict : std::uint8_t { none, unknown, deadlock };

constexpr std::string_view name_of(Verdict verdict) {
    return verdict == Verdict::none ? "none" : verdict == Verdict::unknown ? "unknown" : "deadlock";
}

struct Waiter : Wait {
    Verdict verdict = Verdict::none;
    /// Whether it is in a collective that ranks outside it hold up. Those are then the one set in
    /// `shared_peers`.
    bool awaits_latecomers = false;
    /// Sets of ranks that it waits for, and that many others may wait for too, such as a wildcard's senders.
    std::vector<const RankSet*> shared_peers;

    /// A message to it from a rank that it waits for, which it would have got but for the tag or the
    /// communicator. Only for a rank that may be stuck.
    struct NearMiss {
        Rank sender = 0;
        std::int32_t tag = 0;
        const Communicator* communicator = nullptr;  ///< Null if that is the right one.
    };
    std::optional<NearMiss> near_miss;

    /// Whether only its operations show that it waits for others, because its program has gone on from the
    /// call.
    bool waits_in_background() const {
        return activity->other_work && awaits_latecomers && !shared_peers.front()->empty();
    }

    /// The ranks that it waits for, without the shared sets that have more than `most_ranges` ranges.
    RankSet on(std::size_t most_ranges = SIZE_MAX) const;
};

/// It points into the Snapshot that it was made from.
struct Diagnosis {
    Verdict verdict = Verdict::none;
    std::vector<Waiter> waiters;  ///< In the order of their ranks.
    RankSet deadlocked;
    std::vector<std::vector<Rank>> cycles;
    /// Whether the deadlock is one only if the two looks were a second apart: a message may be on its way
    /// without a trace, or an operation about to finish by itself.
    bool rests_on_time = false;
    std::vector<const CollectiveMismatch*> mismatches;  ///< That deadlocked ranks wait in.
    std::vector<std::unique_ptr<const RankSet>> shared_sets;

    RankSet ranks_in_cycles() const;
};

Diagnosis diagnose(const Snapshot& snapshot);

}  // namespace debugger_stop
