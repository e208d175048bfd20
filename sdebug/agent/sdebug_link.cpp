#include "sdebug/agent/sdebug_link.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include <fmt/format.h>

#include "debugger_stop/os/file.hpp"
#include "debugger_stop/wire/lines.hpp"

namespace debugger_stop {

std::string node_name() {
    const char* name = std::getenv("SLURMD_NODENAME");
    return name != nullptr ? name : "";
}

void tell_sdebug(const AgentMessage& message) {
    const std::string bytes = encode(message);
    if (const auto* answer = std::get_if<Answer>(&message);
        answer != nullptr && bytes.size() > FrameReader::max_payload) {
        const Failure failure{fmt::format("its answer is over the limit of {} MiB; choose fewer ranks",
                                          FrameReader::max_payload >> 20)};
        return tell_sdebug(Answer{.result = failure, .number = answer->number});
    }
    std::ignore = write_all(STDOUT_FILENO, to_lines(node_name(), bytes));  // Or it has gone.
}

bool sdebug_has_gone() {
    pollfd input{STDIN_FILENO, 0, 0};
    return poll(&input, 1, 0) > 0;
}

}  // namespace debugger_stop
