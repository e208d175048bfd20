#include "notes.hpp"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/user.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"
#include "regions.hpp"

namespace debugger_stop {
namespace {

std::string note(std::uint32_t type, std::string_view contents) {
    // The types that Linux has added for single processors start at 0x100.
    const std::string owner = type >= 0x100 && type != NT_FILE ? "LINUX" : "CORE";
    const Elf64_Nhdr header{static_cast<Elf64_Word>(owner.size() + 1),
                            static_cast<Elf64_Word>(contents.size()), type};
    std::string bytes = std::string(bytes_of(header)) + owner;
    bytes.resize(round_up(bytes.size() + 1, 4));
    bytes += contents;
    bytes.resize(round_up(bytes.size(), 4));
    return bytes;
}

std::string status_note(pid_t id, const Registers& registers, int signal) {
    elf_prstatus status{};
    status.pr_info.si_signo = status.pr_cursig = static_cast<short>(signal);
    status.pr_pid = id;
    status.pr_fpvalid = registers.sets.size() > 1 ? 1 : 0;
    const auto raw = processor::raw_from(
        registers, value_from<user_regs_struct>(registers.sets.empty() ? "" : registers.sets[0].bytes));
    std::memcpy(&status.pr_reg, &raw, sizeof status.pr_reg);
    return note(NT_PRSTATUS, bytes_of(status));
}

std::string process_note(const ProcessImage& image, pid_t thread) {
    elf_prpsinfo info{};
    info.pr_pid = image.own_id_of(image.main_thread());
    info.pr_uid = getuid();
    info.pr_gid = getgid();
    file_name(image.program()).copy(info.pr_fname, sizeof info.pr_fname - 1);
    trim(replaced(command_line_of(thread), {"\0", 1}, " ")).copy(info.pr_psargs, sizeof info.pr_psargs - 1);
    return note(NT_PRPSINFO, bytes_of(info));
}

std::string files_note(const ProcessImage& image) {
    std::string ranges;
    std::string paths;
    Address count = 0;
    for (const Mapping& mapping : image.mappings()) {
        // The core has what is mapped shared, and a debugger would complain that such files have gone.
        if (!mapping.path.starts_with('/') || mapping.is_shared) continue;
        ranges += bytes_of(std::array{mapping.start, mapping.end, mapping.offset / page_size});
        paths.append(mapping.path) += '\0';
        ++count;
    }
    return note(NT_FILE, std::string(bytes_of(std::array{count, page_size})) + ranges + paths);
}

}  // namespace

std::string core_notes(const ProcessImage& image, std::span<const CoreThread> threads, int signal) {
    std::string notes;
    for (const auto& [id, registers] : threads) {
        const bool is_first = notes.empty();
        notes += status_note(image.own_id_of(id), registers, signal);
        if (is_first) {
            notes += process_note(image, id) +
                     note(NT_AUXV, read_file(fmt::format("/proc/{}/auxv", id)).value_or("")) +
                     files_note(image);
        }
        for (const Registers::Set& set : registers.sets) {
            if (set.type != NT_PRSTATUS) notes += note(set.type, set.bytes);
        }
    }
    return notes;
}

}  // namespace debugger_stop
