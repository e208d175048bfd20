#include "sdebug/agent/gdb/loader_state.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

template <typename Entry>
std::vector<Entry> read_table(pid_t process, Address address, std::size_t count) {
    constexpr std::size_t most = 1024;
    const std::string bytes = read_memory(process, address, std::min(count, most) * sizeof(Entry));
    std::vector<Entry> table(bytes.size() / sizeof(Entry));
    if (!table.empty()) std::memcpy(table.data(), bytes.data(), table.size() * sizeof(Entry));
    return table;
}

}  // namespace

std::optional<LibraryEvents::Loader> read_loader(pid_t process) {
    const Address first_header = auxiliary_value(process, AT_PHDR).value_or(0);
    const auto headers =
        read_table<Elf64_Phdr>(process, first_header, auxiliary_value(process, AT_PHNUM).value_or(0));
    const auto self = std::ranges::find(headers, Elf64_Word{PT_PHDR}, &Elf64_Phdr::p_type);
    const auto dynamic = std::ranges::find(headers, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (self == headers.end() || dynamic == headers.end()) return std::nullopt;

    const auto entries = read_table<Elf64_Dyn>(process, first_header - self->p_vaddr + dynamic->p_vaddr,
                                               dynamic->p_memsz / sizeof(Elf64_Dyn));
    const auto entry = std::ranges::find(entries, Elf64_Sxword{DT_DEBUG}, &Elf64_Dyn::d_tag);
    if (entry == entries.end()) return std::nullopt;
    return read_value<r_debug>(process, entry->d_un.d_ptr).transform([](const r_debug& loader) {
        return LibraryEvents::Loader{loader.r_brk, loader.r_state == r_debug::RT_CONSISTENT};
    });
}

std::string constant_ranges(pid_t process) {
    const LiveProcess image(process);
    std::vector<std::pair<Address, Address>> ranges;
    for (const Mapping& mapping : image.mappings()) {
        const std::string_view name = file_name(mapping.path);
        const bool is_binary = image.is_program(mapping) || name.ends_with(".so") || name.contains(".so.");
        if (!is_binary || mapping.is_writable) continue;
        if (ranges.empty() || ranges.back().second != mapping.start) ranges.emplace_back(mapping.start, 0);
        ranges.back().second = mapping.end;
    }
    std::string text;
    for (const auto& [start, end] : ranges)
        text += fmt::format("{}{:x}-{:x}", text.empty() ? "" : ",", start, end);
    return text;
}

}  // namespace debugger_stop
