#include "debugger_stop/os/system_call.hpp"

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

SystemCall SystemCall::in(const Registers& registers) {
    SystemCall call{static_cast<long>(registers.values[processor::call_number_register].value_or(-1))};
    for (std::size_t i = 0; i < call.arguments.size(); ++i)
        call.arguments[i] = registers.values[processor::argument_registers[i]].value_or(0);
    return call;
}

void SystemCall::put_into(Registers& registers) const {
    registers.values[processor::call_number_register] = number;
    for (std::size_t i = 0; i < arguments.size(); ++i)
        registers.values[processor::argument_registers[i]] = arguments[i];
}

/// The file holds "running", or "-1 SP PC", or the number, six arguments, SP and PC.
std::optional<BlockedThread> BlockedThread::read(pid_t thread) {
    const std::string text = read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
    const auto words = split(text, " \n");
    if (words.size() < 3) return std::nullopt;
    const auto word = [&](std::size_t i) {
        return parse_number<Address>(words[i].substr(2), 16).value_or(0);
    };

    BlockedThread blocked{.stack_pointer = word(words.size() - 2), .pc = word(words.size() - 1)};
    if (words.size() == 9) {
        blocked.call = SystemCall{parse_number<long>(words[0]).value_or(-1),
                                  {word(1), word(2), word(3), word(4), word(5), word(6)}};
    }
    return blocked.pc != 0 ? std::optional(blocked) : std::nullopt;  // A zombie has zeros.
}

Registers BlockedThread::registers() const {
    Registers registers{pc};
    if (call) call->put_into(registers);
    registers.values[processor::stack_pointer] = stack_pointer;
    return registers;
}

}  // namespace debugger_stop
