#include "debugger_stop/inspect/binary.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/inspect/names.hpp"
#include "debugger_stop/text.hpp"
#include "lib/inspect/source_index.hpp"
#include "lib/inspect/unwind_rule.hpp"

namespace debugger_stop {
namespace {

template <typename Visit>
void visit_defined_symbols(Dwfl_Module* module, Visit visit) {
    const int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; ++i) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        GElf_Word section = SHN_UNDEF;
        const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, &section, nullptr, nullptr);
        if (name != nullptr && section != SHN_UNDEF) visit(name, address, symbol);
    }
}

}  // namespace

Binary::Binary(Origin origin) : name_(std::move(origin.name)), root_(std::move(origin.root)) {
    const std::string root = root_ ? fmt::format("/proc/self/fd/{}", root_.get()) : "";
    debug_folders_ = fmt::format(":.debug:{}/usr/lib/debug:/usr/lib/debug", root);
    debug_folders_pointer_ = debug_folders_.data();
    // This asks a debuginfod server only if DEBUGINFOD_URLS names one.
    const auto callbacks = std::make_shared<Dwfl_Callbacks>(Dwfl_Callbacks{
        .find_debuginfo = dwfl_standard_find_debuginfo, .debuginfo_path = &debug_folders_pointer_});
    callbacks_ = callbacks;
    session_ = dwfl_begin(callbacks.get());
    if (origin.file)
        module_ = dwfl_report_elf(session_, name_.c_str(), (root + name_).c_str(), origin.file.get(),
                                  origin.loaded_at, true);
    dwfl_report_end(session_, nullptr, nullptr);
    if (module_ == nullptr) return;
    origin.file.release();  // libdw owns it now.
    dwfl_module_getelf(module_, &bias_);
}

Binary::~Binary() { dwfl_end(session_); }

std::optional<Address> Binary::address_of_offset(std::uint64_t offset) const {
    Dwarf_Addr bias = 0;
    Elf* elf = dwfl_module_getelf(module_, &bias);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
        // A mapping starts at the page boundary before its segment.
        const bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
        if (is_code && offset < segment.p_offset + segment.p_filesz)
            return offset + segment.p_vaddr - segment.p_offset;
    }
    return std::nullopt;
}

const UnwindRule* Binary::rule_at(Address address) {
    const auto [rule, is_new] = rules_.try_emplace(address);
    if (is_new && module_ != nullptr) rule->second = UnwindRule::find(module_, address + bias_);
    return rule->second.get();
}

/// libdw would search the whole table for each address.
const std::vector<Binary::Symbol>& Binary::symbols() {
    if (symbols_) return *symbols_;
    symbols_.emplace();
    visit_defined_symbols(module_, [this](const char* name, Address address, const GElf_Sym& symbol) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC) return;
        // Of aliases, the name that programs call: read, and not __read or __libc_read.
        const int preference = (GELF_ST_BIND(symbol.st_info) != STB_LOCAL ? 2 : 0) + (name[0] != '_' ? 1 : 0);
        symbols_->push_back({address - bias_, symbol.st_size, name, preference, type == STT_GNU_IFUNC});
    });
    std::ranges::stable_sort(*symbols_, {},
                             [](const Symbol& symbol) { return std::pair(symbol.start, symbol.preference); });
    return *symbols_;
}

std::optional<Address> Binary::address_of(const std::string& symbol) {
    const auto [known, is_new] = addresses_.try_emplace(symbol);
    std::optional<Address>& found = known->second;
    if (is_new) {
        // Global symbols come after local ones, and win.
        visit_defined_symbols(module_, [&](const char* name, Address address, const GElf_Sym&) {
            if (std::strcmp(name, symbol.c_str()) == 0) found = address - bias_;
        });
    }
    return found;
}

std::string Binary::build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module_, &bytes, &address);
    return size > 0 ? hexadecimal({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)})
                    : "";
}

std::string Binary::function_at(Address address) {
    const auto next = std::ranges::upper_bound(symbols(), address, {}, &Symbol::start);
    if (next != symbols().begin() && address - std::prev(next)->start < std::prev(next)->size)
        return source_name(std::prev(next)->name);
    // Assembly has symbols with no size or type.
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char* name =
        dwfl_module_addrinfo(module_, address + bias_, &offset, &symbol, nullptr, nullptr, nullptr);
    return name != nullptr ? source_name(name) : "";
}

std::vector<Frame> Binary::frames_at(Address address) {
    if (!source_) source_ = std::make_unique<SourceIndex>(module_);
    return source_->frames_at(address + bias_, {function_at(address), "", 0, name_});
}

}  // namespace debugger_stop
