#include "debugger_stop/formats/page.hpp"

#include <map>
#include <page_template.hpp>
#include <ranges>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/explanation.hpp"
#include "debugger_stop/formats/queues.hpp"
#include "debugger_stop/formats/stacks.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"
#include "waits.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_runs = 200'000;
constexpr std::size_t most_failures = 8;
constexpr std::size_t most_frames_with_source = 4;
constexpr int lines_round_a_frame = 3;

std::string page_with(const Json& report) {
    // Inside a script element, only "<" can end the data.
    return replaced(page_template, "REPORT_GOES_HERE", replaced(to_text(report), "<", "\\u003c"));
}

/// Rows of a rank, a peer and some texts. Neighbouring ranks with the same texts share a run, if they have
/// the same peer or neighbouring ones.
class RunTable {
public:
    using Texts = std::array<std::string, 4>;

    /// In the order of their ranks.
    void add(Rank rank, std::int64_t peer, const Texts& texts) {
        slot_ = std::exchange(last_rank_, rank) == rank ? slot_ + 1 : 0;
        if (slot_ < open_.size()) {
            Run& run = runs_[open_[slot_]];
            const std::int64_t step =
                run.count == 1
                    ? std::clamp<std::int64_t>(peer - run.peer, 0, peer > 0 && run.peer >= 0 ? 1 : 0)
                    : run.step;
            if (rank == run.first + run.count && peer == run.peer + step * run.count &&
                texts == kinds_.at(run.kind)) {
                run.step = step;
                ++run.count;
                return;
            }
        }
        if (runs_.size() == most_runs) return void(++left_out_);
        open_.resize(std::max(open_.size(), slot_ + 1));
        open_[slot_] = runs_.size();
        runs_.push_back({rank, 1, peer, 0, kinds_.add(texts)});
    }

    Json json() const {
        Json runs = Json::array();
        for (const Run& run : runs_) runs.push_back({run.first, run.count, run.peer, run.step, run.kind});
        return {{"kinds", kinds_.values()}, {"runs", std::move(runs)}, {"left_out", left_out_}};
    }

private:
    struct Run {
        Rank first = 0;
        std::int64_t count = 0;
        std::int64_t peer = 0;
        std::int64_t step = 0;
        Pool<Texts>::Id kind = 0;
    };

    Pool<Texts> kinds_;
    std::vector<Run> runs_;
    std::vector<std::size_t> open_;  ///< The latest run of each rank's first row, second row and so on.
    std::optional<Rank> last_rank_;
    std::size_t slot_ = 0;
    std::size_t left_out_ = 0;
};

/// A wait's texts are its call, its verdict, and the number of a set of ranks that it waits for.
Json waits_json(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    RunTable table;
    Json sets = Json::array();
    std::map<const RankSet*, std::size_t> numbers;
    for (const Waiter& waiter : diagnosis.waiters) {
        const RankActivity& activity = *waiter.activity;
        if (activity.call.empty()) continue;
        RunTable::Texts texts{call_at_place(activity.call, snapshot.activities.places.at(activity.place)),
                              std::string(name_of(waiter.verdict))};
        const std::vector<Rank> peers = waiter.on(0).to_vector();
        for (const Rank peer : peers) table.add(activity.rank, peer, texts);
        if (peers.empty() && waiter.shared_peers.empty())
            table.add(activity.rank, Operation::unknown_peer, texts);
        for (const RankSet* set : waiter.shared_peers) {
            const auto [known, is_new] = numbers.try_emplace(set, numbers.size());
            if (is_new) sets.push_back(set->to_string());
            texts[2] = std::to_string(known->second);
            table.add(activity.rank, Operation::unknown_peer, texts);
        }
    }
    Json json = table.json();
    json["sets"] = std::move(sets);
    return json;
}

Json queues_for_page(const Snapshot& snapshot) {
    RunTable table;
    const std::string unavailable =
        visit_queue_rows(snapshot, [&](const QueueRow& row) { table.add(row.rank, row.peer, row.texts); });
    Json json = table.json();
    json["unavailable"] = split(unavailable, "\n");
    return json;
}

/// Pairs of a number and a text.
Json source_round(const Frame& frame, const std::string& text) {
    Json lines = Json::array();
    const int first = std::max(frame.line - lines_round_a_frame, 1);
    int number = first;
    for (const auto line : text | std::views::split('\n') | std::views::drop(first - 1) |
                               std::views::take(frame.line - first + lines_round_a_frame + 1))
        lines.push_back({number++, shortened(std::string_view(line), 200)});
    return lines;
}

/// The threads that have failed, or else the culprits' main threads. Their frames are innermost first.
Json failures_json(const Snapshot& snapshot, const Explanation& explanation, const ReadSource& read_source) {
    Json failures = Json::array();
    const StackSet set = snapshot.stacks.part_for(explanation.culprits);
    for (const StackSet::Stack& stack : set.stacks) {
        if (stack.frames.empty() || failures.size() == most_failures) continue;
        const auto cause = set.frames[stack.frames.back()].crash_cause();
        if (explanation.cause == Cause::crashed ? !cause : !stack.is_main_thread) continue;
        Json frames = Json::array();
        std::size_t with_source = 0;
        for (const Frame& frame :
             set.frames_of(stack) | std::views::reverse | std::views::drop(cause ? 1 : 0)) {
            Json json{{"text", describe(frame)}, {"line", frame.line}, {"variables", Json::array()}};
            for (const FrameVariable& variable : frame.variables)
                json["variables"].push_back({variable.name, variable.value.text});
            const bool is_own =
                !frame.variables.empty() || (is_python(frame) ? author_of(frame) != Author::framework
                                                              : !is_run_time_library(frame.module));
            const bool wants_source = is_own && frame.line > 0 && with_source++ < most_frames_with_source;
            json["source"] = source_round(frame, wants_source ? read_source(frame.file) : "");
            frames.push_back(std::move(json));
        }
        failures.push_back({{"ranks", stack.ranks.to_string()},
                            {"cause", cause.value_or("")},
                            {"frames", std::move(frames)}});
    }
    return failures;
}

}  // namespace

std::string stacks_html(const Snapshot& snapshot, Threads wanted) {
    return page_with(tree_for_page(snapshot, snapshot.stacks, wanted));
}

std::string snapshot_html(const Snapshot& snapshot, const Explanation& explanation,
                          const ReadSource& read_source) {
    Json json = tree_for_page(snapshot, snapshot.stacks.with_variables({}), Threads::busy);
    Missing without_stacks;
    for (const Gap& gap : snapshot.stack_gaps) without_stacks.add(gap.ranks, gap.reason);
    json["missing"] = to_json(without_stacks);
    json["snapshot"] = {{"time", format_time(snapshot.time)},
                        {"rank_count", snapshot.rank_count},
                        {"verdict", to_json(snapshot, explanation)},
                        {"waits", waits_json(snapshot, explanation.diagnosis)},
                        {"queues", queues_for_page(snapshot)},
                        {"failures", failures_json(snapshot, explanation, read_source)}};
    return page_with(json);
}

}  // namespace debugger_stop
