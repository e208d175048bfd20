#include <sys/uio.h>
#include <sys/user.h>

#include <cstring>

#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/processor.hpp"
#include "debugger_stop/os/ptrace.hpp"

namespace debugger_stop::processor {

std::optional<Registers> read_all_registers(pid_t thread) {
    constexpr std::size_t largest_set = 1024;
    std::optional<Registers> registers;
    for (const std::uint32_t type : register_sets) {
        Registers::Set set{type, std::string(largest_set, '\0')};
        iovec buffer{set.bytes.data(), set.bytes.size()};
        if (_PTRACE(PTRACE_GETREGSET, thread, type, &buffer) != 0) break;
        set.bytes.resize(buffer.iov_len);
        if (!registers) {
            if (set.bytes.size() != sizeof(user_regs_struct))
                return read_registers(thread);  // A 32-bit program's.
            registers = registers_from(value_from<user_regs_struct>(set.bytes));
        }
        take_from(set, *registers);
        registers->sets.push_back(std::move(set));
    }
    return registers;
}

}  // namespace debugger_stop::processor
