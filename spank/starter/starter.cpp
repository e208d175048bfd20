#include "spank/starter/starter.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/wait_until.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/breakpoint.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

std::string explain(const Barrier::Stragglers& stragglers, std::uint16_t port) {
    std::string causes;
    const auto add = [&](const std::vector<std::string>& nodes, std::string_view cause) {
        if (!nodes.empty())
            causes += fmt::format("{}on {} {}", causes.empty() ? "" : "; ", slurm::fold_hosts(nodes), cause);
    };
    add(stragglers.absent,
        fmt::format("the plugin or its helper did not start, or cannot reach {} port {}", host_name(), port));
    add(stragglers.lost, "the helper died");
    add(stragglers.silent, "the helper has stopped answering");
    return causes + " (slurmd's log there may say more)";
}

/// Takes a program's name as it was typed.
bool may_start_a_launcher(std::string_view program) {
    return launcher_named(program) || is_container_starter(program) ||
           file_name(program).starts_with("python");
}

/// The late nodes that the controller knows to have failed. None if it cannot be asked.
std::vector<std::string> failed_nodes(const Barrier& barrier) try {
    std::vector<std::string> nodes = barrier.nodes_to_inquire_after();
    if (nodes.empty()) return {};

    const StepId id = barrier.helpers().front().hello.step;
    const std::vector<slurm::Step> steps = slurm::load_steps(id.job);
    const auto step = std::ranges::find(steps, id, &slurm::Step::id);
    std::erase_if(nodes, [&](const std::string& node) {
        return step == steps.end() || !slurm::has_failed_since(node, step->start_time);
    });
    return nodes;
} catch (const Error&) {
    return {};
}

}  // namespace

Starter::Starter() {
    // The terminal comes last, so that whoever reads its announcement finds everything else in place.
    modules_.push_back(make_mpir_module(*this));
    modules_.push_back(make_mpi2dd_module(*this));
    modules_.push_back(make_file_module(loop_));
    modules_.push_back(make_terminal_module(true));
    reports_.yield_to_launch([this] { return launches_.has_living_ranks(); });
}

void Starter::configure(const Settings& settings) {
    if (slurm::srun_is_asynchronous()) {
        constexpr std::string_view cause = "with --async, no srun stays with the step";
        if (!settings.is_best_effort()) throw Error("{}; leave out that option or ours", cause);
        return host::complain(fmt::format("there will be no reports: {}", cause));
    }
    for (const auto& module : modules_) module->init(settings);
    is_heterogeneous_ = settings.has_components;
    const Contact contact = listener_.contact_for(settings);
    // A SLURM_ variable that is set this early reaches every component, even with --export=NONE.
    check(setenv(Contact::variable, contact.text(), 1), "setenv");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Under Yama, lets the owner's debugger attach to srun.
}

void Starter::launch(const std::function<Settings()>& read_settings, const Spawn& spawn) {
    unsetenv(Contact::variable);  // srun has taken its copies.
    table_.step = spawn.step;
    table_.starter_host = host_name();
    table_.starter_pid = getpid();
    barrier_.emplace(table_, spawn.rank_count, slurm::expand_hosts(spawn.nodes));
    try {
        settings_ = read_settings();
        if (spawn.tool_waits && !settings_.stop)
            settings_ = settings_.stopping_at_exec();  // As srun would have for it.

        for (const auto& module : modules_) module->before_spawn(spawn);
    } catch (const std::exception& error) {
        // The controller frees a step only when its nodes report its end. So it is launched all the same, and
        // ended while its tasks wait at exec.
        refusal_ = error.what();
    }

    phase_ = Phase::launching;
    listener_.start([this](Fd socket) { connect(std::move(socket)); });
    beat_.every(heartbeat_period, [this] { beat(); });
    thread_ = std::thread([this] { serve(); });
}

void Starter::finish() {
    if (thread_.joinable() && thread_.get_id() != std::this_thread::get_id()) {
        loop_.stop();
        thread_.join();
    }
    links_.clear();
    arrivals_.flush();
    reports_.flush();
    launches_.flush();
    // If srun never launched the step, it has said why.
    if (phase_ == Phase::launching && srun::has_launched()) check_stragglers(true);
    for (const auto& module : modules_) module->finalize();
}

