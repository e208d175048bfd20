#include "sdebug/agent/for_helper/serve.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/inspect/python/exceptions.hpp"
#include "debugger_stop/inspect/runtimes/recording_copy.hpp"
#include "debugger_stop/inspect/stops/condition_checker.hpp"
#include "debugger_stop/inspect/symbols/code_namer.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/os/file.hpp"
#include "sdebug/agent/for_helper/failure_examiner.hpp"
#include "sdebug/agent/for_helper/hang_looks.hpp"
#include "sdebug/agent/operations.hpp"
#include "sdebug/agent/program_scanner.hpp"
#include "sdebug/agent/source_caches.hpp"
#include "sdebug/agent/stacks.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

/// What is remembered of the job's files is dropped when there are more.
constexpr std::size_t most_binaries = 2000;

/// Ends this process when the helper has gone, even if the main thread is stuck in a read. Before that it
/// removes the breakpoints that the helper may have left.
class HelperDeathWatch {
public:
    HelperDeathWatch() {
        std::thread([this] {
            pollfd hangup{STDIN_FILENO, POLLRDHUP, 0};
            poll(&hangup, 1, -1);
            const std::scoped_lock lock(mutex_);
            traps_.remove_from_code();
            _exit(EXIT_SUCCESS);
        }).detach();
    }

    void note(const TrapList& trap) {
        const std::scoped_lock lock(mutex_);
        traps_.add(trap);
    }

private:
    std::mutex mutex_;
    PlantedTraps traps_;
};

struct Conditions {
    SourceCaches caches;
    ConditionChecker checker{caches.binaries, caches.variables};
};

/// Answers questions, and remembers what it has learnt of each file.
class Inspections {
public:
    Inspections(HelperLink& helper, HelperDeathWatch& death_watch)
        : helper_(helper), death_watch_(death_watch) {}

    InspectionAnswer answer(const Inspection& inspection) try {
        return std::visit(
            Overloaded{
                [&](const ScanProgram& question) -> InspectionAnswer {
                    return scan(question, inspection.with_lines);
                },
                [&](const CheckCondition& question) -> InspectionAnswer {
                    if (!conditions_) conditions_.emplace();
                    return ConditionChecked{conditions_->checker.holds(question.condition, question.process,
                                                                       question.registers, question.spot,
                                                                       question.rank)};
                },
                [&](const ExamineFailure& question) -> InspectionAnswer {
                    return examine(question, inspection.with_lines);
                },
                [&](const NoteTraps& question) -> InspectionAnswer {
                    for (const TrapList& trap : question.traps) death_watch_.note(trap);
                    return TrapsNoted{};
                },
                [&](const MeasureProgress& question) -> InspectionAnswer {
                    NodeStep step(helper_, question.rank_list, Selection{});
                    return hang_looks_.look(step);
                },
                [&](const CheckRecorder& question) -> InspectionAnswer {
                    return check_recorder(question.rank_list);
                },
                [&](const CollectStacks& question) -> InspectionAnswer { return collect(question); },
                [&](const NameFiles& question) -> InspectionAnswer {
                    const auto processes = [&] {
                        return NodeStep(helper_, question.rank_list, Selection{}).all_processes();
                    };
                    return CodeNames{namer_.name(question.files, inspection.with_lines, naming_timeout,
                                                 binaries_, processes)};
                },
            },
            inspection.question);
    } catch (const std::bad_alloc&) {
        std::abort();  // The helper asks another agent, without lines.
    } catch (const std::exception& error) {
        return InspectionFailure{error.what()};
    }

    void close_files() {
        binaries_.close_files();
        scanned_binaries_.close_files();
    }

    /// A condition is checked again and again, so its files stay open until there is a lull.
    bool has_open_files() const { return conditions_.has_value(); }
    void notice_lull() { conditions_.reset(); }

    bool is_full() const { return binaries_.size() + scanned_binaries_.size() > most_binaries; }
    bool is_stuck() const { return namer_.has_abandoned_a_read(); }

private:
    ProgramScan scan(const ScanProgram& question, bool with_dwarf) {
        if (conditions_) conditions_->checker.forget(question.process);
        ProgramScan found = scanner_.scan(question, with_dwarf);
        for (const Breakpoint& breakpoint : found.breakpoints)
            death_watch_.note({question.process, getppid(), {breakpoint.site}});
        return found;
    }

