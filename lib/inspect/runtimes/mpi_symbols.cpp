#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {

MpiSymbols::MpiSymbols(AddressSpace& space)
    : image_(space.image()), loaded_(space.program_and([](std::string_view path) {
          return is_mpi_library(path) && !is_recorder(path);
      })) {}

std::optional<MpiSymbols::Symbol> MpiSymbols::find(const std::string& name) const {
    for (const LoadedBinary& file : loaded_) {
        if (const auto address = file.address_of(name)) return Symbol{file.binary, *address, file.is_program};
    }
    return std::nullopt;
}

std::optional<MpiSymbols::Symbol> MpiSymbols::find_init() const {
    // To look a symbol up may open a separate debug file, which a program without MPI must be spared.
    if (std::ranges::none_of(loaded_, [](const LoadedBinary& file) {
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
