#include "sdebug/transport/connection.hpp"

#include <algorithm>

#include "debugger_stop/protocol/snapshot_builder.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/launch_map.hpp"

namespace debugger_stop {
namespace {

/// That a question takes by its nature.
Duration time_taken_by(const Question& question) {
    if (const auto* run = std::get_if<RunRanks>(&question)) return run->limit + std::chrono::seconds(5);
    if (const auto* cores = std::get_if<WriteCores>(&question)) return cores->limit;
    const auto* stacks = std::get_if<TakeStacks>(&question);
    return stacks != nullptr ? (stacks->samples - 1) * stacks->sample_interval : Duration();
}

Order on_this_host(Question question) {
    return {{.is_this_host = true}, {.question = std::move(question)}, {Placement()}};
}

}  // namespace

Connection::Connection(Target target, std::string program, Duration timeout, bool is_for_debugger)
    : target_(std::move(target)),
      program_(std::move(program)),
      timeout_(timeout),
      agents_(loop_, is_for_debugger) {}

void Connection::begin_command(Duration timeout) {
    timeout_ = timeout;
    readers_.resize(1);
    naming_ = Naming(0);
}

std::vector<Target> Connection::find_launches() {
    LaunchMap map(target_);
    struct Asked {
        slurm::Job job;
        std::set<StepId> steps;
        std::set<std::string> nodes;
    };
    std::map<std::uint32_t, Asked> allocations;
    for (const StepPart& part : map.parts()) {
        Asked& asked = allocations.try_emplace(part.job.id, Asked{part.job}).first->second;
        asked.steps.insert(part.step.id);
        for (std::string& node : slurm::expand_hosts(part.step.nodes)) asked.nodes.insert(std::move(node));
    }
    std::vector<Order> all;
    for (const auto& [id, asked] : allocations) {
        const FindLaunches question{{asked.steps.begin(), asked.steps.end()}};
        all.push_back({{asked.job}, {.selection = {.program = program_}, .question = question}});
        // Missing keeps only what concerns some rank.
        for (const std::string& node : asked.nodes) all.back().placements.push_back({node, RankSet::only(0)});
    }
    const Missing lost =
        agents_.ask(std::move(all), timeout_, [&](const Placement& placement, const Answer& answer) {
            map.add(placement.node, std::get<LaunchSurvey>(answer.result));
        });

    std::vector<Target> found = map.targets(lost);
    const auto has_all_ranks = [](const Target& target) {
        return !target.launch || target.launch->unfound.gaps().empty();
    };
    if (const std::string remark = map.unnumbered();
        !remark.empty() && std::ranges::all_of(found, has_all_ranks))
        warn(remark + (found.empty() ? "; so the numbers here are Slurm's tasks" : ""));
    if (!found.empty()) return found;
    if (!target_.tag.empty())
        throw NotYet("step {} has no launch {}; leave that out to see those that it has",
                     to_string(target_.id), target_.tag);

    return {target_.as_tasks()};
}

void Connection::settle() {
    if (target_.is_settled()) return;
    std::vector<Target> found = find_launches();
    if (found.size() > 1) throw ambiguity(found, "running");
    target_ = std::move(found.front());
}

std::vector<Order> Connection::orders(const Selection& selection, const Question& question,
                                      bool with_other_parts) {
    const RankSet chosen = selection.ranks();
    std::vector<Order> orders;
    const auto add = [&](StepPart& part) {
        if (part.placements.empty()) part.placements = part.load_placements();
        Order& order =
            orders.emplace_back(Order{{part.job}, {part.step.id, part.resolver, selection, question}});
        for (const auto& [node, ranks] : part.placements) {
            if (RankSet here = ranks.common(chosen); !here.empty())
                order.placements.push_back({node, std::move(here)});
        }
    };
    std::ranges::for_each(target_.parts, add);
    if (with_other_parts) std::ranges::for_each(target_.other_parts, add);
    return orders;
}

Snapshot Connection::ask(const Selection& selection, const Question& question, const OnResult& on_result) {
    const slurm::Step& step = target_.parts.front().step;
    SnapshotBuilder builder({.step = target_.id,
                             .rank_count = target_.whole_step().ranks().back() + std::size_t{1},
                             .starter_host = step.srun_host,
                             .starter_pid = step.srun_pid,
                             .tag = target_.tag});
    bool has_launcher = false;
    const auto on_answer = [&](const Placement& placement, Answer answer) {
        if (std::holds_alternative<HasLauncher>(answer.result)) return void(has_launcher = true);
        const Result result = on_result ? answer.result : Result();
        if (!frames_in(answer).empty()) {
            naming_.want(frames_in(answer), readers_.size());
            readers_.push_back(placement);
        }
        builder.add(placement, std::move(answer));
        if (on_result) on_result(placement, result);
    };

    Missing lost = agents_.ask(orders(selection, question), timeout_ + time_taken_by(question), on_answer);
    if (has_launcher && !target_.is_settled()) {
        settle();
        return ask(selection, question, on_result);
    }
    for (const Gap& gap : target_.launch ? target_.launch->unfound.gaps() : std::vector<Gap>())
        lost.add(gap.ranks.common(selection.ranks()), gap.reason);
    return std::move(builder).finish(std::move(lost));
}

void Connection::prepare_to_name(bool with_lines) {
    agents_.start(
        {on_this_host(PrepareToName{with_lines})}, timeout_, [](const Placement&, const Answer&) {},
        [](const Missing&) {});
}

void Connection::name_frames(Snapshot& snapshot, bool with_lines, bool full) {
    // A file that this host is too slow for is tried on one node too.
    const auto deadline = std::chrono::steady_clock::now() + 2 * timeout_;
    while (std::chrono::steady_clock::now() < deadline) {
        const auto questions = naming_.take_questions();
        if (questions.empty()) break;

        const auto on_answer = [&](const Placement& placement, const Answer& answer) {
            for (const auto& [reader, files] : questions) {
                if (readers_[reader].node == placement.node)
                    naming_.learn(reader, std::get<CodeNames>(answer.result));
            }
        };
        // An agent that runs out of time for one file still answers for the others.
        const std::vector<Gap> lost = agents_
                                          .ask(naming_orders(questions, {{}, with_lines, timeout_}),
                                               timeout_ + std::chrono::seconds(1), on_answer)
                                          .gaps();
        for (const auto& [reader, files] : questions)
            naming_.lose(reader, lost.empty() ? "" : lost.front().reason);
    }
    snapshot.apply_names(naming_, full);
}

std::vector<Order> Connection::naming_orders(
    const std::map<Naming::Reader, std::vector<FileAddresses>>& questions, const NameCode& blank) {
    NameCode here = blank;
    NameCode on_nodes = blank;
    Selection selection{RankSet()};
    for (const auto& [reader, files] : questions) {
        const auto& [node, ranks] = readers_[reader];
        for (const FileAddresses& file : files)
            (node.empty() ? here : on_nodes).files.push_back({node, file});
        selection.whole_ranks.insert(ranks);
    }
    std::vector<Order> all = orders(selection, on_nodes);
    if (!here.files.empty()) all.push_back(on_this_host(std::move(here)));
    return all;
}

}  // namespace debugger_stop
