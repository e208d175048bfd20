#include "debugger_stop/tracer/repeated_exec.hpp"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

constexpr Address word_size = sizeof(Address);

/// The path that was executed, which gives the process its name, unless that would not work twice.
std::string path_to_execute(pid_t process, Address arguments) {
    const std::string path = read_text(process, auxiliary_value(process, AT_EXECFN).value_or(0));
    const auto is_argument = [&](Address number) {
        return read_text(process, read_value<Address>(process, arguments + number * word_size).value_or(0)) ==
               path;
    };
    // The descriptor may have been closed. The kernel has put a script's path among its interpreter's
    // arguments.
    const bool works_twice = !path.contains("/fd/") && !is_argument(1) && !is_argument(2);
    return works_twice ? path : "/proc/self/exe";
}

}  // namespace

bool RepeatedExec::is_needed(pid_t process) { return auxiliary_value(process, AT_SECURE) != 0; }

RepeatedExec::RepeatedExec(pid_t process) : process_(process) {
    const auto registers = processor::read_registers(process);
    if (!registers) return;
    initial_stack_ = *registers->values[processor::stack_pointer];
    if (read_value<Address>(process, initial_stack_)) start_exec(*registers);
}

void RepeatedExec::at_call_stop() {
    auto registers = processor::read_registers(process_);
    if (!registers) return;
    if (stage_ == Stage::leaving_exec) {
        stage_ = Stage::running;
    } else if (stage_ == Stage::running) {
        SystemCall{SYS_prctl, {PR_SET_DUMPABLE, 1}}.put_into(*registers);
        processor::write_registers(process_, *registers);
        processor::set_call_number(process_, SYS_prctl);
        stage_ = Stage::in_prctl;
    } else {
        start_exec(*registers);
    }
}

/// The initial stack holds argc, argv and envp.
void RepeatedExec::start_exec(const Registers& registers) {
    const Address arguments = initial_stack_ + word_size;
    const Address environment =
        arguments + (read_value<Address>(process_, initial_stack_).value_or(0) + 1) * word_size;
    InjectedCall injected(process_, registers);
    const Address path = injected.push(path_to_execute(process_, arguments) + '\0');
    injected.start({SYS_execve, {path, arguments, environment}}, SystemCall::in(registers), 0);
    stage_ = Stage::ready;
}

}  // namespace debugger_stop
