#include "debugger_stop/model/breakpoint_spec.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

BreakpointSpec BreakpointSpec::parse(std::string_view location) {
    constexpr std::size_t longest = 4096;
    location = trim(location);
    if (location.empty()) throw Error("the name is empty");
    if (location.size() > longest) throw Error("the name is longer than {} bytes", longest);
    const auto refuse = [&] {
        return Error("{} is neither a function nor a file with a line, such as heat.c:11",
                     in_quotes(location));
    };

    const std::size_t colon = location.find(':');
    if (colon == std::string_view::npos || location.substr(colon).starts_with("::")) {
        if (parse_number<int>(location)) throw refuse();
        return {std::string(location)};
    }
    // A compiler's message has a column after the line.
    const std::vector<std::string_view> numbers = split(location.substr(colon), ":");
    const int line = numbers.empty() ? 0 : parse_number<int>(trim(numbers.front())).value_or(0);
    std::string_view file = trim(location.substr(0, colon));
    while (file.starts_with("./") || file.starts_with("../")) file.remove_prefix(file.find('/') + 1);
    if (line <= 0 || file.empty()) throw refuse();
    if (file.ends_with(".py"))
        throw Error("ranks can be stopped only in compiled code, and not at a line of Python");
    return {std::string(file), line};
}

std::string BreakpointSpec::location() const { return is_line() ? fmt::format("{}:{}", name, line) : name; }

}  // namespace debugger_stop
