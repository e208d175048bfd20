#include "sdebug/transport/agents.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

std::string first_complaint(const std::string& complaints) {
    const auto lines = split(complaints, "\n");
    const auto error = std::ranges::find_if(
        lines, [](std::string_view line) { return line.find("error") != std::string_view::npos; });
    return std::string(error != lines.end() ? *error : lines.empty() ? "srun said nothing" : lines.front());
}

}  // namespace

Fleet::Fleet(EventLoop& loop, std::vector<Deployment> deployments, Duration timeout, Listener listener)
    : loop_(loop), listener_(std::move(listener)), deadline_(loop), progress_beat_(loop) {
    for (Deployment& deployment : deployments) launch(std::move(deployment));
    deadline_.after(timeout, [this, timeout] {
        for (Launch& launch : launches_) {
            launch.has_timed_out = !launch.awaited.empty();
            give_up_on_all(launch, "did not answer in " + format_duration(timeout));
        }
        check_settled();
    });
    progress_beat_.every(1s, [this] { progress_.show("waiting for " + slurm::fold_hosts(awaited_nodes())); });
    loop.post([this] { check_settled(); });
}

Fleet::~Fleet() {
    for (Launch& launch : launches_) {
        // After SIGTERM, srun can wait minutes for a dead node. If it is killed, its shepherd cancels the
        // step, but not a job that is still queued.
        const int signal = launch.has_timed_out && launch.deployment.job ? SIGKILL : SIGTERM;
        if (launch.lost_a_node || !launch.awaited.empty()) launch.srun->process().signal(signal);
        launch.srun->abandon();
    }
}

void Fleet::launch(Deployment deployment) {
    // A job that was started with --no-kill loses a node that fails, and Slurm would refuse the whole step.
    if (deployment.job) {
        std::vector<std::string> allocated = slurm::expand_hosts(deployment.job->nodes);
        std::ranges::sort(allocated);
        std::erase_if(deployment.nodes, [&](const Placement& share) {
            const bool is_gone = !std::ranges::binary_search(allocated, share.node);
            if (is_gone) missing_.add_node(share.node, share.ranks, "is not part of the job");
            return is_gone;
        });
    }
    if (deployment.nodes.empty()) return;

    SideStep step{
        deployment.job,
        {},
        std::string(agent_step_name),
        {"--gres=none", "--chdir=/"},
        {installed_beside_us(AGENT_PATH), std::string(agent_protocol), to_argument(deployment.request)}};
    if (!deployment.job) step.srun_options = {"--chdir=/", "--time=5", "--mem=256M"};
    if (!deployment.partition.empty()) step.srun_options.push_back("--partition=" + deployment.partition);
    for (const Placement& share : deployment.nodes) step.nodes.push_back(share.node);

    Pipe input;
    Pipe output;
    Pipe errors;
    Child::Options options = step.launcher("srun");
    options.descriptors = {input.read_end.get(), output.write_end.get(), errors.write_end.get()};
    options.own_session = true;
    const bool is_conversation = std::holds_alternative<Debug>(deployment.request.task);
    if (is_conversation) {
        // If we die, the agents must get to take their breakpoints out. SIGPIPE would make srun kill them at
        // once, so it holds the reading ends too, with room for what is under way.
        options.descriptors.insert(options.descriptors.end(), {output.read_end.get(), errors.read_end.get()});
        fcntl(output.read_end.get(), F_SETPIPE_SZ, 1 << 20);
    } else {
        // What could go on for long must end with us.
        const auto* stacks = std::get_if<TakeStacks>(&deployment.request.task);
        options.signal_when_orphaned =
            !deployment.job || (stacks != nullptr && stacks->samples > 1) ? SIGTERM : 0;
    }

    Child srun(options);
    Launch& launch = launches_.emplace_back();
    launch.srun.emplace(std::move(srun));
    for (Placement& share : deployment.nodes) launch.awaited[share.node] = share;
    launch.deployment = std::move(deployment);
    const auto on_end = [this, &launch] { handle_end(launch); };
    if (is_conversation) launch.input.emplace(loop_, std::move(input.write_end));
    launch.output.emplace(
        loop_, std::move(output.read_end), [this, &launch](auto bytes) { handle_output(launch, bytes); },
        on_end);
    launch.errors.emplace(
        loop_, std::move(errors.read_end), [this, &launch](auto bytes) { handle_complaints(launch, bytes); },
        on_end);
}

