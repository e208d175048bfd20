#include "debugger_stop/os/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

Fd open_to_read(const std::string& path) { return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)); }

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file ? read_to_end(file.get(), limit) : std::nullopt;
}

std::optional<std::string> read_to_end(int fd, std::size_t limit) {
    std::string contents;
    std::array<char, 16384> buffer;
    while (true) {
        const ssize_t size = read(fd, buffer.data(), buffer.size());
        if (size < 0) return std::nullopt;
        if (size == 0) return contents;
        if (contents.append(buffer.data(), size).size() <= limit) continue;
        errno = EFBIG;
        return std::nullopt;
    }
}

std::optional<std::string> read_link(const std::string& path) {
    std::array<char, PATH_MAX> buffer;
    const ssize_t size = readlink(path.c_str(), buffer.data(), buffer.size());
    if (size < 0) return std::nullopt;
    return std::string(buffer.data(), size);
}

std::vector<int> numbers_in_folder(const std::string& path) {
    std::vector<int> numbers;
    const auto close_folder = [](DIR* folder) { closedir(folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(path.c_str()));
    while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
        if (const auto number = parse_number<int>(entry->d_name)) numbers.push_back(*number);
    }
    return numbers;
}

bool write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
        if (size < 0) return false;
        bytes.remove_prefix(size);
    }
    return true;
}

std::string installed_beside_us(std::string_view relative_path) {
    return folder_of(read_link("/proc/self/exe").value_or("")).append(relative_path);
}

Fd memory_file(std::string_view contents) {
    Fd file(check(memfd_create("debugger-stop", MFD_CLOEXEC), "memfd_create"));
    if (!write_all(file.get(), contents)) throw_errno("cannot write to a file in memory");
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::string host_name() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace debugger_stop
