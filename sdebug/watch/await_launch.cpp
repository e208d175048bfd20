#include "sdebug/watch/await_launch.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "sdebug/target/choice.hpp"
#include "sdebug/transport/progress.hpp"
#include "sdebug/watch/own_script.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

/// Returns false if none will come. Once one has come and gone, the script may be waiting for us with some
/// other command running.
bool await_launcher_in(const OwnScript& script, bool one_has_gone) {
    constexpr Duration pause = 50ms;
    Duration idle{};
    for (Duration waited{}; idle < 2s && (!one_has_gone || waited < 10s); waited += pause) {
        const OwnScript::Activity activity = script.activity();
        if (activity.has_launcher) return true;
        idle = activity.has_later_command ? Duration() : idle + pause;
        std::this_thread::sleep_for(pause);
    }
    return false;
}

/// srun makes the components of a heterogeneous step one by one, and each looks whole.
bool may_lack_components(const StepPart& part) {
    return (part.job.het_group || part.step.het_component) && std::time(nullptr) - part.step.start_time < 2;
}

/// Ranks that have yet to start look like ranks that have exited, or that may not be traced, but not for
/// long.
bool is_ready(Connection& connection, const Invocation& invocation, Duration waited) {
    if (may_lack_components(connection.target().parts.front())) return false;
    const Snapshot snapshot = connection.ask({}, ListRanks{});
    const Target& target = connection.target();
    const slurm::Step& step = target.parts.front().step;
    const bool was_named = invocation.step && invocation.step->step;
    if (!target.launch && (launcher_named(step.name) || (!target.id.is_numbered() && !was_named)))
        return false;
    const auto is_starting = [](const ProcessInfo& process) {
        return process.executable.empty() || precedes_the_program(process.executable);
    };
    const bool is_whole = snapshot.missing.gaps().empty() && snapshot.exited.empty() &&
                          std::ranges::none_of(snapshot.processes, is_starting);
    const bool is_old = !target.launch && std::time(nullptr) - step.start_time > 5;
    return is_whole || is_old || (waited > 5s && !snapshot.processes.empty());
}

}  // namespace

bool is_own_job(const Invocation& invocation) {
    const auto own = current_allocation();
    return own && (!invocation.step || invocation.step->job == own->job ||
                   std::to_string(invocation.step->job) == std::getenv("SLURM_JOB_ID"));
}

std::shared_ptr<Connection> await_launch(const Invocation& invocation) {
    using Clock = std::chrono::steady_clock;
    const bool may_wait =
        invocation.wait || (invocation.step ? !invocation.step->step : current_allocation().has_value());
    const bool is_for_own_launch =
        may_wait && is_own_job(invocation) && (!invocation.step || invocation.step->step != StepId::batch);
    const auto script = is_for_own_launch ? OwnScript::find() : std::nullopt;
    bool has_seen_launcher = false;
    Invocation now = invocation;
    now.wait = false;
    Progress progress;
    // Each look may use up a step number, so the pauses grow.
    for (auto start = Clock::now();;) {
        if (script && !script->activity().has_launcher) {
            if (!await_launcher_in(*script, has_seen_launcher)) return nullptr;
            std::this_thread::sleep_for(50ms);  // srun takes its step number first.
            start = Clock::now();
        }
        has_seen_launcher = true;
        const auto waited = std::chrono::ceil<Duration>(Clock::now() - start);
        Duration longest_pause = 8s;
        try {
            auto connection = connect_to_chosen_step(now);
            if (is_ready(*connection, invocation, waited)) return connection;
            longest_pause = 60s;
        } catch (const NotYet& error) {
            if (!may_wait)
                throw Error(
                    "{}{}", error.what(),
                    std::string_view(error.what()).contains("--wait") ? "" : "; --wait waits for one");
        }
        progress.show("waiting for a launch");
        std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 100ms, longest_pause));
    }
}

}  // namespace debugger_stop
