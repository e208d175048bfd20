#include "sdebug/gdb/object_transfer.hpp"

#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

bool ObjectTransfer::parse(const Packet& request) {
    const std::string_view body = request.body;
    const std::size_t colon = body.rfind(':');
    const std::size_t comma = body.rfind(',');
    offset_ = parse_number<std::size_t>(body.substr(colon + 1, comma - colon - 1), 16).value_or(0);
    length_ = parse_number<std::size_t>(body.substr(comma + 1), 16).value_or(0);
    return std::exchange(request_, body.substr(0, colon)) == body.substr(0, colon) && offset_ > 0;
}

void ObjectTransfer::serve(const Packet& request, std::string object) {
    parse(request);
    contents = std::move(object);
    answer();
}

void ObjectTransfer::from_gdb(const Packet& request) {
    if (parse(request)) return answer();
    contents.clear();
    fetch_more();
}

void ObjectTransfer::fetch_more() {
    is_fetching_ = true;
    to_server_({.body = fmt::format("{}:{:x},4000", request_, contents.size())});
}

bool ObjectTransfer::from_server(const Packet& packet) {
    const bool is_reply = packet.kind == Packet::Kind::message && std::exchange(is_fetching_, false);
    if (!is_reply || (!packet.is("m") && !packet.is("l"))) {
        to_gdb_(packet);
        return false;
    }
    contents += decode_binary(packet.body).substr(1);
    if (packet.is("m")) fetch_more();
    return packet.is("l");
}

void ObjectTransfer::answer() {
    const std::string piece = contents.substr(std::min(offset_, contents.size()), length_);
    to_gdb_({.body = (offset_ + piece.size() < contents.size() ? "m" : "l") + encode_binary(piece)});
}

}  // namespace debugger_stop
