#pragma once

#include <map>
#include <memory>

#include "debugger_stop/inspect/symbols/binary.hpp"

namespace debugger_stop {

/// The binaries of a node, each once, however many processes map it.
class BinaryCache {
public:
    explicit BinaryCache(Binary::SymbolSource source) : source_(source) {}

    Binary& binary_of(const ProcessImage& image, const Mapping& mapping);
    /// Null unless one with this Binary::identity() is open.
    const Binary* find_open(std::string_view identity) const;

    void close_files();
    std::size_t size() const { return by_version_.size(); }

private:
    Binary::SymbolSource source_;
    std::map<std::string, Binary> by_version_;
};

}  // namespace debugger_stop
