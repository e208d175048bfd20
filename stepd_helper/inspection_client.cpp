#include "stepd_helper/inspection_client.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

constexpr unsigned most_deaths_in_a_row = 6;

}  // namespace

InspectionClient::InspectionClient(EventLoop& loop, Events events)
    : loop_(loop), events_(std::move(events)) {}

InspectionClient::~InspectionClient() { drop_agent(); }

void InspectionClient::ask(Inspection::Question question, Duration limit, OnAnswer on_answer,
                           Callback on_overdue) {
    const auto pending = pending_.insert(
        pending_.end(), {{std::move(question)}, std::move(on_answer), Timer(loop_), Timer(loop_)});
    pending->deadline.after(limit, [=, this] { time_out(pending, limit); });
    pending->overdue.after(short_wait, [this, pending, on_overdue = std::move(on_overdue)] {
        pending->is_overdue = true;
        make_way_for_a_report();
        if (on_overdue) on_overdue();
        events_.on_progress();
    });
    make_way_for_a_report();
    send_next();
}

void InspectionClient::start_agent() {
    auto [ours, its] = socket_pair();
    auto [our_local, its_local] = socket_pair();
    agent_.emplace(
        Child::Options{.arguments = {installed_beside_us("sdebug-agent"), std::string(agent_for_helper)},
                       .descriptors = {its.get(), Child::dev_null, Child::dev_null, its_local.get()},
                       .ignored_signals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}});
    channel_.emplace(
        loop_, std::move(ours),
        [this](InspectionAnswer given) {
            deaths_since_an_answer_ = 0;
            if (!pending_.empty()) answer(pending_.begin(), std::move(given));
        },
        [this](const std::string& problem) {
            if (!problem.empty()) agent_->process().signal(SIGKILL);  // child_ended() follows either way.
        });
    events_.on_connection(std::move(our_local));
}

/// The tracer collects its end.
void InspectionClient::drop_agent() {
    if (!agent_) return;
    agent_->process().signal(SIGKILL);
    agent_->abandon();
    agent_.reset();
    channel_.reset();
}

void InspectionClient::send_next() {
    if (pending_.empty() || std::exchange(pending_.front().is_sent, true)) return;
    try {
        if (!agent_ && !why_lost_) start_agent();
    } catch (const std::exception& error) {
        why_lost_ = error.what();
        loop_.post([this] { events_.on_lost(*why_lost_); });
    }
    Pending& next = pending_.front();
    if (why_lost_)
        return next.deadline.after(0s, [this] { answer(pending_.begin(), InspectionFailure{*why_lost_}); });
    next.inspection.more_follow = pending_.size() > 1;
    channel_->send(next.inspection);
}

/// Cancels a stalled check for progress when another question waits. The hang detector repeats it.
void InspectionClient::make_way_for_a_report() {
    if (is_stalled() && pending_.size() > 1 &&
        std::holds_alternative<MeasureProgress>(pending_.front().inspection.question))
        pending_.front().deadline.after(0s, [this] { time_out(pending_.begin(), short_wait); });
}

void InspectionClient::time_out(Place pending, Duration limit) {
    const bool was_sent = pending->is_sent;
    if (was_sent) drop_agent();
    answer(pending, InspectionFailure{"reading the job's files took more than " + format_duration(limit)});
    if (was_sent) events_.on_agent_gone();
}

void InspectionClient::answer(Place pending, InspectionAnswer answer) {
    const OnAnswer on_answer = std::move(pending->on_answer);
    pending_.erase(pending);
    send_next();
    on_answer(std::move(answer));
    events_.on_progress();
}

void InspectionClient::child_ended(pid_t child, WaitStatus status) {
    if (!agent_ || child != agent_->process().pid()) return;
    drop_agent();
    const std::string reason =
        status.fatal_signal() != 0
            ? "the agent that reads the job's files died of " + signal_name(status.fatal_signal())
            : fmt::format("the agent that reads the job's files exited with status {}",
                          status.shell_status());
    if (++deaths_since_an_answer_ == most_deaths_in_a_row) {
        why_lost_ = reason;
        events_.on_lost(reason);
    }
    // The question goes to the next agent. If this one failed, debug information is the likeliest cause.
    const bool has_failed = status.shell_status() != 0;
    if (!pending_.empty() && (!has_failed || std::exchange(pending_.front().inspection.with_lines, false))) {
        pending_.front().is_sent = false;
        send_next();
    } else if (!pending_.empty()) {
        answer(pending_.begin(), InspectionFailure{reason});
    }
    if (!why_lost_) events_.on_agent_gone();
}

}  // namespace debugger_stop
