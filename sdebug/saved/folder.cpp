#include "sdebug/saved/folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/atomic_file.hpp"

namespace debugger_stop {

namespace fs = std::filesystem;

DraftFolder::DraftFolder(const std::string& name, bool may_add_number)
    : name_(name.substr(0, name.find_last_not_of('/') + 1)), may_add_number_(may_add_number) {
    if (is_one_of(file_name(name_), ". ..") || name_.empty())
        throw Error("{} is no name for a new folder", in_quotes(name));
    std::error_code error;
    if (!may_add_number && fs::exists(fs::symlink_status(name_, error)) &&
        !(fs::is_directory(fs::symlink_status(name_)) && fs::is_empty(name_)))
        throw Error("{} exists already; name a new folder", in_quotes(name));
    const fs::path parent = fs::absolute(name_).parent_path();
    if (fs::create_directories(parent, error); error)
        throw Error("cannot make {}: {}", in_quotes(parent.native()), error.message());
    std::string draft = parent / ".snapshot.XXXXXX";
    if (mkdtemp(draft.data()) == nullptr)
        throw_errno("cannot make a folder in {}", in_quotes(parent.native()));
    draft_ = std::move(draft);
}

DraftFolder::~DraftFolder() {
    std::error_code ignored;
    if (!draft_.empty()) fs::remove_all(draft_, ignored);
}

void DraftFolder::write(std::string_view file, std::string_view text) const {
    AtomicFile output(fmt::format("{}/{}", draft_, file), "the snapshot is not saved");
    output.write(text);
    output.commit();
}

void DraftFolder::remove_cores_but(const RankSet& ranks) const {
    std::error_code ignored;
    for (const fs::path& file : fs::directory_iterator(draft_)) {
        const auto rank = file.stem() == "core" && file.has_extension()
                              ? parse_number<Rank>(file.extension().native().substr(1))
                              : std::nullopt;
        if (rank && !ranks.contains(*rank)) fs::remove(file, ignored);
    }
}

/// rename() replaces only an empty folder.
std::string DraftFolder::commit() {
    std::string name = name_;
    for (unsigned number = 2; rename(draft_.c_str(), name.c_str()) != 0;
         name = fmt::format("{}-{}", name_, number++)) {
        if (!may_add_number_ || (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR))
            throw_errno("cannot make {}", in_quotes(name));
    }
    draft_.clear();
    return name;
}

}  // namespace debugger_stop
