#include "sdebug/agent/helper_link.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

std::vector<HelperLink> HelperLink::all_of(StepId step) {
    std::vector<HelperLink> links;
    for (Fd& socket : connect_to_helpers(step)) {
        HelperLink link(std::move(socket));
        auto greeting = link.receive();
        if (!greeting) continue;  // It has been stopped.
        link.rank_list_ = std::get<RankList>(std::move(*greeting));
        links.push_back(std::move(link));
    }
    return links;
}

HelperLink HelperLink::serving(const Request& request) {
    std::vector<HelperLink> links = all_of(request.step);
    // A watch takes only ranks that the plugin's helper does not trace.
    std::ranges::stable_partition(links,
                                  [](const HelperLink& link) { return link.rank_list().is_of_a_watch; });
    for (HelperLink& link : links) {
        if (std::ranges::count(link.rank_list().launches, request.resolver.launch, &LaunchedRanks::launch) >
            0)
            return std::move(link);
    }
    return links.empty() ? HelperLink(Fd()) : std::move(links.front());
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
