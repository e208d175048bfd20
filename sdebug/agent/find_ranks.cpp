#include "sdebug/agent/find_ranks.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/image/memory_copy.hpp"
#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/slurm/local_tasks.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

/// What setproctitle has written over, it has first copied to where libc's `environ` now points.
std::string current_environment(pid_t process) try {
    constexpr std::size_t most_variables = 1 << 14;
    const LiveProcess image(process);
    BinaryCache binaries(Binary::SymbolSource::own_file);
    AddressSpace space(image, binaries);
    MemoryCopy memory(image);
    for (const LoadedBinary& file : space.program_and(is_c_library)) {
        const auto symbol = file.address_of("__environ");
        if (!symbol) continue;
        std::string environment;
        Address next = memory.word_at(*symbol).value_or(0);
        for (std::size_t i = 0; i < most_variables && memory.word_at(next).value_or(0) != 0;
             ++i, next += sizeof(Address))
            environment.append(memory.text_at(memory.word_at(next).value_or(0))) += '\0';
        return environment;
    }
    return "";
} catch (const std::exception&) {
    return "";
}

/// Walks the processes beneath some tasks, down to the ranks of their launchers.
class LaunchFinder {
public:
    struct Found {
        std::uint32_t size = 0;
        std::multimap<Rank, RankReport> ranks;
    };

    /// Takes the ranks that a helper has seen start, before the walk.
    void trust(const RankList& helpers) {
        for (const auto& [launch, size, ranks] : helpers.launches) {
            for (const RankReport& rank : ranks) {
                if (!rank.is_launcher) add({launch, rank.rank, size}, rank);
                if (!rank.is_launcher && rank.state != ProcessState::exited) trusted_.insert(rank.pid);
            }
        }
    }

    /// Returns whether there is a rank at or beneath the process.
    bool walk(pid_t process) {
        if (trusted_.contains(process)) return true;
        others.push_back(process);
        const std::vector<pid_t> children = children_of(process);
        const auto parent = children.empty() ? std::nullopt : RanksParent::of(process);
        bool has_ranks = false;
        for (const pid_t child : children) {
            if (const auto known = claims.find({process, child}); known != claims.end()) {
                add(known->second, {known->second.rank, child});
                has_ranks = true;
                continue;
            }
            const std::size_t others_before = others.size();
            // An mpirun may start a torchrun on each node. The innermost has the ranks.
            const bool has_inner_ranks = walk(child);
            const bool is_rank = !has_inner_ranks && parent && claim(*parent, process, child);
            if (is_rank) others.resize(others_before);
            has_ranks |= has_inner_ranks || is_rank;
        }
        return has_ranks;
    }

    std::map<std::string, Found> launches;
    std::vector<pid_t> others;  ///< That are no ranks, and are beneath none.
    std::vector<pid_t> unnumbered;

private:
    void add(const RankClaim& claim, const RankReport& rank) {
        launches[claim.launch].size = claim.size;
        launches[claim.launch].ranks.emplace(claim.rank, rank);
    }

    bool claim(const RanksParent& parent, pid_t launcher, pid_t child) {
        if (launcher_run_by(child) || is_one_of(file_name(program_name(child)), "srun ssh")) return false;
        auto found = parent.claim_in(environment_of(child));
        if (!found) found = parent.claim_in(current_environment(child));
        if (found) add(claims[{launcher, child}] = *found, {found->rank, child});
        if (!found && Process(child).state() != ProcessState::exited) unnumbered.push_back(child);
        return found.has_value();
    }

    std::set<pid_t> trusted_;
    /// By launcher and rank. Most commands first survey the launches, and then ask about one.
    static inline std::map<std::pair<pid_t, pid_t>, RankClaim> claims;
};

/// Those of the user's processes in an extern step whose parents are not among them.
std::vector<pid_t> adopted_processes(StepId step) {
    std::vector<pid_t> all = slurm::local_processes(node_name(), step);
    const std::string us = ProcessStatus::of(getpid()).users;
    std::erase_if(all, [&](pid_t process) { return ProcessStatus::of(process).users != us; });
    std::vector<pid_t> tops = all;
    std::erase_if(
        tops, [&](pid_t process) { return std::ranges::contains(all, ProcessStatus::of(process).parent); });
    return tops;
}

