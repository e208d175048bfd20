#include "sdebug/target/choice.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "sdebug/transport/progress.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Launches that were found together share the connection that found them.
struct Candidate {
    Target target;
    std::shared_ptr<Connection> connection;

    std::shared_ptr<Connection> connect(const Invocation& invocation) {
        if (connection) {
            connection->set_target(target);
            return connection;
        }
        connection = std::make_shared<Connection>(target, invocation.selection.program, invocation.timeout,
                                                  invocation.is_for_debugger);
        if (invocation.is_for_stacks) connection->prepare_to_name(invocation.stacks.with_lines);
        return connection;
    }
};

struct Probe {
    bool any_is_stopped = false;
    bool any_is_missing = false;
    bool any_has_exited = false;
};

/// The launches that a step stands for, or else the step.
std::vector<Candidate> expanded(const Target& step, const Invocation& invocation, bool must_look) {
    Candidate whole{step};
    if (!must_look && !step.expects_launcher()) return {whole};
    std::vector<Candidate> found;
    for (Target& target : whole.connect(invocation)->find_launches()) {
        // Within a script, or at salloc's prompt, that step's task is sdebug's own shell.
        const bool is_ours =
            !target.launch && !target.id.is_numbered() && !invocation.step && current_allocation();
        if (!is_ours) found.push_back({std::move(target), whole.connection});
    }
    return found;
}

/// Replaces the candidate's target with its launch, if it turns out to have one.
Probe probe(Candidate& candidate, const Invocation& invocation, Duration timeout) try {
    const auto connection = candidate.connect(invocation);
    connection->set_timeout(timeout);
    const Snapshot snapshot = connection->ask({}, ListRanks{});
    connection->set_timeout(invocation.timeout);
    candidate.target = connection->target();
    const auto is_stopped = [](const ProcessInfo& process) {
        return process.state == ProcessState::stopped || process.state == ProcessState::crashed;
    };
    const Probe found{std::ranges::any_of(snapshot.processes, is_stopped), !snapshot.missing.gaps().empty(),
                      !snapshot.exited.empty()};
    // A node that was only slow must get the command's full timeout.
    if (found.any_is_missing || !found.any_is_stopped) candidate.connection.reset();
    return found;
} catch (const Error&) {
    return {};  // It has ended meanwhile.
}

bool reader_goes_within(Duration limit) {
    pollfd output{STDOUT_FILENO, 0, 0};
    return poll(&output, 1, static_cast<int>(limit.count())) > 0;
}

std::vector<Target> targets_of(const std::vector<Candidate>& candidates) {
    std::vector<Target> targets;
    std::ranges::transform(candidates, std::back_inserter(targets), &Candidate::target);
    return targets;
}

std::shared_ptr<Connection> only_candidate(const Invocation& invocation) {
    const std::vector<Target> steps = candidates(invocation.step);
    if (steps.size() > most_steps_to_probe) throw ambiguity(steps, "running");
    std::vector<Candidate> all;
    for (const Target& step : steps) {
        // Two steps that have ranks of one launch both lead to it.
        for (Candidate& found : expanded(step, invocation, !step.related.empty())) {
            const auto is_the_same = [&](const Candidate& known) {
                return known.target.name() == found.target.name();
            };
            if (std::ranges::none_of(all, is_the_same)) all.push_back(std::move(found));
        }
    }
    if (all.empty()) throw NotYet("job {} has no running step", steps.front().id.job);
    if (all.size() == 1) return all.front().connect(invocation);

    const Duration timeout = std::max<Duration>(invocation.timeout / all.size(), 2s);
    std::vector<Candidate> stopped;
    for (Candidate& candidate : all) {
        if (all.size() <= most_steps_to_probe && probe(candidate, invocation, timeout).any_is_stopped)
            stopped.push_back(candidate);
    }
    if (stopped.size() == 1) return stopped.front().connect(invocation);
    throw stopped.empty() ? ambiguity(targets_of(all), "running") : ambiguity(targets_of(stopped), "stopped");
}

/// Steps mostly stop as they start, and each look uses up a step number. So the pause between two looks
/// doubles. The pause between two calls to the controller grows too, because a site may allow a user only two
/// a second.
std::shared_ptr<Connection> await_stopped_step(const Invocation& invocation) {
    struct Schedule {
        Clock::time_point next;
        Duration pause = 250ms;
    };
    std::map<StepId, Schedule> looks;
    Progress progress;
    for (const auto start = Clock::now();;) {
        try {
            for (const Target& step : candidates(invocation.step)) {
                Schedule& schedule = looks[step.id];
                if (Clock::now() < schedule.next) continue;
                schedule.pause = std::min<Duration>(schedule.pause * 2, 60s);
                schedule.next = Clock::now() + schedule.pause;
                for (Candidate& candidate : expanded(step, invocation, false)) {
                    // Ranks that Slurm has yet to start look like ranks that have exited, but not for long.
                    const Probe found = probe(candidate, invocation, invocation.timeout);
                    const bool is_whole = !found.any_is_missing && !found.any_has_exited;
                    const bool may_lack_ranks =
                        schedule.pause > 4s && (!found.any_is_missing || candidate.target.launch);
                    if (found.any_is_stopped && (is_whole || may_lack_ranks))
                        return candidate.connect(invocation);
                }
            }
        } catch (const NotYet&) {  // It may come later.
        }
        progress.show("waiting for a stopped step");
        const auto pause = std::chrono::ceil<Duration>((Clock::now() - start) / 2);
        if (reader_goes_within(std::clamp<Duration>(pause, 500ms, 8s)))
            throw Error("whoever was waiting for the answer has gone");
    }
}

}  // namespace

std::shared_ptr<Connection> connect_to_chosen_step(const Invocation& invocation) {
    auto connection = invocation.connection ? invocation.connection
                      : invocation.wait     ? await_stopped_step(invocation)
                                            : only_candidate(invocation);
    const RankSet chosen = invocation.selection.ranks();
    if (chosen == RankSet::all()) return connection;
    // A launcher has more ranks than its step has tasks.
    if (!chosen.without(connection->target().ranks()).empty()) connection->settle();
    const Target& target = connection->target();
    const RankSet beyond = chosen.without(target.ranks());
    if (!beyond.empty()) {
        throw UsageError("--ranks: step {} has no {}; it has {}", target.name(), beyond.described(),
                         target.ranks().described());
    }
    return connection;
}

}  // namespace debugger_stop
