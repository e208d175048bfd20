#include "debugger_stop/inspect/runtimes/runtimes.hpp"

#include "debugger_stop/inspect/runtimes/open_mpi.hpp"

namespace debugger_stop {

Runtime* Runtimes::find(AddressSpace& space) {
    const MpiSymbols symbols(space);
    const auto init = symbols.find_init();
    if (!init) return nullptr;
    if (RecordedMpi::records(space)) return &recorded_;
    std::unique_ptr<Runtime>& runtime = by_library_[init->binary];
    if (!runtime)
        runtime = OpenMpi::is_in(symbols) ? std::make_unique<OpenMpi>(timeout_)
                                          : std::make_unique<QueueLibraryMpi>(timeout_);
    return runtime.get();
}

}  // namespace debugger_stop
