#include "debugger_stop/process_table.hpp"

#include <utility>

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

const std::string& TableJson::Escaper::operator()(std::string_view name) {
    if (name != plain) escaped = json_string(plain = name);
    return escaped;
}

TableJson::TableJson(StepId step, std::string_view starter_host, pid_t starter_pid, Write write)
    : write_(std::move(write)),
      text_(fmt::format(R"({{"version": 1, "step": "{}", "starter": {{"host": {}, "pid": {}}}, "ranks": [)",
                        to_string(step), json_string(starter_host), starter_pid)) {}

void TableJson::add(Member member, std::string_view node, pid_t pid, std::string_view executable,
                    RankState state) {
    text_ += fmt::format(R"({}{{"rank": {}, {}"node": {}, "pid": {}, "executable": {}, "state": "{}"}})",
                         std::exchange(separator_, ",\n "), member.rank,
                         member.worker ? fmt::format(R"("worker": {}, )", *member.worker) : "", node_(node),
                         pid != 0 ? std::to_string(pid) : "null",
                         executable.empty() ? "null" : executable_(executable), name_of(state));
    if (text_.size() > 65536) write_(std::exchange(text_, {}));
}

void TableJson::finish(std::string_view more) { write_(fmt::format("{}]{}}}\n", text_, more)); }

}  // namespace debugger_stop
