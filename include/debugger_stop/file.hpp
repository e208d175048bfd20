#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace debugger_stop {

/// A file's contents, or nothing, with errno set.
std::optional<std::string> read_file(const std::string& path);

/// A symbolic link's target, or nothing, with errno set.
std::optional<std::string> read_link(const std::string& path);

/// Writes everything to a blocking descriptor. Returns false, with errno set, if it could not.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Lifts this process's soft limit on descriptors to the hard one: we keep one a rank or a node.
void raise_descriptor_limit();

}  // namespace debugger_stop
