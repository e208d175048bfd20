#include "debugger_stop/inspect/symbols/binary.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include <elfutils/libdwelf.h>
#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/name_index.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/symbols/unwind_rule.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "debugger_stop/os/memory.hpp"
#include "dwfl_session.hpp"
#include "symbol_table.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_symbols_to_search = 20'000;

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

}  // namespace

Binary::Binary(MappedFile file, SymbolSource source) : name_(file.name), source_(source) {
    open(std::move(file));
    Elf* elf = session_->elf();
    identity_ = file_identity(this->file().file);
    if (GElf_Ehdr header; gelf_getehdr(elf, &header) != nullptr) entry_point_ = header.e_entry;
    is_static_program_ = this->file().is_program && segments_of(elf, PT_INTERP).empty();
    for (const GElf_Phdr& segment : segments_of(elf, PT_LOAD)) {
        if ((segment.p_flags & PF_X) != 0)
            code_segments_.push_back(
                {segment.p_offset + segment.p_filesz, segment.p_vaddr - segment.p_offset});
    }
}

Binary::~Binary() = default;

void Binary::open(MappedFile file) {
    using DebugFile = DwflSession::DebugFile;
    session_ = std::make_unique<DwflSession>(
        std::move(file), source_ == SymbolSource::own_file ? DebugFile::never : DebugFile::always);
}

void Binary::close() {
    symbols_.reset();
    own_symbols_.reset();
    name_index_.reset();
    source_index_.reset();
    session_.reset();
}

SourceIndex& Binary::source() {
    if (!source_index_)
        source_index_ = std::make_unique<SourceIndex>(has_dwarf() ? session_->dwarf() : nullptr);
    return *source_index_;
}

NameIndex& Binary::names() {
    if (!name_index_) name_index_ = std::make_unique<NameIndex>(source());
    return *name_index_;
}

const MappedFile& Binary::file() const { return session_->file(); }

Dwfl_Module* Binary::module() const { return session_->module(); }

std::optional<Address> Binary::address_of_offset(std::uint64_t offset) const {
    // A mapping starts at the page boundary before its segment.
    for (const CodeSegment& segment : code_segments_) {
        if (offset < segment.end_in_file) return offset + segment.address_minus_offset;
    }
    return std::nullopt;
}

std::string Binary::code_at(Address address, std::size_t size) const {
    for (const GElf_Phdr& segment : segments_of(session_->elf(), PT_LOAD)) {
        const Address distance = address - segment.p_vaddr;
        if (distance >= segment.p_filesz) continue;
        std::string code(std::min<Address>(size, segment.p_filesz - distance), '\0');
        const auto offset = static_cast<off_t>(segment.p_offset + distance);
        code.resize(std::max<ssize_t>(pread(file().file.get(), code.data(), code.size(), offset), 0));
        return code;
    }
    return "";
}

const UnwindRule* Binary::rule_at(Address address) {
    const auto [rule, is_new] = rules_.try_emplace(address);
    if (!is_new || module() == nullptr) return rule->second.get();
    const auto find_in = [&](Dwarf_CFI* table, const Dwarf_Addr& table_bias) {
        return UnwindRule::find(table, address + session_->bias() - table_bias);
    };
    Dwarf_Addr bias = 0;
    rule->second = find_in(dwfl_module_eh_cfi(module(), &bias), bias);
    if (!rule->second) rule->second = find_in(session_->debug_frame_table(bias), bias);
    return rule->second.get();
}

/// .eh_frame_hdr has three words of header, and then two for each function in the order of their addresses.
/// The first is the function's distance from the header.
std::optional<std::uint64_t> Binary::size_of_function_at(Address address) const {
    constexpr std::string_view usual_encodings = "\x01\x1b\x03\x3b";
    const std::vector<GElf_Phdr> segments = segments_of(session_->elf(), PT_GNU_EH_FRAME);
    if (segments.empty() || code_at(segments[0].p_vaddr, 4) != usual_encodings) return std::nullopt;
    const Address table = segments[0].p_vaddr;
    const auto start_of = [&](std::uint32_t entry) {
        return table + value_from<std::int32_t>(code_at(table + 12 + Address{8} * entry, 4));
    };
    const auto entries = std::views::iota(0U, value_from<std::uint32_t>(code_at(table + 8, 4)));
    const auto next = std::ranges::upper_bound(entries, address, {}, start_of);
    if (next == entries.begin() || next == entries.end() || start_of(*next - 1) != address)
        return std::nullopt;
    return start_of(*next) - address;
}

