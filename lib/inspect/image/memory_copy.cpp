#include "debugger_stop/inspect/image/memory_copy.hpp"

#include <bit>
#include <climits>
#include <cstring>

namespace debugger_stop {

void MemoryCopy::fetch(Address address, std::size_t size) { pieces_[address] = image_->read(address, size); }

std::string_view MemoryCopy::copied_from(Address address) const {
    const auto next = pieces_.upper_bound(address);
    if (next == pieces_.begin()) return {};
    const auto& [start, bytes] = *std::prev(next);
    return std::string_view(bytes).substr(std::min<Address>(address - start, bytes.size()));
}

std::optional<std::string_view> MemoryCopy::bytes_at(Address address, std::size_t size) {
    constexpr Address block = 4096;
    if (const std::string_view bytes = copied_from(address); bytes.size() >= size)
        return bytes.substr(0, size);
    if (is_sealed_ && !first_miss_) first_miss_ = address;
    if (!is_sealed_) fetch(address - address % block, (size / block + 2) * block);
    const std::string_view bytes = copied_from(address);
    return bytes.size() >= size ? std::optional(bytes.substr(0, size)) : std::nullopt;
}

std::optional<Address> MemoryCopy::word_at(Address address, std::size_t size) {
    static_assert(std::endian::native == std::endian::little);
    Address word = 0;
    const auto bytes = bytes_at(address, std::min(size, sizeof word));
    if (!bytes) return std::nullopt;
    std::memcpy(&word, bytes->data(), bytes->size());
    return word;
}

std::string MemoryCopy::text_at(Address address) const {
    const std::string bytes = image_->read(address, PATH_MAX);
    return bytes.substr(0, bytes.find('\0'));
}

std::size_t MemoryCopy::digest_of(Address address, std::size_t size) const {
    return std::hash<std::string_view>()(copied_from(address).substr(0, size));
}

}  // namespace debugger_stop
