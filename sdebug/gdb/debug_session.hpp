#pragma once

#include <map>

#include "sdebug/gdb/library_locator.hpp"
#include "sdebug/target/target.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {

/// What `gdb` and `gdbserver` have in common: a gdbserver for each chosen process, reached through Slurm.
class DebugSession {
public:
    /// Returns once the agents have answered. Throws if there is nothing to debug, or more than `most`
    /// processes.
    DebugSession(const Invocation& invocation, Debug task, std::size_t most);

    EventLoop& loop() { return loop_; }
    StepId step() const { return target_.id; }

    struct Link {
        Debuggee debuggee;
        std::string node;
    };
    std::vector<Link> links() const;

    /// Joins a client's descriptors to one process's gdbserver. With `prefer_local_files`, see
    /// LibraryLocator.
    void connect(Member member, Fd from_client, Fd to_client, bool prefer_local_files);
    /// As when that client has closed its end.
    void disconnect_all();

    /// Returns when every process is free again.
    ExitStatus run();

private:
    struct Connection : Link {
        std::optional<Stream> from_client;
        std::optional<Stream> to_client;
        std::optional<LibraryLocator> locator;
        PacketReader client_packets;
        std::vector<PlantedTrap> traps;
        bool is_attached = false;
        bool has_ended = false;
    };

    void send(const Connection& connection, const FrontMessage& message);
    void handle_client(Connection& connection, std::string_view bytes);
    void handle_agent(const AgentMessage& message);
    void handle(Connection& connection, const DebugAttached& attached);
    void handle(Connection& connection, const DebugEnded& ended);
    static void handle(Connection& connection, const DebugData& data);
    static void handle(Connection& connection, const DebugTrap& news);
    static void handle(Connection& connection, const Files& files);
    void end(Connection& connection, const std::string& problem);
    void lose_agents();
    void continue_the_others();
    void stop_when_done();

    const Invocation& invocation_;
    Target target_;
    EventLoop loop_;
    std::map<Member, Connection> connections_;
    std::optional<Fleet> fleet_;
    std::optional<Fleet> continuing_;
    bool is_continuing_ = false;
    bool is_running_ = false;
    ExitStatus status_ = ExitStatus::done;
    Timer end_deadline_{loop_};
};

}  // namespace debugger_stop
