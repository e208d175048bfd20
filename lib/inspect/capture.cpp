#include "debugger_stop/inspect/capture.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/file.hpp"
#include "debugger_stop/inspect/names.hpp"
#include "debugger_stop/process.hpp"
#include "debugger_stop/ptrace.hpp"
#include "debugger_stop/text.hpp"
#include "debugger_stop/wait_status.hpp"

namespace debugger_stop {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* in_deep_sleep = "it is in uninterruptible sleep";

/// Leaves the stop uncollected: the kernel then still has the signal in it, should we die before passing it
/// on.
std::optional<WaitStatus> await_stop(pid_t thread, bool collect_its_end) {
    const sigset_t child = signal_set({SIGCHLD});
    const auto deadline = Clock::now() + std::chrono::seconds(2);
    do {
        siginfo_t news{};
        if (waitid(P_PID, thread, &news, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
        if (news.si_pid != 0 && news.si_code == CLD_TRAPPED) return WaitStatus(W_STOPCODE(news.si_status));
        if (news.si_pid != 0) {
            if (collect_its_end)
                waitpid(thread, nullptr, __WALL | WNOHANG);  // Hands its end on to its parent.
            return WaitStatus(0);
        }
        const timespec moment{0, 20'000'000};
        if (sigtimedwait(&child, nullptr, &moment) < 0 && ProcessStatus::of(thread).state == 'D') break;
    } while (Clock::now() < deadline);
    return std::nullopt;
}

void copy_stack(const AddressSpace& space, const Registers& registers, MemoryCopy& memory) {
    constexpr Address usual_most = 128 << 10;
    constexpr Address red_zone = 128;
    const Address top = *registers.values[processor::stack_pointer];
    const auto* stack = space.mapping_at(top);
    if (stack == nullptr) return;
    const Address start = std::max(top - red_zone, stack->start);
    memory.fetch(start, std::min(stack->end - start, usual_most));
}

/// /proc gives a sleeping thread's stack pointer and program counter, which is enough for most optimised
/// code. Returns whether it slept throughout.
bool read_asleep(AddressSpace& space, ThreadStack& stack) {
    const std::string folder = fmt::format("/proc/{}/task/{}/", space.process(), stack.thread);
    const auto times_run = read_file(folder + "schedstat");
    const std::string call = read_file(folder + "syscall").value_or("");
    const auto words = split(call, " \n");
    if (words.size() < 3) return false;  // "running"

    Registers registers{parse_number<Address>(words.back().substr(2), 16).value_or(0)};
    registers.values[processor::stack_pointer] =
        parse_number<Address>(words[words.size() - 2].substr(2), 16).value_or(0);
    if (registers.pc == 0) return false;
    copy_stack(space, registers, stack.memory);
    Backtrace trace = unwind(registers, space, stack.memory);
    if (times_run ? read_file(folder + "schedstat") != times_run : read_file(folder + "syscall") != call)
        return false;
    stack.backtrace = std::move(trace);
    return true;
}

/// Unwinding may have to read files, so it is done afterwards, unless it needs more than was copied.
std::string read_paused(AddressSpace& space, ThreadStack& stack, const Pause& pause, bool unwind_meanwhile) {
    MemoryCopy memory(space.process());
    std::optional<Registers> registers;
    const auto start = Clock::now();
    std::string obstacle = pause(stack.thread, [&](const Registers& now) {
        registers = now;
        copy_stack(space, now, memory);
        if (unwind_meanwhile) stack.backtrace = unwind(now, space, memory);
    });
    if (!registers) return obstacle.empty() ? "it has exited" : obstacle;
    stack.pause += std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);

    memory.seal();
    if (!unwind_meanwhile) stack.backtrace = unwind(*registers, space, memory);
    stack.memory = std::move(memory);
    return stack.memory.fell_short() ? read_paused(space, stack, pause, true) : "";
}

}  // namespace

bool fails_after_a_stop(long system_call) {
    constexpr std::array calls{
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
        SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,    SYS_semtimedop,
        SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,  SYS_read,
        SYS_readv,        SYS_recvfrom,       SYS_recvmsg,         SYS_recvmmsg, SYS_write,
        SYS_writev,       SYS_sendto,         SYS_sendmsg,         SYS_sendmmsg};
    return std::ranges::count(calls, system_call) > 0;
}

std::string pause_by_attaching(pid_t thread, const Look& look) {
    if (_PTRACE(PTRACE_SEIZE, thread, 0, 0) != 0) {
        const auto status = ProcessStatus::read(thread);
        if (!status || status->state == 'Z') return "it has exited";
        // A thread of ours that did not stop in time at an earlier look is still attached.
        if (status->tracer != getpid())
            return status->tracer != 0 ? "another debugger has it" : "the kernel refuses access to it";
    }
    _PTRACE(PTRACE_INTERRUPT, thread, 0, 0);
    const auto status = await_stop(thread, true);
    if (!status) return in_deep_sleep;
    if (status->kind() == WaitStatus::Kind::ended) return "it has exited";

    if (status->kind() != WaitStatus::Kind::group_stop) processor::restart_interrupted_call(thread);
    look_at_stopped(thread, look);
    ptrace_detach(thread, status->signal_to_pass());
    return "";
}

std::string pause_own_tracee(pid_t thread, const Look& look) {
    _PTRACE(PTRACE_INTERRUPT, thread, 0, 0);
    return await_stop(thread, false) ? look_at_stopped(thread, look) : in_deep_sleep;
}

std::string look_at_stopped(pid_t thread, const Look& look) {
    const auto registers = processor::read_registers(thread);
    if (registers) look(*registers);
    return registers ? "" : "it has exited";
}

std::vector<std::pair<Member, pid_t>> processes_of(Rank rank, pid_t process, bool with_shells) {
    std::vector<std::pair<Member, pid_t>> family{{{rank}, process}};
    std::uint32_t worker = 0;
    for (const pid_t pid : descendants_of(process)) family.push_back({{rank, worker++}, pid});
    const auto only_waits = [](const auto& entry) {
        return is_wrapper(Process(entry.second).executable()) && !children_of(entry.second).empty();
    };
    if (!with_shells && family.size() > 1) std::erase_if(family, only_waits);
    return family;
}

void release_late_threads() {
    siginfo_t news{};
    while (waitid(P_ALL, 0, &news, WSTOPPED | WNOHANG | __WALL) == 0 && news.si_pid != 0) {
        ptrace_detach(std::exchange(news.si_pid, 0), WaitStatus(W_STOPCODE(news.si_status)).signal_to_pass());
    }
}

ThreadStack capture_thread(AddressSpace& space, pid_t thread, const Pause& pause) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.process())};
    const bool is_asleep = read_asleep(space, stack);
    if (stack.backtrace.is_complete) return stack;

    const bool would_not_stop = is_asleep && ProcessStatus::of(thread).state == 'D';
    stack.obstacle = would_not_stop ? in_deep_sleep : read_paused(space, stack, pause, false);
    if (stack.obstacle.empty() && !stack.backtrace.is_complete)
        stack.obstacle = "the stack is corrupt, or lacks unwind information";
    return stack;
}

void capture_rank(Rank rank, pid_t process, BinaryCache& binaries, const Pause& pause,
                  const std::function<void(Member, bool, const ThreadStack&)>& visit) {
    for (const auto& [member, pid] : processes_of(rank, process, false)) {
        AddressSpace space(pid, binaries);
        for (const pid_t thread : threads_of(pid)) {
            const ThreadStack stack = capture_thread(space, thread, pause);
            if (!stack.backtrace.calls.empty()) visit(member, thread == pid, stack);
        }
    }
}

}  // namespace debugger_stop
