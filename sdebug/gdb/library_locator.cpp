#include "sdebug/gdb/library_locator.hpp"

#include <utility>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file_identity.hpp"

namespace debugger_stop {
namespace {

constexpr std::string_view list_request = "qXfer:libraries-svr4:read:";
constexpr std::string_view name_start = "<library name=\"";

/// The names as they stand in the XML. One with an entity in it matches no file, and so is fetched.
std::vector<NodeFile> libraries_in(std::string_view list) {
    std::vector<NodeFile> files;
    for (std::size_t at = 0; (at = list.find(name_start, at)) != std::string_view::npos;) {
        at += name_start.size();
        const std::string_view name = list.substr(at, list.find('"', at) - at);
        if (name.contains('/')) files.push_back({std::string(name)});  // Not the vDSO.
    }
    return files;
}

}  // namespace

void LibraryLocator::from_gdb(const Packet& packet) {
    if (!packet.is(list_request)) return links_.to_server(packet);
    // What follows is "<annex>:<offset>,<length>".
    const std::string_view rest = std::string_view(packet.body).substr(list_request.size());
    const std::size_t colon = rest.rfind(':');
    const std::size_t comma = rest.rfind(',');
    offset_ = parse_number<std::size_t>(rest.substr(colon + 1, comma - colon - 1), 16).value_or(0);
    length_ = parse_number<std::size_t>(rest.substr(comma + 1), 16).value_or(0);
    if (offset_ > 0) return answer_gdb();
    annex_ = rest.substr(0, colon);
    list_.clear();
    fetch_more();
}

void LibraryLocator::fetch_more() {
    is_fetching_ = true;
    links_.to_server({.body = fmt::format("{}{}:{:x},4000", list_request, annex_, list_.size())});
}

void LibraryLocator::from_server(const Packet& packet) {
    if (packet.kind != Packet::Kind::message || !std::exchange(is_fetching_, false))
        return links_.to_gdb(packet);
    if (!packet.is("m") && !packet.is("l")) return links_.to_gdb(packet);  // An error.
    list_ += decode_binary(packet.body).substr(1);
    if (packet.is("m")) return fetch_more();

    // gdb asks again at every dlopen, and MPI_Init makes dozens.
    std::vector<NodeFile> unknown = libraries_in(list_);
    std::erase_if(unknown, [&](const NodeFile& file) { return is_local_.contains(file.path); });
    unknown.empty() ? take_identities({}) : links_.ask_identities(std::move(unknown));
}

void LibraryLocator::take_identities(const std::vector<NodeFile>& files) {
    for (const NodeFile& file : files)
        is_local_[file.path] = !file.identity.empty() && file_identity(file.path) == file.identity;
    for (const NodeFile& file : libraries_in(list_)) {
        if (!is_local_[file.path])
            list_.insert(list_.find(fmt::format("{}{}\"", name_start, file.path)) + name_start.size(),
                         "target:");
    }
    answer_gdb();
}

void LibraryLocator::answer_gdb() {
    const std::string piece = list_.substr(std::min(offset_, list_.size()), length_);
    links_.to_gdb({.body = (offset_ + piece.size() < list_.size() ? "m" : "l") + encode_binary(piece)});
}

}  // namespace debugger_stop
