#include "debugger_stop/model/member.hpp"

#include <fmt/format.h>

namespace debugger_stop {

std::string to_string(Member member) {
    return member.worker ? fmt::format("{}/{}", member.rank, *member.worker) : std::to_string(member.rank);
}

}  // namespace debugger_stop
