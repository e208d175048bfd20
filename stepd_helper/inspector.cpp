#include "stepd_helper/inspector.hpp"

#include <algorithm>

#include "debugger_stop/file.hpp"
#include "debugger_stop/socket.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_wait_of_a_healthy_thread = 2s;
constexpr unsigned most_deaths_in_a_row = 6;

}  // namespace

Inspector::Inspector(EventLoop& loop, Events events)
    : loop_(loop), events_(std::move(events)), deadline_(loop), stall_(loop) {}

Inspector::~Inspector() { drop_agent(); }

void Inspector::ask(Inspection::Question question, Duration limit, OnAnswer on_answer, Callback on_stall) {
    pending_.push_back({{std::move(question)}, limit, std::move(on_answer), std::move(on_stall)});
    deadline_.is_set() ? make_way_for_a_report() : send_next();
}

void Inspector::start_agent() {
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
            if (deadline_.is_set()) answer(std::move(given));
        },
        [this](const std::string& problem) {
            if (!problem.empty()) agent_->process().signal(SIGKILL);  // child_ended() follows either way.
        });
    events_.on_connection(std::move(our_local));
}

/// The tracer collects its end.
void Inspector::drop_agent() {
    if (!agent_) return;
    agent_->process().signal(SIGKILL);
    agent_->abandon();
    agent_.reset();
    channel_.reset();
}

void Inspector::send_next() {
    if (pending_.empty()) return;
    try {
        if (!agent_ && !why_lost_) start_agent();
    } catch (const std::exception& error) {
        why_lost_ = error.what();
        loop_.post([this] { events_.on_lost(*why_lost_); });
    }
    if (why_lost_) return deadline_.after(0s, [this] { answer(InspectionFailure{*why_lost_}); });

    Pending& next = pending_.front();
    next.inspection.more_follow = pending_.size() > 1;
    channel_->send(next.inspection);
    stall_.after(longest_wait_of_a_healthy_thread, [this] { stall(); });
    deadline_.after(next.limit, [this, limit = next.limit] { time_out(limit); });
}

void Inspector::time_out(Duration limit) {
    drop_agent();
    answer(InspectionFailure{"reading the job's files took more than " + format_duration(limit)});
}

void Inspector::make_way_for_a_report() {
    const auto is_routine = [](const Pending& pending) {
        const auto* survey = std::get_if<SurveyProgram>(&pending.inspection.question);
        return survey != nullptr ? survey->goal != SurveyProgram::Goal::function
                                 : std::holds_alternative<MarkProgress>(pending.inspection.question);
    };
    if (is_stalled_ && is_routine(pending_.front()) && !std::ranges::all_of(pending_, is_routine))
        deadline_.after(0s, [this] { time_out(longest_wait_of_a_healthy_thread); });
}

void Inspector::stall() {
    is_stalled_ = true;
    for (std::size_t i = 0; i < pending_.size(); ++i) {
        if (const Callback on_stall = std::exchange(pending_[i].on_stall, {})) on_stall();
    }
    make_way_for_a_report();
    events_.on_progress();
}

void Inspector::answer(InspectionAnswer answer) {
    deadline_.cancel();
    stall_.cancel();
    is_stalled_ = false;
    const OnAnswer on_answer = std::move(pending_.front().on_answer);
    pending_.pop_front();
    send_next();
    on_answer(std::move(answer));
    events_.on_progress();
}

void Inspector::child_ended(pid_t child, WaitStatus status) {
    if (!agent_ || child != agent_->process().pid()) return;
    drop_agent();
    const std::string reason =
        status.fatal_signal() != 0
            ? "the agent that reads the job's files died of " + signal_name(status.fatal_signal())
            : fmt::format("the agent that reads the job's files exited with status {}",
                          status.shell_status());
    if (!deadline_.is_set()) return;
    if (++deaths_since_an_answer_ == most_deaths_in_a_row) {
        why_lost_ = reason;
        events_.on_lost(reason);
    }
    // Debug information is the likeliest cause, and there may have been none.
    std::exchange(pending_.front().inspection.with_lines, false) ? send_next()
                                                                 : answer(InspectionFailure{reason});
}

}  // namespace debugger_stop
