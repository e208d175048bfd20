#include "stepd_helper/session.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "debugger_stop/error.hpp"
#include "debugger_stop/overloaded.hpp"
#include "debugger_stop/stepd_protocol.hpp"
#include "debugger_stop/wait_status.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

Fd open_signal_descriptor() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    return Fd(check(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

}  // namespace

Session::Session(StoppedTasks stopped, int stepd_socket)
    : ranks_(std::move(stopped.tasks)),
      starter_token_(stopped.starter_token),
      stepd_socket_(stepd_socket),
      signals_(open_signal_descriptor()),
      signal_watch_(loop_, signals_.get(), [this] { hear_signal(); }) {
    starter_.emplace(
        loop_, std::move(stopped.starter), [this](const StarterMessage& message) { hear_starter(message); },
        [this](const std::string& problem) { lose_starter(problem); });
    stepd_.emplace(loop_, stepd_socket_, [this] { hear_stepd(); });
    heartbeat_.every(heartbeat_period, [this] { send(Heartbeat{}); });
}

void Session::hear_starter(const StarterMessage& message) {
    const auto* first = std::get_if<Plan>(&message);
    if (!ranks_.has_plan() && (first == nullptr || !matches(starter_token_, first->token))) {
        throw Error("what answered on srun's port does not know the step's secret");
    }
    std::visit(Overloaded{
                   [&](const Plan& plan) {
                       ranks_.follow(plan);
                       report();
                   },
                   [&](const Published& published) {
                       heartbeat_.cancel();
                       if (published.timeout) timeout_.after(*published.timeout, [this] { time_out(); });
                   },
                   [&](const Continue&) { continue_ranks(); },
               },
               message);
}

void Session::lose_starter(const std::string& problem) {
    if (!ranks_.has_plan())
        throw Error("lost srun before the tasks were stopped{}{}", problem.empty() ? "" : ": ", problem);
    starter_.reset();
    heartbeat_.cancel();
    continue_ranks();
    if (!stepd_) loop_.stop();
}

void Session::hear_stepd() {
    stepd::TaskExit exit;
    ssize_t size = 0;
    while ((size = recv(stepd_socket_, &exit, sizeof exit, MSG_DONTWAIT)) == sizeof exit) {
        ranks_.task_ended(exit.pid, WaitStatus(exit.status).fatal_signal());
    }
    if (size >= 0 || errno != EAGAIN) stepd_.reset();
    report();
    if (!stepd_ && !starter_) loop_.stop();
}

void Session::hear_signal() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
        // From slurmstepd it is meant for the whole step: scancel --signal=CONT, or scontrol resume.
        if (static_cast<pid_t>(signal.ssi_pid) == getppid() && ranks_.has_plan()) send(StepContinued{});
    }
}

void Session::time_out() {
    if (ranks_.any_is_waiting()) send(TimedOut{});
    continue_ranks();
}

void Session::continue_ranks() {
    timeout_.cancel();
    // The kernel tells nobody but the tracer when a trace ends.
    if (!ranks_.try_to_continue()) debugger_poll_.after(200ms, [this] { continue_ranks(); });
    report();
}

void Session::send(const HelperMessage& message) {
    if (starter_) starter_->send(message);
}

void Session::report() {
    if (!ranks_.has_plan()) return;
    if (const Report news = ranks_.take_news(); !news.ranks.empty()) send(news);
    if (!stepd_) send(Finished{});
}

}  // namespace debugger_stop
