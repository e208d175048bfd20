#pragma once

#include <map>

#include "debugger_stop/inspect/symbols/binary_cache.hpp"

namespace debugger_stop {

/// An address as it is in every process that maps the binary.
struct Location {
    Binary* binary = nullptr;  ///< Null for code that comes from no file.
    Address address = 0;

    auto operator<=>(const Location&) const = default;
};

/// Finds the binary that an address of one process is in.
class AddressSpace {
public:
    AddressSpace(const ProcessImage& image, BinaryCache& binaries) : image_(image), binaries_(binaries) {}

    const ProcessImage& image() const { return image_; }
    /// Nothing if there is no code at that address.
    std::optional<Location> locate(Address address);

private:
    const ProcessImage& image_;
    BinaryCache& binaries_;
    std::map<std::string_view, Binary*> binaries_by_file_;
};

}  // namespace debugger_stop
