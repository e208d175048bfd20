#include "sdebug/watch/await_launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"
#include "sdebug/target/choice.hpp"
#include "sdebug/transport/progress.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

/// The batch script that has started us. Looking at its processes costs neither a call to the controller nor
/// a step number.
class OwnScript {
public:
    enum class Activity { launches, works, waits_for_us };

    static std::optional<OwnScript> find() {
        OwnScript script;
        script.line_.push_back(getpid());
        for (pid_t above = getppid(); above > 1; above = ProcessStatus::of(above).parent) {
            if (file_name(program_name(above)) == "slurmstepd") {
                if (!command_line_of(above).contains(".batch]") || script.line_.size() == 1)
                    return std::nullopt;
                return script;
            }
            script.line_.push_back(above);
        }
        return std::nullopt;
    }

    Activity activity() const {
        Activity found = Activity::waits_for_us;
        for (const pid_t process : descendants_of(line_.back())) {
            if (is_ours(process)) continue;
            if (runs_program(process, "srun") || launcher_run_by(process)) return Activity::launches;
            found = Activity::works;
        }
        return found;
    }

private:
    /// Above us, beneath us, or reading our output.
    bool is_ours(pid_t process) const {
        const auto input = read_link(fmt::format("/proc/{}/fd/0", process));
        return std::ranges::contains(line_, process) ||
               std::ranges::contains(descendants_of(getpid()), process) ||
               (input && (input == read_link("/proc/self/fd/1") || input == read_link("/proc/self/fd/2")));
    }

    std::vector<pid_t> line_;  ///< From us up to the script.
};

/// Returns false if none will come.
bool await_launcher_in(const OwnScript& script) {
    constexpr Duration pause = 50ms;
    for (Duration idle{}; idle < 2s; std::this_thread::sleep_for(pause)) {
        const OwnScript::Activity activity = script.activity();
        if (activity == OwnScript::Activity::launches) return true;
        idle = activity == OwnScript::Activity::works ? Duration() : idle + pause;
    }
    return false;
}

/// Ranks that have yet to start look like ranks that have exited, or that may not be traced, but not for
/// long.
bool is_ready(Connection& connection, const Invocation& invocation, Duration waited) {
    const Snapshot snapshot = connection.ask({}, ListRanks{});
    const Target& target = connection.target();
    const slurm::Step& step = target.parts.front().step;
    const bool was_named = invocation.step && invocation.step->step;
    if (!target.launch && (launcher_named(step.name) || (!target.id.is_numbered() && !was_named)))
        return false;
    const auto is_starting = [](const ProcessInfo& process) {
        return process.executable.empty() || process.executable.ends_with("/bin/sdebug");
    };
    const bool is_whole = snapshot.missing.gaps().empty() && snapshot.exited.empty() &&
                          std::ranges::none_of(snapshot.processes, is_starting);
    const bool is_old = !target.launch && std::time(nullptr) - step.start_time > 5;
    return is_whole || is_old || (waited > 5s && !snapshot.processes.empty());
}

}  // namespace

std::shared_ptr<Connection> await_launch(const Invocation& invocation) {
    using Clock = std::chrono::steady_clock;
    const bool may_wait =
        invocation.wait || (invocation.step ? !invocation.step->step : current_allocation().has_value());
    const auto script = invocation.step && invocation.step->step ? std::nullopt : OwnScript::find();
    Invocation now = invocation;
    now.wait = false;
    Progress progress;
    // Each look may use up a step number, so the pauses grow.
    for (auto start = Clock::now();;) {
        if (script && script->activity() != OwnScript::Activity::launches) {
            if (!await_launcher_in(*script)) return nullptr;
            std::this_thread::sleep_for(50ms);  // srun takes its step number first.
            start = Clock::now();
        }
        const auto waited = std::chrono::ceil<Duration>(Clock::now() - start);
        Duration longest_pause = 8s;
        try {
            auto connection = connect_to_chosen_step(now);
            if (is_ready(*connection, invocation, waited)) return connection;
            longest_pause = 60s;
        } catch (const NotYet&) {
            if (!may_wait) throw;
        }
        progress.show("waiting for a launch");
        std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 100ms, longest_pause));
    }
}

}  // namespace debugger_stop
