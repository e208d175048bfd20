#include "debugger_stop/model/selection.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

Selection Selection::parse(std::string_view list) {
    if (!list.contains('/')) return {RankSet::parse(list)};
    Selection selection;
    RankUnion whole_ranks;
    for (const std::string_view item : split(list, ", \t\r\n[]")) {
        if (const std::size_t slash = item.find('/'); slash != std::string_view::npos) {
            if (slash == 0 || slash + 1 == item.size())
                throw Error("{} needs a rank before the slash and a pid after it", in_quotes(item));
            selection.workers.push_back(
                {RankSet::parse(item.substr(0, slash)), RankSet::parse(item.substr(slash + 1))});
        } else {
            whole_ranks.add(RankSet::parse(item));
        }
    }
    selection.whole_ranks = whole_ranks.result();
    return selection;
}

RankSet Selection::ranks() const {
    RankUnion all;
    all.add(whole_ranks);
    for (const Workers& item : workers) all.add(item.ranks);
    return all.result();
}

RankSet Selection::workers_of(Rank rank) const {
    RankUnion all;
    for (const Workers& item : workers) {
        if (item.ranks.contains(rank)) all.add(item.workers);
    }
    return all.result();
}

}  // namespace debugger_stop