void Starter::serve() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // Signals are srun's business.
    pthread_setname_np(pthread_self(), "debugger-stop");
    while (true) {
        try {
            return loop_.run();
        } catch (const std::exception& error) {
            fail(error.what());
        }
    }
}

void Starter::connect(Fd socket) {
    const auto link = links_.emplace(links_.end());
    link->channel.emplace(
        loop_, std::move(socket), [this, link](HelperMessage message) { receive(link, std::move(message)); },
        [this, link](const std::string& problem) { disconnect(link, problem); });
}

void Starter::receive(Links::iterator link, HelperMessage message) {
    const bool is_greeting =
        std::holds_alternative<Hello>(message) || std::holds_alternative<Refusal>(message);
    if (is_greeting == link->helper.has_value()) return disconnect(link, "its messages are out of order");
    if (link->helper) barrier_->heard_from(*link->helper);
    std::visit(
        Overloaded{
            [&](Hello& hello) {
                link->helper = barrier_->admit(std::move(hello));
                reports_.join(*link->helper);
                if (!barrier_->all_are_present()) return;
                listener_.close();
                send_plans();
            },
            [](const Refusal& refusal) {
                throw Error("on {} {} (sdebug doctor checks other nodes)", refusal.node, refusal.problem);
            },
            [](const Heartbeat&) {},
            [](const Adopted&) {},
            [&](LaunchNews& news) {
                if (news.launch.empty()) return handle_task_news(*link->helper, std::move(news.news));
                launches_.handle(*link->helper, barrier_->helpers()[*link->helper].hello, std::move(news));
            },
            [&](const RanksReleased&) { tools_.handle_released(); },
            [&](const Finished&) {
                reports_.leave(*link->helper);
                launches_.leave(*link->helper, true);
                links_.erase(link);
            },
        },
        message);
}

void Starter::handle_task_news(Barrier::HelperId helper, RankNews news) {
    std::visit(Overloaded{
                   [&](const Report& report) { record(helper, report); },
                   // scancel reaches only one component of a heterogeneous step.
                   [&](const ContinuedFromOutside&) {
                       if (is_heterogeneous_) continue_ranks();
                   },
                   [&](const TimedOut&) {
                       if (!std::exchange(has_timed_out_, true)) host::say(settings_.timeout_message());
                   },
                   [&](const Notice& notice) {
                       // Once some ranks have been announced, nothing is worth ending the step for.
                       notice.is_refusal&& phase_ == Phase::launching
                           ? fail("--debugger-stop-at: " + printable(notice.text))
                           : arrivals_.handle(notice);
                   },
                   [&](const auto& for_reports) { reports_.handle(helper, for_reports); },
               },
               news);
}

void Starter::disconnect(Links::iterator link, const std::string& problem) {
    const auto helper = link->helper;
    links_.erase(link);
    if (!helper) return;
    if (!problem.empty()) {
        host::complain(
            fmt::format("dropping the helper on {}: {}", barrier_->helpers()[*helper].hello.node, problem));
    }
    barrier_->lose(*helper);
    reports_.leave(*helper);
    launches_.leave(*helper, false);
    if (!has_launcher_) lost_helpers_.add(barrier_->helpers()[*helper]);
    if (phase_ == Phase::published) lost_helpers_.rescue_soon();
}

void Starter::send(Barrier::HelperId helper, const StarterMessage& message) {
    const auto link = std::ranges::find(links_, std::optional(helper), &Link::helper);
    if (link != links_.end()) link->channel->send(message);
}

std::size_t Starter::broadcast(const StarterMessage& message) {
    std::size_t count = 0;
    for (Link& link : links_) {
        if (!link.helper) continue;
        link.channel->send(message);
        ++count;
    }
    return count;
}

bool Starter::step_lives() const {
    return std::ranges::any_of(links_,
                               [](const Link& link) { return link.helper && link.channel->peer_is_open(); });
}

void Starter::set_tool_present(ToolInterface interface, bool is_present) {
    if (!is_present) return tools_.leave(interface);
    // A tool that was there before the table was published is waiting for the ranks to arrive.
    const bool ends_searches = phase_ == Phase::published && !arrivals_.unannounced().empty();
    if (!settings_.has_reports() && !ends_searches) return;
    if (tools_.arrive(interface, {ends_searches}) && settings_.reports_crashes)
        host::say("crashes are not reported while a debugger is attached to srun");
}

