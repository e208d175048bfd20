// The MPIR Process Acquisition Interface 1.1, on top of the symbols that srun defines itself.

#include <fcntl.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/breakpoint.hpp"
#include "spank/starter/module.hpp"
#include "spank/starter/tool_daemons.hpp"

// A tool takes the mere presence of these as a promise, so they live in the starter and not in the plugin.
#pragma GCC visibility push(default)
extern "C" {
char* MPIR_debug_abort_string = nullptr;
char MPIR_executable_path[256];
char MPIR_server_arguments[1024];
char MPIR_attach_fifo[256];
}
#pragma GCC visibility pop

namespace debugger_stop {
namespace {

/// The daemon that the tool asks for, if any. Taking it empties the variables for the next tool.
std::vector<std::string> take_daemon_command() {
    if (MPIR_executable_path[0] == '\0') return {};
    std::vector<std::string> command{
        {MPIR_executable_path, strnlen(MPIR_executable_path, sizeof MPIR_executable_path)}};
    const std::string arguments(MPIR_server_arguments, sizeof MPIR_server_arguments);
    for (std::size_t at = 0; at < arguments.size() && arguments[at] != '\0';
         at += command.back().size() + 1) {
        command.emplace_back(&arguments[at]);
    }
    std::memset(MPIR_executable_path, 0, sizeof MPIR_executable_path);
    std::memset(MPIR_server_arguments, 0, sizeof MPIR_server_arguments);
    return command;
}

class MpirModule : public Module {
public:
    explicit MpirModule(StepControl& control) : control_(control), poll_(control.loop()), daemons_(control) {
        // A pipe is a FIFO too, and its name under /proc cannot outlive srun.
        check(fcntl(fifo_.read_end.get(), F_SETFL, O_NONBLOCK), "fcntl");
        std::snprintf(MPIR_attach_fifo, sizeof MPIR_attach_fifo, "/proc/%d/fd/%d", getpid(),
                      fifo_.write_end.get());
    }

    void init(const Settings& settings) override {
        user_wants_stop_ = settings.stop && !settings.stop_is_for_tool;
    }

    void before_spawn(const Spawn& spawn) override { flag_is_hidden_ = spawn.tool_waits; }

    bool is_for_tools() const override { return true; }

    void after_spawn(const ProcessTable& table) override {
        correct_table(table, RankSet::first(table.entries.size()));
        restore_flag();
        look_for_tool();
        poll_.every(tool_poll_period, [this] { look_for_tool(); });
        fifo_watch_.emplace(control_.loop(), fifo_.read_end.get(), [this] { look_for_tool(); });
    }

    void changed(const ProcessTable& table, const RankSet& arrived) override {
        if (arrived.empty()) return;
        correct_table(table, arrived);
        if (MPIR_being_debugged != 0) raise_spawn_event();
    }

    void aborted(const Abort& abort) override {
        if (!srun::has_launched()) return;
        restore_flag();
        abort_reason_ = abort.reason;
        MPIR_debug_abort_string = abort_reason_.data();
        MPIR_debug_state = MPIR_DEBUG_ABORTING;
        if (MPIR_being_debugged != 0) control_.notify_tool([] {});
    }

    void finalize() override { daemons_.end(); }

private:
    /// srun has each program's name as it was typed.
    void correct_table(const ProcessTable& table, const RankSet& ranks) {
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

    /// Without a tracer the tool has gone since.
    void restore_flag() {
        if (std::exchange(flag_is_hidden_, false) && srun::tracer() != 0) MPIR_being_debugged = 1;
    }

    bool fifo_announces_a_tool() const {
        constexpr char look_at_the_flag = 1;  // Other values are reserved, or mean nothing.
        std::array<char, 256> bytes{};
        const ssize_t size = read(fifo_.read_end.get(), bytes.data(), bytes.size());
        return size > 0 && std::memchr(bytes.data(), look_at_the_flag, size) != nullptr;
    }

    void look_for_tool() {
        const bool announced = fifo_announces_a_tool();
        if (MPIR_being_debugged == 0) {
            control_.set_tool_present(ToolInterface::mpir, false);
            return served_tool_.reset();
        }
        // A tool that died has left the flag set, so the next one shows only as another tracer.
        const pid_t tool = srun::tracer();
        if (!announced && served_tool_ && (tool == 0 || tool == served_tool_)) {
            if (tool != served_tool_) control_.set_tool_present(ToolInterface::mpir, false);
            return;
        }
        served_tool_ = tool;
        control_.set_tool_present(ToolInterface::mpir, true);
        raise_spawn_event();
    }

    void raise_spawn_event() {
        MPIR_debug_state = MPIR_DEBUG_SPAWNED;  // The step may have outlived a killed rank.
        start_daemons();
        // A tool that has no breakpoint there never says "go on". Its daemons will continue the ranks.
        control_.notify_tool([this, continues = !user_wants_stop_ || srun::tool_awaits_events()] {
            start_daemons();  // At launch, a tool may first have seen their variables at this event.
            if (continues) control_.continue_ranks();
        });
    }

    void start_daemons() {
        if (const auto command = take_daemon_command(); !command.empty()) daemons_.start(command);
    }

    StepControl& control_;
    Pipe fifo_;
    std::optional<Watch> fifo_watch_;
    Timer poll_;
    ToolDaemons daemons_;
    bool user_wants_stop_ = false;
    bool flag_is_hidden_ = false;
    std::optional<pid_t> served_tool_;
    std::string abort_reason_;
};

}  // namespace

std::unique_ptr<Module> make_mpir_module(StepControl& control) {
    return std::make_unique<MpirModule>(control);
}

}  // namespace debugger_stop
