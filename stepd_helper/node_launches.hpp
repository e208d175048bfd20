#pragma once

#include <map>
#include <memory>

#include "stepd_helper/local_launch.hpp"
#include "stepd_helper/watcher.hpp"

namespace debugger_stop {

/// All that the helper looks after: the step's tasks, and the ranks of each launch beneath them. A process
/// has one tracer, so they share one Watcher, whose events this passes on.
class NodeLaunches {
public:
    struct Events {
        std::function<void(LaunchNews)> send;
        /// update() is due.
        Callback on_change;
    };

    /// Takes tasks that are stopped at exec.
    NodeLaunches(EventLoop& loop, std::vector<Process>&& tasks, int signal_on_failure,
                 InspectionClient& scanner, InspectionClient& inspector, Events events);

    void follow(const Plan& plan);
    /// Watches ranks that run already, and leaves them as they are.
    void adopt(const Adopt& running);
    bool adopted_have_exited() const;
    bool is_letting_go() const { return watcher_ && watcher_->is_releasing(); }

    bool has_plan() const { return plan_.has_value(); }

    /// Null unless ranks are watched.
    Watcher* watcher() { return watcher_ ? &*watcher_ : nullptr; }

    /// These do nothing for a launch that has ended. The tasks are the launch with an empty name.
    void with_ranks(const std::string& launch, const std::function<void(NodeRanks&)>& use);
    void with_launch(const std::string& launch, const std::function<void(LocalLaunch&)>& use);
    void with_each(const std::function<void(NodeRanks&, LocalLaunch&)>& use);

    /// For sdebug's agent.
    RankList rank_list() const;

    /// Permanently. With `ends_searches`, no further rank is stopped either.
    void end_reports(bool ends_searches);

    void update();

private:
    struct Part {
        template <typename... Arguments>
        explicit Part(Arguments&&... arguments) : ranks(std::forward<Arguments>(arguments)...) {}

        NodeRanks ranks;
        std::optional<LocalLaunch> launch;  ///< From the plan on.
        std::uint32_t size = 0;
    };

    Watcher::Events watcher_events();
    void start(const std::string& launch, Part& part);
    Part& part_for(const std::string& launch, std::uint32_t size);
    void note_exit();
    std::optional<Watcher::Aim> add_rank(const RankClaim& claim, pid_t process);
    void drop_ended_launches();

    EventLoop& loop_;
    InspectionClient& scanner_;
    InspectionClient& inspector_;
    Events events_;
    std::optional<Plan> plan_;
    std::optional<Watcher> watcher_;
    std::map<std::string, Part> parts_;
    bool has_adopted_ = false;
    Timer clean_up_;
};

}  // namespace debugger_stop
