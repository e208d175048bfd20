#include "debugger_stop/protocol/agent.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/wire/codec.hpp"

namespace debugger_stop {

template std::string encode(const AgentMessage&);
template std::string encode(const FrontMessage&);
template std::string encode(const QueueReading&);
template QueueReading decode(std::string_view);
template AgentMessage decode(std::string_view);
template FrontMessage decode(std::string_view);

std::string to_argument(const Request& request) { return hexadecimal(encode<FrontMessage>(request)); }

Request from_argument(std::string_view argument) {
    return std::get<Request>(decode<FrontMessage>(from_hexadecimal(argument).value_or("")));
}

}  // namespace debugger_stop
