#pragma once

#include <map>
#include <span>

#include "debugger_stop/inspect/symbols/binary.hpp"

namespace debugger_stop {

/// The binaries of a node, by device, inode and version.
using BinaryCache = std::map<std::string, std::unique_ptr<Binary>, std::less<>>;

/// An address as it is in every process that maps the binary.
struct Location {
    Binary* binary = nullptr;  ///< Null for code that comes from no file.
    Address address = 0;

    auto operator<=>(const Location&) const = default;
};

/// One reading of a process's memory map.
class AddressSpace {
public:
    struct Mapping {
        Address start = 0;
        Address end = 0;
        std::uint64_t offset = 0;
        bool is_code = false;
        std::string_view file;  ///< Its device and inode.
        std::string_view path;
    };

    /// Takes any of its threads. Empty if the process has gone or we may not look.
    AddressSpace(pid_t process, BinaryCache& binaries);
    AddressSpace(const AddressSpace&) = delete;

    pid_t process() const { return process_; }
    std::span<const Mapping> mappings() const { return mappings_; }
    const Mapping* mapping_at(Address address) const;

    /// Whether this maps the process's program, as opposed to a library.
    bool is_program(const Mapping& mapping) const { return !program_.empty() && mapping.path == program_; }

    /// Nothing if there is no code at that address.
    std::optional<Location> locate(Address address);

private:
    Binary& binary_of(const Mapping& mapping);
    std::string version_of(const Mapping& mapping) const;
    std::string first_page_of(const Mapping& mapping) const;
    bool is_mapped_file(const Fd& file, const Mapping& mapping) const;
    Binary::Origin find_file(const Mapping& mapping) const;

    pid_t process_;
    BinaryCache& binaries_;
    std::string text_;
    std::vector<Mapping> mappings_;
    std::string program_;
    std::map<std::string_view, Binary*> binaries_by_file_;
};

}  // namespace debugger_stop
