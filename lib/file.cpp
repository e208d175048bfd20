#include "debugger_stop/file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <climits>

#include "debugger_stop/fd.hpp"

namespace debugger_stop {

std::optional<std::string> read_file(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return std::nullopt;
    std::string contents;
    std::array<char, 16384> buffer;
    while (true) {
        const ssize_t size = read(file.get(), buffer.data(), buffer.size());
        if (size < 0) return std::nullopt;
        if (size == 0) return contents;
        contents.append(buffer.data(), size);
    }
}

std::optional<std::string> read_link(const std::string& path) {
    std::array<char, PATH_MAX> buffer;
    const ssize_t size = readlink(path.c_str(), buffer.data(), buffer.size());
    if (size < 0) return std::nullopt;
    return std::string(buffer.data(), size);
}

bool write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
        if (size < 0) return false;
        bytes.remove_prefix(size);
    }
    return true;
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace debugger_stop
