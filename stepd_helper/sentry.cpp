#include "stepd_helper/sentry.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/file.hpp"
#include "debugger_stop/inspect/names.hpp"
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

Sentry::Sentry(EventLoop& loop, const Plan& plan, NodeRanks& ranks, Send send, Callback on_change)
    : plan_(plan),
      ranks_(ranks),
      send_(std::move(send)),
      on_change_(std::move(on_change)),
      patience_(loop),
      crash_timeout_(loop),
      look_(loop) {
    if (plan.hang)
        look_.every(std::clamp<Duration>(*plan.hang / 5, 200ms, 30s), [this] { look_for_progress(); });
}

bool Sentry::hear_of(const Watcher::Casualty& casualty) try {
    const bool is_exit = casualty.downfall.kind == Downfall::Kind::exit;
    const bool is_wanted = wants_reports_ && Clock::now() >= quiet_until_;
    if (!is_on_duty_ || (!is_wanted && (is_exit || !plan_.keeps_crashed))) return false;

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
    if (is_wanted) report(casualty.rank, evidence, !is_exit);
    held_.push_back({casualty.rank,
                     {casualty.thread, own_frame(evidence.stack.backtrace), evidence.cause,
                      casualty.downfall.fault.signal},
                     !is_exit});
    patience_.after(is_wanted ? 20s : 0s, [this] { release_casualties(wants_reports_); });
    return true;
} catch (const std::exception&) {
    return false;  // It ends as it would have.
}

Sentry::Evidence Sentry::examine(const Watcher::Casualty& casualty) {
    const Downfall& downfall = casualty.downfall;
    AddressSpace space(casualty.thread, binaries_);
    Evidence evidence{capture_thread(space, casualty.thread, look_at_stopped), "MPI_Abort",
                      downfall.fault.address};
    if (downfall.kind == Downfall::Kind::signal) evidence.cause = name_of(downfall.fault);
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
    look_.cancel();
    release_casualties(false);
}

void Sentry::visit_threads(const RankReport& rank, const Pause& pause,
                           const std::function<void(Member, bool, const ThreadStack&)>& visit) {
    for (const auto& [member, pid] : processes_of(rank.rank, rank.pid, false)) {
        AddressSpace space(pid, binaries_);
        for (const pid_t thread : threads_of(pid)) {
            const ThreadStack stack = capture_thread(space, thread, pause);
            if (!stack.backtrace.calls.empty()) visit(member, thread == pid, stack);
        }
    }
}

void Sentry::send_snapshot() try {
    StackMerger merger;
    StackNamer namer(merger, {});
    for (const RankReport& rank : ranks_.roll()) {
        if (rank.state == RankState::exited || std::ranges::count(held_, rank.rank, &Held::rank) > 0)
            continue;
        visit_threads(rank, std::bind_front(&Watcher::pause, ranks_.watcher()),
                      [&](Member member, bool is_main, const ThreadStack& stack) {
                          merger.add(member, is_main, namer.frames_of(stack));
                      });
    }
    send_(Snapshot{merger.result()});
} catch (const std::exception&) {
    send_(Snapshot{});  // The report names the ranks that are not in it.
}

bool Sentry::Place::has_moved(std::size_t now) {
    const bool moved = std::exchange(was_away, mark.value_or(now) != now) && was_away;
    if (moved || !mark) mark = now;
    return moved;
}

void Sentry::look_for_progress() try {
    // A pause restarts some calls with their full timeout, which look after look could keep from ever
    // expiring.
    const Pause gently = [this](pid_t thread, const Look& look) {
        const std::string call = read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
        const bool is_waiting =
            fails_after_a_stop(parse_number<long>(call.substr(0, call.find(' '))).value_or(-1));
        return is_waiting ? "it is left to wait" : ranks_.watcher()->pause(thread, look);
    };
    bool any_has_moved = false;
    bool is_held_up = !held_.empty();
    for (const RankReport& rank : ranks_.roll()) {
        if (is_held_up || rank.state == RankState::exited) continue;
        // A rank that someone has stopped, or that we cannot see into, is not known to hang.
        const auto family = processes_of(rank.rank, rank.pid, true);
        is_held_up = !std::ranges::all_of(family, [&](const auto& member) {
            const Process process(member.second);
            return ranks_.watcher()->runs_freely(process.pid()) &&
                   (process.why_unreadable().empty() || process.has_exited());
        });
        bool was_seen = false;
        std::size_t mark = 0;
        if (!is_held_up) {
            visit_threads(rank, gently, [&](Member, bool is_main, const ThreadStack& stack) {
                mark = mark * 31 + marker_.progress_mark(stack, is_main);
                was_seen = true;
            });
        }
        // A look of sdebug's, such as the one that follows a hang report, is no progress.
        is_held_up = !was_seen && std::ranges::none_of(family, [](const auto& member) {
            return runs_program(ProcessStatus::of(member.second).tracer, "sdebug-agent");
        });
        any_has_moved |= was_seen && places_[rank.rank].has_moved(mark);
    }
    if (any_has_moved || is_held_up) last_progress_ = Clock::now();
    const bool is_still = Clock::now() - last_progress_ >= plan_.hang.value();
    if (std::exchange(is_still_, is_still) != is_still) send_(Stillness{is_still});
} catch (const std::exception&) {
    last_progress_ = Clock::now();
}

}  // namespace debugger_stop
