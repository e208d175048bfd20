// Looks into the MPI of a node's ranks: at its queues, and at the call that each rank is in.

#include <algorithm>
#include <thread>

#include "debugger_stop/inspect/runtimes/open_mpi.hpp"
#include "debugger_stop/inspect/runtimes/queue_reader.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {
namespace {

/// Each takes a few frames of our stack.
constexpr std::size_t most_paused_threads = 1024;

class MpiLooker {
public:
    MpiLooker(NodeStep& step, const LookIntoMpi& task)
        : step_(step), task_(task), reader_(task.timeout), namer_(merger_, {}) {}

    RankLooks look() {
        std::map<Rank, std::vector<pid_t>> processes;
        for (const SelectedProcess& selected : step_.processes())
            add_mpi_processes(selected.process.pid(), processes[selected.member.rank]);

        RankLooks result;
        for (const SelectedProcess& selected : step_.processes()) {
            const Rank rank = selected.member.rank;
            const auto found = processes.extract(rank);
            if (!found) continue;
            const Process process(found.mapped().empty() ? selected.process.pid() : found.mapped().front());
            if (const std::string cause = process.why_unreadable(); !cause.empty()) {
                step_.add_gap(rank, cause);
            } else if (found.mapped().size() == 1) {
                result.looks.push_back(look_at(rank, process));
            } else {
                const char* reason =
                    found.mapped().empty()
                        ? "no MPI library is loaded in it"
                        : "it is several MPI processes, as under mpirun; start the program with srun";
                result.looks.push_back(
                    {.rank = rank, .queues = Queues::unavailable(reason), .doubt = reason});
            }
            release_late_threads();
        }
        return result;
    }

private:
    /// The children that an MPI process forks have its library too, but are no ranks.
    void add_mpi_processes(pid_t pid, std::vector<pid_t>& found) {
        AddressSpace space(pid, binaries_);
        if (MpiSymbols(space).has_mpi()) return found.push_back(pid);
        for (const pid_t child : children_of(pid)) add_mpi_processes(child, found);
    }

    RankActivity look_at(Rank rank, const Process& process) {
        AddressSpace space(process.pid(), binaries_);
        const MpiSymbols image(space);
        const QueueReader::Read read_queues = reader_.prepare(rank, image);
        const bool is_stopped = step_.state_of(process) != ProcessState::running;

        CallInProgress call;
        std::optional<QueueReading> reading;
        // A rank that waits is now and then caught between two turns of its loop.
        const int most_tries = is_open_mpi(image) && !is_stopped ? 10 : 1;
        for (int tries = 1; !reading; ++tries) {
            if (tries > 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
            with_all_paused(process.pid(), [&](std::span<const PausedThread> threads) {
                if (task_.with_calls) call = find_call(space, threads, namer_);
                if (!seems_at_work(call) || tries == most_tries) reading = read_queues(call.workspace);
            });
        }

        std::string doubt = call.name.empty() ? call.obstacle : doubt_about(call, *reading, is_stopped);
        const std::size_t mark = std::hash<std::string>()(call.name) + call.caller.address +
                                 reading->serial.value_or(call.progress_mark);
        return {.rank = rank,
                .queues = std::move(reading->queues),
                .call = call.name,
                .place = place_of(call.caller),
                .doubt = std::move(doubt),
                .mark = mark,
                .is_stopped = is_stopped};
    }

    static bool seems_at_work(const CallInProgress& call) {
        return !call.name.empty() && call.name != "MPI_Finalize" && !call.is_polling;
    }

    static std::string doubt_about(const CallInProgress& call, const QueueReading& reading, bool is_stopped) {
        if (is_stopped) return "it is stopped, so a message may have come that it has not seen";
        if (!call.obstacle.empty()) return call.obstacle;
        if (call.name == "MPI_Finalize")
            return call.has_called_back ? "MPI has called back into the program" : "";
        if (!reading.queues.are_readable())
            return "its queues are unavailable: " + reading.queues.obstacle(Queue::receive);
        if (!reading.serial) return "its MPI does not show whether messages passed between the two looks";
        if (!call.is_polling) return "it is at work inside its call";
        if (reading.awaits_more) return "it may be waiting for something other than a message";
        if (reading.allows_threads && call.has_other_threads)
            return "another of its threads may yet call MPI";
        return "";
    }

    void with_all_paused(pid_t process, const std::function<void(std::span<const PausedThread>)>& action) {
        std::vector<PausedThread> threads;
        for (const pid_t thread : threads_of(process))
            threads.push_back({thread, {}, "it has too many threads"});
        while_paused(std::span(threads).first(std::min(threads.size(), most_paused_threads)),
                     [&] { action(threads); });
    }

    /// A thread that cannot be paused is left as it is. So is one that a pause would disturb: it is asleep.
    void while_paused(std::span<PausedThread> threads, const std::function<void()>& action) {
        for (; !threads.empty(); threads = threads.subspan(1)) {
            PausedThread& first = threads.front();
            first.obstacle.clear();
            if (!can_be_paused(first.thread)) continue;
            first.obstacle = step_.pause(first.thread, [&](const Registers& registers) {
                first = {first.thread, registers};
                while_paused(threads.subspan(1), action);
            });
            if (first.registers) return;
        }
        action();
    }

    NodeStep& step_;
    const LookIntoMpi& task_;
    BinaryCache binaries_;
    QueueReader reader_;
    StackMerger merger_;
    StackNamer namer_;
};

}  // namespace

RankLooks look_into_mpi(NodeStep& step, const LookIntoMpi& task) { return MpiLooker(step, task).look(); }

}  // namespace debugger_stop
