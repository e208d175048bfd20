#pragma once

#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

/// Where MPI's symbols are in one process: in its program, or else in one of its MPI libraries.
class MpiSymbols {
public:
    struct Symbol {
        Binary* binary = nullptr;
        Address address = 0;  ///< In the process.
        bool is_in_program = false;
    };

    explicit MpiSymbols(AddressSpace& space);

    const ProcessImage& image() const { return image_; }
    /// Nothing if the process has no MPI.
    std::optional<Symbol> find_init() const;
    std::optional<Symbol> find(const std::string& name) const;
    /// Throws if there is none.
    Address address_of(const std::string& name) const;

private:
    const ProcessImage& image_;
    std::vector<LoadedBinary> loaded_;
};

}  // namespace debugger_stop
