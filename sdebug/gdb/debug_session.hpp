#pragma once

#include <map>
#include <set>

#include "sdebug/gdb/inferior_link.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

/// What `gdb` and `gdbserver` have in common: a gdbserver for each chosen process, reached through Slurm.
class DebugSession {
public:
    /// Returns once the agents have answered. Throws if there is nothing to debug, or more than `most`
    /// processes.
    DebugSession(const Invocation& invocation, Debug question, std::size_t most);

    EventLoop& loop() { return connection_->loop(); }
    std::string step() const { return connection_->target().name(); }

    struct Link {
        Debuggee debuggee;
        std::string node;
    };
    std::vector<Link> links() const;

    /// Joins a client's descriptors to one process's gdbserver.
    void connect(Member member, Fd from_client, Fd to_client);
    /// The same, with an InferiorLink in between.
    void connect_own_gdb(Member member, Fd from_gdb, Fd to_gdb, bool prefer_local_files);
    /// As when that client has closed its end.
    void disconnect_all();

    /// Returns when every process is free again.
    ExitStatus run();

private:
    /// gdb's connection to one process.
    struct Client : Link {
        std::optional<Stream> from_client;
        std::optional<Stream> to_client;
        std::optional<InferiorLink> inferior;
        PacketReader client_packets;
        std::vector<TrapList> traps;
        bool is_attached = false;
        bool is_told_to_end = false;
        bool has_ended = false;
    };

    void send(const Client& client, const FrontMessage& message);
    void handle_client(Client& client, std::string_view bytes);
    void handle_agent(const AgentMessage& message);
    void handle(Client& client, const DebugAttached& attached);
    void handle(Client& client, const DebugEnded& ended);
    static void handle(Client& client, const DebugData& data);
    static void handle(Client& client, const DebugTrap& news);
    static void handle(Client& client, const Files& files);
    void end(Client& client, const std::string& problem);
    void note_lost_agents(const std::vector<std::string>& nodes);
    void lose_agents(const std::vector<std::string>& nodes);
    void ask_in_background(std::vector<Order> orders, std::string if_it_fails);
    void continue_the_others();
    void stop_when_done();

    const Invocation& invocation_;
    std::shared_ptr<Connection> connection_;
    std::map<Member, Client> clients_;
    unsigned open_requests_ = 0;
    bool has_continued_others_ = false;
    bool is_running_ = false;
    ExitStatus status_ = ExitStatus::done;
    std::set<std::string> newly_lost_nodes_;
    Timer loss_settling_{loop()};
    Timer end_deadline_{loop()};
};

}  // namespace debugger_stop
