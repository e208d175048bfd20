// --debugger-proctable: the table as a JSON file, for scripts and IDEs.

#include "debugger_stop/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "debugger_stop/error.hpp"
#include "debugger_stop/text.hpp"
#include "spank/starter/module.hpp"
#include "spank/starter/output_path.hpp"

namespace debugger_stop {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// A file of mode 0600 that appears under its name complete or not at all.
class AtomicFile {
public:
    explicit AtomicFile(std::string path)
        : path_(std::move(path)), draft_(folder_of(path_) + ".proctable.XXXXXX") {
        struct stat existing {};
        const bool exists = stat(path_.c_str(), &existing) == 0;
        require(exists || errno == ENOENT);
        if (exists && !S_ISREG(existing.st_mode)) {
            throw Error("--debugger-proctable: cannot write {}: it is not a regular file", in_quotes(path_));
        }
        require(!exists || access(path_.c_str(), W_OK) == 0);
        file_ = Fd(mkostemp(draft_.data(), O_CLOEXEC));
        require(static_cast<bool>(file_));
    }
    ~AtomicFile() {
        if (!draft_.empty()) unlink(draft_.c_str());
    }

    void write(std::string_view text) { require(write_all(file_.get(), text)); }

    void commit() {
        require(close(file_.release()) == 0 && rename(draft_.c_str(), path_.c_str()) == 0);
        draft_.clear();
    }

private:
    void require(bool success) const {
        if (!success) check(-1, "--debugger-proctable: cannot write {}", in_quotes(path_));
    }

    std::string path_;
    std::string draft_;
    Fd file_;
};

class FileModule : public Module {
public:
    explicit FileModule(StepControl& control) : rewrite_(control.loop()) {}

    void init(const Settings& settings) override {
        pattern_ = settings.proctable;
        if (!pattern_) return;
        // A folder that is named after the job can be tried only once there is a job.
        const std::string path = expand_output_path(*pattern_, {0, 0});
        if (folder_of(path) == folder_of(expand_output_path(*pattern_, {1, 1}))) const AtomicFile trial(path);
    }

    void before_spawn(const Launch& launch) override {
        if (pattern_) const AtomicFile trial(expand_output_path(*pattern_, launch.step));
    }

    void after_spawn(const ProcessTable& table) override {
        if (!pattern_) return;
        AtomicFile file(expand_output_path(*pattern_, table.step));
        TableJson json(table.step, table.starter_host, table.starter_pid,
                       [&](std::string_view text) { file.write(text); });
        Rank rank = 0;
        for (const auto& entry : table.entries)
            json.add({rank++}, *entry.node, entry.pid, *entry.executable, entry.state);
        json.finish();
        file.commit();
    }

    void changed(const ProcessTable& table, const RankSet& /*arrived*/) override {
        if (!pattern_ || rewrite_.is_set()) return;
        // News comes node by node. The pause grows with the table, so that writing takes a small part of the
        // time.
        rewrite_.after(Duration(200 + table.entries.size() / 100), [this, &table] {
            try {
                after_spawn(table);
            } catch (const std::exception& error) {  // Too late to be worth the step's life.
                pattern_.reset();
                srun::complain(error.what());
            }
        });
    }

private:
    Timer rewrite_;
    std::optional<std::string> pattern_;
};

}  // namespace

std::unique_ptr<Module> make_file_module(StepControl& control) {
    return std::make_unique<FileModule>(control);
}

}  // namespace debugger_stop
