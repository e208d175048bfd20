#pragma once

#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

/// Where MPI's symbols are in one process: in its program, or else in one of its MPI libraries.
class MpiSymbols {
public:
    struct Symbol {
        Binary* binary = nullptr;
        Address address = 0;  ///< In the process.
    };

    explicit MpiSymbols(AddressSpace& space);

    pid_t process() const { return process_; }
    bool has_mpi() const { return find("PMPI_Init") || find("PMPI_Init_thread"); }
    std::optional<Symbol> find(const std::string& name) const;
    /// Throws if there is none.
    Address address_of(const std::string& name) const;

private:
    struct Loaded {
        Binary* binary = nullptr;
        Address bias = 0;
    };

    pid_t process_;
    std::vector<Loaded> loaded_;
};

}  // namespace debugger_stop
