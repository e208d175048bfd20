#pragma once

#include <map>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/runtimes/mpi_call.hpp"
#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"
#include "debugger_stop/inspect/values/c_types.hpp"
#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// Reads the queues of a node's ranks, and the types of each MPI only once.
class QueueReader {
public:
    using Read = std::function<QueueReading(const CallContext&)>;

    explicit QueueReader(Duration timeout) : timeout_(timeout) {}

    /// Does what is slow. The result is to be called while the process is paused, and says why if it fails.
    Read prepare(Rank rank, const MpiSymbols& image);

private:
    struct Mpi {
        std::unique_ptr<Binary> compiled_types;
        std::optional<CTypes> types;
        std::string obstacle;
    };

    const CTypes& types_of(const MpiSymbols& image, Binary& binary, const std::string& library);
    QueueReading read_confined(const std::string& library, const std::function<QueueReading()>& read);

    Duration timeout_;
    std::map<const Binary*, Mpi> mpis_;
    std::map<std::string, unsigned> timeouts_in_a_row_;  ///< By library.
    std::size_t operation_count_ = 0;
};

}  // namespace debugger_stop