/// libdw would search the whole table for each address.
const std::vector<Binary::Symbol>& Binary::symbols() {
    if (symbols_) return *symbols_;
    symbols_.emplace();
    visit_symbols(module(), [this](const char* name, Address address, const GElf_Sym& symbol) {
        if (!is_function(symbol)) return;
        symbols_->push_back({address - session_->bias(), symbol.st_size, name, preference_for(symbol, name),
                             GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC});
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
        visit_symbols(module(), [&](const char* name, Address address, const GElf_Sym& entry) {
            // A program's copy of a library's variable has that one's version after its name.
            const bool matches = std::strncmp(name, symbol.c_str(), symbol.size()) == 0 &&
                                 (name[symbol.size()] == '\0' || name[symbol.size()] == '@');
            if (entry.st_shndx != SHN_UNDEF && matches) found = address - session_->bias();
        });
    }
    return found;
}

bool Binary::mentions(const std::string& symbol) {
    const auto [known, is_new] = mentions_.try_emplace(symbol);
    Elf* elf = session_->elf();
    if (is_new)
        known->second = SymbolTable(elf, SHT_DYNSYM).find(symbol) != nullptr ||
                        SymbolTable(elf, SHT_SYMTAB).find(symbol) != nullptr;
    return known->second;
}

/// The loader has read .dynsym already. A large .symtab is left on the file server where possible.
bool Binary::defines(const std::string& symbol) {
    const auto [known, is_new] = definitions_.try_emplace(symbol);
    if (!is_new) return known->second;
    return known->second =
               exported(symbol) || (file().is_program &&
                                    SymbolTable(session_->elf(), SHT_SYMTAB).find_defined(symbol) != nullptr);
}

std::optional<Binary::Extent> Binary::exported(const std::string& symbol) {
    const auto [known, is_new] = exports_.try_emplace(symbol);
    if (!is_new) return known->second;
    if (const Elf64_Sym* found = SymbolTable(session_->elf(), SHT_DYNSYM).find_defined(symbol))
        known->second = {found->st_value, found->st_size, ELF64_ST_TYPE(found->st_info) == STT_TLS};
    if (file().loaded_at == 0) return known->second;

    // A copy from memory has no sections, but libdwfl finds its table.
    visit_symbols(module(), [&](const char* name, Address address, const GElf_Sym& entry) {
        if (entry.st_shndx != SHN_UNDEF && name == symbol)
            known->second = {address - session_->bias(), entry.st_size};
    });
    return known->second;
}

std::optional<Address> Binary::find_constant(std::string_view bytes) const {
    const Section constants = section_named(session_->elf(), ".rodata");
    const std::size_t at = constants.contents().find(bytes);
    return at != std::string_view::npos ? std::optional(constants.address + at) : std::nullopt;
}

std::vector<Address> Binary::initial_data() const {
    const Section data = section_named(session_->elf(), ".data");
    std::vector<Address> words(data.contents().size() / sizeof(Address));
    if (!words.empty()) std::memcpy(words.data(), data.contents().data(), words.size() * sizeof(Address));

    Elf_Data* relocations = section_named(session_->elf(), ".rela.dyn").data();
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
        const Address word = (relocation.r_offset - data.address) / sizeof(Address);
        if (word < words.size() && GELF_R_SYM(relocation.r_info) == 0) words[word] = relocation.r_addend;
    }
    return words;
}

Binary::Extent Binary::zeroed_data() const {
    const std::vector<GElf_Phdr> segments = segments_of(session_->elf(), PT_LOAD);
    const auto found = std::ranges::find_if(
        segments, [](const GElf_Phdr& segment) { return segment.p_memsz > segment.p_filesz; });
    return found != segments.end()
               ? Extent{found->p_vaddr + found->p_filesz, found->p_memsz - found->p_filesz}
               : Extent{};
}

/// These are the places where libdwfl looks. It cannot be asked, because it would read the file to check it,
/// or fetch one from a debuginfod server.
bool Binary::has_dwarf() {
    if (has_dwarf_) return *has_dwarf_;
    const std::string id = build_id();
    GElf_Word checksum = 0;
    const char* link =
        session_->elf() != nullptr ? dwelf_elf_gnu_debuglink(session_->elf(), &checksum) : nullptr;
    const std::string root = fmt::format("/proc/self/fd/{}", file().root.get());
    const std::string folder = folder_of(name_);
    const std::string debug_file = link != nullptr ? link : std::string(file_name(name_)) + ".debug";

    std::vector<std::string> places{root + folder + debug_file, root + folder + ".debug/" + debug_file};
    for (const std::string& top : {root + "/usr/lib/debug", std::string("/usr/lib/debug")}) {
        places.push_back(top + folder + debug_file);
        if (id.size() > 2)
            places.push_back(fmt::format("{}/.build-id/{}/{}.debug", top, id.substr(0, 2), id.substr(2)));
    }
    const auto exists = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
    return has_dwarf_.emplace(has_section(session_->elf(), ".debug_info") ||
                              std::ranges::any_of(places, exists));
}

std::string Binary::build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module(), &bytes, &address);
    return size > 0 ? hexadecimal({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)})
                    : "";
}

std::optional<Binary::Symbol> Binary::symbol_at(Address address) {
    if (!own_symbols_) own_symbols_ = std::make_unique<SymbolTable>(session_->elf(), SHT_SYMTAB);
    std::optional<Symbol> before;
    if (own_symbols_->empty()) {  // libdwfl knows where else to look.
        if (const auto next = std::ranges::upper_bound(symbols(), address, {}, &Symbol::start);
            next != symbols().begin())
            before = *std::prev(next);
    } else if (const Elf64_Sym* found = own_symbols_->function_before(address)) {
        before = {found->st_value, found->st_size, own_symbols_->name_of(*found)};
    }
    return before && address - before->start < before->size ? before : std::nullopt;
}

std::string Binary::function_at(Address address) {
    if (const auto function = symbol_at(address)) return source_name(function->name);
    // A stripped library has many functions with no symbol, and this search is slow.
    if (own_symbols_->empty() && symbols().size() > most_symbols_to_search) return "";
    // Assembly has symbols with no size or type.
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char* name = dwfl_module_addrinfo(module(), address + session_->bias(), &offset, &symbol, nullptr,
                                            nullptr, nullptr);
    return name != nullptr ? source_name(name) : "";
}

}  // namespace debugger_stop
