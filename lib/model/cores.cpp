#include "debugger_stop/model/cores.hpp"

#include <fmt/format.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

CoreChoice CoreChoice::parse(std::string_view text) {
    const std::string word = lower_case(trim(text));
    if (word == "odd") return {true};
    if (word == "all") return {false, RankSet::all()};
    if (word.find_first_of("0123456789") == std::string::npos)
        throw Error("{} is neither odd, all nor a list of ranks", in_quotes(text));
    return {false, RankSet::parse(text)};
}

void Cores::append(const Cores& other) {
    const std::vector<Core::Files::Id> ids = files.add(other.files);
    for (Core core : other.ranks) {
        core.files = ids.at(core.files);
        ranks.push_back(core);
    }
}

std::string core_path(const std::string& folder, Rank rank) {
    return fmt::format("{}/core.{}", folder, rank);
}

}  // namespace debugger_stop
