// --debugger-proctable: the table as a JSON file, for scripts and IDEs.

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/table.hpp"
#include "debugger_stop/os/atomic_file.hpp"
#include "spank/starter/module.hpp"
#include "spank/starter/output_path.hpp"

namespace debugger_stop {
namespace {

constexpr std::string_view purpose = "--debugger-proctable";

class FileModule : public Module {
public:
    explicit FileModule(EventLoop& loop) : rewrite_(loop) {}

    void init(const Settings& settings) override {
        pattern_ = settings.proctable;
        no_rank_runs_ = settings.stops_all_at_exec();
        if (!pattern_) return;
        // A folder that is named after the job can be tried only once there is a job.
        const std::string path = expand_output_path(*pattern_, {0, 0});
        if (folder_of(path) == folder_of(expand_output_path(*pattern_, {1, 1})))
            const AtomicFile trial(path, purpose);
    }

    void before_spawn(const Spawn& spawn) override {
        if (pattern_) const AtomicFile trial(expand_output_path(*pattern_, spawn.step), purpose);
    }

    void after_spawn(const ProcessTable& table) override {
        if (pattern_) no_rank_runs_ ? write(table) : write_or_complain(table);
    }

    void changed(const ProcessTable& table, const RankSet& /*arrived*/) override {
        if (!pattern_ || rewrite_.is_set()) return;
        // News comes node by node. The pause grows with the table, so that writing takes a small part of the
        // time.
        rewrite_.after(Duration(200 + table.entries.size() / 100),
                       [this, &table] { write_or_complain(table); });
    }

private:
    void write(const ProcessTable& table) const {
        AtomicFile file(expand_output_path(*pattern_, table.step), purpose);
        TableJson json(table.name(), table.starter_host, table.starter_pid,
                       [&](std::string_view text) { file.write(text); });
        Missing missing;
        for (Rank rank = 0; rank < table.entries.size(); ++rank) {
            const ProcessTable::Entry& entry = table.entries[rank];
            entry.node->empty() ? missing.add(RankSet::only(rank), "it has not been found")
                                : json.add({rank}, *entry.node, entry.pid, *entry.executable, entry.state);
        }
        json.finish(missing.ranks().empty() ? nullptr : &missing);
        file.commit();
    }

    /// Once a rank has started, the file is not worth the step's life.
    void write_or_complain(const ProcessTable& table) try {
        write(table);
    } catch (const std::exception& error) {
        pattern_.reset();
        host::complain(error.what());
    }

    Timer rewrite_;
    std::optional<std::string> pattern_;
    bool no_rank_runs_ = false;
};

}  // namespace

std::unique_ptr<Module> make_file_module(EventLoop& loop) { return std::make_unique<FileModule>(loop); }

}  // namespace debugger_stop