bool Fleet::has_lost_a_node() const { return std::ranges::any_of(launches_, &Launch::lost_a_node); }

void Fleet::send(const std::string& node, Rank rank, const FrontMessage& message) {
    for (Launch& launch : launches_) {
        const auto has_rank = [&](const Placement& share) { return share.ranks.contains(rank); };
        if (launch.input && std::ranges::any_of(launch.deployment.nodes, has_rank))
            launch.input->write(to_lines(node, encode(message)));
    }
}

void Fleet::handle_output(Launch& launch, std::string_view bytes) {
    launch.sockets.acknowledge();
    launch.lines.feed(bytes, [&](const std::string& node, std::string_view encoded) {
        auto message = decode<AgentMessage>(encoded);
        if (auto* answer = std::get_if<Answer>(&message))
            return handle_answer(launch, node, std::move(*answer));
        if (listener_.on_message) listener_.on_message(message);
    });
}

void Fleet::handle_answer(Launch& launch, const std::string& node, Answer answer) {
    if (!launch.awaited.contains(node)) return;
    if (const auto* failure = std::get_if<Failure>(&answer.result)) {
        give_up(launch, node, "failed: " + failure->reason);
    } else {
        const Placement share = std::move(launch.awaited.extract(node).mapped());
        if (launch.input && launch.awaited.empty()) launch.sockets = NoDelaySockets(launch.srun->process());
        exited_.insert(share.ranks.without(answer.alive));
        for (const Gap& gap : answer.gaps) missing_.add(gap.ranks, gap.reason);
        listener_.on_result(share, std::move(answer.result));
    }
    check_settled();
}

/// srun says "Task launch for StepId=12.1 failed on node n4: <cause>", and then ends the step everywhere.
void Fleet::handle_complaints(Launch& launch, std::string_view bytes) {
    constexpr std::string_view marker = " failed on node ";
    const std::size_t unread = launch.complaints.rfind('\n') + 1;
    const std::string_view text = launch.complaints.append(bytes);
    for (std::string_view line : split(text.substr(unread, text.rfind('\n') + 1 - unread), "\n")) {
        const std::size_t found = line.find(marker);
        if (found == std::string_view::npos) continue;
        line.remove_prefix(found + marker.size());
        const std::size_t colon = std::min(line.find(':'), line.size());
        give_up(launch, std::string(line.substr(0, colon)),
                fmt::format("cannot be reached{}", line.substr(colon)));
    }
    check_settled();
}

void Fleet::handle_end(Launch& launch) {
    if (--launch.open_streams > 0) return;
    launch.input.reset();
    launch.sockets = {};
    if (launch.lost_a_node) {  // The others may only have been cut short because of it.
        Deployment rest{launch.deployment.job, launch.deployment.request, {}, launch.deployment.partition};
        for (auto& [node, share] : std::exchange(launch.awaited, {})) rest.nodes.push_back(std::move(share));
        this->launch(std::move(rest));
    }
    give_up_on_all(launch, "ran no agent: " + first_complaint(launch.complaints));
    check_settled();
    const auto has_ended = [](const Launch& other) { return other.open_streams == 0; };
    if (listener_.on_all_gone && std::ranges::all_of(launches_, has_ended)) listener_.on_all_gone();
}

void Fleet::give_up(Launch& launch, const std::string& node, const std::string& predicate) {
    if (const auto entry = launch.awaited.extract(node)) {
        missing_.add_node(entry.key(), entry.mapped().ranks, predicate);
        launch.lost_a_node = true;
    }
}

void Fleet::give_up_on_all(Launch& launch, const std::string& predicate) {
    while (!launch.awaited.empty()) give_up(launch, launch.awaited.begin()->first, predicate);
}

std::vector<std::string> Fleet::awaited_nodes() const {
    std::vector<std::string> nodes;
    for (const Launch& launch : launches_) {
        for (const auto& [node, share] : launch.awaited) nodes.push_back(node);
    }
    return nodes;
}

void Fleet::check_settled() {
    if (!listener_.on_settled ||
        !std::ranges::all_of(launches_, [](const Launch& launch) { return launch.awaited.empty(); }))
        return;
    deadline_.cancel();
    progress_beat_.cancel();
    progress_.clear();
    std::exchange(listener_.on_settled, {})();
}

}  // namespace debugger_stop
