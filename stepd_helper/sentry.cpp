#include "stepd_helper/sentry.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/inspect/names.hpp"
#include "debugger_stop/inspect/stack_namer.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Clock = NodeRanks::Clock;

std::string name_of(const Downfall::Fault& fault) {
    return fmt::format("{} ({})", signal_name(fault.signal), sigdescr_np(fault.signal));
}

/// The frame that a debugger should show: the innermost that is not in a language's or MPI's own library.
Address own_frame(const Backtrace& trace) {
    for (const Backtrace::Call& call : trace.calls) {
        if (call.location.binary != nullptr && !is_run_time_library(call.location.binary->name()))
            return call.pc;
    }
    return 0;
}

}  // namespace

Sentry::Sentry(EventLoop& loop, Plan plan, NodeRanks& ranks, Send send, Callback on_change)
    : plan_(std::move(plan)),
      ranks_(ranks),
      send_(std::move(send)),
      on_change_(std::move(on_change)),
      patience_(loop),
      crash_timeout_(loop) {}

bool Sentry::hear_of(const Watcher::Casualty& casualty) try {
    const bool is_exit = casualty.downfall.kind == Downfall::Kind::exit;
    const bool can_be_kept = casualty.downfall.can_be_halted();
    const bool is_wanted = wants_reports_ && Clock::now() >= quiet_until_;
    if (!is_on_duty_ || !(is_wanted || (can_be_kept && plan_.keeps_crashed))) return false;

    // --debugger-program says which process is the rank, and it has not started yet.
    if (!plan_.program.empty() && !casualty.is_rank_itself && ranks_.is_awaited(casualty.rank)) return false;

    // A script's commands fail all the time. One of them matters only if the script then fails in the same
    // way.
    const std::pair way(casualty.rank, casualty.downfall.exit_status);
    const bool is_script = is_exit && is_wrapper(Process(casualty.process).executable());
    if (is_exit && !casualty.is_rank_itself) {
        if (!is_script) last_failed_child_.insert_or_assign(way, examine(casualty));
        return false;
    }
    const auto child = last_failed_child_.extract(way);
    if (is_script && !child) return false;

    const Evidence evidence = is_script ? child.mapped() : examine(casualty);
    if (is_wanted) report(casualty.rank, evidence, can_be_kept);
    held_.push_back({casualty.rank,
                     {casualty.thread, own_frame(evidence.stack.backtrace), evidence.cause,
                      casualty.downfall.fault.signal},
                     can_be_kept});
    patience_.after(is_wanted ? 20s : 0s, [this] { release_casualties(wants_reports_); });
    return true;
} catch (const std::exception&) {
    return false;  // It ends as it would have.
}

Sentry::Evidence Sentry::examine(const Watcher::Casualty& casualty) {
    const Downfall& downfall = casualty.downfall;
    AddressSpace space(casualty.thread, ranks_.watcher()->binaries());
    Evidence evidence{capture_thread(space, casualty.thread, look_at_stopped), "MPI_Abort",
                      downfall.fault.address};
    if (downfall.fault.signal != 0) evidence.cause = name_of(downfall.fault);
    if (downfall.kind == Downfall::Kind::exit)
        evidence.cause = fmt::format("exit status {}", downfall.exit_status);
    if (downfall.kind == Downfall::Kind::exit && !casualty.is_rank_itself) {
        evidence.cause += fmt::format(" (the last command to exit so was {})",
                                      file_name(Process(casualty.process).executable()));
    }

    // MPI, Fortran and Python catch a fault, print something, and raise it again. Their handler is not the
    // cause.
    auto& calls = evidence.stack.backtrace.calls;
    const auto faulted = std::ranges::find_if(calls, [&](const Backtrace::Call& call) {
        return downfall.handled && call.pc == downfall.handled->pc &&
               call.stack_pointer == downfall.handled->stack_pointer;
    });
    if (faulted != calls.end()) {
        calls.erase(calls.begin(), faulted);
        evidence.cause = name_of(*downfall.handled);
        evidence.address = downfall.handled->address;
    }
    return evidence;
}

void Sentry::report(Rank rank, const Evidence& evidence, bool can_be_kept) {
    StackMerger merger;
    merger.add({rank}, true, StackNamer(merger, {}).frames_of(evidence.stack));
    send_(Crash{rank, evidence.cause, evidence.address, merger.result(), can_be_kept});
}

void Sentry::release_casualties(bool wants_more) {
    patience_.cancel();
    wants_reports_ = wants_more;
    quiet_until_ = Clock::now() + aftermath;
    for (const Held& held : std::exchange(held_, {})) {
        if (!plan_.keeps_crashed || !held.can_be_kept || !is_on_duty_ ||
            !ranks_.keep_crashed(held.rank, held.site)) {
            ranks_.watcher()->let_fall(held.site.thread);
        } else if (plan_.crash_timeout && !crash_timeout_.is_set()) {
            crash_timeout_.after(*plan_.crash_timeout, [this] {
                ranks_.owe_continue(ranks_.crashed_ranks());
                on_change_();
            });
        }
    }
    on_change_();
}

void Sentry::stand_down() {
    is_on_duty_ = false;
    release_casualties(false);
}

void Sentry::send_snapshot() try {
    StackMerger merger;
    StackNamer namer(merger, {});
    for (const RankReport& rank : ranks_.roll()) {
        if (rank.state == RankState::exited || std::ranges::count(held_, rank.rank, &Held::rank) > 0)
            continue;
        capture_rank(rank.rank, rank.pid, ranks_.watcher()->binaries(),
                     std::bind_front(&Watcher::pause, ranks_.watcher()),
                     [&](Member member, bool is_main, const ThreadStack& stack) {
                         merger.add(member, is_main, namer.frames_of(stack));
                     });
    }
    send_(Snapshot{merger.result()});
} catch (const std::exception&) {
    send_(Snapshot{});  // The report names the ranks that are not in it.
}

}  // namespace debugger_stop
