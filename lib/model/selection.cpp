#include "debugger_stop/model/selection.hpp"

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

Selection Selection::parse(std::string_view list) {
    if (list.find('/') == std::string_view::npos) return {RankSet::parse(list)};
    Selection selection{RankSet()};
    for (const std::string_view item : split(list, ", []")) {
        if (const std::size_t slash = item.find('/'); slash != std::string_view::npos) {
            selection.workers.push_back(
                {RankSet::parse(item.substr(0, slash)), RankSet::parse(item.substr(slash + 1))});
        } else {
            selection.whole_ranks.insert(RankSet::parse(item));
        }
    }
    return selection;
}

RankSet Selection::ranks() const {
    RankSet all = whole_ranks;
    for (const Workers& item : workers) all.insert(item.ranks);
    return all;
}

RankSet Selection::workers_of(Rank rank) const {
    RankSet all;
    for (const Workers& item : workers) {
        if (item.ranks.contains(rank)) all.insert(item.workers);
    }
    return all;
}

}  // namespace debugger_stop
