// Open MPI's queue library finds the requests, but much of what it says of them is wrong:
//
//   - One under MPI_Waitall shows as complete, and an inactive persistent receive as matched.
//   - It finds a peer's world rank by comparing pointers, in quadratic time. That fails for
//     intercommunicators, and once Open MPI has connected to the peer through only one communicator.
//   - It hides the messages of collectives, and cannot see a probe.
//
// So we read each request that it names ourselves, by the same types.
#pragma once

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/runtimes/queue_library_mpi.hpp"

namespace debugger_stop {

class OpenMpi final : public QueueLibraryMpi {
public:
    using QueueLibraryMpi::QueueLibraryMpi;
    static bool is_in(const MpiSymbols& symbols);

    void prepare(AddressSpace& space) override;
    bool is_wait_loop(std::string_view function) const override;
    bool always_waits_in_a_loop() const override { return true; }

private:
    CTypes load_types(const MpiSymbols& symbols, const std::string& library) override;
    QueueReading walk(const std::string& library, const QueueTarget& library_target,
                      const CallContext& call) const override;

    std::unique_ptr<Binary> compiled_types_;
};

/// For an Open MPI without DWARF: a binary with its types, compiled from the headers that were installed
/// beside its queue `library`. Throws unless they fit the build that the process runs.
std::unique_ptr<Binary> compile_open_mpi_types(const MpiSymbols& symbols, std::string_view library,
                                               Duration timeout);

}  // namespace debugger_stop
