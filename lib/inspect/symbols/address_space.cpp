#include "debugger_stop/inspect/symbols/address_space.hpp"

#include <algorithm>

namespace debugger_stop {

std::optional<Location> AddressSpace::locate(Address address) {
    const Mapping* mapping = image_.mapping_at(address);
    if (mapping == nullptr || !mapping->is_code) return std::nullopt;
    if (!mapping->path.starts_with('/') && mapping->path != ProcessImage::vdso) return Location{};

    Binary*& binary = binaries_by_file_[mapping->file];
    if (binary == nullptr) binary = &binaries_.binary_of(image_, *mapping);
    const std::uint64_t offset = address - mapping->start + mapping->offset;
    return Location{binary, binary->address_of_offset(offset).value_or(offset)};
}

std::vector<LoadedBinary> AddressSpace::loaded(PathTest test, bool with_program) {
    std::vector<LoadedBinary> found;
    for (const Mapping& mapping : image_.mappings()) {
        if (!mapping.is_code) continue;
        const bool is_program = image_.is_program(mapping);
        if (!(is_program && with_program) && !test(mapping.path)) continue;
        const auto [binary, start] = locate(mapping.start).value();
        if (binary != nullptr && !std::ranges::contains(found, binary, &LoadedBinary::binary))
            found.insert(is_program ? found.begin() : found.end(),
                         {binary, mapping.start - start, is_program});
    }
    return found;
}

}  // namespace debugger_stop
