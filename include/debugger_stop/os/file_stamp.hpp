#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace debugger_stop {

/// Tells files apart, and one file from itself before it was rewritten in place.
struct FileStamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    std::int64_t changed_seconds = 0;  ///< ctime, which no program can set back.
    std::uint32_t changed_nanoseconds = 0;

    auto operator<=>(const FileStamp&) const = default;

    static std::optional<FileStamp> of(const std::string& path) { return read(AT_FDCWD, path.c_str(), 0); }
    static std::optional<FileStamp> of(int descriptor) { return read(descriptor, "", AT_EMPTY_PATH); }
    /// From what the kernel has cached, so that it never waits for a file server.
    static std::optional<FileStamp> cached(const std::string& path) {
        return read(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC);
    }

private:
    static std::optional<FileStamp> read(int folder, const char* path, int flags) {
        struct statx file{};
        if (statx(folder, path, flags, STATX_INO | STATX_SIZE | STATX_CTIME, &file) != 0) return std::nullopt;
        return FileStamp{makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino, file.stx_size,
                         file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec};
    }
};

}  // namespace debugger_stop
