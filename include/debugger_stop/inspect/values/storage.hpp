#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/image/memory_copy.hpp"

namespace debugger_stop {

/// A value that the program has no contents for, or that cannot be read. The text follows "is".
class Unavailable : public Error {
public:
    using Error::Error;

    static Unavailable optimised_out() { return Unavailable("optimised out"); }
    static Unavailable behind_bad_pointer(Address address) {
        constexpr Address first_mapped = 0x10000;
        return Unavailable("behind a {} pointer", address < first_mapped ? "null" : "bad");
    }
};

/// Where a value is: in memory, or in pieces that have been gathered from registers and constants.
class Storage {
public:
    Storage() = default;
    explicit Storage(Address address) : address_(address) {}

    const std::optional<Address>& address() const { return address_; }

    /// What `bytes` lacks of `size` is optimised out.
    void add_piece(std::string_view bytes, std::size_t size);

    Storage operator+(std::int64_t distance) const;

    /// Throws Unavailable.
    std::string read(MemoryCopy& memory, std::size_t size) const;
    Address read_word(MemoryCopy& memory, std::size_t size = sizeof(Address)) const;

private:
    std::optional<Address> address_;
    std::vector<std::optional<char>> bytes_;
    std::size_t offset_ = 0;
};

}  // namespace debugger_stop
