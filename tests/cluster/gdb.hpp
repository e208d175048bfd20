#pragma once

#include <string>

#include "tests/support/command.hpp"

namespace debugger_stop::testing {

/// A gdb that a test types into.
class Gdb {
public:
    /// `command_line` must end in something that starts gdb.
    explicit Gdb(const std::string& command_line, const std::string& user = "user1")
        : process(start("exec 2>&1; " + command_line, user)), greeting(process.await_out("(gdb) ")) {
        ask("set confirm off");
        ask("set breakpoint pending on");
    }

    /// What gdb prints until its next prompt.
    std::string ask(const std::string& command) {
        process.type(command + "\n");
        return process.await_out("(gdb) ");
    }

    /// The value of an expression, without "$1 = " or addresses.
    std::string value(const std::string& expression) {
        const std::string answer = ask("with print address off -- output " + expression);
        return answer.substr(0, answer.rfind("(gdb) "));
    }

    Command process;
    std::string greeting;
};

}  // namespace debugger_stop::testing
