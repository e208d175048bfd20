#include "debugger_stop/os/interrupted_call.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "debugger_stop/os/descriptor.hpp"
#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"
#include "short_transfer.hpp"

namespace debugger_stop {
namespace {

using Timeout = std::optional<std::chrono::nanoseconds>;

/// A system call that fails with EINTR after any stop, and has then done nothing.
struct WaitCall {
    enum class Limit { none, milliseconds, timespec, io_uring, socket_receive, socket_send };

    long number;
    Limit limit;
    unsigned argument;  ///< That has the timeout, or the socket.
    long result_at_timeout;
};

using Limit = WaitCall::Limit;
constexpr WaitCall wait_calls[]{
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, Limit::milliseconds, 3, 0},
#endif
    {SYS_epoll_pwait, Limit::milliseconds, 3, 0},       {epoll_pwait2_call, Limit::timespec, 3, 0},
    {SYS_rt_sigtimedwait, Limit::timespec, 2, -EAGAIN}, {SYS_semop, Limit::none, 0, 0},
    {SYS_semtimedop, Limit::timespec, 3, -EAGAIN},      {SYS_io_getevents, Limit::timespec, 4, 0},
    {io_uring_enter_call, Limit::io_uring, 4, -ETIME},  {SYS_accept, Limit::socket_receive, 0, -EAGAIN},
    {SYS_accept4, Limit::socket_receive, 0, -EAGAIN},   {SYS_read, Limit::socket_receive, 0, -EAGAIN},
    {SYS_readv, Limit::socket_receive, 0, -EAGAIN},     {SYS_recvfrom, Limit::socket_receive, 0, -EAGAIN},
    {SYS_recvmsg, Limit::socket_receive, 0, -EAGAIN},   {SYS_recvmmsg, Limit::socket_receive, 0, -EAGAIN},
    {SYS_write, Limit::socket_send, 0, -EAGAIN},        {SYS_writev, Limit::socket_send, 0, -EAGAIN},
    {SYS_sendto, Limit::socket_send, 0, -EAGAIN},       {SYS_sendmsg, Limit::socket_send, 0, -EAGAIN},
    {SYS_sendmmsg, Limit::socket_send, 0, -EAGAIN},     {SYS_sendfile, Limit::socket_send, 0, -EAGAIN},
    {SYS_connect, Limit::socket_send, 0, -EINPROGRESS},
};

Timeout timeout_at(pid_t thread, Address address) {
    const auto time = read_value<timespec>(thread, address);
    if (!time || time->tv_sec > INT32_MAX) return std::nullopt;
    return std::chrono::seconds(time->tv_sec) + std::chrono::nanoseconds(time->tv_nsec);
}

Timeout timeout_of(pid_t thread, const WaitCall& wait, const SystemCall& call) {
    const Address argument = call.arguments[wait.argument];
    const int number = static_cast<int>(argument);
    switch (wait.limit) {
        case Limit::none: break;
        case Limit::milliseconds: return number >= 0 ? Timeout(std::chrono::milliseconds(number)) : Timeout();
        case Limit::timespec: return timeout_at(thread, argument);
        case Limit::socket_receive: return Descriptor::of(thread, number).receive_timeout;
        case Limit::socket_send: return Descriptor::of(thread, number).send_timeout;
        case Limit::io_uring:
            // IORING_ENTER_EXT_ARG, without ABS_TIMER or EXT_ARG_REG, points to an io_uring_getevents_arg.
            if ((call.arguments[3] & 0x68) != 0x08) break;
            return timeout_at(thread, read_value<Address>(thread, argument + 16).value_or(0));
    }
    return std::nullopt;
}

/// The call that the thread has just made, if it has made one.
std::optional<SystemCall> last_call(pid_t thread, const Registers& registers, long number) {
    const std::string_view instruction = processor::system_call_instruction;
    if (read_memory(thread, registers.pc - instruction.size(), instruction.size()) != instruction)
        return std::nullopt;
    const auto first_argument = processor::last_call_first_argument(thread, registers);
    if (!first_argument) return std::nullopt;
    SystemCall call = SystemCall::in(registers);
    call.number = number;
    call.arguments[0] = *first_argument;
    return call;
}

std::optional<RestartedWait> restart_wait(pid_t thread, const Registers& registers, long number) {
    const auto* wait = std::ranges::find(wait_calls, number, &WaitCall::number);
    const auto call = wait != std::end(wait_calls) ? last_call(thread, registers, number) : std::nullopt;
    if (!call) return std::nullopt;
    processor::restart_call(thread, registers, call->arguments[0]);
    return RestartedWait{registers, timeout_of(thread, *wait, *call), wait->result_at_timeout};
}

}  // namespace

bool restarts_exactly(pid_t thread, const SystemCall& call) {
    constexpr std::array exact{
#ifdef SYS_poll
        SYS_poll,  SYS_select,   SYS_pause,
#endif
        SYS_ppoll, SYS_pselect6, SYS_futex,         SYS_nanosleep, SYS_clock_nanosleep,
        SYS_wait4, SYS_waitid,   SYS_rt_sigsuspend, SYS_flock,     SYS_restart_syscall};
    if (std::ranges::contains(exact, call.number)) return true;
    return (call.number == SYS_read || call.number == SYS_readv) &&
           Descriptor::of(thread, static_cast<int>(call.arguments[0])).kind == Descriptor::Kind::pipe;
}

void RestartedWait::fail_with_eintr(pid_t thread) const { processor::write_registers(thread, interrupted); }

void RestartedWait::time_out(pid_t thread) const {
    Registers registers = interrupted;
    registers.values[processor::result_register] = result_at_timeout;
    processor::write_registers(thread, registers);
}

std::optional<RestartedWait> resume_interrupted_call(pid_t thread, int signal) {
    const auto registers = processor::read_registers(thread);
    if (!registers) return std::nullopt;
    const auto injected = InjectedCall::progress_of(thread, *registers);
    const auto result = static_cast<long>(*registers->values[processor::result_register]);
    const long number = result > 0 || result == -EINTR ? processor::last_call_number(thread, *registers) : -1;
    const bool may_be_short = result > 0 && is_transfer(number);
    if (!injected && !may_be_short && result != -EINTR) return std::nullopt;

    if (signal != 0 && !ProcessStatus::of(thread).ignores(signal)) {
        if (injected && injected->added_to_result > 0) injected->abandon(thread);
    } else if (result == -EINTR) {
        return restart_wait(thread, *registers, number);
    } else if (may_be_short && !injected) {
        if (const auto call = last_call(thread, *registers, number))
            finish_transfer(thread, *call, *registers);
    } else if (may_be_short && injected->stage == InjectedCall::Progress::Stage::at_result) {
        injected->abandon(thread);  // Injected calls would else pile up on the stack.
        finish_transfer(thread, injected->replaced, injected->registers);
    }
    return std::nullopt;
}

}  // namespace debugger_stop
