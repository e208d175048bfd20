#pragma once

#include <map>

#include "debugger_stop/duration.hpp"
#include "sdebug/agent/mpi/call.hpp"
#include "sdebug/agent/mpi/image.hpp"
#include "sdebug/agent/mpi/types.hpp"
#include "sdebug/mpi_state.hpp"

namespace debugger_stop {

/// Reads the queues of a node's ranks, and the types of each MPI only once.
class QueueReader {
public:
    using Read = std::function<QueueReading(const Workspace&)>;

    explicit QueueReader(Duration patience) : patience_(patience) {}

    /// Does what is slow. The result is to be called while the process is paused, and says why if it fails.
    Read prepare(Rank rank, const MpiImage& image);

private:
    struct Mpi {
        std::unique_ptr<Binary> compiled_types;
        std::optional<CTypes> types;
        std::string obstacle;
    };

    const CTypes& types_of(const MpiImage& image, Binary& binary, const std::string& library);
    QueueReading read_confined(const std::string& library, const std::function<QueueReading()>& read);

    Duration patience_;
    std::map<const Binary*, Mpi> mpis_;
    std::map<std::string, unsigned> timeouts_in_a_row_;  ///< By library.
    std::size_t operation_count_ = 0;
};

}  // namespace debugger_stop
