#include "debugger_stop/inspect/runtimes/runtimes.hpp"

#include "debugger_stop/inspect/pytorch/process_groups.hpp"
#include "debugger_stop/inspect/runtimes/open_mpi.hpp"
#include "debugger_stop/inspect/threads/position.hpp"

namespace debugger_stop {

Runtime* Runtimes::find(AddressSpace& space) {
    const MpiSymbols symbols(space);
    const auto init = symbols.find_init();
    if (has_process_group(space) && !(init && is_in_mpi(space))) return &pytorch_;
    if (!init) return nullptr;
    if (RecordedMpi::records(space)) return &recorded_;
    std::unique_ptr<Runtime>& runtime = by_library_[init->binary];
    if (!runtime)
        runtime = OpenMpi::is_in(symbols) ? std::make_unique<OpenMpi>(timeout_)
                                          : std::make_unique<QueueLibraryMpi>(timeout_);
    return runtime.get();
}

bool Runtimes::is_in_mpi(AddressSpace& space) {
    ThreadStacks threads(space);
    return Position::of(threads.of(space.image().main_thread()), collector_).call.starts_with("MPI_");
}

}  // namespace debugger_stop
