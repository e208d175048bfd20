#include "debugger_stop/protocol/snapshot_builder.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(SnapshotBuilder, RefusesAnAnswerThatDoesNotFitAndKeepsTheOthers) {
    const RankSet one = RankSet::only(1);
    const auto waiting = [](std::uint32_t communicator, RankSets::Id senders) {
        return Activities{{{1, {{{0, "world", senders}}, {{.communicator = communicator}}}}}};
    };
    Activities endless = waiting(0, 1);
    endless.rank_sets.add(PackedRankSet{{{0, 1, 2, 1 << 30}}});

    SnapshotBuilder builder({.rank_count = 2});
    builder.add({"n1", RankSet::only(0)}, {Listing{{{{0}, 42}}}, RankSet::only(0)});
    for (const Result& bad : std::vector<Result>{
             Listing{{{{1}}, {{7}}}}, Stacks{{{{"main"}}, {{{0}, {}, true, one}, {{5}, {}, true, one}}}},
             Stacks{{{{"main"}}, {{{0}, {}, true, RankSet::all()}}}}, waiting(3, 0), waiting(0, 3),
             endless}) {
        EXPECT_THROW(builder.add({"n2", one}, {bad, one}), std::exception) << bad.index();
    }

    const Snapshot snapshot = std::move(builder).finish({});
    EXPECT_EQ(snapshot.chosen().to_string(), "0");
    EXPECT_EQ(snapshot.processes.size(), 1);
    EXPECT_THAT(snapshot.stacks.stacks, IsEmpty());
    EXPECT_THAT(snapshot.activities.ranks, IsEmpty());
}

}  // namespace

}  // namespace debugger_stop
