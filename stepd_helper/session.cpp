#include "stepd_helper/session.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/os/wait_status.hpp"
#include "debugger_stop/protocol/stepd.hpp"

namespace debugger_stop {

using namespace std::chrono_literals;

namespace {

bool slurm_has_sent_sigcont() {
    const sigset_t sigcont = signal_set({SIGCONT});
    const timespec no_wait{};
    siginfo_t sender{};
    return sigtimedwait(&sigcont, &sender, &no_wait) == SIGCONT && sender.si_code == SI_USER &&
           sender.si_pid == getppid();
}

}  // namespace

Session::Session(StoppedTasks stopped, int stepd_socket)
    : scanner_(loop_, agent_events([this] { ranks_.watcher()->scans().retell_traps(); })),
      inspector_(loop_, agent_events([] {})),
      ranks_(std::move(stopped.tasks), stopped.signal_on_failure),
      starter_token_(stopped.starter_token),
      stepd_socket_(stepd_socket),
      step_(stopped.step) {
    starter_.emplace(
        loop_, std::move(stopped.starter), [this](const StarterMessage& message) { handle_starter(message); },
        [this](const std::string& problem) { lose_starter(problem); });
    stepd_.emplace(loop_, stepd_socket_, [this] { handle_stepd(); });
    heartbeat_.every(heartbeat_period, [this] { send(Heartbeat{}); });
}

InspectionClient::Events Session::agent_events(Callback on_agent_gone) {
    return {.on_connection = [this](Fd socket) { agents_->serve(std::move(socket)); },
            .on_agent_gone = std::move(on_agent_gone),
            .on_lost = std::bind_front(&Session::lose_agent, this),
            .on_progress = std::bind_front(&Session::update, this)};
}

void Session::handle_starter(const StarterMessage& message) {
    const auto* first = std::get_if<Plan>(&message);
    if (!ranks_.has_plan() && (first == nullptr || !matches(starter_token_, first->token))) {
        throw Error("what answered on srun's port does not know the step's secret");
    }
    std::visit(Overloaded{
                   [&](const Plan& plan) { follow(plan); },
                   [&](const Published& published) {
                       slurm_has_sent_sigcont();  // One from before the stop was announced does not count.
                       outside_poll_.every(250ms, [this] { look_for_outside_continue(); });
                       time_allowed_ = published.timeout;
                       published_at_ = NodeRanks::Clock::now();
                       start_timeout();
                   },
                   [&](const SendStacks&) {
                       if (ranks_.watcher() != nullptr) send_stacks();
                   },
                   [&](const SendNames& request) {
                       if (ranks_.watcher() != nullptr) send_names(request);
                   },
                   [&](const CrashReported& reported) { crashes_->release_reported(reported.wants_more); },
                   [&](const Continue& order) {
                       continue_ranks(RankSet::all().without(order.except), ContinueScope::requested_stops);
                   },
                   [&](const ToolAttached& tool) {
                       ranks_.yield_to_tool(tool.ends_searches);
                       must_confirm_release_ = true;
                       report();
                   },
                   [&](const ToolDetached&) {
                       ranks_.tool_has_left();
                       update();
                   },
               },
               message);
}

void Session::follow(const Plan& plan) {
    heartbeat_.cancel();
    has_reports_ = plan.has_reports();
    const Callback on_change = [this] { update(); };
    agents_.emplace(loop_, step_, ranks_, on_change);
    crashes_.emplace(loop_, plan, ranks_, inspector_, std::bind_front(&Session::send, this), on_change);
    ranks_.follow(plan, loop_, scanner_,
                  {.on_child_ended =
                       [this](pid_t child, WaitStatus status) {
                           scanner_.child_ended(child, status);
                           inspector_.child_ended(child, status);
                       },
                   .on_progress = on_change,
                   .on_failure = std::bind_front(&CrashReporter::handle_failure, &*crashes_)});
    if (plan.hang) {
        hangs_.emplace(loop_, *plan.hang, ranks_, inspector_,
                       HangDetector::Events{[this](bool is_hung) { send(HangState{is_hung}); },
                                            [this] { return !crashes_->failing_ranks().empty(); }});
    }
    report();
}

void Session::lose_starter(const std::string& problem) {
    if (!ranks_.has_plan())
        throw Error("lost srun before the tasks were stopped{}{}", problem.empty() ? "" : ": ", problem);
    starter_.reset();
    end_reports();
    continue_ranks(RankSet::all(), ContinueScope::also_crashes);
    if (!stepd_) loop_.stop();
}

/// Without an agent we cannot tell which programs may be traced.
void Session::lose_agent(const std::string& reason) {
    if (has_reports_) ranks_.tell_of_all("reports are off, because " + reason);
    end_reports();
}

void Session::end_reports() {
    if (hangs_) hangs_->stop();
    ranks_.stop_guarding();
    crashes_->disable();
}

void Session::send_stacks() {
    RankList rank_list = ranks_.rank_list();
    std::erase_if(rank_list.ranks, [failing = crashes_->failing_ranks()](const RankReport& rank) {
        return rank.state == ProcessState::exited || failing.contains(rank.rank);
    });
    RankSet chosen;
    for (const RankReport& rank : rank_list.ranks) chosen.insert(rank.rank);
    inspector_.ask(
        CollectStacks{std::move(rank_list)}, stacks_timeout, [this, chosen](const InspectionAnswer& answer) {
            const auto* stacks = std::get_if<NodeStacks>(&answer);
            send(stacks != nullptr ? *stacks
                                   : NodeStacks{{}, {{chosen, std::get<InspectionFailure>(answer).reason}}});
        });
}

void Session::send_names(const SendNames& request) {
    inspector_.ask(
        NameFiles{request.files, ranks_.rank_list()}, naming_timeout + 1s,
        [this, files = request.files](const InspectionAnswer& answer) {
            if (const auto* names = std::get_if<CodeNames>(&answer)) return send(*names);
            CodeNames failures;
            for (const FileAddresses& file : files)
                failures.files.push_back(
                    {file.path, file.identity, {}, false, std::get<InspectionFailure>(answer).reason});
            send(failures);
        });
}

void Session::handle_stepd() {
    stepd::TaskExit exit;
    ssize_t size = 0;
    while ((size = recv(stepd_socket_, &exit, sizeof exit, MSG_DONTWAIT)) == sizeof exit) {
        const bool was_continued = ranks_.task_ended(exit.pid, WaitStatus(exit.status).fatal_signal());
        if (was_continued && ranks_.timed_ranks().empty()) send(ContinuedFromOutside{});
    }
    if (size >= 0 || errno != EAGAIN) stepd_.reset();
    report();
    if (!stepd_) outside_poll_.cancel();
    if (!stepd_ && !starter_) loop_.stop();
}

/// Only a parent hears of a SIGCONT, and whether Slurm sends us one too depends on the site's ProctrackType.
void Session::look_for_outside_continue() {
    // With proctrack/cgroup it signals only its own children, and so not what a wrapper has started.
    if (slurm_has_sent_sigcont()) ranks_.signal_stopped_workers();
    if (ranks_.notice_outside_continue() && ranks_.timed_ranks().empty()) send(ContinuedFromOutside{});
    report();
}

/// A rank's time runs from its stop, or from the table's publication if that is later.
void Session::start_timeout() {
    const auto earliest = time_allowed_ && !timeout_.is_set() ? ranks_.earliest_timed_stop() : std::nullopt;
    if (!earliest) return;
    const auto left = std::max(*earliest, published_at_) + *time_allowed_ - NodeRanks::Clock::now();
    timeout_.after(std::chrono::ceil<Duration>(left), [this] { time_out(); });
}

void Session::time_out() {
    const RankSet timed = ranks_.timed_ranks(NodeRanks::Clock::now() - time_allowed_.value());
    if (ranks_.any_is_waiting(timed)) send(TimedOut{});
    continue_ranks(timed, ContinueScope::requested_stops);
}

void Session::continue_ranks(const RankSet& ranks, ContinueScope scope) {
    ranks_.request_continue(ranks, scope);
    update();
}

void Session::update() {
    // The kernel tells nobody but the tracer when a trace ends.
    if (ranks_.continue_pending() && !debugger_poll_.is_set())
        debugger_poll_.after(200ms, [this] { update(); });
    report();
}

void Session::send(const HelperMessage& message) {
    if (starter_) starter_->send(message);
}

void Session::report() {
    if (!ranks_.has_plan()) return;
    // With no starter, nobody would ever hear that a rank has arrived.
    if (!starter_ && !ranks_.timed_ranks().empty())
        return continue_ranks(RankSet::all(), ContinueScope::requested_stops);
    start_timeout();
    for (const Notice& notice : ranks_.take_notices()) send(notice);
    const Report changes = ranks_.take_changes();
    if (std::exchange(function_was_found_, changes.function_was_found) != changes.function_was_found ||
        !changes.ranks.empty())
        send(changes);
    if (must_confirm_release_ && (ranks_.watcher() == nullptr || !ranks_.watcher()->is_releasing())) {
        must_confirm_release_ = false;
        send(RanksReleased{});
    }
    if (stepd_) return;
    crashes_->report_children();
    send(Finished{});
}

}  // namespace debugger_stop
