#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/model/recording.hpp"

namespace debugger_stop {

MpiSymbols::MpiSymbols(AddressSpace& space) : image_(space.image()) {
    for (const Mapping& mapping : image_.mappings()) {
        const bool is_program = image_.is_program(mapping);
        if (!mapping.is_code || !(is_program || is_mpi_library(mapping.path)) ||
            file_name(mapping.path).starts_with(recording::library_name))
            continue;
        const Location start = space.locate(mapping.start).value();
        if (start.binary == nullptr) continue;
        // The program comes first, because it has its own copy of each library variable that it uses.
        loaded_.insert(is_program ? loaded_.begin() : loaded_.end(),
                       {start.binary, mapping.start - start.address, is_program});
    }
}

std::optional<MpiSymbols::Symbol> MpiSymbols::find(const std::string& name) const {
    for (const auto& [binary, bias, is_program] : loaded_) {
        if (const auto address = binary->address_of(name)) return Symbol{binary, *address + bias, is_program};
    }
    return std::nullopt;
}

std::optional<MpiSymbols::Symbol> MpiSymbols::find_init() const {
    // To look a symbol up may open a separate debug file, which a program without MPI must be spared.
    if (std::ranges::none_of(loaded_, [](const Loaded& file) {
            return file.binary->defines("PMPI_Init") || file.binary->defines("PMPI_Init_thread");
        }))
        return std::nullopt;
    const auto init = find("PMPI_Init");
    return init ? init : find("PMPI_Init_thread");
}

Address MpiSymbols::address_of(const std::string& name) const {
    const auto symbol = find(name);
    if (!symbol) throw Error("its MPI lacks the symbol {}", name);
    return symbol->address;
}

}  // namespace debugger_stop
