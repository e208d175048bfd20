#include "sdebug/saved/gdb_on_core.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/gdb/startup.hpp"
#include "sdebug/saved/saved_snapshot.hpp"

namespace debugger_stop {
namespace {

/// A rank that has failed, or else one at fault, whose variables were saved for that.
const Core& choose_core(const Snapshot& facts, const Invocation& invocation) {
    const std::vector<Core>& cores = facts.cores.ranks;
    if (invocation.ranks_were_given && facts.chosen().size() > 1)
        throw UsageError("gdb opens one core at a time; name one rank");
    if (cores.empty())
        throw Error("the snapshot has no core{}; --cores and --debugger-cores write them",
                    invocation.ranks_were_given ? " of " + facts.chosen().described() : "s");
    const RankSet culprits = facts.stacks.ranks_with_variables();
    return *std::ranges::min_element(cores, {}, [&](const Core& core) {
        return std::pair(std::ranges::find(facts.crashes, core.rank, &Crash::rank) - facts.crashes.begin(),
                         !culprits.contains(core.rank));
    });
}

}  // namespace

void become_gdb_on_core(const Invocation& invocation) {
    const SavedSnapshot saved(invocation, {false, false, false});
    const Core& core = choose_core(saved.facts, invocation);
    std::set<std::string> other_libraries;
    if (const std::string obstacle = saved.why_unusable(core, other_libraries); !obstacle.empty())
        throw Error("rank {}: {}", core.rank, printable(obstacle));
    const std::string path = core_path(std::filesystem::absolute(saved.folder), core.rank);
    if (build_of(path).empty()) throw Error("cannot read {}", in_quotes(path));

    warn(fmt::format("this is the core of rank {} of step {}", core.rank, saved.facts.name()));
    if (const auto crash = std::ranges::find(saved.facts.crashes, core.rank, &Crash::rank);
        crash != saved.facts.crashes.end())
        warn("it has failed: " + printable(summary_of_exception(crash->cause, crash->text)));
    warn_of_other_libraries(other_libraries);

    // The core names its libraries, so only the system's own scripts may come with those, whatever ~/.gdbinit
    // allows.
    std::vector<std::string> arguments{"gdb",
                                       "-q",
                                       "-iex",
                                       "set auto-load safe-path $debugdir:$datadir/auto-load",
                                       "-iex",
                                       "set libthread-db-search-path $sdir",
                                       "--se=" + saved.facts.cores.files.at(core.files).front().path,
                                       "--core=" + path,
                                       "-ex",
                                       fmt::format("set variable $_rank = {}", core.rank)};
    if (core.own_pc != 0)
        arguments.append_range(
            std::array<std::string, 4>{"-ex", select_frame_at(core.own_pc), "-ex", "frame"});
    arguments.append_range(invocation.gdb_arguments);
    std::vector<char*> pointers;
    pointers.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) pointers.push_back(argument.data());
    pointers.push_back(nullptr);
    std::signal(SIGPIPE, SIG_DFL);
    execvp(pointers[0], pointers.data());
    throw_errno("cannot run gdb");
}

}  // namespace debugger_stop
