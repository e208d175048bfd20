#pragma once

#include <list>
#include <thread>

#include "debugger_stop/wire/channel.hpp"
#include "spank/starter/arrivals.hpp"
#include "spank/starter/barrier.hpp"
#include "spank/starter/launches.hpp"
#include "spank/starter/listener.hpp"
#include "spank/starter/lost_helpers.hpp"
#include "spank/starter/module.hpp"
#include "spank/starter/reports.hpp"

namespace debugger_stop {

/// srun's side of protocol/starter.hpp: waits for every node, and then tells the modules.
class Starter final : private StepControl {
public:
    Starter();

    void configure(const Settings& settings);
    /// Starts the thread on which everything private runs.
    /// `read_settings` may throw: only now are the options of all components known.
    void launch(const std::function<Settings()>& read_settings, const Spawn& spawn);
    void finish();
    bool has_failed() const { return phase_ == Phase::failed && (refusal_ || !settings_.is_best_effort()); }

private:
    enum class Phase { configuring, launching, came_to_nothing, published, failed };

    struct Link {
        std::optional<Channel<HelperMessage, StarterMessage>> channel;
        std::optional<Barrier::HelperId> helper;  ///< Known from its Hello on.
    };
    using Links = std::list<Link>;

    EventLoop& loop() override { return loop_; }
    void continue_ranks() override;
    bool step_lives() const override;
    void set_tool_present(ToolInterface interface, bool is_present) override;
    void notify_tool(Callback afterwards) override;
    std::map<std::uint32_t, std::vector<std::string>> nodes_by_job() const override;

    void tell_modules(const std::function<void(Module&)>& event);
    void call_breakpoint_if_asked();

    void serve();
    void connect(Fd socket);
    void receive(Links::iterator link, HelperMessage message);
    void handle_task_news(Barrier::HelperId helper, RankNews news);
    void disconnect(Links::iterator link, const std::string& problem);
    void send(Barrier::HelperId helper, const StarterMessage& message);
    std::size_t broadcast(const StarterMessage& message);

    void send_plans();
    void choose_tasks_to_stop();
    Plan plan_for(const std::vector<Rank>& ranks) const;
    void record(Barrier::HelperId helper, const Report& report);
    void announce(const RankSet& arrived);
    void publish();
    void beat();
    void check_stragglers(bool step_has_ended);
    void withdraw(const std::string& reason);
    void end_step();
    void fail(const std::string& reason);

    EventLoop loop_;
    Listener listener_{loop_};
    Timer beat_{loop_};
    Timer launch_poll_{loop_};
    Links links_;

    Phase phase_ = Phase::configuring;
    Settings settings_;
    Arrivals arrivals_{loop_, settings_, [this](const RankSet& arrived) { announce(arrived); }};
    RankSet to_stop_;
    ProcessTable table_;
    Reports reports_{
        loop_, settings_, table_, [this](const RankOrder& order) { broadcast(LaunchOrder{order}); },
        [this](Barrier::HelperId helper, const RankOrder& order) { send(helper, LaunchOrder{order}); }};
    Launches launches_{loop_, settings_, std::bind_front(&Starter::send, this)};
    LostHelpers lost_helpers_{loop_, settings_, table_};
    ToolPresence tools_{loop_, std::bind_front(&Starter::broadcast, this),
                        [this] { call_breakpoint_if_asked(); }};
    std::optional<Barrier> barrier_;
    std::optional<std::string> refusal_;
    std::vector<Callback> after_breakpoint_;
    bool is_heterogeneous_ = false;
    bool has_launcher_ =
        false;  ///< Among the tasks. People are then told of its ranks, and only tools of the tasks.
    bool has_continued_ = false;
    bool has_timed_out_ = false;
    bool rank_was_killed_ = false;

    std::vector<std::unique_ptr<Module>> modules_;
    std::thread thread_;
};

}  // namespace debugger_stop
