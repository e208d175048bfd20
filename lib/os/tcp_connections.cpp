#include "debugger_stop/os/tcp_connections.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

/// /proc shows an address as 32-bit numbers in hexadecimal, and then the port.
std::string readable_address(std::string_view address) {
    const std::size_t digits = address.find(':');
    std::array<std::uint32_t, 4> words{};
    for (std::size_t i = 0; i < std::min(digits / 8, words.size()); ++i)
        words[i] = parse_number<std::uint32_t>(address.substr(8 * i, 8), 16).value_or(0);
    std::array<char, INET6_ADDRSTRLEN> host{};
    inet_ntop(digits == 8 ? AF_INET : AF_INET6, words.data(), host.data(), host.size());
    const unsigned port = parse_number<unsigned>(address.substr(digits + 1), 16).value_or(0);
    return digits == 8 ? fmt::format("{}:{}", host.data(), port) : fmt::format("[{}]:{}", host.data(), port);
}

}  // namespace

std::string descriptor_target(pid_t process, int descriptor) {
    return read_link(fmt::format("/proc/{}/fd/{}", process, descriptor)).value_or("");
}

const TcpConnections::ByLink& TcpConnections::in_namespace_of(pid_t process) {
    const auto [entry, is_new] =
        namespaces_.try_emplace(read_link(fmt::format("/proc/{}/ns/net", process)).value_or(""));
    if (!is_new) return entry->second;
    for (const char* table : {"tcp", "tcp6"}) {
        const std::string text = read_file(fmt::format("/proc/{}/net/{}", process, table)).value_or("");
        for (const std::string_view line : split(text, "\n")) {
            // The number, the two addresses, the state, both queues' lengths, four more, and the inode.
            const auto fields = split(line, " ");
            constexpr std::string_view listening = "0A";
            if (fields.size() < 10 || !fields[0].ends_with(':') || fields[3] == listening) continue;
            entry->second[fmt::format("socket:[{}]", fields[9])] = {std::string(fields[2]),
                                                                    !fields[4].starts_with("00000000:")};
        }
    }
    return entry->second;
}

std::string TcpConnections::peer_of(pid_t process, int descriptor) {
    const ByLink& connections = in_namespace_of(process);
    const auto found = connections.find(descriptor_target(process, descriptor));
    return found != connections.end() ? readable_address(found->second.peer) : "";
}

bool TcpConnections::has_data_on_its_way(pid_t process) {
    const ByLink& connections = in_namespace_of(process);
    if (std::ranges::none_of(connections, [](const auto& entry) { return entry.second.has_data_on_its_way; }))
        return false;
    return std::ranges::any_of(numbers_in_folder(fmt::format("/proc/{}/fd", process)), [&](int descriptor) {
        const auto found = connections.find(descriptor_target(process, descriptor));
        return found != connections.end() && found->second.has_data_on_its_way;
    });
}

}  // namespace debugger_stop
