#pragma once

#include <optional>
#include <string>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/starter_api.hpp"

namespace debugger_stop {

/// --debugger-on-hang
struct OnHang {
    enum class Action : std::uint8_t { report, stop, cancel, requeue };

    Action action = Action::report;
    bool also_if_blocked = false;

    static OnHang parse(std::string_view text);
};

/// The options, parsed and checked.
struct Settings {
    bool stop = false;
    BreakpointSpec stop_at;  ///< Empty for exec.
    std::string program;
    std::optional<RankSet> ranks;
    std::optional<Duration> timeout;
    std::optional<std::string> proctable;
    bool has_components = false;  ///< The command line has a ":". Known only before the launch.
    bool reports_crashes = false;
    bool keeps_crashed = false;
    std::optional<Duration> hang;
    bool records_mpi = false;
    std::optional<std::string> report_folder;  ///< With its patterns.
    std::optional<std::string> cores;          ///< As CoreChoice::parse takes it.
    OnHang on_hang;
    bool stop_is_for_tool = false;   ///< The user has not asked for it. Launchers stop too.
    bool timeout_was_given = false;  ///< By the user or the site, perhaps as "none".

    /// Throws an error that names the option or variable at fault.
    static Settings parse(const OptionValues& request);

    /// Nothing was asked for that the step should rather fail than run without.
    bool is_best_effort() const { return !stop; }
    bool may_stop_ranks() const { return stop || keeps_crashed; }
    bool has_reports() const { return reports_crashes || hang; }
    std::optional<Duration> crash_timeout() const {
        return timeout_was_given ? timeout : std::chrono::minutes(30);
    }
    bool stops_all_at_exec() const { return stop && !ranks && stop_at.empty(); }

    /// Where ranks stop, for a sentence: "exec", "main", "the exec of app" or "main in app".
    std::string place(bool with_condition = true) const;

    Settings stopping_at_exec() const {
        Settings settings = *this;
        settings.stop = true;
        settings.ranks.reset();
        settings.stop_is_for_tool = true;
        return settings;
    }

    RankSet ranks_to_stop() const { return stop ? ranks.value_or(RankSet::all()) : RankSet(); }

    /// The error, if a chosen rank is beyond the step.
    std::optional<std::string> check_ranks(std::size_t rank_count) const;

    std::string timeout_message() const;

    /// All but which tasks are which ranks.
    Plan plan(std::string_view token) const;
};

/// The error, if `option` has chosen a rank beyond the step.
std::optional<std::string> check_choice(std::string_view option, const RankSet& chosen,
                                        std::size_t rank_count);

}  // namespace debugger_stop
