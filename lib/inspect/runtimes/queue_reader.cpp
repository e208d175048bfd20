#include "debugger_stop/inspect/runtimes/queue_reader.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/runtimes/open_mpi.hpp"
#include "debugger_stop/os/confined.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_operations_of_a_node = 1'000'000;

/// For any MPI but Open MPI. MPICH's library knows no world ranks, counts elements where it should count
/// bytes, and misses blocking sends.
QueueReading read_any_queues(const std::string& library, const QueueTarget& target) {
    const bool is_mpich = target.image.find("MPIR_All_communicators").has_value();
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

QueueReader::Read QueueReader::prepare(Rank rank, const MpiSymbols& image) try {
    const auto name = image.find("MPIR_dll_name");
    const std::string library = name ? read_text(image.process(), name->address) : "";
    if (library.empty())
        throw Error(
            "its MPI has no queue library; MPICH and its kin have one if built with --enable-debuginfo");
    // A rank of root's may have become somebody else, who must not choose what root loads.
    if (ProcessStatus::of(image.process()).users != ProcessStatus::of(getpid()).users)
        throw Error("it runs as another user than the job's owner");

    const CTypes& types = types_of(image, *name->binary, library);
    return [=, this, &image, &types](const CallContext& workspace) {
        return read_confined(library, [&] {
            MemoryCopy memory(image.process());
            const QueueTarget target{rank, image, types, memory};
            // A bare name is for the loader to look up.
            const std::string path =
                library.find('/') != std::string::npos ? path_through(image.process(), library) : library;
            return is_open_mpi(image) ? read_open_mpi_queues(path, target, workspace)
                                      : read_any_queues(path, target);
        });
    };
} catch (const std::exception& error) {
    return [reason = std::string(error.what())](const CallContext&) {
        return QueueReading{Queues::unavailable(reason)};
    };
}

const CTypes& QueueReader::types_of(const MpiSymbols& image, Binary& binary, const std::string& library) {
    // Until then nothing tells whether types fit.
    if (is_open_mpi(image) && !open_mpi_has_started(image)) throw Error("it has not got through MPI_Init");
    const auto [known, is_new] = mpis_.try_emplace(&binary);
    Mpi& mpi = known->second;
    try {
        if (is_new && mpi.types.emplace(binary).find("ompi_request_t") == nullptr && is_open_mpi(image)) {
            mpi.compiled_types = compile_open_mpi_types(image, library, 3 * timeout_);
            mpi.types.emplace(*mpi.compiled_types);
        }
    } catch (const std::exception& error) {
        mpi.obstacle = error.what();
    }
    if (!mpi.obstacle.empty()) throw Error("{}", mpi.obstacle);
    return mpi.types.value();
}

QueueReading QueueReader::read_confined(const std::string& library,
                                        const std::function<QueueReading()>& read) try {
    const auto work = [&] {
        QueueReading reading;
        try {
            reading = read();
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

    auto reading = decode<QueueReading>(outcome.bytes);
    if ((operation_count_ += reading.queues.operations.size()) > most_operations_of_a_node)
        throw Error("its node has more than {} operations; choose fewer ranks", most_operations_of_a_node);
    return reading;
} catch (const std::exception& error) {
    return {Queues::unavailable(error.what())};
}

}  // namespace debugger_stop
