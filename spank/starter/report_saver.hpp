#pragma once

#include <deque>
#include <functional>

#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/model/snapshot.hpp"
#include "spank/starter/sdebug_command.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

/// --debugger-report. `sdebug snapshot` adds to each report and writes it, so that srun never waits for a
/// disk.
class ReportSaver {
public:
    using OnDone = std::function<void(bool is_saved)>;

    ReportSaver(EventLoop& loop, const Settings& settings, const ProcessTable& table)
        : settings_(settings), table_(table), sdebug_(loop), deadline_(loop) {}

    /// Says so now, and not days later, if the folder cannot be written to, or if a core is asked of
    /// a rank that the step lacks.
    void check_options() const;

    /// `kind` ends the folder's name. Without the option, `on_done` is called at once.
    void save(Snapshot report, std::string_view kind, bool may_have_cores, OnDone on_done);

    bool is_busy() const { return !queue_.empty(); }

    /// Waits for what is left, after the step has ended.
    void flush();

private:
    struct Report {
        std::vector<std::string> arguments;
        std::string text;
        OnDone on_done;
    };

    void start_next();
    void finish(const std::vector<std::string>& output);

    const Settings& settings_;
    const ProcessTable& table_;
    std::deque<Report> queue_;  ///< The first is being saved.
    unsigned count_ = 0;
    SdebugCommand sdebug_;
    Timer deadline_;
};

}  // namespace debugger_stop
