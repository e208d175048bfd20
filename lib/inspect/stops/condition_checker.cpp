#include "debugger_stop/inspect/stops/condition_checker.hpp"

namespace debugger_stop {

AddressSpace& ConditionChecker::space_of(pid_t process) {
    return processes_.try_emplace(process, process, binaries_).first->second.space;
}

bool ConditionChecker::holds(const std::string& condition, pid_t process, const Registers& registers,
                             SourceSpot spot, Rank rank) {
    if (!registers.values[processor::stack_pointer]) throw Error("its thread has gone");
    const TypedExpression& typed = conditions_.try_emplace(condition, condition).first->second;
    const auto check = [&] { return reader_.holds(typed, space_of(process), registers, spot, rank); };
    if (!processes_.contains(process)) return check();
    try {
        return check();
    } catch (const Error&) {
        forget(process);
        return check();
    }
}

}  // namespace debugger_stop