void Starter::notify_tool(Callback afterwards) {
    after_breakpoint_.push_back(std::move(afterwards));
    loop_.post([this] { call_breakpoint_if_asked(); });
}

void Starter::call_breakpoint_if_asked() {
    if (after_breakpoint_.empty() || tools_.is_releasing()) return;
    if (srun::has_launched() && step_lives()) srun::raise_event();
    for (const Callback& callback : std::exchange(after_breakpoint_, {})) callback();
}

void Starter::tell_modules(const std::function<void(Module&)>& event) {
    for (const auto& module : modules_) {
        if (!has_launcher_ || module->is_for_tools()) event(*module);
    }
    call_breakpoint_if_asked();  // Now, before the helper that brought the news is allowed to finish.
}

std::map<std::uint32_t, std::vector<std::string>> Starter::nodes_by_job() const {
    std::map<std::uint32_t, std::vector<std::string>> result;
    std::set<std::string_view> seen;
    for (const Barrier::Helper& helper : barrier_->helpers()) {
        if (seen.insert(helper.hello.node).second) result[helper.hello.step.job].push_back(helper.hello.node);
    }
    return result;
}

void Starter::continue_ranks() {
    if (phase_ == Phase::published && !std::exchange(has_continued_, true))
        broadcast(LaunchOrder{Continue{arrivals_.unannounced()}});
}

void Starter::send_plans() {
    if (phase_ != Phase::launching || !step_lives()) return;
    // No hook tells when srun has filled its table. The last node's message to srun was sent together with
    // its Hello.
    if (!wait_until(500us, srun::has_launched)) return launch_poll_.after(1ms, [this] { send_plans(); });
    if (!refusal_) choose_tasks_to_stop();
    if (refusal_) return fail(*refusal_);

    // With --het-group, the step may lack the component after which the job is named.
    const auto components = nodes_by_job();
    table_.step.job = components.begin()->first;
    is_heterogeneous_ |= components.size() > 1;
    srun::fill_missing_hosts(table_.step);
    barrier_->assign_ranks(srun::table(),
                           [](const std::string& node) { return slurm::node_address(node).value_or(node); });
    for (Link& link : links_) {
        if (link.helper) link.channel->send(plan_for(barrier_->helpers()[*link.helper].ranks));
    }
}

void Starter::choose_tasks_to_stop() {
    const std::size_t task_count = srun::table().size();
    const auto problem = settings_.check_ranks(task_count);
    // A launcher has more ranks than srun has tasks. Until that is known, every task waits.
    to_stop_ = RankSet::first(task_count).common(problem ? RankSet::all() : settings_.ranks_to_stop());
    const char* program = srun::table().front().executable_name;
    if (settings_.program.empty() && !may_start_a_launcher(program != nullptr ? program : ""))
        refusal_ = problem;
}

Plan Starter::plan_for(const std::vector<Rank>& ranks) const {
    Plan plan = settings_.plan(view(listener_.contact().starter_token));
    plan.ranks = ranks;
    for (const Rank rank : ranks) {
        if (to_stop_.contains(rank)) plan.to_stop.insert(rank);
    }
    return plan;
}

void Starter::record(Barrier::HelperId helper, const Report& report) {
    barrier_->record(helper, report);
    has_launcher_ |= std::ranges::any_of(report.ranks, &RankReport::is_launcher);
    arrivals_.handle(report);
    if (phase_ == Phase::published) {
        if (std::ranges::contains(report.ranks, ProcessState::stopped, &RankReport::state))
            has_continued_ = false;
        tell_modules([&](Module& module) { module.changed(table_, {}); });
    }
    if (barrier_->all_have_reported()) arrivals_.consider();

    const auto killed =
        std::ranges::find_if(report.ranks, [](const RankReport& news) { return news.fatal_signal != 0; });
    if (phase_ == Phase::published && killed != report.ranks.end() &&
        !std::exchange(rank_was_killed_, true)) {
        const Abort abort{fmt::format("rank {} on {} was killed by {}", killed->rank,
                                      *table_.entries[killed->rank].node, signal_name(killed->fatal_signal))};
        tell_modules([&](Module& module) { module.aborted(abort); });
    }
}

