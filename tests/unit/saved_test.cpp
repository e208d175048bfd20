#include "debugger_stop/formats/saved.hpp"

#include "debugger_stop/analysis/explanation.hpp"
#include "debugger_stop/formats/deadlock.hpp"
#include "debugger_stop/formats/explanation.hpp"
#include "debugger_stop/formats/page.hpp"
#include "debugger_stop/formats/queues.hpp"
#include "debugger_stop/formats/stacks.hpp"
#include "debugger_stop/formats/table.hpp"
#include "debugger_stop/os/file.hpp"
#include "tests/support/simulated_job.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

std::string sample(std::string_view name) {
    return read_file(fmt::format("{}/{}/snapshot.json", SAMPLES, name)).value();
}

/// What the commands make of it.
std::string all_outputs(const Snapshot& snapshot) {
    const Explanation explanation = explain(snapshot);
    return explanation_text(snapshot, explanation) + deadlock_json(snapshot, explanation.diagnosis) +
           deadlock_text(snapshot, explanation.diagnosis) + deadlock_dot(snapshot, explanation.diagnosis) +
           queues_json(snapshot) + stacks_text(snapshot) + ranks_text(snapshot);
}

TEST(SavedSnapshots, GiveTheSameOutputsAsTheOnesThatWereSaved) {
    for (const std::string_view shape : {"a ring", "a late rank", "a mismatch"}) {
        const Snapshot snapshot = testing::simulated_snapshot(shape, 300);
        EXPECT_EQ(all_outputs(from_saved(to_saved(snapshot))), all_outputs(snapshot)) << shape;
    }
}

TEST(SavedSnapshots, OfVersion1OpenWhole) {
    for (const char* name : {"crash-1", "deadlock-1"}) {
        const Json before = Json::parse(sample(name));
        const Snapshot snapshot = from_saved(sample(name));
        // A later release may add fields, but none may be lost or changed.
        for (const Json& change : Json::diff(before["facts"], Json::parse(to_saved(snapshot))["facts"]))
            EXPECT_EQ(change["op"], "add") << change;
        const Json verdict = to_json(snapshot, explain(snapshot));
        EXPECT_EQ(verdict["verdict"], before["verdict"]["verdict"]);
        EXPECT_EQ(verdict["culprits"], "2");
    }
}

TEST(SavedSnapshots, ThatAreNewerOrDamagedSaySo) {
    const std::string text = sample("deadlock-1");
    const auto error_for = [](const std::string& changed) { return error_of([&] { from_saved(changed); }); };
    EXPECT_THAT(error_for(replaced(text, R"("version":1)", R"("version":2)")), HasSubstr("of version 2"));
    EXPECT_THAT(error_for(text.substr(0, text.size() / 2)), HasSubstr("damaged"));
    EXPECT_THAT(error_for(replaced(text, R"("rank_count":4)", R"("rank_count":3)")),
                HasSubstr("does not fit"));
    EXPECT_THAT(error_for(replaced(text, R"("counts":[4,1])", R"("counts":[4000000000,1])")),
                HasSubstr("of memory"));
    EXPECT_THAT(error_for(std::string(100'000, '[')), HasSubstr("nested"));
    EXPECT_THAT(error_for("{}"), HasSubstr("damaged"));
}

TEST(SavedSnapshots, WithRandomNumbersGiveOutputsOrAnError) {
    std::mt19937 random = seeded_random();
    std::size_t accepted = 0;
    for (const char* name : {"crash-1", "deadlock-1"}) {
        const std::string text = sample(name);
        for (int round = 0; round < 60; ++round) {
            std::string changed = text;
            const std::size_t start = text.find(round % 2 == 0 ? "\"facts\"" : "\"sampling\"");
            if (const std::size_t at =
                    text.find_first_of("0123456789", start + random() % (text.size() - start));
                at != std::string::npos)
                changed.replace(at, 1, std::array{"0", "1", "3", "9", "4000"}[random() % 5]);
            std::optional<Snapshot> snapshot;
            error_of([&] { snapshot = from_saved(changed); });
            if (!snapshot) continue;
            EXPECT_THAT(all_outputs(*snapshot), Not(IsEmpty()));
            ++accepted;
        }
    }
    EXPECT_GT(accepted, 20);
}

}  // namespace

}  // namespace debugger_stop
