#include "dwfl_session.hpp"

#include <fcntl.h>

#include <cstring>
#include <memory>

#include <fmt/format.h>

namespace debugger_stop {

std::vector<GElf_Phdr> segments_of(Elf* elf, GElf_Word type) {
    std::vector<GElf_Phdr> segments;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
        if (segment.p_type == type) segments.push_back(segment);
    }
    return segments;
}

std::string_view Section::contents() const {
    const Elf_Data* bytes = data();
    return bytes != nullptr ? std::string_view(static_cast<const char*>(bytes->d_buf), bytes->d_size) : "";
}

Section section_named(Elf* elf, std::string_view name) {
    std::size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        const char* found =
            gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
        if (found != nullptr && found == name && header.sh_type != SHT_NOBITS)
            return {section, header.sh_addr};
    }
    return {};
}

DwflSession::DwflSession(MappedFile file, DebugFile debug_file, Elf* elf)
    : file_(std::move(file)),
      wanted_debug_file_(debug_file),
      root_(file_.root ? fmt::format("/proc/self/fd/{}", file_.root.get()) : ""),
      debug_folders_(fmt::format(":.debug:{}/usr/lib/debug:/usr/lib/debug", root_)),
      elf_(elf != nullptr ? elf : elf_begin(file_.file.get(), ELF_C_READ_MMAP, nullptr)) {
    module_ = report();
    dwfl_report_end(dwfl_, nullptr, nullptr);
    dwfl_module_getelf(module_, &bias_);
}

DwflSession::~DwflSession() {
    dwfl_end(dwfl_);
    elf_end(elf_);
}

Elf* DwflSession::elf() const {
    Dwarf_Addr bias = 0;
    return dwfl_module_getelf(module_, &bias);
}

/// dwfl_report_elf would map the file as writable, and all of it would count against RLIMIT_DATA. Only an
/// object file needs that, for its relocations.
Dwfl_Module* DwflSession::report() {
    if (elf_ == nullptr || elf_kind(elf_) != ELF_K_ELF) return nullptr;
    const char* name = file_.name.c_str();
    Dwfl_Module* module = nullptr;
    if (const std::vector<GElf_Phdr> segments = segments_of(elf_, PT_LOAD); segments.empty()) {
        Fd copy = file_.duplicate().file;
        module = dwfl_report_elf(dwfl_, name, name, copy.get(), 0, true);
        if (module != nullptr) copy.release();
    } else {
        const Address first = segments.front().p_vaddr & -std::max<Address>(segments.front().p_align, 1);
        const Address bias = file_.loaded_at != 0 ? file_.loaded_at - first : 0;
        module = dwfl_report_module(dwfl_, name, bias + first,
                                    bias + segments.back().p_vaddr + segments.back().p_memsz);
    }
    void** user_data = nullptr;
    if (dwfl_module_info(module, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) != nullptr)
        *user_data = this;
    return module;
}

int DwflSession::hand_over_elf(Dwfl_Module* /*module*/, void** session, const char* /*name*/,
                               Dwarf_Addr /*base*/, char** path, Elf** result) {
    auto& self = *static_cast<DwflSession*>(*session);
    *path = strdup((self.root_ + self.file_.name).c_str());
    *result = std::exchange(self.elf_, nullptr);
    return -1;
}

int DwflSession::find_debug_file(Dwfl_Module* module, void** session, const char* name, Dwarf_Addr base,
                                 const char* file_name, const char* link, GElf_Word checksum, char** path) {
    auto& self = *static_cast<DwflSession*>(*session);
    if (self.wanted_debug_file_ == DebugFile::never) return -1;
    // This asks a debuginfod server only if DEBUGINFOD_URLS names one.
    const int found =
        dwfl_standard_find_debuginfo(module, session, name, base, file_name, link, checksum, path);
    if (!self.debug_file_) self.debug_file_ = Fd(fcntl(found, F_DUPFD_CLOEXEC, 0));
    return found;
}

Dwarf* DwflSession::dwarf() {
    const DebugFile before = std::exchange(wanted_debug_file_, DebugFile::always);
    Dwarf_Addr bias = 0;
    Dwarf* found = dwfl_module_getdwarf(module_, &bias);
    wanted_debug_file_ = before;
    return found;
}

Dwarf_CFI* DwflSession::debug_frame_table(Dwarf_Addr& bias) {
    if (!has_section(elf(), ".debug_frame")) {
        // Only code that was built without unwind tables has one, and then .eh_frame is all but empty.
        const std::vector<GElf_Phdr> index = segments_of(elf(), PT_GNU_EH_FRAME);
        constexpr std::size_t index_of_start_up_code = 128;
        if (has_section(elf(), ".debug_info") ||
            (!index.empty() && index.front().p_memsz > index_of_start_up_code))
            return nullptr;
    }
    const DebugFile before = std::exchange(wanted_debug_file_, DebugFile::always);
    Dwarf_CFI* table = dwfl_module_dwarf_cfi(module_, &bias);
    wanted_debug_file_ = before;
    return table;
}

}  // namespace debugger_stop
