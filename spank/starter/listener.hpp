#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/contact.hpp"
#include "debugger_stop/slurm/srun_port.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

/// The starter's port. It passes on only connections that begin with the step's secret, and reads nothing
/// else from anyone.
class Listener {
public:
    using OnHelper = std::function<void(Fd)>;

    /// Opens the port, and draws the secrets.
    explicit Listener(EventLoop& loop);

    const Contact& contact() const { return contact_; }
    /// With what the nodes are to do if they fail.
    Contact contact_for(const Settings& settings) const;
    std::uint16_t port() const { return port_.number; }

    /// Throws from the event loop if srun runs out of descriptors.
    void start(OnHelper on_helper);
    void close();

private:
    struct Caller {
        Fd socket;
        std::string token;  ///< As much of it as has come.
        std::optional<Watch> watch;
    };
    using Callers = std::list<Caller>;

    void accept_callers();
    /// Returns whether the caller is still undecided.
    bool handle(Callers::iterator caller);

    EventLoop& loop_;
    SrunPort port_;
    Contact contact_{};
    std::optional<Watch> watch_;
    Callers callers_;  // Oldest first.
    OnHelper on_helper_;
};

}  // namespace debugger_stop
