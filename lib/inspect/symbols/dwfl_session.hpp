#pragma once

#include <string>
#include <vector>

#include <elfutils/libdwfl.h>

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

std::vector<GElf_Phdr> segments_of(Elf* elf, GElf_Word type);

/// A part of an ELF file. It is read only when its contents are asked for.
struct Section {
    Elf_Scn* section = nullptr;
    Address address = 0;

    Elf_Data* data() const { return elf_getdata(section, nullptr); }
    std::string_view contents() const;
};

/// An empty one if the file lacks it, or has only its header.
Section section_named(Elf* elf, std::string_view name);
inline bool has_section(Elf* elf, std::string_view name) {
    return section_named(elf, name).section != nullptr;
}

/// libdwfl's view of one file, and of its separate debug file.
class DwflSession {
public:
    /// Whether libdwfl may open a separate debug file.
    enum class DebugFile { never, always };

    /// `elf`, which this takes over, stands for the file's contents if it is not null.
    DwflSession(MappedFile file, DebugFile debug_file, Elf* elf = nullptr);
    DwflSession(const DwflSession&) = delete;
    ~DwflSession();

    const MappedFile& file() const { return file_; }
    /// These two are null if the file is not ELF.
    Dwfl_Module* module() const { return module_; }
    Elf* elf() const;
    /// What libdwfl adds to the file's own addresses.
    Address bias() const { return bias_; }

    /// No descriptor until libdwfl has needed a separate debug file, and found one.
    const Fd& debug_file() const { return debug_file_; }
    /// Null if there is none, also in a separate debug file.
    Dwarf* dwarf();

    /// Null if there is none. Asking libdwfl for it would load all DWARF, even where there is none.
    Dwarf_CFI* debug_frame_table(Dwarf_Addr& bias);

private:
    Dwfl_Module* report();
    static int hand_over_elf(Dwfl_Module* module, void** session, const char* name, Dwarf_Addr base,
                             char** path, Elf** result);
    static int find_debug_file(Dwfl_Module* module, void** session, const char* name, Dwarf_Addr base,
                               const char* file_name, const char* link, GElf_Word checksum, char** path);

    MappedFile file_;
    DebugFile wanted_debug_file_;
    Fd debug_file_;
    std::string root_;
    std::string debug_folders_;
    char* debug_folders_pointer_ = debug_folders_.data();
    Dwfl_Callbacks callbacks_{.find_elf = hand_over_elf,
                              .find_debuginfo = find_debug_file,
                              .debuginfo_path = &debug_folders_pointer_};
    Dwfl* dwfl_ = dwfl_begin(&callbacks_);
    Elf* elf_;  ///< Until libdwfl takes it.
    Dwfl_Module* module_ = nullptr;
    Address bias_ = 0;
};

}  // namespace debugger_stop
