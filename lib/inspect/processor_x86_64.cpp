#include <sys/syscall.h>
#include <sys/user.h>

#include <algorithm>
#include <cerrno>

#include "debugger_stop/inspect/processor.hpp"
#include "debugger_stop/ptrace.hpp"

namespace debugger_stop::processor {
namespace {

std::optional<user_regs_struct> get_registers(pid_t thread) {
    user_regs_struct registers{};
    return _PTRACE(PTRACE_GETREGS, thread, 0, &registers) == 0 ? std::optional(registers) : std::nullopt;
}

void set_registers(pid_t thread, user_regs_struct registers) {
    _PTRACE(PTRACE_SETREGS, thread, 0, &registers);
}

}  // namespace

const unsigned stack_pointer = 7;
const unsigned frame_pointer = 6;
const std::optional<unsigned> link_register;

bool is_preserved(unsigned number) { return number == 3 || number == 6 || (number >= 12 && number <= 15); }

Address plain_code_address(Address address) { return address; }

std::optional<Registers> read_registers(pid_t thread) {
    const auto r = get_registers(thread);
    if (!r) return std::nullopt;
    return Registers{r->rip,
                     {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9, r->r10,
                      r->r11, r->r12, r->r13, r->r14, r->r15, r->rip}};
}

void restart_interrupted_call(pid_t thread) {
    // signal(7) lists these. None of them has done anything when it fails so.
    constexpr std::array<unsigned long long, 20> calls{
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_accept,       SYS_accept4,         SYS_read,
        SYS_readv,      SYS_recvfrom,     SYS_recvmsg,      SYS_recvmmsg,        SYS_write,
        SYS_writev,     SYS_sendto,       SYS_sendmsg,      SYS_sendmmsg,        SYS_io_uring_enter};
    constexpr long long restart_unless_a_handler_runs = -514;  // The kernel's ERESTARTNOHAND.
    auto registers = get_registers(thread);
    if (!registers || static_cast<long long>(registers->rax) != -EINTR ||
        std::ranges::count(calls, registers->orig_rax) == 0)
        return;
    registers->rax = restart_unless_a_handler_runs;
    set_registers(thread, *registers);
}

}  // namespace debugger_stop::processor
