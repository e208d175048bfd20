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
    std::string bytes;
    for (std::size_t at = 0; at < argument.size(); at += 2) {
        bytes += static_cast<char>(parse_number<unsigned char>(argument.substr(at, 2), 16).value_or(0));
    }
    return std::get<Request>(decode<FrontMessage>(bytes));
}

}  // namespace debugger_stop
