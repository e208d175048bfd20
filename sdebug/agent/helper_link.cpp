#include "sdebug/agent/helper_link.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

std::optional<RankList> HelperLink::await_rank_list() {
    const auto greeting = socket_ ? receive() : std::nullopt;
    if (greeting) return std::get<RankList>(*greeting);
    socket_ = {};
    return std::nullopt;
}

void HelperLink::tell(const AgentNotice& notice) const {
    if (socket_) std::ignore = write_all(socket_.get(), frame(encode(notice)));  // Or it has just ended.
}

std::string HelperLink::pause(pid_t thread, const UseRegisters& look) {
    tell(HoldThread{thread});
    std::optional<HelperNotice> answer;
    while ((answer = receive()) &&
           std::get<ThreadHeld>(*answer).thread != thread) {  // One that came too late.
    }
    const auto registers = answer ? std::get<ThreadHeld>(*answer).registers : std::nullopt;
    if (registers) look(*registers);
    tell(ReleaseThread{thread});
    return registers ? "" : "it did not stop for the helper that watches it";
}

std::optional<HelperNotice> HelperLink::receive() try {
    const auto payload =
        frames_.await_next(socket_.get(), std::chrono::steady_clock::now() + std::chrono::seconds(2));
    return payload ? std::optional(decode<HelperNotice>(*payload)) : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace debugger_stop
