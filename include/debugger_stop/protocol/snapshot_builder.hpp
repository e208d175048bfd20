#pragma once

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

/// Merges the agents' answers into a Snapshot, in time that follows their total size.
class SnapshotBuilder {
public:
    /// `blank` describes the step.
    explicit SnapshotBuilder(Snapshot blank) : snapshot_(std::move(blank)) {}

    /// Throws, and adds none of the node's ranks, if the answer does not fit together or is about other
    /// ranks.
    void add(const Placement& asked, Answer answer);
    /// `lost` are the nodes that have not answered.
    Snapshot finish(Missing lost) &&;

private:
    void add(const RankSet& ranks, Listing listing);
    void add(const RankSet& ranks, Stacks stacks);
    void add(const RankSet& ranks, Activities activities);
    void add(const RankSet& ranks, Values values);
    void add(const RankSet& ranks, const RunOutcomes& outcomes);
    void add(const RankSet& ranks, const Cores& cores);

    Snapshot snapshot_;
    StackMerger stacks_;
    std::map<RunOutcome, RankUnion> run_outcomes_;
    RankUnion exited_;
    RankUnion moving_;
    std::optional<unsigned> fewest_samples_;
    std::vector<Gap> gaps_;
};

/// The frames of an answer that need names.
std::span<const Frame> frames_in(const Answer& answer);

}  // namespace debugger_stop
