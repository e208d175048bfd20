#include "debugger_stop/os/memory.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <climits>

#include <fmt/format.h>

#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

std::string read_memory(pid_t process, Address address, std::size_t size) {
    std::string bytes(size, '\0');
    const iovec here{bytes.data(), size};
    const iovec there{reinterpret_cast<void*>(address), size};
    bytes.resize(std::max<ssize_t>(process_vm_readv(process, &here, 1, &there, 1, 0), 0));
    return bytes;
}

std::string read_text(pid_t process, Address address) {
    const std::string bytes = read_memory(process, address, PATH_MAX);
    return bytes.substr(0, bytes.find('\0'));
}

bool write_memory(pid_t process, Address address, std::string_view bytes) {
    const iovec here{const_cast<char*>(bytes.data()), bytes.size()};
    const iovec there{reinterpret_cast<void*>(address), bytes.size()};
    return process_vm_writev(process, &here, 1, &there, 1, 0) == std::ssize(bytes);
}

MemoryFile::MemoryFile(pid_t process)
    : file_(open(fmt::format("/proc/{}/mem", process).c_str(), O_RDWR | O_CLOEXEC)) {}

std::string MemoryFile::read(Address address, std::size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(pread(file_.get(), bytes.data(), size, static_cast<off_t>(address)), 0));
    return bytes;
}

bool MemoryFile::write(Address address, std::string_view bytes) const {
    return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

std::optional<Address> auxiliary_value(pid_t process, Address type) {
    const std::string entries = read_file(fmt::format("/proc/{}/auxv", process)).value_or("");
    Elf64_auxv_t entry{};
    for (std::size_t at = 0; at + sizeof entry <= entries.size(); at += sizeof entry) {
        std::memcpy(&entry, &entries[at], sizeof entry);
        if (entry.a_type == type) return entry.a_un.a_val;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
