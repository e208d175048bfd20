// What the tests on the sandbox share. They run as root on its login host, and act as its users.
#pragma once

#include <csignal>
#include <functional>
#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/base/text.hpp"
#include "tests/support/command.hpp"

namespace debugger_stop::testing {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline const std::string programs = "/opt/sandbox/programs/";
inline const std::string plugin = "/opt/debugger-stop/lib/debugger-stop/debugger_stop.so";
inline const std::string helper_program = "/opt/debugger-stop/libexec/debugger-stop-helper";
inline const std::vector<std::string> all_nodes{"n1", "n2", "n3", "n4"};

[[nodiscard]] bool eventually(const std::function<bool()>& condition, Duration limit = patience);

std::size_t count_of(std::string_view text, std::string_view part);

/// The first group of the first match. Throws if there is none.
std::string captured(const std::string& text, const std::string& pattern);

/// What a jq program makes of some JSON, without quotes round strings.
std::string jq(const std::string& json, const std::string& program);

void write_file(const std::string& path, const std::string& text, const std::string& user = "user1");

/// A row of the table that --debugger-proctable writes.
struct Row {
    std::string node;
    pid_t pid = 0;
    std::string executable;
    std::string state;

    /// A line of the rank's /proc/PID/status, read on its node.
    std::string status(const std::string& field) const;
    bool is_stopped() const { return status("State").starts_with('T') && status("TracerPid") == "0"; }
};

std::vector<Row> parse_table(const std::string& json);

/// An srun that has announced its stopped ranks.
struct StoppedStep {
    /// `launcher` goes before srun on the command line.
    explicit StoppedStep(const std::string& arguments, const std::string& user = "user1",
                         const std::string& launcher = "");

    /// The ranks that the kernel shows as stopped and untraced.
    std::string stopped_ranks() const;
    Outcome continue_to_end();

    std::string owner;
    std::string table_file;
    Command srun;
    std::string banner;
    std::string id;
    std::vector<Row> table;
};

/// Starts a command, and waits until that many of its ranks have said that they are ready.
Command start_until(const std::string& command, std::string_view word, int ranks);
/// `./dev test` has time for only some cases of the tests that take long. The longer checks set EVERY_CASE.
inline bool wants_every_case() { return std::getenv("EVERY_CASE") != nullptr; }

inline Command start_ticking(const std::string& command, int ranks) {
    return start_until(command, "ticking", ranks);
}

/// Copies a test program to "slow". libdw blocks for good when it opens that one's debug file, "slow.debug".
void make_program_whose_read_hangs(const std::string& name);

/// Writes "secret.py", which says how much it wrote to a full pipe while a child of its ended.
void make_script_that_is_not_dumpable();

/// The helper on a node, which must have exactly one.
Row helper_on(const std::string& node);

/// Every test must leave no job, no process of a user's, and no drained node.
class Cluster : public ::testing::Test {
protected:
    void TearDown() override;

    /// Runs a script as root on a node, or on "login", when the test is over.
    void afterwards(const std::string& host, const std::string& script) { undo_.emplace_back(host, script); }

    /// Mounts `with` over a file or folder on one node.
    void cover(const std::string& node, const std::string& file, const std::string& with);
    void set_plugstack(const std::string& line);
    /// "SLURM_CONF=... ", for a command that is to see one more line in slurm.conf.
    static std::string with_setting(const std::string& line);

    /// Waits, without cancelling anything, until no job and no process of a user's is left.
    [[nodiscard]] static bool empties();

private:
    std::vector<std::pair<std::string, std::string>> undo_;
};

}  // namespace debugger_stop::testing
