#include "inflated_dwarf.hpp"

#include <libdeflate.h>
#include <libelf.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <span>
#include <vector>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// What is to be copied into the new file, and where.
struct Piece {
    std::string_view bytes;
    bool is_deflated = false;
    std::size_t offset = 0;
    std::size_t size = 0;

    bool copy_into(char* file) const {
        if (!is_deflated) return bytes.copy(file + offset, size) == size;
        const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
            libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
        return decompressor && libdeflate_zlib_decompress(decompressor.get(), bytes.data(), bytes.size(),
                                                          file + offset, size, nullptr) == LIBDEFLATE_SUCCESS;
    }
};

template <typename Header>
std::string_view bytes_of_all(std::span<const Header> headers) {
    return {reinterpret_cast<const char*>(headers.data()), headers.size_bytes()};
}

/// Lays the new file out, piece by piece.
class Layout {
public:
    std::size_t add(std::string_view bytes) { return add({bytes, false, 0, bytes.size()}); }

    std::size_t add(Piece piece) {
        piece.offset = size;
        size += (piece.size + 15) & ~std::size_t{15};
        pieces.push_back(piece);
        return piece.offset;
    }

    /// Changes the header to describe the section as it is in the new file.
    void add_section(Elf_Scn* section, Elf64_Shdr& header) {
        const Elf_Data* data = elf_rawdata(section, nullptr);
        Piece piece{data != nullptr ? std::string_view(static_cast<const char*>(data->d_buf), data->d_size)
                                    : ""};
        piece.size = piece.bytes.size();
        const Elf64_Chdr* packing =
            (header.sh_flags & SHF_COMPRESSED) != 0 ? elf64_getchdr(section) : nullptr;
        constexpr std::size_t best_ratio_of_deflate = 1032;
        if (packing != nullptr && packing->ch_type == ELFCOMPRESS_ZLIB &&
            packing->ch_size / best_ratio_of_deflate <= piece.size) {
            piece = {piece.bytes.substr(sizeof *packing), true, 0, packing->ch_size};
            header.sh_flags &= ~Elf64_Xword{SHF_COMPRESSED};
        }
        header.sh_offset = add(piece);
        header.sh_size = piece.size;
    }

    std::vector<Piece> pieces;
    std::size_t size = 0;
};

bool is_needed_for_names(const char* section) {
    return section != nullptr &&
           is_one_of(
               section,
               ".shstrtab .gnu_debugaltlink .debug_abbrev .debug_addr .debug_aranges .debug_info .debug_line "
               ".debug_line_str .debug_ranges .debug_rnglists .debug_str .debug_str_offsets .debug_types");
}

}  // namespace

InflatedDwarf InflatedDwarf::of(const Fd& file) {
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr),
                                                       elf_end);
    const Elf64_Ehdr* original = elf64_getehdr(elf.get());
    const Elf64_Phdr* segments = elf64_getphdr(elf.get());
    if (original == nullptr || segments == nullptr || original->e_phnum == PN_XNUM) return {};

    Layout layout;
    Elf64_Ehdr header = *original;
    std::vector<Elf64_Shdr> sections(header.e_shnum);
    layout.add(bytes_of_all<Elf64_Ehdr>({&header, 1}));
    header.e_phoff = layout.add(bytes_of_all<Elf64_Phdr>({segments, header.e_phnum}));
    header.e_shoff = layout.add(bytes_of_all<Elf64_Shdr>(sections));
    for (std::size_t i = 1; i < sections.size(); ++i) {
        Elf_Scn* section = elf_getscn(elf.get(), i);
        const Elf64_Shdr* found = elf64_getshdr(section);
        if (found == nullptr || found->sh_type == SHT_NOBITS ||
            !is_needed_for_names(elf_strptr(elf.get(), header.e_shstrndx, found->sh_name)))
            continue;
        layout.add_section(section, sections[i] = *found);
    }
    if (std::ranges::none_of(layout.pieces, &Piece::is_deflated)) return {};

    // The largest section is inflated here, and the others in a second thread.
    InflatedDwarf copy{std::make_unique_for_overwrite<char[]>(layout.size), layout.size};
    const auto copy_piece = [&](const Piece& piece) { return piece.copy_into(copy.bytes.get()); };
    std::ranges::sort(layout.pieces, {}, &Piece::size);
    auto rest =
        std::async([&] { return std::all_of(layout.pieces.begin(), layout.pieces.end() - 1, copy_piece); });
    const bool is_whole = copy_piece(layout.pieces.back());
    return rest.get() && is_whole ? std::move(copy) : InflatedDwarf();
}

}  // namespace debugger_stop
