#include "sdebug/transport/agent_step.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/side_step.hpp"

namespace debugger_stop {
namespace {

/// NoDelaySockets::acknowledge takes a system call for each node, at each piece of output.
constexpr std::size_t most_nodes_to_acknowledge = 384;

Child::Options launcher_of(const Allocation& allocation, const std::vector<std::string>& nodes,
                           const Request& first) {
    std::vector<std::string> agent{installed_beside_us(AGENT_PATH), std::string(agent_protocol),
                                   to_argument(first)};
    if (allocation.is_this_host)
        return {.arguments = std::move(agent),
                .environment = environment_for_srun(),
                .signal_when_orphaned = SIGKILL};

    SideStep step{
        allocation.job, nodes, std::string(agent_step_name), {"--gres=none", "--chdir=/"}, std::move(agent)};
    if (!allocation.job) step.srun_options = {"--chdir=/", "--time=5", "--mem=256M"};
    if (!allocation.partition.empty()) step.srun_options.push_back("--partition=" + allocation.partition);
    Child::Options options = step.launcher("srun", installed_beside_us(""));
    if (!allocation.job) options.signal_when_orphaned = SIGTERM;  // The job may still be queued.
    return options;
}

}  // namespace

AgentStep::AgentStep(EventLoop& loop, Allocation allocation, const std::vector<std::string>& nodes,
                     const Request& first, bool is_for_debugger, Events events)
    : allocation_(std::move(allocation)), events_(std::move(events)) {
    for (const std::string& node : nodes) nodes_[node];

    Pipe input;
    Pipe output;
    Pipe errors;
    Child::Options options = launcher_of(allocation_, nodes, first);
    options.descriptors = {input.read_end.get(), output.write_end.get(), errors.write_end.get()};
    options.own_session = true;
    if (is_for_debugger) {
        // SIGPIPE would make srun kill the agents at once. So it holds the reading ends too, with room for
        // what is under way.
        options.descriptors.insert(options.descriptors.end(), {output.read_end.get(), errors.read_end.get()});
        fcntl(output.read_end.get(), F_SETPIPE_SZ, 1 << 20);
    }
    srun_.emplace(options);

    const auto on_error_output = [this](std::string_view bytes) {
        unfinished_error_.append(bytes);
        const std::string lines = unfinished_error_.substr(0, unfinished_error_.rfind('\n') + 1);
        unfinished_error_.erase(0, lines.size());
        for (const std::string_view line : split(lines, "\n")) handle_error(line);
    };
    const Callback on_close = [this] { handle_closed_stream(); };
    input_.emplace(loop, std::move(input.write_end));
    output_.emplace(loop, std::move(output.read_end), std::bind_front(&AgentStep::handle_output, this),
                    on_close);
    error_output_.emplace(loop, std::move(errors.read_end), on_error_output, on_close);
}

AgentStep::~AgentStep() {
    if (!takes_requests()) cancel();
    srun_->abandon();  // The agents exit when their input is closed.
}

void AgentStep::cancel() {
    if (std::exchange(is_cancelled_, true)) return;
    // After SIGTERM, srun can wait minutes for a dead node. If it is killed, its shepherd cancels the step,
    // but not a job that is still queued. In a heterogeneous job, the shepherd's request is also the one that
    // spare_the_job.cpp catches however Slurm was linked.
    const bool is_for_shepherd =
        allocation_.job && (allocation_.job->het_group || started_nodes_ < nodes_.size());
    srun_->process().signal(is_for_shepherd ? SIGKILL : SIGTERM);
    input_.reset();
}

bool AgentStep::is_in(const Allocation& allocation) const {
    if (allocation.is_this_host) return allocation_.is_this_host;
    return allocation.job && allocation_.job && allocation.job->id == allocation_.job->id;
}

std::vector<std::string> AgentStep::nodes() const {
    std::vector<std::string> names;
    names.reserve(nodes_.size());
    for (const auto& [name, node] : nodes_) names.push_back(name);
    return names;
}

void AgentStep::send(std::string_view node, const FrontMessage& message) {
    if (!input_) return;
    if (!sockets_) sockets_.emplace(srun_->process());
    input_->write(to_lines(node, encode(message)));
}

void AgentStep::lose(const std::string& node, const std::string& predicate) {
    const auto found = nodes_.find(node);
    if (is_cancelled_ || found == nodes_.end() || std::exchange(found->second.is_lost, true)) return;
    ++lost_nodes_;
    events_.on_lost(node, predicate);
}

void AgentStep::handle_output(std::string_view bytes) {
    if (sockets_ && nodes_.size() <= most_nodes_to_acknowledge) sockets_->acknowledge();
    const auto on_message = [this](const std::string& name, std::string_view message) {
        const auto node = nodes_.find(name);
        if (is_cancelled_ || node == nodes_.end() || node->second.is_lost) return;
        if (!std::exchange(node->second.has_started, true)) ++started_nodes_;
        events_.on_message(name, decode<AgentMessage>(message));
    };
    lines_.feed(bytes, on_message, [this](const std::string& node, const std::string& problem) {
        lose(node, "sent a bad answer: " + problem);
    });
}

/// No status tells which node has failed while the step goes on, but srun names it in an error. Only that
/// name is understood here. If an error about no node follows, srun is ending the whole step, and the nodes
/// that it names after that are not at fault.
void AgentStep::handle_error(std::string_view line) {
    constexpr std::string_view level = "error: ";
    if (!line.contains(level)) return;
    if (first_error_.empty()) first_error_ = line;
    if (!line.starts_with("srun: ") || errors_ == Errors::whole_step) return;

    const std::vector<std::string_view> words = split(line.substr(line.find(level) + level.size()), " :");
    const auto node =
        std::ranges::find_if(words, [this](std::string_view word) { return nodes_.contains(word); });
    if (node == words.end()) {
        if (errors_ == Errors::nodes) errors_ = Errors::whole_step;
        return;
    }
    errors_ = Errors::nodes;
    const std::string name(*node);
    // The same cause on many nodes must give the same text. What an agent has said of itself comes first.
    const std::string_view cause = first_error_.starts_with(level)
                                       ? std::string_view(first_error_).substr(level.size())
                                       : line.substr(line.rfind(": ") + 2);
    lose(name, fmt::format("{}: {}", has_started_on(name) ? "lost its agent" : "ran no agent", cause));
}

void AgentStep::handle_closed_stream() {
    if (--open_streams_ > 0) return;
    input_.reset();
    sockets_.reset();
    if (std::exchange(is_cancelled_, true)) return;
    events_.on_end(fmt::format("{}: {}", started_nodes_ > 0 ? "lost its agent" : "ran no agent",
                               first_error_.empty() ? "srun exited with no error message" : first_error_));
}

}  // namespace debugger_stop
