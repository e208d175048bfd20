#include "debugger_stop/inspect/runtimes/recording_copy.hpp"

#include <cstring>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {
namespace {

using recording::Recording;
using recording::State;

template <typename Item>
std::vector<Item> read_array(const ProcessImage& image, Address address, std::size_t count,
                             std::size_t most) {
    const std::string bytes = count <= most ? image.read(address, count * sizeof(Item)) : "";
    if (bytes.size() != count * sizeof(Item)) throw Error("the recorder's memory is damaged, or has gone");
    std::vector<Item> items(count);
    if (count > 0) std::memcpy(items.data(), bytes.data(), bytes.size());
    return items;
}

template <typename Item>
Item read_one(const ProcessImage& image, Address address) {
    return read_array<Item>(image, address, 1, 1).front();
}

template <typename Table>
void read_table(const ProcessImage& image, Address address, RecordingCopy::Entries<Table>& entries) {
    const std::size_t last = read_one<recording::Index>(image, address + offsetof(Table, last_used));
    entries = read_array<typename Table::Entry>(image, address + offsetof(Table, entries), last + 1,
                                                Table::capacity + 1);
}

std::vector<std::uint64_t> read_requests(const ProcessImage& image, const recording::Call& call,
                                         unsigned handle_size) {
    constexpr std::size_t most = 1 << 24;
    if (handle_size == sizeof(std::uint64_t))
        return read_array<std::uint64_t>(image, call.requests, call.request_count, most);
    const auto handles = read_array<std::uint32_t>(image, call.requests, call.request_count, most);
    return {handles.begin(), handles.end()};
}

}  // namespace

std::optional<RecordingSite> RecordingSite::find(AddressSpace& space) {
    for (const LoadedBinary& recorder : space.binaries_where(is_recorder)) {
        const auto address = recorder.address_of(recording::symbol);
        if (!address) continue;
        RecordingSite site{*address};
        const std::string bytes = space.image().read(site.address, sizeof site.summary);
        std::memcpy(&site.summary, bytes.data(), bytes.size());
        if (site.summary.state == State::before_init || site.summary.version == recording::layout_version)
            return site;
    }
    return std::nullopt;
}

std::string RecordingSite::problem() const {
    const auto more_than = [](std::size_t limit, std::string_view things) {
        return fmt::format("it has had more than {} {} at once", limit, things);
    };
    switch (summary.state) {
        case State::before_init:
        case State::recording: return "";
        case State::unknown_abi: return "its MPI has an ABI that the recorder does not know";
        case State::too_many_operations:
            return more_than(decltype(Recording::operations)::capacity, "operations");
        case State::too_many_channels:
            return more_than(decltype(Recording::channels)::capacity, "pairs of a peer and a communicator");
        case State::too_many_communicators:
            return more_than(decltype(Recording::communicators)::capacity, "communicators");
        case State::too_many_threads:
            return more_than(std::tuple_size_v<decltype(Recording::calls)>, "threads in MPI");
        case State::out_of_memory: return "it has run out of memory";
        case State::call_failed: return "an MPI call of its has returned an error";
        case State::uncounted_message: return "it has called MPI_Isendrecv, whose messages are not counted";
        case State::call_was_left: return "it has left an MPI call by an exception or a jump";
    }
    return "the recorder's memory is damaged";
}

std::optional<RecordingCopy> RecordingCopy::read(const ProcessImage& image, Address address) {
    RecordingCopy copy{read_one<recording::Head>(image, address)};
    const recording::Summary& summary = copy.head.summary;
    const auto is_whole = [&] {
        return summary.serial % 2 == 0 &&
               read_one<recording::Summary>(image, address).serial == summary.serial;
    };
    try {
        copy.calls =
            read_array<recording::Call>(image, address + offsetof(Recording, calls), summary.calls_used,
                                        std::tuple_size_v<decltype(Recording::calls)>);
        for (const recording::Call& call : copy.calls)
            copy.requests.push_back(read_requests(image, call, summary.handle_size));
        read_table<decltype(Recording::communicators)>(image, address + offsetof(Recording, communicators),
                                                       copy.communicators);
        read_table<decltype(Recording::operations)>(image, address + offsetof(Recording, operations),
                                                    copy.operations);
        read_table<decltype(Recording::channels)>(image, address + offsetof(Recording, channels),
                                                  copy.channels);
    } catch (const Error&) {
        if (is_whole()) throw;
    }
    return is_whole() ? std::optional(std::move(copy)) : std::nullopt;
}

std::string why_unrecorded(AddressSpace& space) {
    const auto init = MpiSymbols(space).find_init();
    if (!init || !space.image().why_opaque().empty()) return "";
    if (init->is_in_program) return "its MPI is linked statically";
    const auto site = RecordingSite::find(space);
    if (!site)
        return "it has not loaded the recorder: its container lacks that file, or LD_PRELOAD was changed";
    return site->problem();
}

}  // namespace debugger_stop
