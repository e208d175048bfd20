#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// Does not wait if the path is a FIFO's. No descriptor on failure.
Fd open_to_read(const std::string& path);

/// A file's contents, or nothing, with errno set.
std::optional<std::string> read_file(const std::string& path, std::size_t limit = SIZE_MAX);
std::optional<std::string> read_to_end(int fd, std::size_t limit = SIZE_MAX);

/// A symbolic link's target, or nothing, with errno set.
std::optional<std::string> read_link(const std::string& path);

/// The names in a folder of /proc that are numbers. Empty if the folder has gone.
std::vector<int> numbers_in_folder(const std::string& path);

/// Writes everything to a blocking descriptor. Returns false, with errno set, if it could not.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// The path of another part of the installation, given as seen from this program's folder.
std::string installed_beside_us(std::string_view relative_path);

std::string host_name();

/// A file with no name, which is read from its start.
Fd memory_file(std::string_view contents = "");

/// Lifts this process's soft limit on descriptors to the hard one: we keep one a rank or a node.
void raise_descriptor_limit();

}  // namespace debugger_stop