void Starter::announce(const RankSet& arrived) {
    if (phase_ == Phase::launching) {
        publish();
    } else if (phase_ == Phase::published) {
        has_continued_ = false;
        tell_modules([&](Module& module) { module.changed(table_, arrived); });
    }
}

void Starter::publish() {
    beat_.cancel();
    const RankSet exited = table_.ranks_in(ProcessState::exited);
    // Such as when the program does not exist. Slurm's own message and exit status say it best.
    if (!to_stop_.empty() && exited.size() == table_.entries.size()) {
        phase_ = Phase::came_to_nothing;
        return tell_modules([](Module& module) { module.aborted({"no rank could start its program"}); });
    }
    // Ranks that were watched have run for a while, and Arrivals accounts for them.
    const RankSet must_be_stopped = arrivals_.any_was_watched() || has_launcher_ ? RankSet() : to_stop_;
    if (const auto problem = settings_.check_ranks(table_.entries.size()); problem && !has_launcher_)
        throw Error("{}", *problem);
    if (const RankSet missed = must_be_stopped.common(exited); !missed.empty()) {
        throw Error("{} on {} ended before starting the program", missed.described(),
                    slurm::fold_hosts(table_.nodes_of(missed)));
    }

    if (const RankSet missed = must_be_stopped.common(table_.ranks_in(ProcessState::running));
        !missed.empty()) {
        throw Error("something continued {} before all ranks had stopped", missed.described());
    }

    for (const auto& module : modules_) {
        if (!has_launcher_ || module->is_for_tools()) module->after_spawn(table_);
    }
    phase_ = Phase::published;
    reports_.start();
    broadcast(LaunchOrder{Published{settings_.timeout}});  // Before a tool can keep us at the breakpoint.
    call_breakpoint_if_asked();
    lost_helpers_.rescue();
}

void Starter::beat() {
    barrier_->beat(srun::has_launched());

    // srun waits ten minutes for a node that dies during the launch, and the ranks at exec would wait with
    // it.
    if (const auto failed = failed_nodes(*barrier_); !failed.empty())
        throw Error("{} went down during the launch", slurm::fold_hosts(failed));
    check_stragglers(false);
}

void Starter::check_stragglers(bool step_has_ended) {
    const Barrier::Stragglers stragglers = barrier_->stragglers(step_has_ended);
    if (!stragglers.any()) return;
    // A suspended job's helpers are stopped with it.
    if (!step_has_ended && slurm::load_job(table_.step.job).state == slurm::Job::State::suspended) {
        for (Barrier::HelperId id = 0; id < barrier_->helpers().size(); ++id) barrier_->heard_from(id);
        return;
    }
    fail(explain(stragglers, listener_.port()));
}

/// The step runs on without us. A helper continues its ranks when we hang up, and Slurm does it for those
/// that cannot.
void Starter::withdraw(const std::string& reason) {
    host::complain(fmt::format("step {} runs on without {}: {}", table_.name(),
                               settings_.has_reports() ? "reports" : "its table", reason));
    links_.clear();
    std::set<StepId> components;
    for (const Barrier::Helper& helper : barrier_->helpers()) {
        if (helper.is_lost && !helper.has_reported) components.insert(helper.hello.step);
    }
    for (const StepId step : components) loop_.post([step] { slurm::signal_step(step, SIGCONT); });
}

void Starter::fail(const std::string& reason) {
    if (std::exchange(phase_, Phase::failed) == Phase::failed) return;
    beat_.cancel();
    listener_.close();
    if (!has_failed()) return withdraw(reason);
    const Abort abort{fmt::format("ending step {}: {}", table_.name(), refusal_.value_or(reason))};
    host::complain(abort.reason);
    tell_modules([&](Module& module) { module.aborted(abort); });
    const bool srun_is_exiting = !thread_.joinable();  // The signal would then kill it.
    if (!srun_is_exiting) end_step();
}

/// srun would ask the controller, and Slurm 25.11 to 26.05.3 then cancels the whole of a heterogeneous job.
void Starter::end_step() try {
    if (std::getenv("SLURM_HET_SIZE") == nullptr || !barrier_->all_are_present()) return srun::end_step();
    for (const auto& [job, nodes] : nodes_by_job()) slurm::signal_step({job, table_.step.step}, SIGKILL);
} catch (const Error&) {
    srun::end_step();
}

}  // namespace debugger_stop
