#include "debugger_stop/formats/explanation.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "shares.hpp"
#include "waits.hpp"

namespace debugger_stop {
namespace {

using Motion = RankProfile::Motion;

constexpr std::size_t most_lines_of_a_kind = 5;
constexpr std::string_view more_waits = "sdebug deadlock shows more";

std::string summary_of(const Snapshot& snapshot, const Explanation& explanation) {
    const RankSet asked = snapshot.chosen();
    const std::string step = "step " + snapshot.name();
    const std::string scope =
        asked.size() < snapshot.rank_count ? fmt::format(", going by {} alone", asked.described()) : "";
    const std::string nodes = shortened(snapshot.nodes_of(explanation.culprits), 60);
    const std::string who = explanation.culprits.described() + (nodes.empty() ? "" : " on " + nodes);
    switch (explanation.cause) {
        case Cause::crashed: return fmt::format("{} has crashed in {}", step, who);
        case Cause::deadlock:
            return fmt::format("{} is deadlocked{}", step, explanation.culprits.empty() ? "" : " by " + who);
        case Cause::stopped: return fmt::format("{} is stopped in {}", step, who);
        case Cause::blocked:
            return fmt::format("{} is {}blocked by {}{}", step, explanation.is_certain ? "" : "likely ", who,
                               scope);
        case Cause::straggler:
            return fmt::format("{} is slowed by {}: {}{}", step,
                               explanation.culprits.size() == 1 ? "a straggler" : "stragglers", who, scope);
        case Cause::progressing: return fmt::format("{} is progressing{}", step, scope);
        case Cause::unknown: break;
    }
    return fmt::format("{} {}{}{}", step,
                       explanation.is_progressing == false ? "is not progressing, and it is unknown why"
                                                           : "is in an unknown state",
                       scope, explanation.culprits.empty() ? "" : "; the likely cause is " + who);
}

/// A verb in both numbers, and the rest of the sentence.
using Predicate = std::tuple<std::string_view, std::string_view, std::string>;

/// The ranks for which `predicate_of` gives one. Those with the same share a line.
std::string profile_lines(const Profiles& profiles,
                          const std::function<std::optional<Predicate>(const RankProfile&)>& predicate_of) {
    std::map<Predicate, RankSet> groups;
    for (const RankProfile& profile : profiles.ranks) {
        if (auto predicate = predicate_of(profile)) groups[std::move(*predicate)].insert(profile.rank);
    }
    std::vector<std::pair<Predicate, RankSet>> ordered(groups.begin(), groups.end());
    std::ranges::sort(ordered, {}, [](const auto& group) { return group.second.front(); });
    std::string lines;
    for (const auto& [predicate, ranks] : at_most(ordered, most_lines_of_a_kind)) {
        const auto& [singular, plural, rest] = predicate;
        lines += fmt::format("  {}{}\n", agreeing(ranks, singular, plural), printable(shortened(rest, 500)));
    }
    return ordered.size() > most_lines_of_a_kind ? lines + "  ... and others; sdebug stacks shows all\n"
                                                 : lines;
}

Predicate doing(const RankProfile& profile, const Profiles& profiles, std::string_view for_whom = "") {
    const RankProfile::Pastime& pastime = profile.commonest();
    const Frame& place = profiles.places.at(pastime.place);
    const std::string where = profile.is_mostly_in_call() ? " in " + call_at_place(pastime.what, place)
                              : place.function.empty()    ? ""
                                                          : ", in " + describe(place);
    if (profile.state == ProcessState::crashed)
        return {"has crashed", "have crashed", " of " + profile.remark + where};
    if (profile.state == ProcessState::stopped) return {"is stopped", "are stopped", where};
    if (profile.state == ProcessState::traced) return {"is under a debugger", "are under a debugger", where};
    if (profile.motion == Motion::unknown)
        return {"cannot be judged", "cannot be judged", ": " + profile.remark};
    if (profile.motion != Motion::none) return {"is running", "are running", ""};
    if (profile.is_mostly_in_call() && is_polling_call(pastime.what)) return {"polls", "poll", where};
    if (profile.is_mostly_in_call()) return {"waits", "wait", std::string(for_whom) + where};
    if (pastime.what.empty()) return {"spins", "spin", " without changing anything" + where};
    return {"waits", "wait", " " + pastime.what + where + pastime.beyond};
}

class Details {
public:
    Details(const Snapshot& snapshot, const Explanation& explanation)
        : snapshot_(snapshot), explanation_(explanation) {}

    std::string text() const {
        const bool says_more = explanation_.cause == Cause::crashed || snapshot_.activities.ranks.empty();
        if (says_more && !snapshot_.report.empty()) return saved_report();
        switch (explanation_.cause) {
            case Cause::deadlock: return deadlock();
            case Cause::straggler:
            case Cause::progressing:
                return "  " + shares_of_time(profiles_, explanation_.culprits) + '\n' + laggards();
            case Cause::unknown: return stuck() + doubt_lines(snapshot_, diagnosis_) + advice();
            default: return stuck() + (explanation_.is_certain ? "" : advice());
        }
    }

private:
    /// srun's has the failure as it was before any handler ran, and a verdict even if no later look could be
    /// taken.
    std::string saved_report() const {
        std::string lines;
        for (const std::string& line : snapshot_.report) lines += "  " + printable(line) + '\n';
        return lines;
    }

    std::string exited() const {
        return snapshot_.exited.empty()
                   ? ""
                   : fmt::format("  {} exited\n", agreeing(snapshot_.exited, "has", "have"));
    }

