#include "sdebug/transport/connection.hpp"

#include "debugger_stop/protocol/snapshot_builder.hpp"

namespace debugger_stop {
namespace {

Duration time_for_samples(const Question& question) {
    const auto* stacks = std::get_if<TakeStacks>(&question);
    return stacks != nullptr ? (stacks->samples - 1) * TakeStacks::sample_interval : Duration();
}

Order on_this_host(Question question) {
    return {{.is_this_host = true}, {.question = std::move(question)}, {Placement()}};
}

}  // namespace

Connection::Connection(Target target, Duration timeout, bool is_for_debugger)
    : target_(std::move(target)), timeout_(timeout), agents_(loop_, is_for_debugger) {}

std::vector<Order> Connection::orders(const Target& scope, const Selection& selection,
                                      const Question& question) {
    const RankSet chosen = selection.ranks();
    std::vector<Order> orders;
    for (const StepPart& part : scope.parts) {
        std::vector<Placement>& placements = placements_[part.resolver.first_rank];
        if (placements.empty()) placements = part.load_placements();
        Order& order =
            orders.emplace_back(Order{{part.job}, {part.step.id, part.resolver, selection, question}});
        for (const auto& [node, ranks] : placements) {
            if (RankSet here = ranks.common(chosen); !here.empty())
                order.placements.push_back({node, std::move(here)});
        }
    }
    return orders;
}

Snapshot Connection::ask(const Selection& selection, const Question& question, const OnResult& on_result) {
    const slurm::Step& step = target_.parts.front().step;
    SnapshotBuilder builder(
        {target_.id, target_.whole_step().ranks().back() + std::size_t{1}, step.srun_host, step.srun_pid});
    const auto on_answer = [&](const Placement& placement, Answer answer) {
        const Result result = on_result ? answer.result : Result();
        if (!frames_in(answer).empty()) {
            naming_.want(frames_in(answer), readers_.size());
            readers_.push_back(placement);
        }
        builder.add(placement, std::move(answer));
        if (on_result) on_result(placement, result);
    };
    if (const auto* stacks = std::get_if<TakeStacks>(&question))
        agents_.start(
            {on_this_host(PrepareToName{stacks->with_lines})}, timeout_,
            [](const Placement&, const Answer&) {}, [](const Missing&) {});
    Missing lost =
        agents_.ask(orders(target_, selection, question), timeout_ + time_for_samples(question), on_answer);
    return std::move(builder).finish(std::move(lost));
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
    std::vector<Order> all = orders(target_, selection, on_nodes);
    if (!here.files.empty()) all.push_back(on_this_host(std::move(here)));
    return all;
}

}  // namespace debugger_stop
