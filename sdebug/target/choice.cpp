#include "sdebug/target/choice.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "debugger_stop/base/text.hpp"
#include "sdebug/transport/progress.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Finding out whether a step is stopped takes a side step.
constexpr std::size_t most_steps_to_probe = 16;

struct Probe {
    std::unique_ptr<Connection> connection;
    bool any_is_stopped = false;
    bool any_is_missing = false;
    bool any_has_exited = false;
};

std::unique_ptr<Connection> connect(const Target& target, const Invocation& invocation) {
    return std::make_unique<Connection>(target, invocation.timeout, invocation.is_for_debugger);
}

Probe probe(const Target& target, const Invocation& invocation, Duration timeout) try {
    Probe found{connect(target, invocation)};
    const auto on_answer = [&](const Placement& placement, const Answer& answer) {
        for (const ProcessInfo& process : std::get<Listing>(answer.result).processes)
            found.any_is_stopped |=
                process.state == ProcessState::stopped || process.state == ProcessState::crashed;
        found.any_is_missing |= !answer.gaps.empty();
        found.any_has_exited |= !placement.ranks.without(answer.alive).empty();
    };
    const Missing lost =
        found.connection->agents().ask(found.connection->orders(target, {}, ListRanks{}), timeout, on_answer);
    found.any_is_missing |= !lost.gaps().empty();
    // A node that was only slow must get the command's full timeout.
    if (!lost.gaps().empty()) found.connection = connect(target, invocation);
    return found;
} catch (const Error&) {
    return {};  // It has ended meanwhile.
}

bool reader_has_gone() {
    pollfd output{STDOUT_FILENO, 0, 0};
    return poll(&output, 1, 0) > 0;
}

Error ambiguity(const std::vector<Target>& targets, std::string_view situation) {
    std::string list;
    for (const Target& target : std::span(targets).first(std::min(targets.size(), most_steps_to_probe))) {
        list +=
            fmt::format("\n  {:<12} {:<11} {}", to_string(target.id), counted(target.ranks().size(), "rank"),
                        printable(target.parts.front().step.name));
    }
    return Error("{} steps are {}; name one:{}{}", targets.size(), situation, list,
                 targets.size() > most_steps_to_probe ? "\n  ..." : "");
}

std::unique_ptr<Connection> only_candidate(const Invocation& invocation) {
    const std::vector<Target> targets = candidates(invocation.step);
    if (targets.size() == 1) return connect(targets.front(), invocation);

    const Duration timeout = std::max<Duration>(invocation.timeout / targets.size(), 2s);
    std::vector<Target> stopped;
    std::unique_ptr<Connection> connection;
    for (const Target& target :
         std::span(targets).first(targets.size() <= most_steps_to_probe ? targets.size() : 0)) {
        if (Probe found = probe(target, invocation, timeout); found.any_is_stopped) {
            stopped.push_back(target);
            connection = std::move(found.connection);
        }
    }
    if (stopped.size() == 1) return connection;
    throw stopped.empty() ? ambiguity(targets, "running") : ambiguity(stopped, "stopped");
}

/// Steps mostly stop as they start, and each look uses up a step number. So the pause between two looks
/// doubles.
std::unique_ptr<Connection> await_stopped_step(const Invocation& invocation) {
    struct Schedule {
        Clock::time_point next;
        Duration pause = 250ms;
    };
    std::map<std::string, Schedule> looks;
    Progress progress;
    for (;; std::this_thread::sleep_for(500ms)) {
        try {
            for (const Target& target : candidates(invocation.step)) {
                Schedule& schedule = looks[to_string(target.id)];
                if (Clock::now() < schedule.next || (target.id.step == StepId::batch && !invocation.step))
                    continue;
                // Ranks that Slurm has yet to start look like ranks that have exited, but not for long.
                Probe found = probe(target, invocation, invocation.timeout);
                if (found.any_is_stopped && !found.any_is_missing &&
                    (!found.any_has_exited || schedule.pause > 2s))
                    return std::move(found.connection);
                schedule.pause = std::min<Duration>(schedule.pause * 2, 60s);
                schedule.next = Clock::now() + schedule.pause;
            }
        } catch (const NotYet&) {  // It may come later.
        }
        if (reader_has_gone()) throw Error("whoever was waiting for the answer has gone");
        progress.show("waiting for a stopped step");
    }
}

}  // namespace

std::unique_ptr<Connection> connect_to_chosen_step(const Invocation& invocation) {
    auto connection = invocation.wait ? await_stopped_step(invocation) : only_candidate(invocation);
    const Target& target = connection->target();
    const RankSet beyond = invocation.selection.ranks().without(target.ranks());
    if (invocation.ranks_were_given && !beyond.empty()) {
        throw UsageError("--ranks: step {} has no {}; it has {}", to_string(target.id), beyond.described(),
                         target.ranks().described());
    }
    return connection;
}

}  // namespace debugger_stop
