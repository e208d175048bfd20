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

Session::Session(StoppedTasks stopped, std::optional<int> stepd_socket)
    : scanner_(loop_, agent_events([this] { launches_.watcher()->scans().retell_traps(); })),
      inspector_(loop_, agent_events([] {})),
      is_for_watch_(stopped.tasks.empty()),
      followed_(stepd_socket || is_for_watch_ ? std::nullopt
                                              : std::optional<Process>(stopped.tasks.front().pid())),
      launches_(loop_, std::move(stopped.tasks), stopped.signal_on_failure, scanner_, inspector_,
                {[this](LaunchNews news) { send(std::move(news)); }, [this] { update(); }}),
      starter_token_(stopped.starter_token),
      step_(stopped.step) {
    starter_.emplace(
        loop_, std::move(stopped.starter), [this](const StarterMessage& message) { handle_starter(message); },
        [this](const std::string& problem) { lose_starter(problem); });
    if (stepd_socket) {
        tasks_end_.emplace(loop_, *stepd_socket, [this, stepd_socket] { handle_stepd(*stepd_socket); });
    } else if (followed_) {
        tasks_end_.emplace(loop_, followed_->pidfd(), [this] {
            tasks_end_.reset();
            update();
        });
    }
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
    if (!launches_.has_plan() && (first == nullptr || !matches(starter_token_, first->token))) {
        throw Error("what answered on srun's port does not know the step's secret");
    }
    const auto set_tool_attached = [this](bool is_attached) {
        launches_.with_each([&](NodeRanks& ranks, LocalLaunch&) { ranks.set_tool_attached(is_attached); });
    };
    std::visit(Overloaded{
                   [&](const Plan& plan) { follow(plan); },
                   [&](const LaunchOrder& order) {
                       launches_.with_launch(order.launch,
                                             [&](LocalLaunch& launch) { launch.obey(order.order); });
                       if (!std::holds_alternative<Published>(order.order)) return;
                       slurm_has_sent_sigcont();  // One from before the stop was announced does not count.
                       outside_poll_.every(250ms, [this] { look_for_outside_continue(); });
                   },
                   [&](const ToolAttached& tool) {
                       set_tool_attached(true);
                       if (Watcher* watcher = launches_.watcher()) watcher->release_all(tool.ends_searches);
                       must_confirm_release_ = true;
                   },
                   [&](const ToolDetached&) { set_tool_attached(false); },
                   [&](const Adopt& running) {
                       launches_.adopt(running);
                       must_confirm_adoption_ = true;
                   },
               },
               message);
    update();
}

void Session::follow(const Plan& plan) {
    heartbeat_.cancel();
    has_reports_ = plan.has_reports();
    agents_.emplace(loop_, step_, launches_, [this] { update(); });
    launches_.follow(plan);
}

void Session::lose_starter(const std::string& problem) {
    if (!launches_.has_plan())
        throw Error("lost srun before the tasks were stopped{}{}", problem.empty() ? "" : ": ", problem);
    starter_.reset();
    launches_.end_reports(true);
    launches_.with_each([this](NodeRanks& ranks, LocalLaunch&) {
        if (is_for_watch_) ranks.disown_users_stops();
        ranks.request_continue(RankSet::all(), ContinueScope::also_crashes);
    });
    update();
}

/// Without an agent we cannot tell which programs may be traced.
void Session::lose_agent(const std::string& reason) {
    if (has_reports_)
        launches_.with_each(
            [&](NodeRanks& ranks, LocalLaunch&) { ranks.tell_of_all("reports are off, because " + reason); });
    launches_.end_reports(false);
}

void Session::handle_stepd(int socket) {
    stepd::TaskExit exit;
    ssize_t size = 0;
    while ((size = recv(socket, &exit, sizeof exit, MSG_DONTWAIT)) == sizeof exit) {
        const int signal = WaitStatus(exit.status).fatal_signal();
        launches_.has_plan()
            ? launches_.with_launch("", [&](LocalLaunch& tasks) { tasks.task_ended(exit.pid, signal); })
            : launches_.with_ranks("", [&](NodeRanks& tasks) { tasks.task_ended(exit.pid, signal); });
    }
    if (size >= 0 || errno != EAGAIN) tasks_end_.reset();
    update();
}

/// Only a parent hears of a SIGCONT, and whether Slurm sends us one too depends on the site's ProctrackType.
void Session::look_for_outside_continue() {
    const bool has_sigcont = slurm_has_sent_sigcont();
    launches_.with_each(
        [&](NodeRanks&, LocalLaunch& launch) { launch.look_for_outside_continue(has_sigcont); });
    update();
}

void Session::send(const HelperMessage& message) {
    if (starter_) starter_->send(message);
}

bool Session::has_work() const {
    if (!is_for_watch_) return tasks_end_.has_value();
    return starter_ ? !launches_.adopted_have_exited() : launches_.is_letting_go();
}

void Session::update() {
    if (!launches_.has_plan()) return;
    // With no starter, nobody would ever hear that a rank has arrived.
    if (!starter_)
        launches_.with_each([](NodeRanks& ranks, LocalLaunch&) {
            ranks.request_continue(ranks.timed_ranks(), ContinueScope::requested_stops);
        });
    launches_.update();
    if (must_confirm_release_ && (launches_.watcher() == nullptr || !launches_.watcher()->is_releasing())) {
        must_confirm_release_ = false;
        send(RanksReleased{});
    }
    if (must_confirm_adoption_ && scanner_.is_idle()) {
        must_confirm_adoption_ = false;
        send(Adopted{});
    }
    if (has_work()) return;
    outside_poll_.cancel();
    launches_.with_each([](NodeRanks&, LocalLaunch& launch) { launch.crashes().report_children(); });
    starter_ ? send(Finished{}) : loop_.stop();
}

}  // namespace debugger_stop
