#pragma once

#include <map>
#include <optional>
#include <ranges>

#include "debugger_stop/os/frames.hpp"
#include "sdebug/transport/connection.hpp"
#include "spank/starter/launch_tracker.hpp"
#include "spank/starter/launches.hpp"

namespace debugger_stop {

/// Stands in for srun's starter, for ranks that are running already. It reaches their helpers through the
/// agents.
class StepWatch {
public:
    enum class Ending { ranks_ended, interrupted, helpers_lost };

    StepWatch(Connection& connection, const Settings& settings);
    StepWatch(const StepWatch&) = delete;
    ~StepWatch() { connection_.agents().set_debug_events({}); }

    /// The ranks that cannot be watched are missing from the result.
    Snapshot start(const Plan& plan);
    const RankSet& ranks() const { return ranks_; }

    /// That were being kept at their crash when their helper went.
    std::vector<RankReport> kept_ranks() const { return {std::from_range, std::views::values(kept_)}; }

    /// Prints reports until no helper is left. `on_ready` is called once no failure can be missed.
    Ending run(Callback on_ready);

    /// Has the helpers let go of the ranks.
    void interrupt();

private:
    struct Helper {
        Hello hello;
        FrameReader frames;
        bool is_ready = false;
        bool is_dismissed = false;
    };

    void receive(const WatchData& data);
    void handle(Rank helper, HelperMessage message);
    void note_kept_ranks(const Report& report);
    void check_readiness();
    void lose(const std::vector<std::string>& nodes);
    void leave(Rank helper);
    void send(std::size_t helper, const StarterMessage& message);
    void dismiss(Rank helper);
    void send_bytes(Rank helper, std::string bytes);
    void flush();
    void end_as(Ending ending);

    Connection& connection_;
    std::string launch_;  ///< Empty if the ranks are tasks.
    LaunchTracker tracker_;
    Launches launches_;  ///< That the ranks start later.
    std::map<Rank, Helper> helpers_;
    RankSet ranks_;
    std::map<Rank, RankReport> kept_;
    std::optional<WatchData> unsent_;
    Callback on_ready_;
    Timer sending_;
    Timer deadline_;
    Ending ending_ = Ending::ranks_ended;
    bool is_running_ = false;
};

}  // namespace debugger_stop
