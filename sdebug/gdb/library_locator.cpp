#include "sdebug/gdb/library_locator.hpp"

#include <utility>

#include <fmt/format.h>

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
    packet.is(list_request) ? list_.from_gdb(packet) : links_.to_server(packet);
}

void LibraryLocator::from_server(const Packet& packet) {
    if (!list_.from_server(packet)) return;

    // gdb asks again at every dlopen, and MPI_Init makes dozens.
    std::vector<NodeFile> unknown = libraries_in(list_.contents);
    std::erase_if(unknown, [&](const NodeFile& file) { return is_local_.contains(file.path); });
    unknown.empty() ? take_identities({}) : links_.ask_identities(std::move(unknown));
}

void LibraryLocator::take_identities(const std::vector<NodeFile>& files) {
    for (const NodeFile& file : files)
        is_local_[file.path] = !file.identity.empty() && file_identity(file.path) == file.identity;
    std::string& xml = list_.contents;
    for (const NodeFile& file : libraries_in(xml)) {
        if (!is_local_[file.path])
            xml.insert(xml.find(fmt::format("{}{}\"", name_start, file.path)) + name_start.size(), "target:");
    }
    list_.answer();
}

}  // namespace debugger_stop
