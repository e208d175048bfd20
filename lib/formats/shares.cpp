#include "shares.hpp"

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "waits.hpp"

namespace debugger_stop {

namespace {

std::string work_text(const RankProfile::Pastime& pastime, const Pool<Frame>& places) {
    const Frame& own = places.at(pastime.place);
    if (own.function.empty()) return "outside MPI";
    std::string where = "in " + shortened(describe(own), 200);
    if (pastime.what.empty()) return where;
    // The place is not the thread's own if that waits for a worker.
    return pastime.what.starts_with("for ") ? fmt::format("waiting {}, {}", pastime.what, where)
                                            : "asleep " + where;
}

}  // namespace

std::string shares_of_time(const Profiles& profiles, const RankSet& stragglers) {
    constexpr std::size_t most_groups = 4;
    struct Group {
        const RankProfile* first = nullptr;
        bool is_in_call = false;
        bool straggles = false;
        RankSet ranks;
        std::uint64_t samples = 0;
        std::uint64_t all_samples = 0;
    };
    std::map<std::tuple<bool, bool, std::string_view>, Group> by_pastime;
    for (const RankProfile& profile : profiles.ranks) {
        if (profile.samples == 0) continue;
        const bool straggles = stragglers.contains(profile.rank);
        // Of those that wait for a straggler, the waiting is what matters.
        const bool is_in_call =
            !straggles && (stragglers.empty() ? profile.is_mostly_in_call()
                                              : profile.samples_in_call * 4 >= profile.samples);
        const std::string_view name =
            is_in_call ? profile.in_call.what : profiles.places.at(profile.outside_calls.place).function;
        Group& group =
            by_pastime.try_emplace({straggles, is_in_call, name}, Group{&profile, is_in_call, straggles})
                .first->second;
        group.ranks.insert(profile.rank);
        group.samples += (is_in_call ? profile.in_call : profile.outside_calls).samples;
        group.all_samples += profile.samples;
    }
    std::vector<const Group*> groups;
    groups.reserve(by_pastime.size());
    for (const auto& [key, group] : by_pastime) groups.push_back(&group);
    std::ranges::stable_sort(groups, std::greater(), [](const Group* group) {
        return std::pair(group->straggles, group->ranks.size());
    });

    std::string text;
    for (const Group* group : at_most(groups, most_groups)) {
        const RankProfile& first = *group->first;
        const std::string pastime =
            group->is_in_call
                ? "waiting in " + call_at_place(first.in_call.what, profiles.places.at(first.in_call.place))
                : work_text(first.outside_calls, profiles.places);
        text += fmt::format("{}{}: {}% {}", text.empty() ? "" : "; ", group->ranks.described(),
                            (100 * group->samples + group->all_samples / 2) / group->all_samples,
                            printable(pastime));
    }
    return groups.size() > most_groups ? text + "; and others" : text;
}

}  // namespace debugger_stop
