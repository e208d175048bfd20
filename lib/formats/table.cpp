#include "debugger_stop/formats/table.hpp"

#include <utility>

#include <fmt/core.h>

#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {

const std::string& TableJson::Escaper::operator()(std::string_view name) {
    if (name != plain) escaped = json_string(plain = name);
    return escaped;
}

TableJson::TableJson(StepId step, std::string_view starter_host, pid_t starter_pid, Write write)
    : write_(std::move(write)),
      text_(fmt::format(R"({{"version": 1, "step": "{}", "starter": {{"host": {}, "pid": {}}}, "ranks": [)",
                        to_string(step), json_string(starter_host), starter_pid)) {}

void TableJson::add(Member member, std::string_view node, pid_t pid, std::string_view executable,
                    ProcessState state) {
    text_ += fmt::format(R"({}{{"rank": {}, {}"node": {}, "pid": {}, "executable": {}, "state": "{}"}})",
                         std::exchange(separator_, ",\n "), member.rank,
                         member.worker ? fmt::format(R"("worker": {}, )", *member.worker) : "", node_(node),
                         pid != 0 ? std::to_string(pid) : "null",
                         executable.empty() ? "null" : executable_(executable), name_of(state));
    if (text_.size() > 65536) write_(std::exchange(text_, {}));
}

void TableJson::finish(std::string_view more) { write_(fmt::format("{}]{}}}\n", text_, more)); }

}  // namespace debugger_stop
