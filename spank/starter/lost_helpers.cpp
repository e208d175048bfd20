#include "spank/starter/lost_helpers.hpp"

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/srun.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

std::string describe_loss(const std::vector<Barrier::Helper>& lost) {
    std::vector<std::string> nodes;
    nodes.reserve(lost.size());
    for (const Barrier::Helper& helper : lost) nodes.push_back(helper.hello.node);
    return fmt::format("the helper on {} died", slurm::fold_hosts(nodes));
}

}  // namespace

LostHelpers::LostHelpers(EventLoop& loop, const Settings& settings, const ProcessTable& table)
    : settings_(settings), table_(table), rescue_(loop), sdebug_(loop) {}

void LostHelpers::rescue_soon() {
    if (!rescue_.is_set()) rescue_.after(1s, [this] { rescue(); });
}

void LostHelpers::rescue() {
    const auto is_awaited = [this](Rank rank) { return table_.entries[rank].is_awaited; };
    const auto needs_no_help = [this](Rank rank) {
        const ProcessState state = table_.entries[rank].state;
        return state == ProcessState::running || state == ProcessState::exited;
    };

    std::vector<Barrier::Helper> lost = std::exchange(lost_, {});
    for (const Barrier::Helper& helper : lost) {
        if (settings_.stop && std::ranges::any_of(helper.ranks, is_awaited))
            throw Error("{} while it watched ranks for {}", describe_loss({helper}), settings_.place());
    }
    if (!lost.empty() && settings_.has_reports() && !std::exchange(has_told_of_reports_, true))
        host::complain(describe_loss(lost) + ", so reports are off for the ranks there");

    std::erase_if(lost, [&](const Barrier::Helper& helper) {
        return std::ranges::all_of(helper.ranks, needs_no_help);
    });
    continue_step(lost);
}

void LostHelpers::continue_step(const std::vector<Barrier::Helper>& lost) try {
    std::set<StepId> components;
    for (const Barrier::Helper& helper : lost) components.insert(helper.hello.step);

    bool step_lives = false;
    for (const StepId component : components) step_lives |= slurm::signal_step(component, SIGCONT);
    if (!step_lives) return;

    host::complain(describe_loss(lost) + "; continuing the step");
    // With proctrack/cgroup, Slurm's signal does not reach what a wrapper has started.
    if (!settings_.program.empty()) sdebug_.start({"continue", table_.name()});
} catch (const Error& error) {
    host::complain(
        fmt::format("{}; trying again to continue the step: {}", describe_loss(lost), error.what()));
    lost_ = lost;
    rescue_.after(30s, [this] { rescue(); });
}

}  // namespace debugger_stop
