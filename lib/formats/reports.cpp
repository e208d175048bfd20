#include "debugger_stop/formats/reports.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "debugger_stop/analysis/failed_collective.hpp"
#include "debugger_stop/analysis/pytorch_view.hpp"
#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "debugger_stop/model/python.hpp"
#include "waits.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_kinds_of_crash = 3;
constexpr std::size_t most_frames_of_a_crash = 30;
constexpr std::size_t most_tree_lines = 60;
constexpr std::size_t most_reasons = 5;
constexpr std::size_t most_lines_of_a_text = 6;

struct CrashKind {
    const Crash* first = nullptr;
    Lines frames;
    RankSet ranks;
    std::size_t count = 0;
    bool addresses_differ = false;
    bool texts_differ = false;
};

std::string nodes_of(const RankSet& ranks, const Snapshot& snapshot) {
    return shortened(snapshot.nodes_of(ranks), 60);
}

Lines frames_of(const Crash& crash, bool with_arguments) {
    Lines frames;
    for (const Frame& frame : without_pytorch_wrappers(crash.frames))
        frames.push_back("    " + shortened(with_arguments && !is_python(frame)
                                                ? describe_with_arguments(frame)
                                                : describe(frame),
                                            500));
    if (frames.size() > most_frames_of_a_crash) {
        constexpr std::ptrdiff_t half = most_frames_of_a_crash / 2;
        frames.insert(frames.erase(frames.begin() + half, frames.end() - half), "    ...");
    }
    return frames;
}

std::vector<CrashKind> kinds_of(const std::vector<Crash>& crashes) {
    std::vector<CrashKind> kinds;
    std::map<std::pair<std::string, Lines>, std::size_t> places;
    for (const Crash& crash : crashes) {
        const auto [place, is_new] = places.try_emplace({crash.cause, frames_of(crash, false)}, kinds.size());
        if (is_new) kinds.push_back({&crash, frames_of(crash, true)});
        CrashKind& kind = kinds[place->second];
        kind.ranks.insert(crash.rank);
        ++kind.count;
        kind.addresses_differ |= crash.address != kind.first->address;
        kind.texts_differ |= crash.text != kind.first->text;
    }
    for (CrashKind& kind : kinds) {
        if (kind.count > 1 && kind.frames != frames_of(*kind.first, false))
            kind.frames.push_back(fmt::format("    (the arguments are those in rank {})", kind.first->rank));
    }
    return kinds;
}

std::string cause_of(const CrashKind& kind) {
    const Crash& first = *kind.first;
    std::string where = first.address ? fmt::format(" at address {:#x}", *first.address) : "";
    if (kind.addresses_differ && first.address) where += fmt::format(" in rank {}", first.rank);
    if (const auto text = split(first.text, "\n"); !text.empty())
        where = fmt::format(": {}{}", shortened(text.front(), 300),
                            kind.texts_differ ? fmt::format(" (in rank {})", first.rank) : "");
    return shortened(first.cause, 100) + where;
}

/// An exception that passes on another process's, as a DataLoader does, has that one's place at its end.
void append_rest_of_text(Lines& lines, const Crash& crash) {
    const std::vector<std::string_view> text = split(crash.text, "\n");
    const std::size_t first = std::max(text.size(), most_lines_of_a_text + 1) - most_lines_of_a_text;
    if (first > 1) lines.emplace_back("    | ...");
    for (const std::string_view line : text | std::views::drop(first))
        lines.push_back("    | " + shortened(line, 300));
}

std::string memory_line(const Crash& crash, MemoryRange others) {
    const Kill& kill = crash.kill.value();
    std::string line =
        fmt::format("    the memory of rank {} had peaked at {}", crash.rank, size_text(kill.peak_bytes));
    if (others.greatest > 0) {
        const std::string least = size_text(others.least);
        const std::string greatest = size_text(others.greatest);
        line += ", and that of the other ranks at " + (least == greatest ? least : least + " to " + greatest);
    }
    return kill.memory_limit
               ? fmt::format("{}; the limit on its node is {}", line, size_text(*kill.memory_limit))
               : line;
}

std::string time_line(const Snapshot& snapshot) { return "reported at " + format_time(snapshot.time); }

void append_unread_files(Lines& lines, const Snapshot& snapshot) {
    for (const auto& [path, reason] :
         std::span(snapshot.unread_files).first(std::min(snapshot.unread_files.size(), most_reasons)))
        lines.push_back(
            fmt::format("the frames in {} have no names: {}", shortened(path, 200), shortened(reason, 300)));
}

void append_tree(Lines& lines, const StackSet& all, Threads wanted, const RankSet& expected,
                 const Snapshot& snapshot) {
    const ChosenThreads chosen = choose_threads(all, wanted);
    const StackSet& stacks = chosen.stacks;
    const TreeStyle style{[&](const RankSet& ranks) { return nodes_of(ranks, snapshot); }};
    const StackSet shown = without_pytorch_insides(stacks);
    const StackTree tree = StackTree::of(shown);
    const Lines drawn = tree_lines(tree, style);
    for (const std::string& line : std::span(drawn).first(std::min(drawn.size(), most_tree_lines)))
        lines.push_back("  " + line);
    if (drawn.size() > most_tree_lines)
        lines.push_back(fmt::format("  ... and {} more lines", drawn.size() - most_tree_lines));
    if (!chosen.owners.empty()) lines.push_back("  " + left_out_line(chosen, 1));
    for (const std::string& line : odd_ranks_lines(stacks, style)) lines.push_back("  odd out: " + line);

    const RankSet exited = snapshot.exited.common(expected).without(tree.ranks);
    if (!exited.empty()) lines.push_back(fmt::format("  {} had exited", exited.described()));
    RankSet unread = expected.without(tree.ranks).without(exited);
    std::map<std::string, RankSet> by_reason;
    for (const Gap& gap : snapshot.missing.gaps()) {
        if (by_reason.size() == most_reasons && !by_reason.contains(gap.reason)) continue;
        if (const RankSet ranks = gap.ranks.common(unread); !ranks.empty())
            by_reason[gap.reason].insert(ranks);
    }
    const auto tell_of_unread = [&](const RankSet& ranks, const std::string& ending) {
        lines.push_back(fmt::format("  {} on {} could not be read{}", ranks.described(),
                                    nodes_of(ranks, snapshot), ending));
    };
    for (const auto& [reason, ranks] : by_reason) {
        tell_of_unread(ranks, ": " + shortened(reason, 300));
        unread = unread.without(ranks);
    }
    if (!unread.empty()) tell_of_unread(unread, "");
}

