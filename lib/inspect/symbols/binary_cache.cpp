#include "debugger_stop/inspect/symbols/binary_cache.hpp"

namespace debugger_stop {

Binary& BinaryCache::binary_of(const ProcessImage& image, const Mapping& mapping) {
    std::string version = image.version_of(mapping);
    const auto known = by_version_.find(version);
    if (known == by_version_.end())
        return by_version_.try_emplace(std::move(version), image.open(mapping), source_).first->second;
    if (!known->second.is_open()) known->second.open(image.open(mapping));
    return known->second;
}

const Binary* BinaryCache::find_open(std::string_view identity) const {
    for (const auto& [version, binary] : by_version_) {
        if (binary.is_open() && binary.identity() == identity) return &binary;
    }
    return nullptr;
}

void BinaryCache::close_files() {
    for (auto& [version, binary] : by_version_) binary.close();
}

}  // namespace debugger_stop
