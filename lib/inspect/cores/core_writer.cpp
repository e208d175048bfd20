#include "debugger_stop/inspect/cores/core_writer.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/threads/all_paused.hpp"
#include "debugger_stop/inspect/unwind/capture.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"
#include "memory_writer.hpp"
#include "notes.hpp"
#include "regions.hpp"

namespace debugger_stop {
namespace {

/// The ELF header, the segments' headers and the notes. With more segments than the header can count, a
/// section's header counts them.
std::string start_of_core(std::vector<Elf64_Phdr>& loads, const std::string& notes) {
    const std::size_t count = loads.size() + 1;
    Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                      .e_type = ET_CORE,
                      .e_machine = processor::machine,
                      .e_version = EV_CURRENT,
                      .e_phoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr),
                      .e_ehsize = sizeof(Elf64_Ehdr),
                      .e_phentsize = sizeof(Elf64_Phdr),
                      .e_phnum = static_cast<Elf64_Half>(std::min<std::size_t>(count, PN_XNUM))};
    if (count >= PN_XNUM) {
        header.e_shoff = sizeof header;
        header.e_shentsize = sizeof(Elf64_Shdr);
        header.e_shnum = 1;
    }
    const Elf64_Phdr for_notes{.p_type = PT_NOTE,
                               .p_offset = header.e_phoff + count * sizeof(Elf64_Phdr),
                               .p_filesz = notes.size(),
                               .p_align = 4};

    std::string bytes(bytes_of(header));
    bytes.append(bytes_of(Elf64_Shdr{.sh_size = 1, .sh_info = static_cast<Elf64_Word>(count)}))
        .append(bytes_of(for_notes));
    std::uint64_t offset = round_up(for_notes.p_offset + notes.size(), page_size);
    for (Elf64_Phdr& load : loads) {
        load.p_offset = std::exchange(offset, offset + load.p_filesz);
        bytes += bytes_of(load);
    }
    return bytes + notes;
}

struct CoreFrame {
    std::string start;
    std::uint64_t size = 0;
};

/// Writes the memory, and gives the rest. Only the memory's writes have a limit on their time.
CoreFrame write_paused(const Fd& file, const ProcessImage& image, std::span<const CoreThread> threads,
                       int signal) {
    const pid_t thread = threads.front().id;
    const std::vector<Region> regions = regions_of(image, thread);
    if (regions.empty()) throw Error("{}", has_exited_reason);
    std::vector<Elf64_Phdr> loads;
    loads.reserve(regions.size());
    for (const Region& region : regions)
        loads.push_back({PT_LOAD, region.flags, 0, region.start, 0, region.saved_size,
                         region.end - region.start, page_size});
    std::string start = start_of_core(loads, core_notes(image, threads, signal));

    const PageMap pages(thread);
    std::vector<MemoryPiece> pieces;
    for (const auto [region, load] : std::views::zip(regions, loads)) {
        const PageMap::Span saved{region.start, region.start + region.saved_size};
        for (const auto [from, to] : region.has_untouched_pages ? pages.touched(saved) : std::vector{saved})
            pieces.push_back({from, to - from, load.p_offset + from - region.start});
    }
    write_memory_to(file, thread, pieces);
    return {std::move(start), loads.back().p_offset + loads.back().p_filesz};
}

}  // namespace

std::uint64_t size_of_core(const ProcessImage& image) {
    constexpr std::uint64_t notes_of_a_thread = 1024;
    constexpr std::uint64_t headers_of_a_region = 256;
    std::uint64_t bytes = notes_of_a_thread * image.threads().size();
    for (const Region& region : regions_of(image, living_thread_of(image.main_thread())))
        bytes += region.bytes + headers_of_a_region;
    return bytes;
}

std::vector<BuiltFile> files_needed_by(const ProcessImage& image) {
    std::set<std::string_view> with_code;
    for (const Mapping& mapping : image.mappings()) {
        if (mapping.is_code) with_code.insert(mapping.file);
    }
    std::vector<BuiltFile> files;
    for (const Mapping& mapping : image.mappings()) {
        const std::string page =
            mapping.offset == 0 && mapping.path.starts_with('/') && with_code.contains(mapping.file)
                ? image.read(mapping.start, page_size)
                : "";
        const std::string path(mapping.path_on_disk());
        if (!page.starts_with(ELFMAG) || std::ranges::contains(files, path, &BuiltFile::path)) continue;
        const std::string id = build_id_in(page);
        files.insert(image.is_program(mapping) ? files.begin() : files.end(),
                     {path, !id.empty() ? id : build_of(image.resolve(mapping.path))});
    }
    return files;
}

std::chrono::microseconds write_core(const Fd& file, AddressSpace& space, pid_t first_thread, int signal) {
    const ProcessImage& image = space.image();
    ThreadStacks stacks(space);
    CoreFrame frame;
    std::exception_ptr failure;
    const auto start = std::chrono::steady_clock::now();
    with_all_paused(image, [&](std::span<const PausedThread> paused) {
        try {
            std::vector<CoreThread> threads;
            for (const auto& [id, registers, obstacle] : paused) {
                const auto asleep =
                    registers || image.has_ended(id) ? std::nullopt : stacks.capture_sleeping(id);
                if (!registers && !asleep && id == first_thread)
                    throw Error("{}", obstacle.empty() ? "it did not stay still" : obstacle);
                if (registers || asleep)
                    threads.insert(id == first_thread ? threads.begin() : threads.end(),
                                   {id, registers ? *registers : asleep->backtrace.registers});
            }
            if (threads.empty()) throw Error("{}", has_exited_reason);
            frame = write_paused(file, image, threads, signal);
        } catch (...) {  // The threads must be let go first.
            failure = std::current_exception();
        }
    });
    if (failure) std::rethrow_exception(failure);
    const auto pause = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);

    // The header comes last, so that no debugger takes an unfinished file for a core.
    if (ftruncate(file.get(), static_cast<off_t>(frame.size)) != 0 || !write_all(file.get(), frame.start))
        throw_errno("cannot write its core");
    return pause;
}

}  // namespace debugger_stop
