// How the threads of one process take turns at stepping over a breakpoint. See Tracer::Round.
#include <algorithm>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/tracer/tracer.hpp"

namespace debugger_stop {

void Tracer::wait_for_turn_if_needed(Tracee& tracee) {
    const Breakpoint* breakpoint =
        tracee.at_breakpoint ? tracee.breakpoints->find(*tracee.at_breakpoint) : nullptr;
    const bool is_alone = tracee.breakpoints.use_count() == 1;
    if (breakpoint == nullptr || breakpoint->purpose != Breakpoint::Purpose::stop || is_alone ||
        tracee.breakpoints->are_removed() || !tracee.is_held_only_for(Hold::turn))
        return;

    Round& round = rounds_[tracee.breakpoints];
    if (round.stepping == tracee.id || std::ranges::contains(round.waiting, tracee.id)) return;
    round.waiting.push_back(tracee.id);
    if (std::ranges::contains(round.held, tracee.id)) return;
    round.held.push_back(tracee.id);
    std::ignore = tracee.add_hold(Hold::turn);  // It is stopped.
}

bool Tracer::advance(const std::shared_ptr<Breakpoints>& memory, Round& round) {
    if (const Tracee* stepping = tracee(round.stepping); stepping != nullptr && stepping->stepping_over)
        return false;
    round.stepping = 0;
    // One that an agent has come to hold meanwhile joins a later round.
    std::erase_if(round.waiting, [this](pid_t id) {
        const Tracee* waiting = tracee(id);
        return waiting == nullptr || !waiting->at_breakpoint || !waiting->is_held_only_for(Hold::turn);
    });
    if (round.waiting.empty() || memory->are_removed()) return true;

    bool all_are_held = true;
    for (auto& [id, thread] : tracees_) {
        if (thread.breakpoints != memory || thread.is_zombie) continue;
        if (!std::ranges::contains(round.held, id)) {
            round.held.push_back(id);
            hold(id, Hold::turn);
        }
        all_are_held &= thread.state() == State::held || std::ranges::contains(round.asleep, id);
    }
    if (!all_are_held) return false;

    Tracee& next = tracees_.at(round.stepping = round.waiting.front());
    round.waiting.pop_front();
    release(next.id, Hold::turn);
    std::ignore = next.add_hold(Hold::turn);  // Its step ends in a stop.
    if (!next.stepping_over) _PTRACE(PTRACE_INTERRUPT, next.id, 0, 0);
    return !next.stepping_over && advance(memory, round);
}

void Tracer::give_turns() {
    std::vector<pid_t> free;
    for (auto entry = rounds_.begin(); entry != rounds_.end();) {
        const bool is_over = advance(entry->first, entry->second);
        if (is_over) free.append_range(entry->second.held);
        entry = is_over ? rounds_.erase(entry) : std::next(entry);
    }
    for (const pid_t thread : free) release(thread, Hold::turn);
    if (!free.empty()) give_turns_soon();
    if (rounds_.empty() || straggler_check_.is_set()) return;
    straggler_check_.after(std::chrono::milliseconds(10), [this] {
        for (auto& [memory, round] : rounds_) {
            for (const pid_t id : round.held) {
                const char state =
                    tracee(id) != nullptr && id != round.stepping ? ProcessStatus::of(id).state : 't';
                if (state == 'Z') tracee(id)->is_zombie = true;
                if (state == 'D' && !std::ranges::contains(round.asleep, id)) round.asleep.push_back(id);
            }
        }
        give_turns();
    });
}

void Tracer::give_turns_soon() {
    if (!rounds_.empty() && !turn_check_.is_set()) turn_check_.after({}, [this] { give_turns(); });
}

}  // namespace debugger_stop
