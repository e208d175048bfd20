#include "debugger_stop/os/file_identity.hpp"

#include <sys/stat.h>

#include <array>

#include <fmt/core.h>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

std::string file_identity(const std::string& path) { return file_identity(open_to_read(path)); }

std::string file_identity(const Fd& file) {
    struct stat status{};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
    std::array<char, 4096> buffer{};
    if (pread(file.get(), buffer.data(), buffer.size(), 0) < 0) return "";

    // Linkers put the build id, a hash of the whole file, in the first page. Without one the time must do.
    const std::string_view page(buffer.data(), buffer.size());
    constexpr std::string_view build_id_note("\3\0\0\0GNU\0", 8);
    const bool has_build_id = page.contains(build_id_note);
    return fmt::format("{}:{:x}:{}", status.st_size, std::hash<std::string_view>()(page),
                       has_build_id ? 0 : status.st_mtime);
}

}  // namespace debugger_stop
