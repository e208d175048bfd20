#include "debugger_stop/formats/saved.hpp"

#include "debugger_stop/model/launchers.hpp"
#include "saved_codec.hpp"

namespace debugger_stop {

std::vector<std::uint64_t> saved::Steps::expand(const Json& json, std::size_t count) {
    std::vector<std::int64_t> pairs;
    read(json, pairs);
    std::vector<std::uint64_t> numbers;
    numbers.reserve(count);
    std::uint64_t number = 0;
    for (std::size_t at = 0;
         at + 1 < pairs.size() && std::cmp_less_equal(pairs[at + 1], count - numbers.size()); at += 2) {
        for (std::int64_t i = 0; i < pairs[at + 1]; ++i) numbers.push_back(number += pairs[at]);
    }
    if (numbers.size() != count) throw Error("a column has the wrong length");
    return numbers;
}

namespace {

constexpr std::string_view format_name = "debugger-stop snapshot";
constexpr int deepest_json = 32;
constexpr std::size_t most_frames_in_a_stack = 4000;

/// The formats and the analysis rely on all of this, because the agents' answers have been checked for it.
class Checker {
public:
    explicit Checker(const Snapshot& snapshot) : snapshot_(snapshot) {}

    void check_all() {
        require(snapshot_.rank_count > 0 && snapshot_.rank_count <= RankClaim::largest_size,
                "its number of ranks");
        require(printable(snapshot_.tag) == snapshot_.tag && !snapshot_.tag.contains('"') &&
                    !snapshot_.tag.contains('\\'),
                "its tag");
        RankUnion placed;
        for (const auto& [node, ranks] : snapshot_.placements) {
            require(printable(node) == node && node.find_first_of("[], ") == std::string::npos,
                    "a node's name");
            placed.add(ranks);
        }
        placed_ = placed.result();
        check(placed_);
        check(snapshot_.missing.ranks());
        for (const Gap& gap : snapshot_.stack_gaps) check(gap.ranks);
        require(snapshot_.exited.without(placed_).empty(), "the list of exited ranks");
        for (const ProcessInfo& process : snapshot_.processes)
            require(placed_.contains(process.member.rank), "a process");
        for (const Crash& crash : snapshot_.crashes) require(crash.rank < snapshot_.rank_count, "a failure");
        for (const Core& core : snapshot_.cores.ranks)
            require(core.rank < snapshot_.rank_count && core.files < snapshot_.cores.files.values().size() &&
                        !snapshot_.cores.files.at(core.files).empty(),
                    "a core");
        check_stacks();
        check_profiles();
        check_activities();
    }

private:
    static void require(bool holds, std::string_view what) {
        if (!holds) throw Error("{} does not fit the rest", what);
    }

    void check(const RankSet& ranks) const {
        require(ranks.empty() || ranks.back() < snapshot_.rank_count, "a list of ranks");
    }

    template <typename Item>
    void check_order(const std::vector<Item>& items) const {
        require(std::ranges::adjacent_find(items, std::greater_equal(), &Item::rank) == items.end() &&
                    (items.empty() || items.back().rank < snapshot_.rank_count),
                "the order of the ranks");
    }

    void check_stacks() const {
        require(snapshot_.sampling.samples == 1, "its number of samples");
        for (const StackSet::Stack& stack : snapshot_.stacks.stacks) {
            check(stack.ranks);
            require(
                !stack.ranks.empty() && stack.frames.size() <= most_frames_in_a_stack &&
                    (stack.frames.empty() || std::ranges::max(stack.frames) < snapshot_.stacks.frames.size()),
                "a stack");
        }
    }

    void check_profiles() const {
        const Profiles& profiles = snapshot_.sampling.profiles;
        check_order(profiles.ranks);
        for (const RankProfile& profile : profiles.ranks) {
            require(std::max(profile.in_call.place, profile.outside_calls.place) <
                            profiles.places.values().size() &&
                        profile.samples_in_call <= profile.samples,
                    "a rank's profile");
        }
    }

    void check_activities() const {
        const Activities& all = snapshot_.activities;
        const std::size_t sets = all.rank_sets.values().size();
        const std::size_t places = all.places.values().size();
        require(sets > 0 && places > 0, "the table of places");
        check_order(all.ranks);
        for (const PackedRankSet& set : all.rank_sets.values()) require(set.is_valid(), "a set of ranks");
        for (const CollectiveMismatch& mismatch : all.mismatches) {
            require(mismatch.groups.size() > 1, "a mismatch");
            for (const auto& [call, ranks] : mismatch.groups) {
                check(ranks);
                require(!ranks.empty() && call.place < places, "a mismatch");
            }
        }
        for (const RankActivity& activity : all.ranks) {
            require(activity.place < places, "a rank's place");
            for (const Communicator& communicator : activity.queues.communicators) {
                require(std::max(communicator.senders, communicator.members) < sets, "a communicator");
                for (const CollectiveCall& call : communicator.latest_collectives)
                    require(call.place < places, "a collective");
            }
            for (const Operation& operation : activity.queues.operations) {
                require(operation.communicator < activity.queues.communicators.size() &&
                            operation.latecomers < sets && operation.peer >= Operation::unknown_peer,
                        "an operation");
            }
        }
    }

    const Snapshot& snapshot_;
    RankSet placed_;
};

/// nlohmann-json copies and compares values recursively.
void refuse_deep_nesting(std::string_view text) {
    int depth = 0;
    bool is_in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (c == '\\') ++at;
        if (c == '"') is_in_string = !is_in_string;
        if (is_in_string) continue;
        depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
        if (depth > deepest_json) throw Error("it is nested more than {} deep", deepest_json);
    }
}

class NewerSnapshot : public Error {
public:
    using Error::Error;
};

}  // namespace

std::string to_saved(const Snapshot& snapshot, const Json& verdict) {
    Json json{{"format", format_name}, {"version", saved_version}, {"verdict", verdict}};
    json["facts"] = saved::write(snapshot);
    return to_text(json) + '\n';
}

Snapshot from_saved(std::string_view text, SavedParts parts) try {
    refuse_deep_nesting(text);
    Json json = Json::parse(text);
    if (json.at("format") != format_name) throw Error("it is some other file");
    int version = 0;
    saved::read(json.at("version"), version);
    if (version > saved_version)
        throw NewerSnapshot("of version {}, and this sdebug reads up to version {}; use a newer one", version,
                            saved_version);

    Json& facts = json.at("facts");
    if (!parts.processes) facts.erase("processes");
    if (!parts.activities) facts.at("activities").erase("ranks");
    if (!parts.profiles) facts.at("sampling").at("profiles").erase("ranks");
    Snapshot snapshot;
    saved::read(facts, snapshot);
    Checker(snapshot).check_all();
    return snapshot;
} catch (const NewerSnapshot&) {
    throw;
} catch (const std::exception& error) {
    const std::string_view cause = error.what();
    throw Error("damaged: {}", printable(shortened(
                                   cause.starts_with('[') ? cause.substr(cause.find(' ') + 1) : cause, 300)));
}

}  // namespace debugger_stop
