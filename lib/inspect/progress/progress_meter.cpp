#include "debugger_stop/inspect/progress/progress_meter.hpp"

#include <algorithm>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/python/variables.hpp"
#include "debugger_stop/inspect/pytorch/flight_recorder.hpp"
#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"
#include "debugger_stop/inspect/runtimes/recording_copy.hpp"
#include "debugger_stop/inspect/threads/pytorch_call.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

/// A loop that gets nowhere has far fewer.
constexpr std::size_t most_states = 256;

/// Of the program's own variables, and of what it has printed but not yet written. MPI changes its own while
/// it waits, so with MPI the heap is left out, and everything if MPI is linked in.
std::size_t digest_of_data(AddressSpace& space) {
    const ProcessImage& image = space.image();
    const auto mpi = MpiSymbols(space).find_init();
    if (mpi && mpi->is_in_program) return 0;

    std::size_t digest = 0;
    const auto add = [&](Address start, std::size_t size) {
        digest = digest * 31 + std::hash<std::string>()(image.read(start, size));
    };
    for (const LoadedBinary& libc : space.binaries_where(is_c_library)) {
        constexpr std::size_t buffer_pointers = 64;
        if (const auto stream = libc.address_of("_IO_2_1_stdout_")) add(*stream, buffer_pointers);
    }
    Address end_of_program = 0;
    for (const Mapping& mapping : image.mappings()) {
        const bool is_zeroed_data = mapping.path.empty() && mapping.start == end_of_program;
        if (image.is_program(mapping)) end_of_program = mapping.end;
        if (!mapping.is_writable ||
            !(image.is_program(mapping) || is_zeroed_data || (!mpi && mapping.path == "[heap]")))
            continue;
        // Large arrays are in between.
        const std::size_t half = std::min<std::size_t>((mapping.end - mapping.start) / 2, 128 << 10);
        add(mapping.start, half);
        add(mapping.end - half, half);
    }
    return digest;
}

/// Whether the call returns only when other ranks have done their part.
bool is_blocking_call(std::string_view call) {
    return starts_with_one_of(
        call,
        "MPI_Recv MPI_Send MPI_Ssend MPI_Wait MPI_Probe MPI_Mprobe MPI_Barrier MPI_Bcast "
        "MPI_All MPI_Reduce MPI_Gather MPI_Scatter MPI_Neighbor");
}

}  // namespace

/// One look.
class ProgressMeter::Round {
public:
    Round(ProgressMeter& meter, ThreadStacks& stacks, StackCollector& collector)
        : meter_(meter), stacks_(stacks), image_(stacks.space().image()), collector_(collector) {}

    Look run() {
        read_recorder();
        read_flight_recorders();
        const pid_t main = image_.main_thread();
        const bool has_main = !image_.has_ended(main);
        if (has_main && stacks_.of(main).backtrace.calls.empty() && !stacks_.of(main).asleep)
            return {.obstacle =
                        stacks_.of(main).obstacle.empty() ? has_exited_reason : stacks_.of(main).obstacle};

        if (has_main) follow_working_threads(main);
        if (look_.change < Change::state && (!has_main || others_may_work())) look_at_other_threads();

        if (look_.change < Change::state && !has_judged_variables_ && is_alone()) note_data();
        std::erase_if(meter_.threads_, [&](const auto& entry) {
            return !std::ranges::contains(stacks_.threads(), entry.first);
        });
        return look_;
    }

private:
    void note(Change change) { look_.change = std::max(look_.change, change); }

    void read_recorder() {
        const auto site = RecordingSite::find(stacks_.space());
        if (!site || site->summary.state != recording::State::recording) return;
        const std::pair now(site->summary.progress, site->summary.futile_polls);
        const auto before = std::exchange(meter_.recorded_, now).value_or(now);
        if (now.first != before.first) note(Change::advance);
        is_recorded_ = true;
        // It may have slept, or had no processor, since the last look.
        const auto time = std::chrono::steady_clock::now();
        if (now.second != before.second) meter_.last_futile_poll_ = time;
        polls_in_vain_ =
            meter_.last_futile_poll_ && time - *meter_.last_futile_poll_ < std::chrono::seconds(1);
    }

