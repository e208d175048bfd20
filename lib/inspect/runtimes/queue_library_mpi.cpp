#include "debugger_stop/inspect/runtimes/queue_library_mpi.hpp"

#include <unistd.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/confined.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {
namespace {

std::string library_of(const MpiSymbols& symbols) {
    const auto name = symbols.find("MPIR_dll_name");
    std::string library = name ? MemoryCopy(symbols.image()).text_at(name->address) : "";
    if (library.empty())
        throw Error(
            "its MPI has no queue library; MPICH and its kin have one if built with --enable-debuginfo");
    const auto exists = [&](const std::string& path) {
        return access(symbols.image().resolve(path).c_str(), F_OK) == 0;
    };
    if (!library.contains('/') || exists(library)) return library;

    // An Open MPI that has been moved still has the path of its build here.
    for (const Mapping& mapping : symbols.image().mappings()) {
        if (!file_name(mapping.path).starts_with("libmpi.so")) continue;
        const std::string beside = fmt::format("{}openmpi/{}", folder_of(mapping.path), file_name(library));
        if (exists(beside)) return beside;
    }
    return library;
}

/// A program may make thousands of communicators.
void drop_idle_communicators(Queues& queues) {
    std::vector<Communicator> busy;
    std::map<std::uint32_t, std::uint32_t> numbers;
    for (Operation& operation : queues.operations) {
        const auto [number, is_new] = numbers.try_emplace(operation.communicator, busy.size());
        if (is_new) busy.push_back(queues.communicator_of(operation));
        if (busy.back().name.empty()) busy.back().name = fmt::format("communicator {}", busy.back().id);
        operation.communicator = number->second;
    }
    queues.communicators = std::move(busy);
}

}  // namespace

void QueueLibraryMpi::prepare(AddressSpace& space) {
    const MpiSymbols symbols(space);
    const std::string library = library_of(symbols);
    if (!space.image().is_trusted()) throw Error("it runs as another user than the job's owner");
    try {
        if (!types_ && why_no_types_.empty()) types_ = load_types(symbols, library);
    } catch (const std::exception& error) {
        why_no_types_ = error.what();
    }
    if (!types_) throw Error("{}", why_no_types_);
}

CTypes QueueLibraryMpi::load_types(const MpiSymbols& symbols, const std::string& /*library*/) {
    return CTypes(*symbols.find("MPIR_dll_name")->binary);
}

QueueReading QueueLibraryMpi::read_paused(Rank rank, AddressSpace& space, const CallContext& call) {
    const MpiSymbols symbols(space);
    const std::string library = library_of(symbols);
    const auto work = [&] {
        QueueReading reading;
        try {
            MemoryCopy memory(space.image());
            // A bare name is for the loader to look up.
            const std::string path = library.contains('/') ? space.image().resolve(library) : library;
            reading = walk(path, {rank, symbols, types_.value(), memory}, call);
            drop_idle_communicators(reading.queues);
        } catch (const std::exception& error) {
            reading = {Queues::unavailable(error.what())};
        }
        return encode(reading);
    };

    // A library that loops for every rank must leave time for those that use another.
    unsigned& timeouts = timeouts_in_a_row_[library];
    const ConfinedOutcome outcome = run_confined(work, timeout_ / (1 << std::min(2 * timeouts, 7U)));
    timeouts = outcome.timed_out ? timeouts + 1 : 0;
    if (!outcome.failure.empty()) throw Error("its MPI's queue library {}", outcome.failure);
    return decode<QueueReading>(outcome.bytes);
}

/// MPICH's library knows no world ranks, counts elements where it should count
/// bytes, and misses blocking sends.
QueueReading QueueLibraryMpi::walk(const std::string& library, const QueueTarget& target,
                                   const CallContext& /*call*/) const {
    const bool is_mpich = target.symbols.find("MPIR_All_communicators").has_value();
    Queues queues;
    if (is_mpich) queues.obstacle(Queue::send) = "MPICH reports only those that are non-blocking";
    const auto add_communicator = [&](const mqd::Communicator& communicator) {
        queues.communicators.push_back({communicator.unique_id, std::string(text_in(communicator.name))});
    };
    const auto add_operation = [&](Queue queue, const mqd::PendingOperation& found) {
        if (found.status == mqd::complete && queue != Queue::unexpected) return;
        const bool is_matched = queue == Queue::receive && found.status == mqd::matched;
        const auto local =
            static_cast<std::int32_t>(is_matched ? found.actual_local_rank : found.desired_local_rank);
        const auto global =
            static_cast<std::int32_t>(is_matched ? found.actual_global_rank : found.desired_global_rank);
        const std::int32_t peer = queues.communicators.back().name == "MPI_COMM_WORLD" ? local : global;
        const auto tag = static_cast<std::int32_t>(is_matched ? found.actual_tag : found.desired_tag);
        queues.operations.push_back(
            {queue, static_cast<std::uint32_t>(queues.communicators.size() - 1),
             local < 0   ? Operation::any
             : peer >= 0 ? peer
                         : Operation::unknown_peer,
             found.tag_wild != 0 && !is_matched ? Operation::any : tag,
             is_mpich ? std::nullopt
                      : std::optional<std::uint64_t>(is_matched ? found.actual_length : found.desired_length),
             is_matched, Operation::Kind::message, Operation::Awaited::perhaps});
    };
    walk_queues(library, target,
                {add_communicator, add_operation,
                 [&](Queue queue, const std::string& reason) { queues.obstacle(queue) = reason; }});
    return {std::move(queues)};
}

}  // namespace debugger_stop
