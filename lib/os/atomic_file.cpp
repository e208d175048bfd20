#include "debugger_stop/os/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

AtomicFile::AtomicFile(std::string path, std::string_view purpose)
    : path_(std::move(path)),
      failure_(fmt::format("{}: cannot write {}", purpose, in_quotes(path_))),
      draft_(folder_of(path_) + ".debugger-stop.XXXXXX") {
    struct stat existing{};
    const bool exists = stat(path_.c_str(), &existing) == 0;
    require(exists || errno == ENOENT);
    if (exists && !S_ISREG(existing.st_mode)) throw Error("{}: it is not a regular file", failure_);
    require(!exists || access(path_.c_str(), W_OK) == 0);
    file_ = Fd(mkostemp(draft_.data(), O_CLOEXEC));
    require(static_cast<bool>(file_));
}

AtomicFile::~AtomicFile() {
    if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view text) { require(write_all(file_.get(), text)); }

void AtomicFile::commit() {
    require(close(file_.release()) == 0 && rename(draft_.c_str(), path_.c_str()) == 0);
    draft_.clear();
}

void AtomicFile::require(bool success) const {
    if (!success) throw_errno("{}", failure_);
}

}  // namespace debugger_stop
