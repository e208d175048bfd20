#include "spank/starter/launches.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

void Launches::handle(HelperId helper, const Hello& from, LaunchNews news) try {
    if (news.size == 0 || news.size > RankClaim::largest_size) throw Error("it has {} ranks", news.size);
    const auto send = [this, launch = news.launch](HelperId to, const RankOrder& order) {
        send_(to, LaunchOrder{order, launch});
    };
    const auto [entry, is_new] = launches_.try_emplace(news.launch, loop_, settings_, news.size, send);
    if (is_new) entry->second.table().step = from.step;
    update();
    entry->second.handle(helper, from, std::move(news.news));
    update();
} catch (const Error& error) {
    host::complain(
        fmt::format("ignoring what the helper on {} says of a launch: {}", from.node, error.what()));
}

void Launches::leave(HelperId helper, bool has_finished) {
    for (auto& [name, launch] : launches_) launch.leave(helper, has_finished);
    update();
}

void Launches::update() {
    std::map<StepId, unsigned> living;
    for (auto& [name, launch] : launches_) living[launch.table().step] += launch.has_living_ranks() ? 1 : 0;
    for (auto& [name, launch] : launches_) {
        const unsigned others = living[launch.table().step] - (launch.has_living_ranks() ? 1 : 0);
        launch.table().tag = others > 0 ? tag_of(name) : "";
    }
    // By then its last table is written, and its late ranks have started.
    clean_up_.after(2 * launch_timeout, [this] {
        std::erase_if(launches_, [](const auto& entry) { return !entry.second.has_living_ranks(); });
    });
}

void Launches::flush() {
    for (auto& [name, launch] : launches_) launch.flush();
}

bool Launches::has_living_ranks() const {
    return std::ranges::any_of(launches_, [](const auto& entry) { return entry.second.has_living_ranks(); });
}

}  // namespace debugger_stop
