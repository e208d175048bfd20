// sdebug watch

#include "sdebug/watch/watch.hpp"

#include <csignal>
#include <cstdlib>
#include <thread>

#include "debugger_stop/base/text.hpp"
#include "sdebug/commands/first_signal.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"
#include "sdebug/watch/await_launch.hpp"
#include "sdebug/watch/own_script.hpp"
#include "sdebug/watch/step_watch.hpp"
#include "spank/starter_api.hpp"

namespace debugger_stop {
namespace {

using Ending = StepWatch::Ending;

Settings settings_of(const Invocation& invocation) try {
    auto texts = invocation.watch;
    if (!texts.contains("debugger-crash") && !texts.contains("debugger-hang"))
        texts.insert({{"debugger-crash", ""}, {"debugger-hang", "10m"}});
    OptionValues request;
    for (std::size_t i = 0; i < option_specs.size(); ++i) {
        if (const auto given = texts.find(option_specs[i].name); given != texts.end())
            request.values[i].text = given->second.c_str();
    }
    Settings settings = Settings::parse(request);
    if (!settings.has_reports()) throw Error("nothing is reported; add --crash or --hang");
    return settings;
} catch (const Error& error) {
    throw UsageError("{}", replaced(error.what(), "--debugger-", "--"));
}

/// Those that ask us to end, and that nohup or a shell's & has not turned off.
sigset_t requests_to_end() {
    sigset_t signals = signal_set({});
    const ProcessStatus us = ProcessStatus::of(getpid());
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
        if (!us.ignored.has(signal)) sigaddset(&signals, signal);
    }
    return signals;
}

std::string purpose_of(const Settings& settings) {
    const std::string hangs = settings.hang ? "a hang of " + format_duration(*settings.hang) : "";
    return !settings.reports_crashes ? hangs : hangs.empty() ? "crashes" : "crashes, and for " + hangs;
}

/// When a job is cancelled, our step dies with it.
bool outlives_its_watch(const Target& target) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return slurm::load_job(target.parts.front().job.id).state == slurm::Job::State::running &&
           !target.has_ended();
}

/// Nothing may be left on the nodes to take the breakpoints out, or to let a kept rank die.
void clean_up_after(const Target& target, const Invocation& invocation, std::vector<RankReport> kept) {
    Connection connection(target, "", invocation.timeout, false);
    const Snapshot outcome = connection.ask({}, CleanUpWatch{std::move(kept)});
    for (const Gap& gap : outcome.missing.gaps())
        warn(fmt::format("{} may still have breakpoints: {}", gap.ranks.described(), printable(gap.reason)));
}

/// The patterns of --report come from these, which we lack outside the job.
void set_variables_of(const slurm::Job& job) {
    setenv("SLURM_JOB_NAME", job.name.c_str(), 1);
    if (!job.array_task) return;
    setenv("SLURM_ARRAY_JOB_ID", std::to_string(job.array).c_str(), 1);
    setenv("SLURM_ARRAY_TASK_ID", std::to_string(*job.array_task).c_str(), 1);
}

/// A watch on our own script would else last until the script ends, which may be waiting for us.
void end_when_idle(const OwnScript& script, StepWatch& watch, Timer& timer) {
    timer.every(std::chrono::milliseconds(500), [script, &watch, idle_looks = 0] mutable {
        const OwnScript::Activity activity = script.activity();
        idle_looks = activity.has_earlier_command || activity.has_later_command ? 0 : idle_looks + 1;
        if (idle_looks == 4) watch.interrupt();
    });
}

struct Outcome {
    ExitStatus status = ExitStatus::done;
    bool ranks_have_ended = false;
};

Outcome watch_one(Connection& connection, const Invocation& invocation, const Settings& settings) {
    const Target& target = connection.target();
    set_variables_of(target.parts.front().job);
    StepWatch watch(connection, settings);
    Timer script_check(connection.loop());
    if (const auto script =
            target.id.step == StepId::batch && is_own_job(invocation) ? OwnScript::find() : std::nullopt;
        script && !target.launch)
        end_when_idle(*script, watch, script_check);
    const FirstSignal asked_to_end(connection.loop(), requests_to_end(), [&] { watch.interrupt(); });
    const ExitStatus status = conclude(watch.start(settings.plan("")));
    if (watch.ranks().empty()) {
        warn(fmt::format("no rank of step {} {}", target.name(),
                         status == ExitStatus::done ? "is left to watch" : "can be watched"));
        return {status};
    }
    const Ending ending = watch.run([&] {
        warn(fmt::format("watching {} of step {} for {}", counted(watch.ranks().size(), "rank"),
                         target.name(), purpose_of(settings)));
    });
    if (ending != Ending::helpers_lost || !outlives_its_watch(target))
        return {status, ending == Ending::ranks_ended};
    clean_up_after(target, invocation, watch.kept_ranks());
    throw Error("the watch has lost a node, or was killed; step {} runs on unwatched", target.name());
}

/// torchrun starts its ranks again after a failure. Null once the step has ended.
std::shared_ptr<Connection> await_restart(const Target& ended, Invocation invocation) try {
    if (!ended.launch || !ended.id.is_numbered() || is_launchers_daemon(ended.parts.front().step.name))
        return nullptr;
    invocation.step = StepName::parse(to_string(ended.id));
    invocation.wait = false;
    return await_launch(invocation);
} catch (const Error&) {
    return nullptr;
}

}  // namespace

std::string in_terms_of_watch(std::string_view line) {
    constexpr std::string_view prefix = "--debugger-";
    return line.starts_with(prefix) ? fmt::format("--{}", line.substr(prefix.size())) : std::string(line);
}

ExitStatus run_watch(const Invocation& invocation) {
    const Settings settings = settings_of(invocation);
    // sbatch --signal reaches a script's children too.
    for (const int signal : {SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
    auto connection = await_launch(invocation);
    if (!connection) warn("nothing was watched: the script has started no launch that lasted long enough");
    ExitStatus status = ExitStatus::done;
    while (connection) {
        const Outcome outcome = watch_one(*connection, invocation, settings);
        status = std::max(status, outcome.status);
        const Target ended = std::exchange(connection, nullptr)->target();
        if (outcome.ranks_have_ended) connection = await_restart(ended, invocation);
        if (outcome.ranks_have_ended && !connection)
            warn(fmt::format("step {} has ended, and so does its watch", ended.name()));
    }
    return status;
}

}  // namespace debugger_stop
