#include "debugger_stop/os/file_identity.hpp"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

struct FileStart {
    struct stat status{};
    std::string page = std::string(4096, '\0');

    static std::optional<FileStart> of(const Fd& file) {
        FileStart start;
        if (fstat(file.get(), &start.status) != 0 || !S_ISREG(start.status.st_mode) ||
            pread(file.get(), start.page.data(), start.page.size(), 0) < 0)
            return std::nullopt;
        return start;
    }
};

}  // namespace

std::string build_id_in(std::string_view first_page) {
    constexpr std::string_view type_and_owner("\3\0\0\0GNU\0", 8);
    const std::size_t at = first_page.find(type_and_owner, sizeof(Elf64_Ehdr));
    if (at == std::string_view::npos) return "";
    return hexadecimal(
        first_page.substr(at + type_and_owner.size(), value_from<Elf64_Word>(first_page.substr(at - 4))));
}

std::string file_identity(const std::string& path) { return file_identity(open_to_read(path)); }

std::string file_identity(const Fd& file) {
    const auto start = FileStart::of(file);
    if (!start) return "";
    return fmt::format("{}:{:x}:{}", start->status.st_size, std::hash<std::string>()(start->page),
                       build_id_in(start->page).empty() ? start->status.st_mtime : 0);
}

std::string build_of(const std::string& path) {
    const auto start = FileStart::of(open_to_read(path));
    if (!start) return "";
    const std::string id = build_id_in(start->page);
    return !id.empty() ? id
                       : fmt::format("{} bytes at {}.{:09}", start->status.st_size,
                                     start->status.st_mtim.tv_sec, start->status.st_mtim.tv_nsec);
}

}  // namespace debugger_stop
