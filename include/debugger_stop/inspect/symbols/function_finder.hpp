#pragma once

#include <map>

#include "debugger_stop/inspect/symbols/binary.hpp"

namespace debugger_stop {

/// Whether `symbol` is the function that its author would call `name`. Outer namespaces, template arguments
/// and parameters may be left out, and a Fortran name may be in any case.
bool is_symbol_of(std::string_view symbol, std::string_view name);

/// The same for a function's name as its source has it.
bool is_name_of(std::string_view function, std::string_view name);

/// Looks one name up in many binaries, in each only once.
class FunctionFinder {
public:
    explicit FunctionFinder(std::string name) : name_(std::move(name)) {}

    /// The first instruction of each overload, instantiation and clone.
    const std::vector<Address>& entries_in(Binary& binary);

private:
    std::string name_;
    std::map<const Binary*, std::vector<Address>> entries_;
};

}  // namespace debugger_stop
