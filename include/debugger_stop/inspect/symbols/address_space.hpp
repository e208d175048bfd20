#pragma once

#include <map>
#include <vector>

#include "debugger_stop/inspect/symbols/binary_cache.hpp"

namespace debugger_stop {

/// An address as it is in every process that maps the binary.
struct Location {
    Binary* binary = nullptr;  ///< Null for code that comes from no file.
    Address address = 0;

    auto operator<=>(const Location&) const = default;
};

/// A program or library as one process has it.
struct LoadedBinary {
    Binary* binary = nullptr;
    Address bias = 0;  ///< What is added to the file's addresses.
    bool is_program = false;

    // As Binary's, but in the process.
    std::optional<Address> address_of(const std::string& symbol) const {
        return binary->address_of(symbol).transform([this](Address address) { return address + bias; });
    }
    std::optional<Address> exported(const std::string& symbol) const {
        return binary->exported(symbol).transform(
            [this](Binary::Extent found) { return found.start + bias; });
    }
};

/// Finds the binary that an address of one process is in.
class AddressSpace {
public:
    AddressSpace(const ProcessImage& image, BinaryCache& binaries) : image_(image), binaries_(binaries) {}

    const ProcessImage& image() const { return image_; }
    /// Nothing if there is no code at that address.
    std::optional<Location> locate(Address address);

    using PathTest = bool (*)(std::string_view);

    /// The files whose paths pass the test. No other is opened.
    std::vector<LoadedBinary> binaries_where(PathTest test) { return loaded(test, false); }

    /// The same, after the program, which has its own copy of each library variable that it uses.
    std::vector<LoadedBinary> program_and(PathTest test) { return loaded(test, true); }

private:
    std::vector<LoadedBinary> loaded(PathTest test, bool with_program);

    const ProcessImage& image_;
    BinaryCache& binaries_;
    std::map<std::string_view, Binary*> binaries_by_file_;
};

}  // namespace debugger_stop
