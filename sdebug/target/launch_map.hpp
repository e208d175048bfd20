#pragma once

#include <map>

#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/target/target.hpp"

namespace debugger_stop {

/// Puts together what each node has seen of launches. It makes no system call.
class LaunchMap {
public:
    /// `step` is the one that the user may mean, with those related to it.
    explicit LaunchMap(const Target& step);

    /// Of all those steps.
    const std::vector<StepPart>& parts() const { return parts_; }

    /// Throws if the survey is about other steps, or does not add up.
    void add(const std::string& node, const LaunchSurvey& survey);

    /// The launches that are meant, or the steps in which --program has found a launcher itself. `lost` are
    /// the nodes that have not answered.
    std::vector<Target> targets(const Missing& lost) const;

    /// Empty, or a sentence on the launchers' children that have no number.
    std::string unnumbered() const;

private:
    struct Seen {
        Launch launch;
        std::map<std::size_t, std::vector<Placement>> placements;  ///< By the index of the part.
        RankUnion claimed_twice;
    };

    Target target_of(const std::string& key, const Seen& seen, const Missing& lost) const;

    const Target& step_;
    std::vector<StepPart> parts_;
    std::map<std::string, Seen> launches_;
    std::set<StepId> with_program_;
    bool a_rank_has_program_ = false;
    bool has_stopped_task_ = false;
    std::vector<std::string> unnumbered_;
};

}  // namespace debugger_stop