/// The ranks that have caused the failures, where those are only a collective's.
void append_cause(Lines& lines, const FailedCollective& failed, const Snapshot& snapshot) {
    const Pool<Frame>& places = snapshot.activities.places;
    if (failed.mismatch)
        return lines.push_back(
            fmt::format("in step {}, {}", snapshot.name(), mismatch_text(*failed.mismatch, places)));
    const std::string fault =
        failed.communicator.empty()
            ? "had left its process group"
            : fmt::format("never arrived at {}, collective {} of {}",
                          call_at_place(failed.call.function, places.at(failed.call.place)), failed.number,
                          failed.communicator);
    lines.push_back(fmt::format("{} of step {} on {} {}", failed.absent.described(), snapshot.name(),
                                nodes_of(failed.absent, snapshot), fault));
    append_tree(lines, snapshot.stacks.part_for(failed.absent), Threads::main, failed.absent, snapshot);
}

}  // namespace

Lines crash_report(const Snapshot& snapshot) {
    Lines lines;
    const auto collective = find_failed_collective(snapshot);
    if (collective) append_cause(lines, *collective, snapshot);

    RankSet told = collective ? collective->absent : RankSet();
    RankSet not_shown;
    std::vector<CrashKind> kinds = kinds_of(snapshot.crashes);
    // A rank that closes its connections in a `finally` fails after its victims.
    std::ranges::stable_partition(kinds,
                                  [](const CrashKind& kind) { return !is_of_communication(*kind.first); });
    for (const CrashKind& kind : kinds) {
        told.insert(kind.ranks);
        if (std::cmp_greater_equal(&kind - kinds.data(), most_kinds_of_crash)) {
            not_shown.insert(kind.ranks);
            continue;
        }
        lines.push_back(fmt::format("{} of step {} on {} {}: {}", kind.ranks.described(), snapshot.name(),
                                    nodes_of(kind.ranks, snapshot), lines.empty() ? "failed" : "then failed",
                                    cause_of(kind)));
        lines.insert(lines.end(), kind.frames.begin(), kind.frames.end());
        append_rest_of_text(lines, *kind.first);
        if (kind.first->kill) lines.push_back(memory_line(*kind.first, snapshot.others_memory));
    }
    if (!not_shown.empty())
        lines.push_back(fmt::format("{} then failed in other ways", not_shown.described()));

    if (const RankSet rest = RankSet::first(snapshot.rank_count).without(told); !rest.empty()) {
        lines.emplace_back("the other ranks' main threads were here:");
        append_tree(lines, snapshot.stacks.part_for(rest), Threads::main, rest, snapshot);
    }
    append_unread_files(lines, snapshot);
    lines.push_back(time_line(snapshot));
    return lines;
}

Lines child_crash_report(const Snapshot& snapshot) {
    const std::vector<ChildCrash>& crashes = snapshot.child_crashes;
    std::vector<Crash> plain;
    plain.reserve(crashes.size());
    for (const ChildCrash& child : crashes) plain.push_back(child.crash);
    const std::vector<CrashKind> kinds = kinds_of(plain);

    Lines lines;
    std::size_t shown = 0;
    for (const CrashKind& kind : std::span(kinds).first(std::min(kinds.size(), most_kinds_of_crash))) {
        const ChildCrash& child = crashes[kind.first - plain.data()];
        const RankSet rank = RankSet::only(child.crash.rank);
        const bool is_worker = std::ranges::any_of(child.crash.frames, is_data_loader_worker);
        lines.push_back(fmt::format("process {} ({}), a child of {} of step {} on {}, crashed: {}", child.pid,
                                    is_worker ? "a DataLoader worker" : shortened(child.program, 200),
                                    rank.described(), snapshot.name(), nodes_of(rank, snapshot),
                                    cause_of(kind)));
        lines.insert(lines.end(), kind.frames.begin(), kind.frames.end());
        if (kind.first->kill)
            lines.push_back(
                fmt::format("    its memory had peaked at {}", size_text(kind.first->kill->peak_bytes)));
        if (kind.count > 1)
            lines.push_back(
                fmt::format("{} children of {} crashed in that way", kind.count, kind.ranks.described()));
        shown += kind.count;
    }
    if (shown < crashes.size())
        lines.push_back(fmt::format("{} more crashed in other ways", crashes.size() - shown));
    lines.push_back(time_line(snapshot));
    return lines;
}

Lines stacks_report(Lines headlines, const Snapshot& snapshot) {
    headlines.emplace_back("the ranks are here:");
    append_tree(headlines, snapshot.stacks, Threads::busy, RankSet::first(snapshot.rank_count), snapshot);
    append_unread_files(headlines, snapshot);
    headlines.push_back(time_line(snapshot));
    return headlines;
}

}  // namespace debugger_stop
