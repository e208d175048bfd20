#include "sdebug/saved/saved_snapshot.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <ranges>

#include <fmt/ranges.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "debugger_stop/os/file_stamp.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/folder.hpp"

namespace debugger_stop {
namespace {

constexpr std::uint64_t largest_facts_file = 1 << 30;
constexpr std::size_t most_snapshots_named = 16;

bool is_snapshot(const std::filesystem::path& folder) {
    std::error_code ignored;
    return is_regular_file(folder / facts_file, ignored);
}

std::string snapshot_meant_by(const std::string& name) {
    if (is_snapshot(name)) return name;
    if (const std::string folder = folder_of(name) + ".";
        (file_name(name) == facts_file || file_name(name) == page_file) && is_snapshot(folder))
        return folder;
    std::error_code error;
    std::vector<std::string> found;
    const auto add_from = [&](const std::filesystem::path& folder, std::error_code& failure) {
        std::vector<std::filesystem::path> others;
        for (const std::filesystem::path& entry : std::filesystem::directory_iterator(folder, failure)) {
            if (!entry.filename().native().starts_with('.'))
                is_snapshot(entry) ? found.push_back(entry) : others.push_back(entry);
        }
        return others;
    };
    // Each job may have a folder of its own.
    for (std::error_code ignored; const std::filesystem::path& folder : add_from(name, error))
        add_from(folder, ignored);
    if (error) throw Error("cannot read the snapshot {}: {}", in_quotes(name), error.message());
    if (found.empty()) throw Error("{} is no snapshot: it has no {}", in_quotes(name), facts_file);
    if (found.size() == 1) return found.front();
    std::ranges::sort(found);
    throw Error(
        "{} has {} snapshots; name one:\n  {}", in_quotes(name), found.size(),
        fmt::join(found | std::views::take(most_snapshots_named) | std::views::transform(printable), "\n  "));
}

Snapshot read_facts(const std::string& folder, SavedParts parts) {
    const std::string path = fmt::format("{}/{}", folder, facts_file);
    if (FileStamp::of(path).value_or(FileStamp{}).size > largest_facts_file)
        throw Error("{} is larger than {}", in_quotes(path), size_text(largest_facts_file));
    const auto text = read_file(path, largest_facts_file);
    if (!text) throw_errno("cannot read {}", in_quotes(path));
    try {
        return from_saved(*text, parts);
    } catch (const Error& error) {
        throw Error("the snapshot {} is {}", in_quotes(folder), error.what());
    }
}

}  // namespace

SavedSnapshot::SavedSnapshot(const Invocation& invocation, SavedParts parts)
    : folder(snapshot_meant_by(invocation.from.value())), facts(read_facts(folder, parts)) {
    const RankSet chosen = invocation.selection.ranks();
    if (chosen == RankSet::all()) return;
    if (const RankSet beyond = chosen.without(facts.chosen()); !beyond.empty())
        throw UsageError("--ranks: the snapshot has no {}; it has {}", beyond.described(),
                         facts.chosen().described());
    facts.narrow_to(chosen);
}

Snapshot SavedSnapshot::table() && {
    RankUnion listed;
    for (const ProcessInfo& process : facts.processes) listed.add(process.member.rank);
    facts.narrow_missing(facts.chosen().without(listed.result()).without(facts.exited));
    facts.unread_files.clear();
    return std::move(facts);
}

Snapshot SavedSnapshot::stacks(WantedVariables wanted) && {
    const RankSet chosen = facts.chosen();
    facts.missing = {};
    for (const Gap& gap : facts.stack_gaps) facts.missing.add(gap.ranks.common(chosen), gap.reason);
    facts.exited = facts.exited.without(facts.stacks.ranks());
    if (wanted.any()) {
        const RankSet with_variables = facts.stacks.ranks_with_variables();
        facts.missing.add(facts.stacks.ranks().without(with_variables),
                          "its variables were not saved; leave out --args and --locals for its stack");
        facts.stacks = facts.stacks.part_for(with_variables);
    }
    facts.stacks = facts.stacks.with_variables(wanted);
    return std::move(facts);
}

std::string SavedSnapshot::why_unusable(const Core& core, std::set<std::string>& other_libraries) const {
    const std::vector<BuiltFile>& files = facts.cores.files.at(core.files);
    for (const auto& [path, build] : files) {
        const bool is_program = &path == &files.front().path;
        const std::string here = path.starts_with('/') ? build_of(path) : "";
        if (here == build && !here.empty()) continue;
        if (!is_program && (here.empty() || is_run_time_library(path))) {
            other_libraries.insert(path);
        } else {
            return here.empty()
                       ? fmt::format("its core needs {}, which this host lacks", path)
                       : fmt::format("{} has been rebuilt; its core needs the build {}", path, build);
        }
    }
    return "";
}

void warn_of_other_libraries(const std::set<std::string>& paths) {
    if (paths.empty()) return;
    warn(fmt::format("this host lacks the job's build of {}{}, so frames in and beyond that may be missing",
                     printable(*paths.begin()),
                     paths.size() > 1 ? fmt::format(" and of {} more", paths.size() - 1) : ""));
}

}  // namespace debugger_stop
