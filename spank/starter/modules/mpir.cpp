// The MPIR Process Acquisition Interface: corrects srun's table, which has each program's name as it was
// typed.

#include "debugger_stop/slurm.hpp"
#include "spank/starter/module.hpp"

namespace debugger_stop {
namespace {

class MpirModule : public Module {
public:
    explicit MpirModule(StepControl& control) : control_(control) {}

    void after_spawn(const ProcessTable& table) override {
        changed(table, RankSet::first(table.entries.size()));
    }

    void changed(const ProcessTable& table, const RankSet& ranks) override {
        if (!control_.step_lives()) return;
        const std::span<MPIR_PROCDESC> srun_table = srun::table();
        for (const Rank rank : ranks.to_vector()) {
            const ProcessTable::Entry& entry = table.entries[rank];
            MPIR_PROCDESC& task = srun_table[rank];
            task.pid = entry.pid;
            // srun frees each entry's string, so none can be shared. The old one stays allocated, because
            // --debugger-test and the pmi2 plugin may be reading it on other threads.
            if (task.executable_name == nullptr || *entry.executable != task.executable_name) {
                task.executable_name = slurm::duplicate_for_slurm(entry.executable->c_str());
            }
        }
    }

private:
    StepControl& control_;
};

}  // namespace

std::unique_ptr<Module> make_mpir_module(StepControl& control) {
    return std::make_unique<MpirModule>(control);
}

}  // namespace debugger_stop
