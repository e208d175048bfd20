#pragma once

#include <optional>
#include <string>

#include "debugger_stop/duration.hpp"
#include "debugger_stop/rank_set.hpp"
#include "spank/starter_api.hpp"

namespace debugger_stop {

/// The options, parsed and checked.
struct Settings {
    bool stop = false;
    std::string stop_at;  ///< Empty for exec.
    std::string program;
    std::optional<RankSet> ranks;
    std::optional<Duration> timeout;
    std::optional<std::string> proctable;

    /// Throws an error that names the option or variable at fault.
    static Settings parse(const OptionValues& request);

    bool stops_all_at_exec() const { return stop && !ranks && stop_at.empty(); }

    /// Where ranks stop, for a sentence: "exec", "main", "the exec of app" or "main in app".
    std::string place() const;

    Settings stopping_at_exec() const {
        Settings settings = *this;
        settings.stop = true;
        settings.ranks.reset();
        return settings;
    }

    /// Throws if a chosen rank is beyond the step.
    RankSet ranks_to_stop(std::size_t rank_count) const;
};

}  // namespace debugger_stop
