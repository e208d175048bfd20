#pragma once

#include <string>

#include "debugger_stop/model/process_table.hpp"
#include "spank/starter/sdebug_command.hpp"
#include "spank/starter/settings.hpp"
#include "spank/starter/why_answer.hpp"

namespace debugger_stop {

/// --debugger-on-hang: acts once two looks in a row have each given a verdict that the user has named.
class HangAction {
public:
    HangAction(EventLoop& loop, const Settings& settings, const ProcessTable& table,
               std::function<bool()> is_hung, Callback end_ranks)
        : settings_(settings),
          table_(table),
          is_hung_(std::move(is_hung)),
          end_ranks_(std::move(end_ranks)),
          sdebug_(loop),
          pause_(loop) {}

    /// After a hang report. `verdict` is the one that it opened with, or empty if that came too late.
    void consider(const std::string& verdict, bool is_saved);

    /// A rank has moved.
    void cancel() { is_wanted_ = false; }

    /// It has requeued the job, or is ending the ranks.
    bool has_ended_the_launch() const { return has_ended_the_launch_; }

private:
    void judge(const std::string& before, const WhyAnswer& now);
    bool is_cause_to_act(const std::string& verdict) const;
    void look_again(const std::string& verdict);
    void act();

    /// Returns why it could not.
    std::string requeue() const;

    const Settings& settings_;
    const ProcessTable& table_;
    std::function<bool()> is_hung_;
    Callback end_ranks_;
    bool is_wanted_ = false;
    bool has_ended_the_launch_ = false;
    bool is_saved_ = false;

    SdebugCommand sdebug_;
    Timer pause_;
};

}  // namespace debugger_stop
