#include "symbol_table.hpp"

#include <algorithm>
#include <utility>

namespace debugger_stop {
namespace {

constexpr Address most_blocks = 1 << 16;

/// Those beyond 4 GiB share the last.
std::size_t block_of(Address address) { return std::min(address >> 16, most_blocks - 1); }

template <typename Item>
std::span<const Item> items_in(Elf_Scn* section) {
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const Item*>(data->d_buf), data->d_size / sizeof(Item)};
}

}  // namespace

bool is_function(const Elf64_Sym& symbol) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    return symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

int preference_for(const Elf64_Sym& symbol, std::string_view name) {
    return (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL ? 2 : 0) + (name.starts_with('_') ? 0 : 1);
}

SymbolTable::SymbolTable(Elf* elf, GElf_Word type) {
    if (gelf_getclass(elf) != ELFCLASS64) return;
    GElf_Shdr header;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type == SHT_GNU_HASH && type == SHT_DYNSYM) hashes_ = items_in<std::uint32_t>(section);
        if (header.sh_type != type) continue;
        symbols_ = items_in<Elf64_Sym>(section);
        names_ = std::string_view(items_in<char>(elf_getscn(elf, header.sh_link)));
    }
}

std::string_view SymbolTable::name_of(const Elf64_Sym& symbol) const {
    const std::size_t end = names_.find('\0', symbol.st_name);
    return end != std::string_view::npos ? names_.substr(symbol.st_name, end - symbol.st_name) : "";
}

const Elf64_Sym* SymbolTable::find(std::string_view name) const {
    const auto found = std::ranges::find_if(symbols_, [&](const Elf64_Sym& symbol) {
        return symbol.st_name + name.size() < names_.size() && names_[symbol.st_name + name.size()] == '\0' &&
               name_of(symbol) == name;
    });
    return found != symbols_.end() ? &*found : nullptr;
}

/// .gnu.hash has four numbers, a filter, the first symbol of each bucket, and each symbol's hash. The lowest
/// bit of that ends its bucket.
const Elf64_Sym* SymbolTable::find_defined(std::string_view name) const {
    const auto if_defined = [](const Elf64_Sym* symbol) {
        return symbol != nullptr && symbol->st_shndx != SHN_UNDEF ? symbol : nullptr;
    };
    if (hashes_.size() < 4 || hashes_[0] == 0) return if_defined(find(name));

    std::uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    const std::size_t buckets = 4 + std::size_t{2} * hashes_[2];
    const std::size_t bucket = buckets + hash % hashes_[0];
    if (bucket >= hashes_.size() || hashes_[bucket] < std::max(hashes_[1], 1U)) return nullptr;
    std::size_t link = buckets + hashes_[0] + (hashes_[bucket] - hashes_[1]);
    for (std::size_t index = hashes_[bucket]; index < symbols_.size() && link < hashes_.size();
         ++index, ++link) {
        if ((hashes_[link] | 1) == (hash | 1) && name_of(symbols_[index]) == name)
            return if_defined(&symbols_[index]);
        if ((hashes_[link] & 1) != 0) break;
    }
    return nullptr;
}

void SymbolTable::index_functions() {
    next_in_block_.resize(symbols_.size());
    for (std::uint32_t index = 1; index < symbols_.size(); ++index) {
        if (!is_function(symbols_[index])) continue;
        const std::size_t block = block_of(symbols_[index].st_value);
        if (block >= first_in_block_.size()) first_in_block_.resize(block + 1);
        next_in_block_[index] = std::exchange(first_in_block_[block], index);
    }
}

const Elf64_Sym* SymbolTable::function_before(Address address) {
    if (next_in_block_.empty()) index_functions();
    const Elf64_Sym* best = nullptr;
    for (std::size_t block = std::min(block_of(address) + 1, first_in_block_.size());
         best == nullptr && block-- > 0;) {
        for (std::uint32_t index = first_in_block_[block]; index != 0; index = next_in_block_[index]) {
            const Elf64_Sym& symbol = symbols_[index];
            if (symbol.st_value > address || (best != nullptr && symbol.st_value < best->st_value)) continue;
            if (best == nullptr || symbol.st_value > best->st_value ||
                preference_for(symbol, name_of(symbol)) > preference_for(*best, name_of(*best)))
                best = &symbol;
        }
    }
    return best;
}

}  // namespace debugger_stop
