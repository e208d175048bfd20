#include "debugger_stop/inspect/image/process_image.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_stamp.hpp"

namespace debugger_stop {
namespace {

/// Enough for the headers and the build id.
constexpr std::size_t first_page_size = 1024;

}  // namespace

MappedFile MappedFile::duplicate() const {
    const auto copy = [](const Fd& fd) { return Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)); };
    return {copy(file), name, copy(root), loaded_at, is_program};
}

const Mapping* ProcessImage::mapping_at(Address address) const {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

/// A file that is rewritten in place keeps its inode, and on some file systems its time to the second.
std::string ProcessImage::version_of(const Mapping& mapping) const {
    const FileStamp stamp = FileStamp::of(path_to_open(mapping)).value_or(FileStamp{});
    return fmt::format("{} {} {}.{} {}", mapping.file, stamp.size, stamp.changed_seconds,
                       stamp.changed_nanoseconds, std::hash<std::string>()(first_page_of(mapping)));
}

/// A backtrace of the program's own maps other parts of the file too.
const Mapping* ProcessImage::start_of_file(const Mapping& mapping) const {
    const auto found = std::ranges::find_if(
        mappings_, [&](const Mapping& part) { return part.offset == 0 && part.file == mapping.file; });
    return found != mappings_.end() ? &*found : nullptr;
}

std::string ProcessImage::first_page_of(const Mapping& mapping) const {
    const Mapping* start = start_of_file(mapping);
    return start != nullptr ? read(start->start, first_page_size) : "";
}

/// A file that was replaced from another host, or mounted over, is not marked as deleted. Stacked file
/// systems give one file two inodes, so a different one is only cause to compare the page with the headers
/// and the build id.
bool ProcessImage::is_mapped_file(const Fd& file, const Mapping& mapping) const {
    struct stat status{};
    if (fstat(file.get(), &status) == 0 && mapping.file.ends_with(fmt::format(" {}", status.st_ino)))
        return true;
    std::string page(first_page_size, '\0');
    return pread(file.get(), page.data(), page.size(), 0) >= 0 && page == first_page_of(mapping);
}

MappedFile ProcessImage::open(const Mapping& mapping) const {
    const bool is_deleted = mapping.path != mapping.path_on_disk();
    MappedFile opened{.name = std::string(mapping.path_on_disk()),
                      .root = Fd(::open(resolve("/").c_str(), O_PATH | O_CLOEXEC)),
                      .is_program = is_program(mapping)};
    if (opened.is_program || (!is_deleted && mapping.path != vdso))
        opened.file = open_to_read(path_to_open(mapping));
    if (!opened.file || !is_mapped_file(opened.file, mapping)) copy_from_memory(mapping, opened);
    return opened;
}

/// Memory still has the unwind tables and the exported symbols, though not the section headers.
void ProcessImage::copy_from_memory(const Mapping& mapping, MappedFile& copy) const {
    constexpr std::size_t largest_copy = std::size_t{32} << 20;
    copy.file = memory_file();
    for (const Mapping& part : mappings_) {
        if (part.file != mapping.file || part.path != mapping.path) continue;
        std::string bytes = read(part.start, std::min<Address>(part.end - part.start, largest_copy));
        if (part.offset == 0 && copy.loaded_at == 0 && part.path != vdso &&
            bytes.size() >= sizeof(Elf64_Ehdr)) {
            copy.loaded_at = part.start;
            auto* header = reinterpret_cast<Elf64_Ehdr*>(bytes.data());
            header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        } else if (part.offset == 0 && copy.loaded_at != 0) {
            continue;  // A small library's data is mapped from the same page as its header.
        }
        check(pwrite(copy.file.get(), bytes.data(), bytes.size(), static_cast<off_t>(part.offset)),
              "cannot copy {}", printable(part.path));
    }
}

}  // namespace debugger_stop