std::vector<RankReport> tasks_from_slurm(StepId step, const RankResolver& resolver) {
    std::vector<RankReport> tasks;
    if (step.step == StepId::external) {
        const auto place =
            std::ranges::find(resolver.extern_nodes, node_name()) - resolver.extern_nodes.begin();
        for (const pid_t pid : adopted_processes(step))
            tasks.push_back({resolver.rank_of(slurm::Task(place)), pid});
        return tasks;
    }
    for (const auto [task, pid] : slurm::local_tasks(node_name(), step))
        tasks.push_back({resolver.rank_of(task), pid});
    return tasks;
}

/// Returns whether a task that has no rank beneath it is stopped.
bool walk_step(LaunchFinder& finder, StepId step) {
    bool any_is_stopped = false;
    for (const RankReport& task : tasks_from_slurm(step, {})) {
        if (task.pid > 0 && !finder.walk(task.pid))
            any_is_stopped = any_is_stopped || ProcessStatus::of(task.pid).state == 'T';
    }
    return any_is_stopped;
}

bool any_runs(const std::vector<pid_t>& processes, const std::string& program) {
    return !program.empty() &&
           std::ranges::any_of(processes, [&](pid_t process) { return runs_program(process, program); });
}

}  // namespace

RankList find_ranks(const HelperLink& helper, const Request& request) {
    RankList list = helper.rank_list();
    if (request.resolver.kind != RankResolver::Kind::launched) {
        if (!list.ranks.empty() && !list.is_of_a_watch) return list;
        // A watch has only the tasks that it could take.
        std::set<Rank> known;
        for (const RankReport& rank : list.ranks) known.insert(rank.rank);
        for (RankReport& task : tasks_from_slurm(request.step, request.resolver)) {
            if (!known.contains(task.rank)) list.ranks.push_back(std::move(task));
        }
        return list;
    }
    LaunchFinder finder;
    finder.trust(list);
    walk_step(finder, request.step);
    list.ranks.clear();
    for (const auto& [number, rank] : finder.launches[request.resolver.launch].ranks)
        list.ranks.push_back(rank);
    return list;
}

bool have_launched_ranks(const RankList& tasks) {
    // A node has one launcher, or a few. To look beneath hundreds of tasks would cost more than the command.
    constexpr std::size_t most_launchers = 8;
    LaunchFinder finder;
    return !tasks.launches.empty() ||
           std::ranges::any_of(std::span(tasks.ranks).first(std::min(tasks.ranks.size(), most_launchers)),
                               [&](const RankReport& task) {
                                   return task.pid > 0 && task.state != ProcessState::exited &&
                                          finder.walk(task.pid);
                               });
}

LaunchSurvey survey_launches(const Request& request, const FindLaunches& question) {
    const std::string& program = request.selection.program;
    LaunchSurvey survey;
    for (const StepId step : question.steps) {
        LaunchFinder finder;
        for (const HelperLink& helper : HelperLink::all_of(step)) finder.trust(helper.rank_list());
        if (walk_step(finder, step)) survey.with_stopped_task.push_back(step);
        for (const auto& [launch, found] : finder.launches) {
            if (found.ranks.empty()) continue;
            LaunchSighting& seen = survey.sightings.emplace_back(LaunchSighting{step, launch, found.size});
            for (const auto& [number, rank] : found.ranks) {
                (seen.ranks.contains(number) ? seen.claimed_twice : seen.ranks).insert(number);
                if (seen.program.empty()) seen.program = executable_of(through_container(rank.pid));
                seen.has_program =
                    seen.has_program || (!program.empty() && any_runs(family_of(rank.pid), program));
            }
        }
        if (any_runs(finder.others, program)) survey.with_program.push_back(step);
        std::ranges::copy(finder.unnumbered, std::back_inserter(survey.unnumbered));
    }
    return survey;
}

pid_t through_container(pid_t process) {
    if (!is_container_starter(executable_of(process))) return process;
    const std::vector<pid_t> beneath = descendants_of(process);
    const auto program = std::ranges::find_if(beneath, is_containers_program);
    return program != beneath.end() ? *program : process;
}

}  // namespace debugger_stop
