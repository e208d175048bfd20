#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// A file of mode 0600 that appears under its name complete or not at all.
class AtomicFile {
public:
    /// Each error starts with `purpose`.
    AtomicFile(std::string path, std::string_view purpose);
    ~AtomicFile();

    void write(std::string_view text);
    void commit();

private:
    void require(bool success) const;

    std::string path_;
    std::string failure_;
    std::string draft_;
    Fd file_;
};

}  // namespace debugger_stop
