#include "sdebug/agent/cores.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/cores/core_writer.hpp"
#include "debugger_stop/inspect/threads/position.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

/// The soft limit is only the user's default, but the hard one is the site's rule.
void require_within_hard_limit(pid_t process, std::uint64_t bytes) {
    rlimit limit{};
    check(prlimit(process, RLIMIT_CORE, nullptr, &limit), "cannot read its limit on cores");
    if (limit.rlim_max != RLIM_INFINITY && bytes > limit.rlim_max)
        throw Error("its core would be over the hard limit of {} (ulimit -Hc)", size_text(limit.rlim_max));
}

/// A rank that waits in a library is still beneath the same frame of its own when it is paused.
Address own_pc_of(const SelectedProcess& selected, AddressSpace& space) {
    if (selected.crash) return selected.crash->pc;
    ThreadStacks threads(space);
    StackCollector collector;
    const ThreadStack& stack = threads.of(first_thread_of(selected, space.image()));
    const auto own = Position::of(stack, collector).own_frame;
    return own ? stack.backtrace.calls.at(*own).pc : 0;
}

void write_one(Core& core, const SelectedProcess& selected, AddressSpace& space, const std::string& folder) {
    core.own_pc = own_pc_of(selected, space);
    const std::string path = core_path(folder, core.rank);
    Fd file(
        check(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "cannot write its core"));
    try {
        core.pause_in_microseconds = write_core(file, space, first_thread_of(selected, space.image()),
                                                selected.crash ? selected.crash->original_signal : 0)
                                         .count();
        // A file server may say only now that it is full.
        check(close(file.release()), "cannot write its core");
    } catch (...) {
        unlink(path.c_str());
        throw;
    }
}

}  // namespace

Cores write_cores(NodeStep& step, const WriteCores& question, BinaryCache& binaries) {
    const auto deadline = std::chrono::steady_clock::now() + question.limit;
    const bool has_folder = question.only_measures || access(question.folder.c_str(), W_OK) == 0;
    Cores cores;
    for (const SelectedProcess& selected : step.processes()) {
        const Process program(program_of(selected));
        try {
            if (!has_folder)
                throw Error(
                    "the snapshot's folder is not shared with its node; choose one on a shared file system");
            if (!question.only_measures && (std::chrono::steady_clock::now() > deadline || sdebug_has_gone()))
                throw Error("the time for cores was up");
            if (const std::string cause = program.why_unreadable(); !cause.empty()) throw Error("{}", cause);
            if (only_starts_others(program.pid())) throw Error("only its wrapper is left");

            const LiveProcess image = step.image_of(program.pid());
            const std::vector<BuiltFile> files = files_needed_by(image);
            if (files.empty()) throw Error("{}", has_exited_reason);
            Core core{selected.member.rank, size_of_core(image), 0, 0, cores.files.add(files)};
            require_within_hard_limit(program.pid(), core.bytes);
            AddressSpace space(image, binaries);
            if (!question.only_measures) write_one(core, selected, space, question.folder);
            cores.ranks.push_back(core);
        } catch (const std::exception& error) {
            step.add_gap(selected.member.rank, error.what());
        }
        release_late_threads();
    }
    return cores;
}

}  // namespace debugger_stop
