#include "debugger_stop/inspect/values/storage.hpp"

#include <algorithm>

namespace debugger_stop {

void Storage::add_piece(std::string_view bytes, std::size_t size) {
    bytes_.append_range(bytes.substr(0, size));
    bytes_.resize(bytes_.size() + size - std::min(size, bytes.size()));
}

Storage Storage::operator+(std::int64_t distance) const {
    Storage moved = *this;
    (address_ ? *moved.address_ : moved.offset_) += distance;
    return moved;
}

std::string Storage::read(MemoryCopy& memory, std::size_t size) const {
    if (address_) {
        const auto bytes = memory.bytes_at(*address_, size);
        if (!bytes) throw Unavailable::behind_bad_pointer(*address_);
        return std::string(*bytes);
    }
    std::string bytes;
    for (std::size_t at = offset_; bytes.size() < size; ++at) {
        if (at >= bytes_.size() || !bytes_[at]) throw Unavailable::optimised_out();
        bytes += *bytes_[at];
    }
    return bytes;
}

Address Storage::read_word(MemoryCopy& memory, std::size_t size) const {
    Address word = 0;
    read(memory, std::min(size, sizeof word)).copy(reinterpret_cast<char*>(&word), sizeof word);
    return word;
}

}  // namespace debugger_stop
