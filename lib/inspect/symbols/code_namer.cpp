#include "debugger_stop/inspect/symbols/code_namer.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/symbols/source_index.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "dwfl_session.hpp"
#include "inflated_dwarf.hpp"

namespace debugger_stop {

/// A file's symbols and DWARF, in the file itself or in its separate debug file.
class DebugInformation {
public:
    DebugInformation(MappedFile file, bool with_lines)
        : binary_(std::move(file), Binary::SymbolSource::also_debug_file) {
        if (!with_lines) return;
        dwfl_module_getsymtab(binary_.module());  // This finds the separate debug file of a stripped one.
        DwflSession* session = &binary_.session();
        inflated_ = InflatedDwarf::of(session->debug_file() ? session->debug_file() : binary_.file().file);
        if (inflated_.bytes) {
            session = &inflated_session_.emplace(binary_.file().duplicate(), DwflSession::DebugFile::always,
                                                 elf_memory(inflated_.bytes.get(), inflated_.size));
        }
        source_.emplace(session->dwarf());
    }

    std::vector<Frame> frames_at(Address address) {
        Frame function{binary_.function_at(address)};
        lacks_a_symbol_ |= function.function.empty();
        return source_ ? source_->frames_at(address, std::move(function)) : std::vector{std::move(function)};
    }

    bool is_complete() const { return source_ ? source_->has_all_dwarf() : !lacks_a_symbol_; }

private:
    Binary binary_;
    InflatedDwarf inflated_;
    std::optional<DwflSession> inflated_session_;
    std::optional<SourceIndex> source_;
    bool lacks_a_symbol_ = false;
};

namespace {

MappedFile find_file(const FileAddresses& wanted, BinaryCache& binaries,
                     const CodeNamer::Processes& processes) {
    if (const Binary* binary = binaries.find_open(wanted.identity)) return binary->file().duplicate();
    for (const pid_t process : processes()) {
        const LiveProcess image(process);
        for (const Mapping& mapping : image.mappings()) {
            if (!mapping.is_code || !mapping.path.starts_with(wanted.path)) continue;
            if (const Binary& binary = binaries.binary_of(image, mapping);
                binary.identity() == wanted.identity)
                return binary.file().duplicate();
        }
    }
    MappedFile file{open_to_read(wanted.path), wanted.path};
    if (file_identity(file.file) != wanted.identity) throw Error("it has been deleted or replaced");
    return file;
}

/// Unlike std::async's, this future can be dropped without waiting. So `work` must own all that it uses.
template <typename Work>
auto in_background(Work work) {
    std::packaged_task task(std::move(work));
    auto result = task.get_future();
    std::thread(std::move(task)).detach();
    return result;
}

using Opening = std::future<std::unique_ptr<DebugInformation>>;

Opening start_opening(MappedFile file, bool with_lines) {
    return in_background([with_lines, file = std::move(file)]() mutable {
        return std::make_unique<DebugInformation>(std::move(file), with_lines);
    });
}

std::future<FileNames> start_reading(Opening opening, std::vector<Address> addresses) {
    return in_background([opening = std::move(opening), addresses = std::move(addresses)]() mutable {
        const std::unique_ptr<DebugInformation> information = opening.get();
        FileNames found;
        for (const Address address : addresses)
            found.names.push_back({address, information->frames_at(address)});
        found.is_complete = information->is_complete();
        return found;
    });
}

}  // namespace

CodeNamer::CodeNamer() = default;
CodeNamer::~CodeNamer() = default;

void CodeNamer::prefetch_libc(bool with_lines) {
    Dl_info libc{};
    if (dladdr(reinterpret_cast<void*>(&gnu_get_libc_version), &libc) == 0) return;
    MappedFile file{open_to_read(libc.dli_fname), libc.dli_fname};
    const std::string identity = file_identity(file.file);
    prefetched_[{identity, with_lines}] = start_opening(std::move(file), with_lines);
}

std::vector<FileNames> CodeNamer::name(const std::vector<FileAddresses>& files, bool with_lines,
                                       Duration timeout, BinaryCache& binaries, const Processes& processes) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    std::vector<FileNames> answers(files.size());
    std::vector<std::future<FileNames>> readings(files.size());
    const auto for_each_file = [&](const auto& work) {
        for (std::size_t i = 0; i < files.size(); ++i) {
            try {
                work(files[i], readings[i], answers[i]);
            } catch (const std::bad_alloc&) {
                throw;  // The caller may try again without lines.
            } catch (const std::exception& error) {
                answers[i].problem = error.what();
            }
        }
    };

    for_each_file([&](const FileAddresses& file, std::future<FileNames>& reading, FileNames& answer) {
        answer = {file.path, file.identity};
        std::vector<Address> unknown;
        for (const Address address : file.addresses) {
            const auto known = known_.find({file.identity, with_lines, address});
            known != known_.end() ? answer.names.push_back({address, known->second})
                                  : unknown.push_back(address);
        }
        if (unknown.empty()) return;
        auto early = prefetched_.extract({file.identity, with_lines});
        reading = start_reading(early ? std::move(early.mapped())
                                      : start_opening(find_file(file, binaries, processes), with_lines),
                                std::move(unknown));
    });
    for_each_file([&](const FileAddresses& file, std::future<FileNames>& reading, FileNames& answer) {
        if (!reading.valid()) return;
        if (reading.wait_until(deadline) == std::future_status::timeout) {
            has_abandoned_a_read_ = true;
            throw Error("reading it took more than {}", format_duration(timeout));
        }
        const FileNames found = reading.get();
        answer.is_complete = found.is_complete;
        for (const AddressNames& names : found.names) {
            known_[{file.identity, with_lines, names.address}] = names.frames;
            answer.names.push_back(names);
        }
    });
    return answers;
}

}  // namespace debugger_stop
