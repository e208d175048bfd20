#include "sdebug/transport/agents.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "sdebug/transport/progress.hpp"

namespace debugger_stop {
namespace {

/// Slurm sends a step's arguments to the controller, which keeps and logs them. Linux allows 128 KiB in one.
constexpr std::size_t longest_argument = 32 << 10;

/// srun copies each of gdb's packets to every node of the step.
constexpr std::size_t most_idle_nodes_in_a_debug_step = 128;

bool fits_question(const Result& result, const Question& question) {
    return std::holds_alternative<HasLauncher>(result) ||
           std::visit([&]<typename Asked>(
                          const Asked&) { return std::holds_alternative<typename Asked::Reply>(result); },
                      question);
}

}  // namespace

void Agents::start(std::vector<Order> orders, Duration timeout, OnAnswer on_answer, OnDone on_done) {
    Round& round =
        rounds_.emplace_back(Round{timeout, std::move(on_answer), std::move(on_done), Timer(loop_)});
    round.deadline.after(timeout, [this, &round] { handle_deadline(round); });
    for (Order& order : orders) dispatch(round, std::move(order));
    loop_.post([this] { finish_rounds(); });
}

Missing Agents::ask(std::vector<Order> orders, Duration timeout, OnAnswer on_answer) {
    Progress progress;
    Timer beat(loop_);
    beat.every(std::chrono::seconds(1), [&] {
        std::vector<std::string> nodes;
        for (const auto& [number, pending] : pending_) {
            for (const auto& [node, ranks] : pending.awaited) nodes.push_back(node);
        }
        progress.show(nodes == std::vector<std::string>{""} ? "reading debug information"
                                                            : "waiting for " + slurm::fold_hosts(nodes));
    });

    Missing missing;
    start(std::move(orders), timeout, std::move(on_answer), [&](Missing lost) {
        missing = std::move(lost);
        loop_.stop();
    });
    loop_.run();
    return missing;
}

void Agents::dispatch(Round& round, Order order) {
    Pending pending{.round = &round};
    for (auto& [node, ranks] : std::exchange(order.placements, {})) pending.awaited[node] = std::move(ranks);

    // A job that was started with --no-kill loses a node that fails, and Slurm would refuse the whole step.
    std::vector<std::string> allocated =
        slurm::expand_hosts(order.allocation.job ? order.allocation.job->nodes : "");
    std::ranges::sort(allocated);
    std::vector<std::string> nodes;
    for (const auto& [node, ranks] : std::map(pending.awaited)) {
        if (const auto known = unreachable_.find(node); known != unreachable_.end()) {
            give_up(pending, node, known->second);
        } else if (order.allocation.job && !std::ranges::binary_search(allocated, node)) {
            give_up(pending, node, "is not part of the job");
        } else {
            nodes.push_back(node);
        }
    }
    if (nodes.empty()) return;

    Request& request = order.request;
    request.number = ++last_number_;
    request.nodes.clear();
    const bool is_debug = std::holds_alternative<Debug>(request.question);
    const auto open = std::ranges::find_if(steps_, [&](const std::optional<AgentStep>& step) {
        if (is_debug && step->nodes().size() > nodes.size() + most_idle_nodes_in_a_debug_step) return false;
        return step->is_in(order.allocation) && step->takes_requests() &&
               std::ranges::all_of(nodes, std::bind_front(&AgentStep::has_node, &*step));
    });
    if (open != steps_.end()) {
        pending.step = &**open;
        if (nodes.size() < pending.step->nodes().size()) request.nodes = nodes;
        pending.step->send(every_node, request);
        pending.is_sent = true;
    } else {
        pending.is_sent = to_argument(request).size() <= longest_argument;
        try {
            pending.step = &launch(order.allocation, nodes, pending.is_sent ? request : Request{});
        } catch (const std::system_error& error) {
            if (!order.allocation.is_this_host) throw;
            return give_up(pending, "", error.what());  // The nodes can do its work.
        }
    }
    if (is_debug || std::holds_alternative<RunRanks>(request.question) ||
        std::holds_alternative<StartWatch>(request.question))
        debug_steps_.insert(pending.step);
    pending.lost_before = pending.step->lost_nodes();
    pending.order = std::move(order);
    pending_.emplace(last_number_, std::move(pending));
}

AgentStep& Agents::launch(const Allocation& allocation, const std::vector<std::string>& nodes,
                          const Request& first) {
    for (std::optional<AgentStep>& step : steps_) {
        if (step->lost_nodes() > 0 && !debug_steps_.contains(&*step) && pending_on(*step).empty())
            step->cancel();
    }

    std::list<std::optional<AgentStep>> launched(1);
    std::optional<AgentStep>& step = launched.front();
    step.emplace(
        loop_, allocation, nodes, first, is_for_debugger_,
        AgentStep::Events{
            [this, &step](const std::string& node, AgentMessage message) {
                handle_message(*step, node, std::move(message));
            },
            [this, &step](const std::string& node, const std::string& why) { handle_loss(*step, node, why); },
            [this, &step](const std::string& why) { handle_end(*step, why); },
        });
    steps_.splice(steps_.end(), launched);
    return *step;
}

/// Sends the request again, in another step, to the nodes that have not answered.
void Agents::dispatch_again(std::uint32_t number) {
    Pending pending = std::move(pending_.extract(number).mapped());
    if (!pending.is_sent) debug_steps_.erase(pending.step);
    for (auto& [node, ranks] : pending.awaited) pending.order.placements.push_back({node, std::move(ranks)});
    dispatch(*pending.round, std::move(pending.order));
}

std::vector<std::uint32_t> Agents::pending_on(const AgentStep& step) const {
    std::vector<std::uint32_t> numbers;
    for (const auto& [number, pending] : pending_) {
        if (pending.step == &step) numbers.push_back(number);
    }
    return numbers;
}

void Agents::handle_message(AgentStep& step, const std::string& node, AgentMessage message) {
    auto* answer = std::get_if<Answer>(&message);
    if (answer == nullptr) return debug_events_.on_message ? debug_events_.on_message(message) : void();

    for (const std::uint32_t number : pending_on(step)) {
        Pending& pending = pending_.at(number);
        if (step.takes_requests() && !std::exchange(pending.is_sent, true))
            step.send(every_node, pending.order.request);
        if (number == answer->number && pending.awaited.contains(node))
            handle_answer(pending, node, std::move(*answer));
    }
    finish_rounds();
}

void Agents::handle_answer(Pending& pending, const std::string& node, Answer answer) {
    if (const auto* failure = std::get_if<Failure>(&answer.result))
        return give_up(pending, node, "failed: " + failure->reason);
    if (!fits_question(answer.result, pending.order.request.question))
        throw Error("it is for another question");
    pending.round->on_answer({node, pending.awaited.at(node)}, std::move(answer));
    pending.awaited.erase(node);
}

void Agents::handle_loss(AgentStep& step, const std::string& node, const std::string& predicate) {
    if (!step.has_started_on(node)) unreachable_.emplace(node, predicate);
    for (const std::uint32_t number : pending_on(step)) give_up(pending_.at(number), node, predicate);
    if (debug_steps_.contains(&step) && debug_events_.on_gone) debug_events_.on_gone({node});
    // srun may be about to name further nodes, which need not be tried again.
    loop_.post([this, &step] {
        for (const std::uint32_t number : pending_on(step)) {
            if (!pending_.at(number).is_sent) dispatch_again(number);
        }
        finish_rounds();
    });
}

void Agents::handle_end(AgentStep& step, const std::string& predicate) {
    for (const std::uint32_t number : pending_on(step)) {
        Pending& pending = pending_.at(number);
        // Ranks that have begun to run must not be sent further.
        for (const std::string& node : step.nodes()) {
            if (std::holds_alternative<RunRanks>(pending.order.request.question) && step.has_started_on(node))
                give_up(pending, node, predicate);
        }
        if (step.lost_nodes() > pending.lost_before) {
            dispatch_again(number);  // srun ends the whole step when one node cannot start.
        } else {
            while (!pending.awaited.empty()) give_up(pending, pending.awaited.begin()->first, predicate);
        }
    }
    if (debug_steps_.contains(&step) && debug_events_.on_gone) debug_events_.on_gone(step.nodes());
    finish_rounds();
}

void Agents::handle_deadline(Round& round) {
    const std::string predicate = "did not answer in " + format_duration(round.timeout);
    std::vector<std::pair<Pending*, std::string>> late;
    for (auto& [number, pending] : pending_) {
        for (const auto& [node, ranks] : pending.awaited) {
            // A node that is up has not been asked yet if the request waits for the others.
            if (pending.round == &round && (pending.is_sent || !pending.step->has_started_on(node)))
                late.emplace_back(&pending, node);
        }
    }
    round.deadline.after(round.timeout, [this, &round] { handle_deadline(round); });
    for (const auto& [pending, node] : late) {
        give_up(*pending, node, predicate);
        // A node that is only slow must not end a debugger's session.
        if (debug_steps_.contains(pending->step) && pending->step->has_started_on(node)) continue;
        unreachable_.emplace(node, predicate);
        pending->step->lose(node, predicate);
    }
    loop_.post([this] { finish_rounds(); });
}

void Agents::give_up(Pending& pending, const std::string& node, const std::string& predicate) {
    if (const auto entry = pending.awaited.extract(node))
        pending.round->missing.add_node(entry.key(), entry.mapped(), predicate);
}

void Agents::finish_rounds() {
    std::erase_if(pending_, [](const auto& entry) { return entry.second.awaited.empty(); });
    const auto done = std::ranges::find_if(rounds_, [this](const Round& round) {
        return std::ranges::none_of(pending_,
                                    [&](const auto& entry) { return entry.second.round == &round; });
    });
    if (done == rounds_.end()) return;
    Round round = std::move(*done);
    rounds_.erase(done);
    round.on_done(std::move(round.missing));
    finish_rounds();
}

void Agents::send_for_debugger(const std::string& node, const FrontMessage& message) {
    for (AgentStep* step : debug_steps_) {
        if (step->has_node(node)) step->send(node, message);
    }
}

void Agents::send_to_all(const FrontMessage& message) {
    for (AgentStep* step : debug_steps_) step->send(every_node, message);
}

bool Agents::reaches_debuggees() const {
    return std::ranges::all_of(debug_steps_, &AgentStep::takes_requests);
}

}  // namespace debugger_stop
