#pragma once

#include <map>
#include <string>

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

/// A process's memory, read once and on demand.
class MemoryCopy {
public:
    explicit MemoryCopy(const ProcessImage& image) : image_(&image) {}

    void fetch(Address address, std::size_t size);
    /// The thread runs again, so what has not been copied by now cannot be trusted.
    void seal() { is_sealed_ = true; }

    /// For a reader that can do with memory as it is later.
    void unseal() { is_sealed_ = false; }
    /// The first address that was asked for after seal(), and that the copy lacks.
    std::optional<Address> first_miss() const { return first_miss_; }

    /// Nothing unless all of them can be read. The view lasts until the next call.
    std::optional<std::string_view> bytes_at(Address address, std::size_t size);
    /// An unsigned number of up to eight bytes.
    std::optional<Address> word_at(Address address, std::size_t size = sizeof(Address));
    /// A string that ends in a null byte, cut at PATH_MAX.
    std::string text_at(Address address) const;

    /// A hash of as much of the range as has been copied.
    std::size_t digest_of(Address address, std::size_t size) const;

private:
    std::string_view copied_from(Address address) const;

    const ProcessImage* image_;
    std::map<Address, std::string> pieces_;
    bool is_sealed_ = false;
    std::optional<Address> first_miss_;
};

}  // namespace debugger_stop
