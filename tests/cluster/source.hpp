// What the tests of values and of stops share.
#pragma once

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {

/// "heat.c:14", for the line of a test program that ends in this comment.
inline std::string location_of(const std::string& file, const std::string& comment) {
    return fmt::format(
        "{}:{}", file,
        output_of(fmt::format("grep -nE '(//|!) {}$' {}{} | cut -d: -f1 | grep .", comment, programs, file)));
}

/// "0-1=3 2=nan", for each expression on a line.
inline std::string values_of(const std::string& arguments) {
    return jq(output_of("sdebug print -f json " + arguments),
              R"jq(.values[] | [.groups[] | "\(.ranks)=\(.value)"] | join(" "))jq");
}

/// "0-3 arrived relax heat.c:14", for each place. The command need not succeed.
inline std::string stops_in(const std::string& json) {
    return jq(
        json,
        R"jq(.stops[] | "\(.ranks) \(.outcome) \(.frame.function) \(.frame.file // "" | split("/")[-1]):\(.frame.line)")jq");
}

inline std::string stops_of(const std::string& command) {
    const Outcome outcome = run(fmt::format("sdebug {} -f json", command));
    return outcome.out.empty() ? outcome.err : stops_in(outcome.out);
}

}  // namespace debugger_stop::testing
