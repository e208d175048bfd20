// Publishes the table through MPI2DD, with srun as starter, directory and metadirectory at once.

#include "spank/starter/modules/mpi2dd.hpp"

#include <unordered_map>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "spank/starter/module.hpp"

// Filled in at run time, so that a scan of memory finds the magic once: the file's pages are mapped twice.
extern "C" {
[[gnu::visibility("default")]] debugger_stop::mpi2dd::Info MPI2DD_info;
}

namespace debugger_stop {
namespace {

using namespace mpi2dd;

class Mpi2ddModule : public Module {
public:
    explicit Mpi2ddModule(StepControl& control) : control_(control), poll_(control.loop()) {
        self_ = {host_.c_str(), program_.c_str(), nullptr, "", getpid(), -1};
        MPI2DD_info.meta_host_name = self_.host_name;
        MPI2DD_info.meta_executable_name = self_.executable_name;
        MPI2DD_info.meta_pid = self_.pid;
        MPI2DD_info.directory_table = MPI2DD_info.metadirectory_table = &self_;
        MPI2DD_info.directory_size = MPI2DD_info.metadirectory_size = 1;
        MPI2DD_info.version = MPI2DD_info.variant = 1;
        MPI2DD_info.magic = {'M', 'P', 'I', '2', '\0'};
        MPI2DD_info.magic.back() = 0x7f;
    }

    void init(const Settings& settings) override {
        MPI2DD_info.mpi_flags = is_metadirectory | is_directory | is_starter | partial_attach_ok;
        if (settings.stops_all_at_exec()) MPI2DD_info.mpi_flags |= acquired_before_main;
    }

    bool is_for_tools() const override { return true; }

    void after_spawn(const ProcessTable& table) override {
        world_ = fmt::format("slurm:{}:{}:{}", table.name(), host_, self_.pid);
        self_.comm_world_id = world_.c_str();
        processes_.resize(table.entries.size());
        fill(table, RankSet::first(processes_.size()));
        MPI2DD_info.proctable = processes_.data();
        MPI2DD_info.proctable_size = static_cast<std::int32_t>(processes_.size());
        look_for_tool();
        raise(State::start, being_debugged);
        poll_.every(tool_poll_period, [this] {
            look_for_tool();
            obey_gate();
        });
    }

    void changed(const ProcessTable& table, const RankSet& arrived) override {
        if (arrived.empty()) return;
        fill(table, arrived);
        raise(State::directory_changed, being_debugged | wants_directory_events);
    }

    void aborted(const Abort& abort) override {
        abort_reason_ = abort.reason;
        MPI2DD_info.abort_string = abort_reason_.c_str();
        raise(State::abort, being_debugged);
    }

private:
    void fill(const ProcessTable& table, const RankSet& ranks) {
        const bool use_srun_names = control_.step_lives();  // They honour mpir_use_nodeaddr.
        for (const Rank rank : ranks.to_vector()) {
            const ProcessTable::Entry& entry = table.entries[rank];
            const auto [host, is_new] = hosts_.try_emplace(entry.node);
            if (is_new) host->second = use_srun_names ? srun::table()[rank].host_name : *entry.node;
            processes_[rank] = {
                host->second.c_str(),           entry.executable->c_str(), nullptr, world_.c_str(), entry.pid,
                static_cast<std::int32_t>(rank)};
        }
    }

    void raise(State state, std::uint32_t if_flags) {
        MPI2DD_info.debug_state = state;
        if ((MPI2DD_info.debugger_flags & if_flags) == if_flags)
            control_.notify_tool([this] { obey_gate(); });
    }

    void look_for_tool() {
        // A tool that died has left its flag set.
        const bool is_present = (MPI2DD_info.debugger_flags & being_debugged) != 0 && srun::tracer() != 0;
        control_.set_tool_present(ToolInterface::mpi2dd, is_present);
    }

    void obey_gate() {
        if ((MPI2DD_info.debugger_flags & gate) == 0) return;
        // Ranks that stop later wait for it anew.
        MPI2DD_info.debugger_flags = MPI2DD_info.debugger_flags & ~gate;
        control_.continue_ranks();
    }

    StepControl& control_;
    Timer poll_;
    std::string host_ = host_name();
    std::string program_ = read_link("/proc/self/exe").value_or("srun");
    std::string world_;
    std::string abort_reason_;
    ProcessRecord self_{};
    std::vector<ProcessRecord> processes_;
    std::unordered_map<const std::string*, std::string> hosts_;
};

}  // namespace

std::unique_ptr<Module> make_mpi2dd_module(StepControl& control) {
    return std::make_unique<Mpi2ddModule>(control);
}

}  // namespace debugger_stop
