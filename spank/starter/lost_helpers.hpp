#pragma once

#include "spank/starter/barrier.hpp"
#include "spank/starter/sdebug_command.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

/// The ranks whose helper has died. Nothing else would continue one that is stopped, so this has Slurm send
/// SIGCONT, which goes to the whole step.
class LostHelpers {
public:
    LostHelpers(EventLoop& loop, const Settings& settings, const ProcessTable& table);

    void add(const Barrier::Helper& lost) { lost_.push_back(lost); }

    /// Throws if a rank was on its way to a stop, which it can never reach now.
    void rescue();
    /// When a step is cancelled its helpers die with it, and srun exits before this takes effect.
    void rescue_soon();

private:
    void continue_step(const std::vector<Barrier::Helper>& lost);

    const Settings& settings_;
    const ProcessTable& table_;
    std::vector<Barrier::Helper> lost_;
    bool has_told_of_reports_ = false;
    Timer rescue_;
    SdebugCommand sdebug_;
};

}  // namespace debugger_stop
