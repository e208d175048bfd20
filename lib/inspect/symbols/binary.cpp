#include "debugger_stop/inspect/symbols/binary.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/symbols/unwind_rule.hpp"
#include "source_index.hpp"

namespace debugger_stop {
namespace {

template <typename Visit>
void visit_symbols(Dwfl_Module* module, Visit visit) {
    const int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; ++i) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
        if (name != nullptr) visit(name, address, symbol);
    }
}

bool has_symbol(Elf* elf, const std::string& wanted) {
    GElf_Shdr header;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        if (gelf_getshdr(section, &header) == nullptr ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data* table = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int i = 1; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
            const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name != nullptr && std::strcmp(name, wanted.c_str()) == 0) return true;
        }
    }
    return false;
}

std::vector<GElf_Phdr> loaded_segments(Elf* elf) {
    std::vector<GElf_Phdr> segments;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
        if (segment.p_type == PT_LOAD) segments.push_back(segment);
    }
    return segments;
}

}  // namespace

/// What libdwfl needs for as long as it has the file.
struct Binary::Session {
    explicit Session(Origin from)
        : origin(std::move(from)),
          root(origin.root ? fmt::format("/proc/self/fd/{}", origin.root.get()) : ""),
          debug_folders(fmt::format(":.debug:{}/usr/lib/debug:/usr/lib/debug", root)) {}
    Session(const Session&) = delete;
    ~Session() {
        dwfl_end(dwfl);
        elf_end(elf);
    }

    /// dwfl_report_elf would map the file as writable, and all of it would count against RLIMIT_DATA. Only an
    /// object file needs that, for its relocations.
    Dwfl_Module* report() {
        if (elf == nullptr || elf_kind(elf) != ELF_K_ELF) return nullptr;
        const std::vector<GElf_Phdr> segments = loaded_segments(elf);
        if (segments.empty()) {
            Fd copy(dup(origin.file.get()));
            Dwfl_Module* module =
                dwfl_report_elf(dwfl, origin.name.c_str(), origin.name.c_str(), copy.get(), 0, true);
            if (module != nullptr) copy.release();
            return module;
        }
        const Address first = segments.front().p_vaddr & -std::max<Address>(segments.front().p_align, 1);
        const Address bias = origin.loaded_at != 0 ? origin.loaded_at - first : 0;
        Dwfl_Module* module = dwfl_report_module(dwfl, origin.name.c_str(), bias + first,
                                                 bias + segments.back().p_vaddr + segments.back().p_memsz);
        void** user_data = nullptr;
        if (dwfl_module_info(module, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) !=
            nullptr)
            *user_data = this;
        return module;
    }

    static int hand_over_elf(Dwfl_Module*, void** user_data, const char*, Dwarf_Addr, char** path,
                             Elf** result) {
        auto& session = *static_cast<Session*>(*user_data);
        *path = strdup((session.root + session.origin.name).c_str());
        *result = std::exchange(session.elf, nullptr);
        return -1;
    }

    Origin origin;
    std::string root;
    std::string debug_folders;
    char* debug_folders_pointer = debug_folders.data();
    /// This asks a debuginfod server only if DEBUGINFOD_URLS names one.
    Dwfl_Callbacks callbacks{.find_elf = hand_over_elf,
                             .find_debuginfo = dwfl_standard_find_debuginfo,
                             .debuginfo_path = &debug_folders_pointer};
    Dwfl* dwfl = dwfl_begin(&callbacks);
    Elf* elf = elf_begin(origin.file.get(), ELF_C_READ_MMAP, nullptr);
};

Binary::Binary(Origin origin) : name_(origin.name) { open(std::move(origin)); }

Binary::~Binary() = default;

void Binary::open(Origin origin) {
    session_ = std::make_unique<Session>(std::move(origin));
    module_ = session_->report();
    dwfl_report_end(session_->dwfl, nullptr, nullptr);
    dwfl_module_getelf(module_, &bias_);
}

void Binary::close() {
    source_.reset();
    symbols_.reset();
    module_ = nullptr;
    session_.reset();
}

std::optional<Address> Binary::address_of_offset(std::uint64_t offset) const {
    Dwarf_Addr bias = 0;
    for (const GElf_Phdr& segment : loaded_segments(dwfl_module_getelf(module_, &bias))) {
        // A mapping starts at the page boundary before its segment.
        if ((segment.p_flags & PF_X) != 0 && offset < segment.p_offset + segment.p_filesz)
            return offset + segment.p_vaddr - segment.p_offset;
    }
    return std::nullopt;
}

std::string Binary::code_at(Address address, std::size_t size) const {
    Dwarf_Addr bias = 0;
    for (const GElf_Phdr& segment : loaded_segments(dwfl_module_getelf(module_, &bias))) {
        const Address distance = address - segment.p_vaddr;
        if (distance >= segment.p_filesz) continue;
        std::string code(std::min<Address>(size, segment.p_filesz - distance), '\0');
        const auto offset = static_cast<off_t>(segment.p_offset + distance);
        code.resize(
            std::max<ssize_t>(pread(session_->origin.file.get(), code.data(), code.size(), offset), 0));
        return code;
    }
    return "";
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
    visit_symbols(module_, [this](const char* name, Address address, const GElf_Sym& symbol) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC)) return;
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
        visit_symbols(module_, [&](const char* name, Address address, const GElf_Sym& entry) {
            if (entry.st_shndx != SHN_UNDEF && std::strcmp(name, symbol.c_str()) == 0)
                found = address - bias_;
        });
    }
    return found;
}

bool Binary::mentions(const std::string& symbol) {
    const auto [known, is_new] = mentions_.try_emplace(symbol);
    Dwarf_Addr bias = 0;
    if (is_new) known->second = has_symbol(dwfl_module_getelf(module_, &bias), symbol);
    return known->second;
}

std::string Binary::build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module_, &bytes, &address);
    return size > 0 ? hexadecimal({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)})
                    : "";
}

const Binary::Symbol* Binary::symbol_at(Address address) {
    const auto next = std::ranges::upper_bound(symbols(), address, {}, &Symbol::start);
    const Symbol* before = next != symbols().begin() ? &*std::prev(next) : nullptr;
    return before != nullptr && address - before->start < before->size ? before : nullptr;
}

std::string Binary::function_at(Address address) {
    if (const Symbol* function = symbol_at(address)) return source_name(function->name);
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
