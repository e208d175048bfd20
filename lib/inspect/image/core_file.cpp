#include "debugger_stop/inspect/image/core_file.hpp"

#include <gelf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <cstring>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_stamp.hpp"

namespace debugger_stop {
namespace {

/// Takes a value from the front of a note.
template <typename Value>
Value take(std::string_view& note) {
    if (note.size() < sizeof(Value)) throw Error("the core file has a note that is cut short");
    Value value;
    note.copy(reinterpret_cast<char*>(&value), sizeof value);
    note.remove_prefix(sizeof value);
    return value;
}

template <typename Visit>
void visit_notes(Elf* elf, const GElf_Phdr& segment, Visit visit) {
    Elf_Data* notes =
        elf_getdata_rawchunk(elf, static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_NHDR);
    GElf_Nhdr header;
    std::size_t name = 0;
    std::size_t contents = 0;
    for (std::size_t next = 0; (next = gelf_getnote(notes, next, &header, &name, &contents)) > 0;)
        visit(header.n_type, std::string_view(static_cast<char*>(notes->d_buf) + contents, header.n_descsz));
}

}  // namespace

CoreFile::CoreFile(const std::string& path) : file_(open_to_read(path)) {
    if (!file_) throw_errno("cannot open {}", in_quotes(path));
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file_.get(), ELF_C_READ, nullptr), elf_end);
    if (GElf_Ehdr header; gelf_getehdr(elf.get(), &header) == nullptr || header.e_type != ET_CORE)
        throw Error("{} is not a core file", in_quotes(path));

    const std::uint64_t size = FileStamp::of(file_.get()).value_or(FileStamp{}).size;
    std::vector<GElf_Phdr> loads;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf.get(), i, &segment) != nullptr; ++i) {
        if (segment.p_type == PT_NOTE)
            visit_notes(elf.get(), segment, std::bind_front(&CoreFile::read_note, this));
        if (segment.p_type == PT_LOAD) loads.push_back(segment);
    }
    if (threads_.empty()) throw Error("{} has no threads; it may be cut short", in_quotes(path));

    for (const GElf_Phdr& load : loads) {
        if (load.p_filesz > 0) segments_[load.p_vaddr] = {load.p_vaddr + load.p_filesz, load.p_offset};
        if (load.p_filesz == 0 && (load.p_flags & PF_R) != 0 && mapping_at(load.p_vaddr) == nullptr)
            segments_[load.p_vaddr] = {load.p_vaddr + load.p_memsz};
        if (load.p_filesz > 0 && load.p_offset + load.p_filesz > size)
            throw Error("{} is cut short", in_quotes(path));
        add_segment(load.p_vaddr, load.p_vaddr + load.p_memsz, load.p_flags);
    }
    if (const Mapping* program = mapping_at(auxiliary_values_[AT_ENTRY])) program_ = program->path;
}

void CoreFile::read_note(unsigned type, std::string_view note) {
    if (type == NT_FILE) read_file_list(note);
    if (type == NT_PRPSINFO) process_ = take<elf_prpsinfo>(note).pr_pid;
    if (type == NT_PRSTATUS) {
        if (note.size() != sizeof(elf_prstatus)) throw Error("the core file is of another kind of processor");
        const auto status = take<elf_prstatus>(note);
        std::string_view registers(reinterpret_cast<const char*>(&status.pr_reg), sizeof status.pr_reg);
        if (threads_.empty()) first_thread_ = status.pr_pid;
        threads_[last_thread_ = status.pr_pid] = processor::registers_from(take<user_regs_struct>(registers));
    } else if (!threads_.empty() && std::ranges::contains(processor::register_sets, type)) {
        processor::take_from({type, std::string(note)}, threads_[last_thread_]);
    }
    while (type == NT_AUXV && !note.empty()) {
        const auto entry = take<Elf64_auxv_t>(note);
        auxiliary_values_[entry.a_type] = entry.a_un.a_val;
    }
}

/// The count and the page size, then each mapping's start, end and first page, and then all their paths.
void CoreFile::read_file_list(std::string_view note) {
    const auto count = take<Address>(note);
    const auto page_size = take<Address>(note);
    mappings_.clear();
    // The list has no permissions. A mapping counts as code unless a segment says otherwise.
    while (mappings_.size() < count)
        mappings_.push_back(
            {take<Address>(note), take<Address>(note), take<Address>(note) * page_size, true});

    std::string_view paths = paths_ = note;
    for (Mapping& mapping : mappings_) {
        mapping.file = mapping.path = paths.substr(0, paths.find('\0'));
        paths.remove_prefix(std::min(mapping.path.size() + 1, paths.size()));
    }
    std::ranges::sort(mappings_, {}, &Mapping::start);
}

void CoreFile::add_segment(Address start, Address end, unsigned flags) {
    const bool is_code = (flags & PF_X) != 0;
    const auto next = std::ranges::upper_bound(mappings_, start, {}, &Mapping::end);
    if (next != mappings_.end() && next->start <= start) {
        next->is_code = is_code;
        next->is_writable = (flags & PF_W) != 0;
    } else {
        const std::string_view path = start == auxiliary_values_[AT_SYSINFO_EHDR] ? vdso : "";
        mappings_.insert(next, {start, end, 0, is_code, path, path, (flags & PF_W) != 0});
    }
}

std::string CoreFile::read(Address address, std::size_t size) const {
    std::string bytes;
    while (bytes.size() < size) {
        const std::string part = read_part(address + bytes.size(), size - bytes.size());
        if (part.empty()) break;
        bytes += part;
    }
    return bytes;
}

/// A core lacks the code and the constants that the process has not written to. Their files have them.
std::string CoreFile::read_part(Address address, std::size_t size) const {
    const auto read_from = [&](const Fd& file, std::uint64_t offset, Address end) {
        std::string bytes(std::min<Address>(size, end - address), '\0');
        bytes.resize(
            std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)), 0));
        return bytes;
    };
    const auto next = segments_.upper_bound(address);
    if (next != segments_.begin() && address < std::prev(next)->second.end) {
        const auto& [start, segment] = *std::prev(next);
        return segment.offset ? read_from(file_, *segment.offset + address - start, segment.end)
                              : std::string(std::min<Address>(size, segment.end - address), '\0');
    }
    const Mapping* mapping = mapping_at(address);
    // Without the first page, nothing tells whether the file is still the same.
    const Mapping* header =
        mapping != nullptr && mapping->path.starts_with('/') ? start_of_file(*mapping) : nullptr;
    if (header == nullptr || !segments_.contains(header->start)) return "";
    const auto [file, is_new] = mapped_files_.try_emplace(mapping->path);
    if (is_new) {
        if (Fd opened = open_to_read(std::string(mapping->path)); is_mapped_file(opened, *mapping))
            file->second = std::move(opened);
    }
    return read_from(file->second, mapping->offset + address - mapping->start, mapping->end);
}

std::vector<pid_t> CoreFile::threads() const {
    std::vector<pid_t> ids;
    ids.reserve(threads_.size());
    for (const auto& [id, registers] : threads_) ids.push_back(id);
    return ids;
}

std::string CoreFile::with_registers(pid_t thread, const UseRegisters& use) const {
    const auto found = threads_.find(thread);
    if (found == threads_.end()) return "the core file lacks it";
    use(found->second);
    return "";
}

}  // namespace debugger_stop