    void read_flight_recorders() try {
        const std::vector<FlightRecorder> recorders = FlightRecorder::find(stacks_.space());
        std::uint64_t now = 0;
        for (const FlightRecorder& recorder : recorders) now += recorder.serial();
        if (std::exchange(meter_.collectives_started_, now).value_or(now) != now)
            return note(Change::advance);
        has_pending_collective_ = std::ranges::any_of(recorders, [](const FlightRecorder& recorder) {
            return std::ranges::any_of(recorder.entries(), &FlightRecorder::Entry::is_pending);
        });
    } catch (const Error&) {
        // The stacks still tell whether it moves.
    }

    Lead describe(pid_t thread) {
        const ThreadStack& stack = stacks_.of(thread);
        Lead lead{Position::of(stack, collector_)};
        if (lead.position.call.empty()) lead.wait = ThreadWait::of(stacks_, stack, lead.position, collector_);
        lead.loads_data = std::ranges::any_of(stack.python.frames, is_data_loader_worker) &&
                          !is_idle_data_loader_worker(stack.python.frames);
        return lead;
    }

    void follow_working_threads(pid_t thread) {
        std::optional<Lead> first_at_a_mutex;
        for (; working_.insert(thread).second; thread = look_.lead.wait.thread) {
            const Lead& lead = look_.lead = describe(thread);
            note_traffic(thread);
            note_state(thread, lead);
            if (first_at_a_mutex) {
                first_at_a_mutex->beyond += lead.wait.text.empty() ? "" : "; that waits " + lead.wait.text;
                first_at_a_mutex->wait.kind = lead.wait.kind;
            } else if (lead.wait.kind == ThreadWait::Kind::mutex) {
                first_at_a_mutex = lead;
            }
            if (!lead.wait.is_for_one_thread()) break;
        }
        if (first_at_a_mutex && look_.lead.position.call.empty()) look_.lead = std::move(*first_at_a_mutex);
    }

    bool others_may_work() const {
        const ThreadWait::Kind kind = look_.lead.wait.kind;
        return look_.lead.position.call.empty() &&
               (kind == ThreadWait::Kind::any_thread || kind == ThreadWait::Kind::none);
    }

    /// One that sleeps with a timeout has other variables each time, although it only keeps watch.
    void look_at_other_threads() {
        bool leads = false;
        for (const pid_t thread : stacks_.threads()) {
            if (working_.contains(thread) || image_.has_ended(thread) ||
                serves_process_group(stacks_.of(thread), collector_))
                continue;
            const Lead other = describe(thread);
            const bool is_in_call = !other.position.call.empty();
            const bool runs = other.wait.kind == ThreadWait::Kind::none;
            if (!other.position.own_frame && !runs) continue;
            note_traffic(thread);
            if (runs || goes_by_variables(stacks_.of(thread), other)) note_state(thread, other);
            if (runs && other.position.own_frame && (is_in_call || !leads) &&
                look_.lead.position.call.empty() &&
                (working_.empty() || look_.lead.wait.kind != ThreadWait::Kind::none || leads)) {
                look_.lead = other;
                leads = true;
            }
        }
    }

    void note_traffic(pid_t thread) {
        // A loop that polls reads a little too.
        constexpr std::uint64_t much = 64 << 10;
        const Traffic now = Traffic::of(image_.main_thread(), thread);
        const Traffic before = std::exchange(meter_.threads_[thread].traffic, now).value_or(now);
        if (now.bytes_written != before.bytes_written || now.bytes_read >= before.bytes_read + much)
            note(Change::advance);
    }

