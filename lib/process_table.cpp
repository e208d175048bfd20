#include "debugger_stop/process_table.hpp"

#include <unordered_map>

#include <fmt/core.h>

#include "debugger_stop/json_text.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {

const std::string* ProcessTable::intern(std::string_view name) {
    const auto known = names_.find(name);
    return &*(known != names_.end() ? known : names_.emplace(name).first);
}

RankSet ProcessTable::ranks_in(RankState state) const {
    RankSet ranks;
    for (Rank rank = 0; rank < entries.size(); ++rank) {
        if (entries[rank].state == state) ranks.insert(rank);
    }
    return ranks;
}

std::vector<std::string> ProcessTable::nodes_of(const RankSet& ranks) const {
    std::set<const std::string*> seen;
    std::vector<std::string> nodes;
    for (const Rank rank : ranks.to_vector()) {
        const std::string* node = entries.at(rank).node;
        if (seen.insert(node).second) nodes.push_back(*node);
    }
    return nodes;
}

void write_json(const ProcessTable& table, const std::function<void(std::string_view)>& write) {
    std::unordered_map<const std::string*, std::string> escaped;
    const auto escape = [&](const std::string* name) -> const std::string& {
        const auto [place, is_new] = escaped.try_emplace(name);
        if (is_new) place->second = json_string(*name);
        return place->second;
    };

    std::string text =
        fmt::format(R"({{"version": 1, "step": "{}", "starter": {{"host": {}, "pid": {}}}, "ranks": [)",
                    to_string(table.step), json_string(table.starter_host), table.starter_pid);
    for (Rank rank = 0; rank < table.entries.size(); ++rank) {
        const auto& [node, executable, pid, state] = table.entries[rank];
        text += rank == 0 ? "\n " : ",\n ";
        fmt::format_to(std::back_inserter(text),
                       R"({{"rank": {}, "node": {}, "pid": {}, "executable": {}, "state": "{}"}})", rank,
                       escape(node), pid, escape(executable), name_of(state));
        if (text.size() > 65536) {
            write(text);
            text.clear();
        }
    }
    write(text + "]}\n");
}

}  // namespace debugger_stop
