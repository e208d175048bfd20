#pragma once

#include <map>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/runtimes/paused_runtime.hpp"
#include "debugger_stop/inspect/runtimes/queue_library.hpp"

namespace debugger_stop {

/// An MPI that is read through its queue library, by the MPI Forum's Message Queue Dumping Interface.
class QueueLibraryMpi : public PausedRuntime {
public:
    explicit QueueLibraryMpi(Duration timeout) : timeout_(timeout) {}

    void prepare(AddressSpace& space) override;
    QueueReading read_paused(Rank rank, AddressSpace& space, const CallContext& call) override;

protected:
    /// The types that the library asks for. It is called once for all ranks.
    virtual CTypes load_types(const MpiSymbols& symbols, const std::string& library);
    /// It runs in a child process, because the library is the rank's choice.
    virtual QueueReading walk(const std::string& library, const QueueTarget& target,
                              const CallContext& call) const;

    Duration timeout() const { return timeout_; }

private:
    Duration timeout_;
    std::optional<CTypes> types_;
    std::string why_no_types_;
    std::map<std::string, unsigned> timeouts_in_a_row_;  ///< By library.
};

}  // namespace debugger_stop