    InspectionAnswer examine(const ExamineFailure& question, bool with_lines) {
        std::optional<FailedStack> stack = examiner_.examine(question, with_lines);
        if (!stack) return NoFailure{};
        if (question.with_names) stack->frames = named_here(stack->frames, with_lines);
        return std::move(*stack);
    }

    std::vector<Frame> named_here(const std::vector<Frame>& frames, bool with_lines) {
        Naming naming;
        naming.want(frames, 0);
        for (const auto& [reader, files] : naming.take_questions())
            naming.learn(reader, {namer_.name(files, with_lines, naming_timeout - 2s, binaries_,
                                              [] { return std::vector<pid_t>(); })});
        std::vector<Frame> named = naming.named(frames);
        for (const auto& [path, reason] : naming.unread_files())
            named.push_back(Frame::remark(fmt::format("the frames in {} have no names: {}", path, reason)));
        return named;
    }

    RecorderProblems check_recorder(const RankList& rank_list) {
        const NodeStep step(helper_, rank_list, Selection{});
        RecorderProblems problems;
        for (const SelectedProcess& selected : step.processes()) {
            for (const pid_t pid : family_of(selected.process.pid())) {
                const LiveProcess image(pid);
                AddressSpace space(image, binaries_);
                const std::string cause = why_unrecorded(space);
                if (!cause.empty())
                    problems.notices.push_back(
                        {selected.member.rank, std::string(unrecorded_notice) + cause});
            }
        }
        return problems;
    }

    NodeStacks collect(const CollectStacks& question) {
        RankList others = question.rank_list;
        std::erase_if(others.ranks,
                      [&](const RankReport& rank) { return question.failing.contains(rank.rank); });
        NodeStep step(helper_, others, Selection{});
        Stacks stacks = take_stacks(step, {}, binaries_);
        NodeStep all(helper_, question.rank_list, Selection{});
        MemoryRange memory;
        for (const SelectedProcess& selected : step.processes()) {
            const std::uint64_t peak = ProcessStatus::of(program_of(selected)).peak_bytes;
            memory.add({peak, peak});
        }
        return {std::move(stacks.set), step.answer({}).gaps, read_pytorch_ranks(all, binaries_), memory};
    }

    HelperLink& helper_;
    HelperDeathWatch& death_watch_;
    BinaryCache binaries_{Binary::SymbolSource::own_file};
    BinaryCache scanned_binaries_{Binary::SymbolSource::also_debug_file};
    ProgramScanner scanner_{scanned_binaries_};
    HangLooks hang_looks_{binaries_};
    FailureExaminer examiner_{binaries_};
    CodeNamer namer_;
    std::optional<Conditions> conditions_;
};

void limit_ourselves() {
    prctl(PR_SET_DUMPABLE, 0);
    rlimit memory{};
    getrlimit(RLIMIT_DATA, &memory);
    memory.rlim_cur = memory.rlim_max;
    setrlimit(RLIMIT_DATA, &memory);
}

}  // namespace

void serve_helper() {
    limit_ourselves();
    HelperDeathWatch death_watch;
    HelperLink helper{Fd(agents_local_socket)};
    std::optional<Inspections> inspections(std::in_place, helper, death_watch);
    FrameReader questions;
    while (true) {  // Until the other thread ends the process.
        const auto payload = questions.await_next(
            STDIN_FILENO, std::chrono::steady_clock::now() + (has_late_threads()              ? 5ms
                                                              : inspections->has_open_files() ? 10s
                                                                                              : 1h));
        release_late_threads();
        if (!payload) {
            inspections->notice_lull();
            continue;
        }

        const auto inspection = decode<Inspection>(*payload);
        const InspectionAnswer answer = inspections->answer(inspection);
        if (!inspection.more_follow) inspections->close_files();
        std::ignore = write_all(STDIN_FILENO, frame(encode(answer)));
        if (inspections->is_stuck())
            _exit(EXIT_SUCCESS);  // That closes the file. The helper starts another agent.
        if (inspections->is_full()) inspections.emplace(helper, death_watch);
    }
}

}  // namespace debugger_stop
