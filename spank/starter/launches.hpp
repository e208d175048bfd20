#pragma once

#include <map>

#include "spank/starter/launch_tracker.hpp"

namespace debugger_stop {

/// The launches that some helpers tell of, from their first rank until a little after their last.
class Launches {
public:
    using HelperId = LaunchTracker::HelperId;
    using Send = std::function<void(HelperId, const StarterMessage&)>;

    Launches(EventLoop& loop, const Settings& settings, Send send)
        : loop_(loop), settings_(settings), send_(std::move(send)), clean_up_(loop) {}

    /// What does not fit a launch is complained of, and changes nothing else.
    void handle(HelperId helper, const Hello& from, LaunchNews news);
    void leave(HelperId helper, bool has_finished);
    void flush();

    bool has_living_ranks() const;

private:
    void update();

    EventLoop& loop_;
    const Settings& settings_;
    Send send_;
    std::map<std::string, LaunchTracker> launches_;
    Timer clean_up_;
};

}  // namespace debugger_stop
