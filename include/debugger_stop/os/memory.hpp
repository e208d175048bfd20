// Another process's memory. Each function also takes the id of any of its threads.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

constexpr Address round_up(Address size, Address unit) { return (size + unit - 1) / unit * unit; }

/// As much of the range as is readable.
std::string read_memory(pid_t process, Address address, std::size_t size);

template <typename T>
std::optional<T> read_value(pid_t process, Address address) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::string bytes = read_memory(process, address, sizeof(T));
    if (bytes.size() != sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
}

/// A string that ends in a null byte, cut at PATH_MAX.
std::string read_text(pid_t process, Address address);

template <typename T>
std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The reverse. What `bytes` lack is zero.
template <typename T>
T value_from(std::string_view bytes) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

/// Only where the process itself could write. Returns whether all was written.
bool write_memory(pid_t process, Address address, std::string_view bytes);

/// /proc/PID/mem, which also writes to read-only code. It stays with the memory that it was opened on, so it
/// never reaches a program that the process executes later, or another process with the same pid.
class MemoryFile {
public:
    explicit MemoryFile(pid_t process);

    /// Opening it takes the same rights as attaching.
    explicit operator bool() const { return static_cast<bool>(file_); }

    std::string read(Address address, std::size_t size) const;
    bool write(Address address, std::string_view bytes) const;

private:
    Fd file_;
};

/// An entry of the auxiliary vector that the kernel gave the program. Nothing if we may not read it.
std::optional<Address> auxiliary_value(pid_t process, Address type);

}  // namespace debugger_stop
