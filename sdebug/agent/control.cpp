// Listing, stopping and continuing.

#include <csignal>

#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {

Listing list_ranks(NodeStep& step) {
    Listing listing;
    for (const Subject& subject : step.subjects()) {
        std::string executable = subject.process.executable();
        if (executable.empty()) executable = subject.known_executable;
        const RankState state = step.state_of(subject.process);
        listing.processes.push_back(
            {subject.member, subject.process.pid(),
             subject.crash && state == RankState::stopped ? RankState::crashed : state,
             std::move(executable)});
    }
    return listing;
}

StateChange set_state(NodeStep& step, RankState wanted) {
    const bool is_stop = wanted == RankState::stopped;
    // Everything is looked at before anything is signalled: ranks that run again would crowd us off the node.
    std::vector<std::pair<Rank, Process>> to_signal;
    StateChange change;
    RankSet whole_ranks;
    for (const Subject& subject : step.subjects()) {
        if (subject.is_rank_itself) whole_ranks.insert(subject.member.rank);
        if (subject.crash) {  // The helper continues it, with the signal that it is owed.
            if (!is_stop)
                (step.state_of(subject.process) == RankState::traced ? change.traced : change.changed)
                    .insert(subject.member.rank);
            continue;
        }
        // Stopping a wrapper alone would leave its program running.
        std::vector<pid_t> family = descendants_of(subject.process.pid());
        family.insert(family.begin(), subject.process.pid());
        for (const pid_t pid : family) {
            Process process(pid);
            const RankState state = step.state_of(process);
            if (state == RankState::traced) change.traced.insert(subject.member.rank);
            if (!is_stop && state == RankState::stopped && pid == subject.process.pid() &&
                subject.is_in_helpers_stop) {
                change.changed.insert(subject.member.rank);
            } else if (state == (is_stop ? RankState::running : RankState::stopped))
                to_signal.emplace_back(subject.member.rank, std::move(process));
        }
    }

    // The helper continues the ranks that it stopped, because it may have to watch them from their first
    // step.
    if (!is_stop) step.tell_helper(RanksContinued{whole_ranks});
    for (const auto& [rank, process] : to_signal) {
        if (process.signal(is_stop ? SIGSTOP : SIGCONT) || errno != EPERM) {
            change.changed.insert(rank);
        } else {
            step.add_gap(rank, "one of its processes belongs to another user");
        }
    }
    if (is_stop) {
        for (const auto& [rank, process] : to_signal) process.await_stop();
        step.tell_helper(RanksStopped{whole_ranks.common(change.changed).without(change.traced)});
    }
    return change;
}

}  // namespace debugger_stop