    /// The interpreter's native state changes in any loop, also in one that only polls. So Python's own
    /// variables judge a thread that sleeps in the user's code, or waits for PyTorch. They cannot judge one
    /// in an event loop or the like, whose work is in no frame, nor a loop of sends and receives, which
    /// nothing else counts.
    bool goes_by_variables(const ThreadStack& stack, const Lead& lead) {
        if (!lead.position.python_place) return false;
        if (const std::string& call = lead.position.call; !call.empty())
            return !call.starts_with("MPI_") && !call.contains("send") && !call.contains("recv");
        if (!stack.asleep) return has_pending_collective_ && !computes_in_a_library(stack, collector_);
        return author_of(stack.python.frames.back()) == Author::user ||
               lead.wait.kind == ThreadWait::Kind::data_loader ||
               is_idle_data_loader_worker(stack.python.frames);
    }

    /// Nothing if the thread has slept since the last look, so that only others can have changed its
    /// variables.
    std::optional<ThreadDigest> digest_of(const ThreadStack& stack, const Lead& lead, History& history) {
        const bool has_slept = std::exchange(history.times_run, stack.times_run) == stack.times_run &&
                               stack.times_run.has_value();
        if (!goes_by_variables(stack, lead)) return ThreadDigest::of(stack, lead.position);
        has_judged_variables_ = true;
        if (has_slept) return std::nullopt;
        const Frame& place = *lead.position.python_place;
        return ThreadDigest{std::hash<std::string>()(place.function) + (stack.asleep ? place.line : 0),
                            digest_of_python_variables(*stacks_.python(), stack.python)};
    }

    void note_state(pid_t thread, const Lead& lead) {
        History& history = meter_.threads_[thread];
        const auto digest = digest_of(stacks_.of(thread), lead, history);
        if (!digest) return std::exchange(history.new_place, {}) ? note(Change::state) : void();
        const auto [place, state] = *digest;
        const bool is_blocked =
            is_blocking_call(lead.position.call) && stacks_.of(thread).backtrace.is_complete;
        if (stacks_.of(thread).backtrace.is_complete &&
            std::exchange(history.place_of_blocking_call, is_blocked ? std::optional(place) : std::nullopt)
                    .value_or(place) != place)
            note(Change::advance);
        // A loop that only polls may well count its turns. It may not have had a processor since the last
        // look.
        polls_in_vain_ |= is_recorded_ && is_polling_call(lead.position.call);
        if (polls_in_vain_ && (stacks_.of(thread).asleep || !lead.position.call.empty())) return;

        const bool is_first = history.states_by_place.empty() && thread == image_.main_thread();
        if (history.state_count > most_states) {
            history.states_by_place.clear();
            history.state_count = 0;
        }
        std::set<std::size_t>& states = history.states_by_place[place];
        const bool is_new = states.empty() && !is_first && stacks_.of(thread).asleep;
        if (std::exchange(history.new_place, is_new ? std::optional(place) : std::nullopt) == place)
            note(Change::state);
        if (!states.insert(state).second) return;
        ++history.state_count;
        if (!is_first) note(states.size() == 1 ? Change::place : Change::state);
    }

    /// With other threads of its own, nothing tells which has changed a variable.
    bool is_alone() {
        return !polls_in_vain_ && std::ranges::all_of(stacks_.threads(), [&](pid_t thread) {
            return working_.contains(thread) || !Position::of(stacks_.of(thread), collector_).own_frame;
        });
    }

    void note_data() {
        std::set<std::size_t>& known = meter_.data_digests_;
        const bool is_first = known.empty();
        if (known.size() > most_states) known.clear();
        if (known.insert(digest_of_data(stacks_.space())).second && !is_first) note(Change::state);
    }

    ProgressMeter& meter_;
    ThreadStacks& stacks_;
    const ProcessImage& image_;
    StackCollector& collector_;
    std::set<pid_t> working_;
    bool polls_in_vain_ = false;
    bool is_recorded_ = false;

    bool has_pending_collective_ = false;
    bool has_judged_variables_ = false;  ///< Python's. The interpreter's own data then says nothing.
    Look look_;
};

ProgressMeter::Look ProgressMeter::look(ThreadStacks& stacks, StackCollector& collector) {
    const std::string_view obstacle = stacks.space().image().why_opaque();
    return obstacle.empty() ? Round(*this, stacks, collector).run() : Look{.obstacle = std::string(obstacle)};
}

}  // namespace debugger_stop
