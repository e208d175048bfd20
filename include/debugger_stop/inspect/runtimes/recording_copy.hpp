// Reads what the MPI recorder keeps in a rank, without pausing that.
#pragma once

#include <vector>

#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/model/recording.hpp"

namespace debugger_stop {

struct RecordingSite {
    Address address = 0;
    recording::Summary summary{};

    /// Nothing if the process has not loaded the recorder of this release.
    static std::optional<RecordingSite> find(AddressSpace& space);

    /// Why it has stopped recording, or never began. Empty if it records, or MPI_Init has yet to return.
    std::string problem() const;
};

/// The parts of a Recording that are in use. The tables have their entries 0 too.
struct RecordingCopy {
    template <typename Table>
    using Entries = std::vector<typename Table::Entry>;

    recording::Head head{};
    std::vector<recording::Call> calls;
    std::vector<std::vector<std::uint64_t>> requests;  ///< Of each call.
    Entries<decltype(recording::Recording::communicators)> communicators;
    Entries<decltype(recording::Recording::operations)> operations;
    Entries<decltype(recording::Recording::channels)> channels;

    /// Nothing if the rank has changed it meanwhile. Throws if it is damaged.
    static std::optional<RecordingCopy> read(const ProcessImage& image, Address address);
};

/// Why the MPI calls of a process are not recorded. Empty if they are, or it has made none.
std::string why_unrecorded(AddressSpace& space);

}  // namespace debugger_stop
