#pragma once

#include "debugger_stop/inspect/progress/progress_meter.hpp"
#include "debugger_stop/model/profile.hpp"

namespace debugger_stop {

/// Sums up a series of looks at one rank.
class Profiler {
public:
    void add(const ProgressMeter::Look& look, StackCollector& collector);

    bool has_moved() const;
    /// All but the rank and its state.
    RankProfile result(Pool<Frame>& places) const;

private:
    using Change = ProgressMeter::Change;

    using Detail = std::tuple<std::string, std::string, Frame>;  ///< As in a Pastime.
    struct Tally {
        std::uint32_t samples = 0;
        std::map<Detail, std::uint32_t> details;

        void add(const Detail& detail);
    };
    using Tallies = std::map<std::string, Tally>;

    static RankProfile::Pastime commonest(const Tallies& tallies, Pool<Frame>& places);
    RankProfile::Motion motion() const;

    std::vector<Change> changes_;
    Tallies by_call_;
    Tallies by_function_;
    std::string obstacle_;
};

}  // namespace debugger_stop