    static bool is_in_a_mismatch(const Waiter* waiter) {
        return std::ranges::any_of(waiter->operations, &Operation::is_mismatched);
    }

    /// MPI may have let the odd ranks' call return, so that no wait shows its place.
    std::string finished_mismatch(std::span<const Waiter* const> waiters) const {
        if (diagnosis_.mismatches.empty()) return "";
        const auto& [call, ranks] = diagnosis_.mismatches.front()->groups.front();
        const auto still_waits = [&](const Waiter* waiter) {
            return is_in_a_mismatch(waiter) && ranks.contains(waiter->activity->rank);
        };
        if (call.place == Pool<Frame>::none || std::ranges::any_of(waiters, still_waits)) return "";
        return fmt::format(
            "  {} gone on from {}\n", agreeing(ranks, "has", "have"),
            printable(call_at_place(call.function, snapshot_.activities.places.at(call.place))));
    }

    std::string deadlock() const {
        std::vector<const Waiter*> waiters = by_importance(diagnosis_, explanation_.culprits);
        std::erase_if(waiters, [](const Waiter* waiter) { return waiter->verdict != Verdict::deadlock; });
        std::ranges::stable_partition(waiters, is_in_a_mismatch);
        const bool is_their_fault = explanation_.culprits.overlaps(snapshot_.exited);
        return mismatch_lines(snapshot_, diagnosis_) + finished_mismatch(waiters) +
               (is_their_fault ? exited() : "") +
               wait_lines(snapshot_, waiters, most_lines_of_a_kind, more_waits) +
               (diagnosis_.mismatches.empty() ? cycle_lines(diagnosis_) : "");
    }

    /// The culprits, and then the others. A rank whose operations tell more than its stack is shown by those.
    std::string stuck() const {
        const RankSet& culprits = explanation_.culprits;
        const bool is_by_a_wait = explanation_.cause == Cause::unknown ||
                                  (explanation_.cause == Cause::blocked && !explanation_.is_certain);
        std::vector<const Waiter*> waiters = by_importance(diagnosis_, culprits);
        std::erase_if(waiters, [&](const Waiter* waiter) {
            if (waiter->waits_in_background()) return false;
            return !is_by_a_wait || waiter->operations.empty() || waiter->verdict == Verdict::none;
        });
        RankUnion told;
        for (const Waiter* waiter : waiters) told.add(waiter->activity->rank);
        const RankSet by_operations = told.result();

        const std::string_view for_whom = is_by_a_wait || explanation_.cause != Cause::blocked ? ""
                                          : culprits.size() == 1                               ? " for it"
                                                                                               : " for them";
        const auto lines_of = [&](bool are_culprits, bool are_in_call) {
            return profile_lines(profiles_, [&](const RankProfile& profile) {
                const bool is_wanted = culprits.contains(profile.rank) == are_culprits &&
                                       (are_culprits || profile.is_mostly_in_call() == are_in_call);
                return is_wanted && !by_operations.contains(profile.rank)
                           ? std::optional(doing(profile, profiles_, for_whom))
                           : std::nullopt;
            });
        };
        return lines_of(true, false) + wait_lines(snapshot_, waiters, most_lines_of_a_kind, more_waits) +
               lines_of(false, true) + lines_of(false, false) + exited();
    }

    /// Those that stand still while others get on.
    std::string laggards() const {
        return profile_lines(profiles_, [&](const RankProfile& profile) {
            const bool lags = profile.motion <= Motion::none && !profile.is_mostly_in_call();
            return lags ? std::optional(doing(profile, profiles_)) : std::nullopt;
        });
    }

    std::string advice() const {
        const bool would_help =
            std::ranges::any_of(snapshot_.activities.ranks, [](const RankActivity& activity) {
                return activity.call.starts_with("MPI_") && !activity.queues.are_recorded &&
                       !activity.doubt.contains("recorder");
            });
        return would_help ? "these ranks have not loaded the recorder, which tells who waits for whom on any "
                            "MPI; start the job with --debugger-mpi, or with sdebug run --mpi\n"
                          : "";
    }

    const Snapshot& snapshot_;
    const Explanation& explanation_;
    const Diagnosis& diagnosis_ = explanation_.diagnosis;
    const Profiles& profiles_ = snapshot_.sampling.profiles;
};

}  // namespace

std::string explanation_text(const Snapshot& snapshot, const Explanation& explanation) {
    const Colour colour = explanation.cause == Cause::progressing ? Colour::green
                          : explanation.cause <= Cause::deadlock || explanation.cause == Cause::blocked
                              ? Colour::red
                              : Colour::yellow;
    return paint(colour, summary_of(snapshot, explanation)) + '\n' + Details(snapshot, explanation).text();
}

Json to_json(const Snapshot& snapshot, const Explanation& explanation) {
    Json json = json_object(snapshot);
    json["verdict"] = name_of(explanation.cause);
    json["culprits"] = explanation.culprits.to_string();
    json["summary"] = summary_of(snapshot, explanation);
    json["certain"] = explanation.is_certain;
    json["progressing"] = explanation.is_progressing ? Json(*explanation.is_progressing) : Json();
    const std::string details = Details(snapshot, explanation).text();
    json["details"] = split(details, "\n");
    return json;
}

std::string explanation_json(const Snapshot& snapshot, const Explanation& explanation) {
    return to_text(to_json(snapshot, explanation)) + '\n';
}

}  // namespace debugger_stop
