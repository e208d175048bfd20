#include "debugger_stop/inspect/symbols/address_space.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_stamp.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

constexpr std::string_view deleted = " (deleted)";
constexpr std::string_view vdso = "[vdso]";
/// Enough for the headers and the build id.
constexpr std::size_t first_page_size = 1024;

/// "start-end permissions offset device inode    path"
AddressSpace::Mapping parse_mapping(std::string_view line) {
    const auto take = [&](char end) {
        const std::string_view field = line.substr(0, line.find(end));
        line.remove_prefix(std::min(field.size() + 1, line.size()));
        return field;
    };
    const auto take_number = [&](char end) { return parse_number<Address>(take(end), 16).value_or(0); };
    AddressSpace::Mapping mapping;
    mapping.start = take_number('-');
    mapping.end = take_number(' ');
    mapping.is_code = take(' ').find('x') != std::string_view::npos;
    mapping.offset = take_number(' ');
    mapping.file = line.substr(0, line.find(' ', line.find(' ') + 1));
    mapping.path = line.substr(std::min(line.find_first_not_of(' ', mapping.file.size()), line.size()));
    return mapping;
}

std::string read_maps(pid_t process) { return read_file(fmt::format("/proc/{}/maps", process)).value_or(""); }

Fd open_to_read(const std::string& path) { return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)); }

}  // namespace

AddressSpace::AddressSpace(pid_t process, BinaryCache& binaries)
    : process_(process), binaries_(binaries), text_(read_maps(process)) {
    if (text_.empty()) text_ = read_maps(process_ = living_thread_of(process));
    program_ = executable_of(process_);
    for (const std::string_view line : split(text_, "\n")) mappings_.push_back(parse_mapping(line));
}

const AddressSpace::Mapping* AddressSpace::mapping_at(Address address) const {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

std::optional<Location> AddressSpace::locate(Address address) {
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr || !mapping->is_code) return std::nullopt;
    if (!mapping->path.starts_with('/') && mapping->path != vdso) return Location{};

    Binary& binary = binary_of(*mapping);
    const std::uint64_t offset = address - mapping->start + mapping->offset;
    return Location{&binary, binary.address_of_offset(offset).value_or(offset)};
}

Binary& AddressSpace::binary_of(const Mapping& mapping) {
    Binary*& found = binaries_by_file_[mapping.file];
    if (found != nullptr) return *found;

    std::unique_ptr<Binary>& cached = binaries_[fmt::format("{} {}", mapping.file, version_of(mapping))];
    if (!cached) cached = std::make_unique<Binary>(find_file(mapping));
    if (!cached->is_open()) cached->open(find_file(mapping));
    return *(found = cached.get());
}

/// A file that is rewritten in place keeps its inode, and on some file systems its time to the second.
std::string AddressSpace::version_of(const Mapping& mapping) const {
    const FileStamp stamp = FileStamp::of(is_program(mapping) ? fmt::format("/proc/{}/exe", process_)
                                                              : path_through(process_, mapping.path))
                                .value_or(FileStamp{});
    return fmt::format("{} {}.{} {}", stamp.size, stamp.changed_seconds, stamp.changed_nanoseconds,
                       std::hash<std::string>()(first_page_of(mapping)));
}

std::string AddressSpace::first_page_of(const Mapping& mapping) const {
    const Mapping& first = *std::ranges::find(mappings_, mapping.file, &Mapping::file);
    return first.offset == 0 ? read_memory(process_, first.start, first_page_size) : "";
}

/// A file that was replaced from another host, or mounted over, is not marked as deleted. Stacked file
/// systems give one file two inodes, so a different one is only cause to compare the page with the headers
/// and the build id.
bool AddressSpace::is_mapped_file(const Fd& file, const Mapping& mapping) const {
    struct stat status {};
    if (fstat(file.get(), &status) == 0 && mapping.file.ends_with(fmt::format(" {}", status.st_ino)))
        return true;
    std::string page(first_page_size, '\0');
    return pread(file.get(), page.data(), page.size(), 0) >= 0 && page == first_page_of(mapping);
}

Binary::Origin AddressSpace::find_file(const Mapping& mapping) const {
    const std::string path(mapping.path);
    const bool is_deleted = path.ends_with(deleted);
    Binary::Origin origin{{},
                          is_deleted ? path.substr(0, path.size() - deleted.size()) : path,
                          Fd(open(path_through(process_, "/").c_str(), O_PATH | O_CLOEXEC))};

    if (is_program(mapping)) {
        origin.file = open_to_read(fmt::format("/proc/{}/exe", process_));
    } else if (!is_deleted && path != vdso) {
        origin.file = open_to_read(path_through(process_, path));
        if (origin.file && !is_mapped_file(origin.file, mapping)) origin.file = {};
    }
    if (origin.file) return origin;

    // Memory still has the unwind tables and the exported symbols, though not the section headers.
    constexpr std::size_t largest_copy = std::size_t{32} << 20;
    origin.file = Fd(check(memfd_create("image", MFD_CLOEXEC), "memfd_create"));
    for (const Mapping& part : mappings_) {
        if (part.file != mapping.file || part.path != mapping.path) continue;
        std::string bytes =
            read_memory(process_, part.start, std::min<Address>(part.end - part.start, largest_copy));
        if (part.offset == 0 && origin.loaded_at == 0 && path != vdso && bytes.size() >= sizeof(Elf64_Ehdr)) {
            origin.loaded_at = part.start;
            auto* header = reinterpret_cast<Elf64_Ehdr*>(bytes.data());
            header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        } else if (part.offset == 0 && origin.loaded_at != 0) {
            continue;  // A small library's data is mapped from the same page as its header.
        }
        check(pwrite(origin.file.get(), bytes.data(), bytes.size(), static_cast<off_t>(part.offset)),
              "cannot copy {}", printable(path));
    }
    return origin;
}

}  // namespace debugger_stop
