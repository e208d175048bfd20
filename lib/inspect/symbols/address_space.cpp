#include "debugger_stop/inspect/symbols/address_space.hpp"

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

}  // namespace debugger_stop
